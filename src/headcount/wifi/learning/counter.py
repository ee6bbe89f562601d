"""The processor that turns a source's windows into counts, by a model that has learnt a room."""

from abc import abstractmethod
from collections import deque
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Booleans, Floats, Integers
from headcount.core.errors import HeadcountError
from headcount.core.method import Processor
from headcount.core.model import Model, arrays_of, under
from headcount.core.ranges import WIDEST_TAIL, central_range, quantile
from headcount.core.records import Flag, flags_where
from headcount.core.results import Result
from headcount.wifi.learning.learner import Learner, WindowFeatures
from headcount.wifi.learning.patterns import nearest_pattern, profile
from headcount.wifi.windowing import LEAST_FILLED_SHARE, Window

# Drift is judged by the median distance of this many windows, so that one odd window is ignored.
DRIFT_WINDOWS = 3

# One window alone shows drift if its distance is this many times the limit.
SUDDEN_DRIFT_RATIO = 2

# A window with less than this share of the training rate is `low_rate`, and its range widens.
LOW_RATE_SHARE = 0.5

# Under this prefix a model may hold a more cautious setting, whose range its own must include.
PROVEN = "proven/"


@dataclass(frozen=True)
class Estimate:
    """A count with its range, and the likeliest activity of that many people."""

    count: int
    low: int
    high: int
    activity: str | None


class Classes(NamedTuple):
    """The count and the activity of each of a model's classes, in order of count."""

    counts: Integers
    activities: list[str]

    def estimate(self, belief: Floats, *, tail: float, count: int | None = None) -> Estimate:
        """Returns the likeliest count, or the given one, with a range that leaves out `tail`."""
        if count is None:
            count = self.likeliest(belief, np.ones(len(belief), bool))[0]
        low, high = central_range(belief, self.counts, tail=tail)
        activity = self.likeliest(belief, self.counts == count)[1]
        return Estimate(count, min(low, count), max(high, count), activity or None)

    def likeliest(self, belief: Floats, among: Booleans) -> tuple[int, str]:
        """Returns the count and activity with the most belief, among the chosen classes."""
        # Several labels files can each have a class for one state.
        states: dict[tuple[int, str], float] = {}
        for class_index in np.flatnonzero(among):
            state = int(self.counts[class_index]), self.activities[class_index]
            states[state] = states.get(state, 0.0) + belief[class_index]
        return max(states, key=states.__getitem__)


def features_of(learner: Learner, window: Window, rate_hz: float) -> WindowFeatures:
    """Returns the learner's features of a usable window, with the room's pattern in it."""
    return WindowFeatures(learner.features(window, rate_hz), profile(window.amplitude))


def signal_flags(window: Window, *, slow: bool = False) -> dict[Flag, bool]:
    """Tells whether a window has no signal, or too few packets."""
    is_heard = window.filled_share > LEAST_FILLED_SHARE
    return {Flag.NO_SIGNAL: not is_heard, Flag.LOW_RATE: is_heard and (slow or not window.usable)}


class LearntCounter(Processor[Window]):
    """A processor that can also count from the features that were kept of a window."""

    @abstractmethod
    def result_from(self, window: Window, features: WindowFeatures) -> Result[Window]:
        """Takes the next window's features, and returns its result."""


class WindowCounter(LearntCounter):
    """A model's running state for one source. It sees only the past."""

    def __init__(self, learner: Learner, model: Model) -> None:
        self._learner, self._card = learner, model.card
        self._arrays = arrays_of(model)
        self._classes = Classes(self._arrays["counts"], [a for _, a in model.card["classes"]])
        self._proven = under(PROVEN, self._arrays)
        self._forget()

    def update(self, window: Window) -> list[Result[Window]]:
        """Takes the next window, and returns its result with every flag that applies."""
        slow, features = window.rate_hz < LOW_RATE_SHARE * self._card["rate_hz"], None
        if window.usable:
            self._check_shape(window)
            features = features_of(self._learner, window, self._card["rate_hz"])
        result = self.result_from(window, features, slow=slow)
        flags = {
            **signal_flags(window, slow=slow),
            **dict.fromkeys(map(Flag, result.flags), True),
            Flag.SIMULATED: window.simulated or self._card["simulated"],
        }
        return [replace(result, flags=flags_where(flags))]

    def result_from(
        self, window: Window, features: WindowFeatures | None, *, slow: bool = False
    ) -> Result[Window]:
        """Returns the result of a window's features, or an unknown count if it has none."""
        if features is None:
            self._forget()
            return Result(window)
        estimate, drifted = self._with_teacher(features, slow=slow)
        if self._card.get("activities_only"):
            flags = flags_where({Flag.DRIFTED: drifted})
            return Result(window, activity=estimate.activity, flags=flags)
        flags = flags_where({Flag.DRIFTED: drifted, Flag.AT_LIMIT: self._is_limit(estimate.count)})
        return Result(window, **vars(estimate), flags=flags)

    def _forget(self) -> None:
        """Starts the filter and the record of drift anew, as after a gap."""
        self._filter = self._learner.count_filter(self._arrays)
        self._proven_filter = self._learner.count_filter(self._arrays | self._proven)
        self._distances: deque[float] = deque(maxlen=DRIFT_WINDOWS)

    def _is_limit(self, count: int) -> bool:
        """Tells whether a count is the most that the model was shown."""
        return count >= self._classes.counts[-1]

    def _check_shape(self, window: Window) -> None:
        """Raises an error if a window has other subcarriers than the model's."""
        seen, expected = window.amplitude.shape[2], self._card["packet_shapes"][0]["subcarriers"]
        if seen != expected:
            raise HeadcountError(
                f"{window.source} has {seen} usable subcarriers, and the model expects {expected}. "
                "Train a model on captures from this radio."
            )

    def _with_teacher(self, features: WindowFeatures, *, slow: bool) -> tuple[Estimate, bool]:
        """Returns what `_estimate` does, with the range widened by the teaching camera's.

        A model that a camera taught has that camera's errors too.
        """
        own, drifted = self._estimate(features, slow=slow)
        if (margins := self._arrays.get("teacher_margins")) is None:
            return own, drifted
        below, above = margins[np.searchsorted(self._classes.counts, own.count)].tolist()
        low, high = min(own.low, max(own.count - below, 0)), max(own.high, own.count + above)
        return replace(own, low=low, high=high), drifted

    def _estimate(self, features: WindowFeatures, *, slow: bool) -> tuple[Estimate, bool]:
        """Takes the next window, and returns its estimate and whether the room has drifted."""
        match = nearest_pattern(self._arrays, features.profile)
        self._distances.append(match.distance)
        drifted = (
            max(median(self._distances), match.distance / SUDDEN_DRIFT_RATIO)
            > self._arrays["drift_distance"]
        )
        features = features.matched(*match)
        belief, elsewhere = self._filter.belief(features), self._filter.belief_elsewhere(features)
        here = self._classes.estimate(belief, tail=float(self._arrays["tail"]))
        if self._proven:
            cautious = self._proven_filter.belief(features)
            proven = self._classes.estimate(cautious, tail=float(self._proven["tail"]))
            here = replace(here, low=min(here.low, proven.low), high=max(here.high, proven.high))
        if not drifted and not slow:
            return here, False

        # The held-out errors say nothing about another room or another rate.
        counts = self._classes.counts
        if elsewhere is None:
            wide = replace(here, low=0, high=int(counts[-1]))
        else:
            count = quantile(elsewhere, counts, 0.5) if drifted else here.count
            wide = self._classes.estimate(elsewhere, tail=WIDEST_TAIL, count=count)
            wide = replace(
                wide, activity=self._classes.likeliest(belief, counts == count)[1] or None
            )
        # Someone may be keeping still, and there may be more people than it ever saw.
        high = max(wide.count + 1, wide.high + int(self._is_limit(wide.high)))
        return replace(wide, high=high), bool(drifted)
