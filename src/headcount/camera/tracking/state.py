"""What the tracker knows of each person."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import sub

import numpy as np

from headcount.camera.tracking import kalman
from headcount.core.arrays import Bytes, Floats
from headcount.core.records import Box

# Someone has walked once they are this many of their box's sizes from where they began.
WALKED_SIZES = 1.0

# Someone is at rest while their box moves by less than this share of its height.
REST_HEIGHTS = 0.1


@dataclass(eq=False)
class TrackState:
    """All that is known of one person. `id` is 0 until the track is confirmed."""

    state: Floats
    colours: Floats | None
    first_box: Box
    first_s: float
    score: float
    hits: int = 1
    id: int = 0

    def __post_init__(self) -> None:
        self.seen_s = self.sure_s = self.carried_s = self.rest_s = self.first_s
        self.seen_box = self.rest_box = self.first_box
        self.has_walked = False
        self.last_picture: tuple[Floats, Bytes] | None = None

    def note_place(self, box: Box, time_s: float) -> None:
        """Notes a detection's box, and whether they have left their place of rest."""
        left, top, width, height = self.seen_box = box
        if max(map(abs, map(sub, box, self.rest_box))) > REST_HEIGHTS * height:
            self.rest_box, self.rest_s = box, time_s
            across, down = abs(left - self.first_box[0]), abs(top - self.first_box[1])
            self.has_walked |= max(across / width, down / height) > WALKED_SIZES


def states_of(tracks: Sequence[TrackState]) -> Floats:
    """Returns the tracks' Kalman states, in shape (tracks, 4, 5)."""
    return np.array([each.state for each in tracks]).reshape(-1, 4, 5)


def set_states(tracks: Sequence[TrackState], states: Floats) -> None:
    """Gives each track its row of `states`."""
    for each, state in zip(tracks, states, strict=True):
        each.state = state


def boxes_of(tracks: Sequence[TrackState], ahead_s: float = 0) -> Floats:
    """Returns each track's box, `ahead_s` from now."""
    return kalman.boxes_of(states_of(tracks), ahead_s)


def as_box(row: Floats) -> Box:
    """Returns a row of four numbers as a tuple."""
    left, top, width, height = row.tolist()
    return left, top, width, height
