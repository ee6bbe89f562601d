"""`wifi`, the default counter: movement, and the room's own pattern where that helps."""

from headcount.wifi.room.adapting import AdaptingMethod
from headcount.wifi.room.learner import RoomLearner

METHOD = AdaptingMethod("wifi", RoomLearner())
