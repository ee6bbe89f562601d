"""Joined."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from headcount.core.arrays import Arrays, Floats, Integers
from headcount.core.labels import Label
from headcount.wifi.windowing import Window


class WindowFeatures(NamedTuple):
    """What one window shows. `profile` has a row for each link, and `features` may have too."""

    values: Floats
    profile: Floats

    def in_order(self, links: Integers) -> "WindowFeatures":
        values = self.values[links] if self.values.ndim == 2 else self.values
        return WindowFeatures(values, self.profile[links])


@dataclass(frozen=True, eq=False)
class Example:
    """`label` spans the window. `kind` numbers its class: one state in one labels file."""

    label: Label
    features: WindowFeatures
    class_index: int = 0


class CountFilter(Protocol):
    """Takes a source's windows in turn. A belief has one probability for each class."""

    def belief(self, features: WindowFeatures) -> Floats:
        """In a room that the model knows."""

    def belief_elsewhere(self, features: WindowFeatures) -> Floats | None:
        """In any other room, or None if the method cannot tell how wrong it is there."""


class Learner(Protocol):
    @property
    def settings(self) -> Sequence[dict[str, float]]:
        """Choices that need no refitting. The best on held-out data joins the model's arrays."""

    def features(self, window: Window, rate_hz: float) -> Floats:
        """`rate_hz` is the packet rate that the model was trained at."""

    def fit(self, examples: Sequence[Example], class_count: int) -> Arrays: ...

    def check(self, arrays: Arrays, class_count: int) -> None:
        """Raises KeyError or ValueError if loaded arrays are not whole."""

    def count_filter(self, arrays: Arrays) -> CountFilter: ...
