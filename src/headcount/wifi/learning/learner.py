"""The part that each method which learns a room writes for itself, and what it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from headcount.core.arrays import Arrays, Floats, Integers
from headcount.core.labels import Label
from headcount.wifi.windowing import Window


class WindowFeatures(NamedTuple):
    """What a learner is shown of one window.

    `values` are its own features, in one row or a row for each link. `profile` is the room's static
    pattern, as (links, terms), and `distance` how far that is from the nearest that was learnt.
    """

    values: Floats
    profile: Floats
    distance: float = 0.0

    def matched(self, distance: float, links: Integers) -> "WindowFeatures":
        """Returns the same features with that distance, and with the links in another order."""
        values = self.values[links] if self.values.ndim == 2 else self.values
        return WindowFeatures(values, self.profile[links], distance)


@dataclass(frozen=True, eq=False)
class Example:
    """A window's features with a label that spans it. A class is one state in one labels file."""

    label: Label
    features: WindowFeatures
    class_index: int = 0


class CountFilter(Protocol):
    """Takes a source's windows in turn, and gives a belief: a probability for each class."""

    def belief(self, features: WindowFeatures) -> Floats:
        """Takes the next window, and returns the belief for a room that the model knows."""

    def belief_elsewhere(self, features: WindowFeatures) -> Floats | None:
        """Returns the belief for any other room, or None if the method has none."""


class Learner(Protocol):
    """The features and the classifier of a method. `LearntMethod` adds ranges, flags and tests."""

    @property
    def settings(self) -> Sequence[dict[str, float]]:
        """The choices that need no refitting. The best on held-out data joins the arrays."""

    @property
    def unproven(self) -> dict[str, float]:
        """The part of a setting that turns off what only recordings from other times can prove."""

    def features(self, window: Window, rate_hz: float) -> Floats:
        """Returns a window's features. `rate_hz` is the packet rate of the training data."""

    def fit(self, examples: Sequence[Example], class_count: int) -> Arrays:
        """Returns the arrays of a classifier that is fitted to the examples."""

    def check(self, arrays: Arrays, class_count: int) -> None:
        """Raises KeyError or ValueError if loaded arrays are not whole."""

    def count_filter(self, arrays: Arrays) -> CountFilter:
        """Returns a new filter, for one source."""
