"""The part that each method writes for itself."""

from collections.abc import Sequence
from typing import Protocol

from headcount.core.arrays import Arrays, Floats
from headcount.wifi.learning.examples import Clues, Example
from headcount.wifi.windowing import Window


class Follower(Protocol):
    """Takes a source's windows in turn. A belief has one probability for each class."""

    def belief(self, clues: Clues) -> Floats:
        """In a room that the model knows."""

    def belief_elsewhere(self, clues: Clues) -> Floats | None:
        """In any other room, or None if the method cannot tell how wrong it is there."""


class Learner(Protocol):
    @property
    def settings(self) -> Sequence[dict[str, float]]:
        """Choices that need no refitting. The best on held-out data joins the model's arrays."""

    def features(self, window: Window, rate_hz: float) -> Floats:
        """`rate_hz` is the packet rate that the model was trained at."""

    def fit(self, examples: Sequence[Example], kinds: int) -> Arrays: ...

    def check(self, arrays: Arrays, kinds: int) -> None:
        """Raises KeyError or ValueError if loaded arrays are not whole."""

    def follower(self, arrays: Arrays) -> Follower: ...
