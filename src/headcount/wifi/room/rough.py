"""The shipped `wifi` model: a rough count in any room, from presence and the level of movement.

The level rises ever more slowly with the number of walkers, along a line in 1/√people.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from headcount.core.arrays import Arrays, Floats, Integers
from headcount.core.discriminant import softmax
from headcount.core.errors import HeadcountError
from headcount.core.model import Model, arrays_of, check_shapes
from headcount.core.ranges import WIDEST_TAIL, central_range, quantile
from headcount.core.records import Flag, flags_where
from headcount.core.results import Result
from headcount.wifi.learning.counter import LearntCounter, signal_flags
from headcount.wifi.learning.learner import WindowFeatures
from headcount.wifi.presence.detector import PresenceDetector
from headcount.wifi.room.learner import LEVEL_JUMP, STILL_LEVEL, student_t_scores
from headcount.wifi.room.movement import FEWEST_SUBCARRIERS, GAUGES, movement_features
from headcount.wifi.windowing import Window

# The level is the mean of up to this many windows.
LEVEL_WINDOWS = 8

# How much the same people's level differs between rooms, as rooms A and B do. One link swings more,
# since it depends on where it lies among the room's fades.
ROOM_SPREAD = 0.15
ONE_LINK_SPREAD = 0.45

# People who sit move the channel less than one walker, so a range reaches at least this high.
SEATED_HIGH = 3

# The range of nobody reaches the first, since a still person can be missed, or the second until it
# has listened for breathing.
NOBODY_HIGH = 1
LEARNING_HIGH = 2


def fit_rough(features: Mapping[int, Sequence[Floats]]) -> Arrays:
    """Returns a model's arrays from each count's recordings, which are (windows, features)."""
    recordings = [(n, each[:, GAUGES]) for n, several in features.items() if n for each in several]
    offset = float(np.median(np.diff(np.vstack([gauges for _, gauges in recordings]))))
    levels = [level_of(gauges, offset) for _, gauges in recordings]
    people = np.array([count for count, _ in recordings])
    line = np.polyfit(people**-0.5, [np.median(each) for each in levels], 1)
    counts = np.arange(1, people.max() + 1)
    return {
        "counts": counts,
        "gauge_offset": np.array(offset),
        "levels": np.polyval(line, counts**-0.5),
        "level_scatter": np.array(np.mean([each.std() for each in levels])),
    }


def check_rough(arrays: Arrays) -> None:
    """Raises KeyError or ValueError if loaded arrays are not whole."""
    shapes = {"counts": "counts", "levels": "counts", "gauge_offset": "", "level_scatter": ""}
    check_shapes(arrays, shapes)


def level_of(gauges: Floats, offset: float | Floats) -> Floats:
    """Returns the lesser of two gauges of movement, along the last axis.

    The first is raised by antennas whose gains jump, and the second by noise. Nothing lowers
    either.
    """
    return np.minimum(gauges[..., 0] + offset, gauges[..., 1])


class RoughCounter(LearntCounter):
    """Counts one board's windows. It says 0 only where `wifi-presence` has found nobody."""

    def __init__(self, model: Model) -> None:
        self._arrays, self._presence = arrays_of(model), PresenceDetector()
        self._levels: deque[float] = deque(maxlen=LEVEL_WINDOWS)

    def update(self, window: Window) -> list[Result[Window]]:
        seconds = [each.present for each in self._presence.update(window)]
        result = Result(window)
        if not window.usable:
            self._levels.clear()
        elif any(seconds):
            result = self._of_people(window, _features(window), links=len(window.amplitude))
            # One second's movement may be a glitch.
            result = result if seconds.count(True) > 1 else replace(result, low=0)
        else:
            self._levels.clear()
            is_sure = seconds[-1] is False
            high, flags = NOBODY_HIGH if is_sure else LEARNING_HIGH, {Flag.LEARNING: not is_sure}
            result = Result(window, count=0, low=0, high=high, flags=flags_where(flags))
        flags = {
            **signal_flags(window),
            **dict.fromkeys(map(Flag, result.flags), True),
            Flag.UNCALIBRATED: True,
            Flag.SIMULATED: window.simulated,
        }
        return [replace(result, flags=flags_where(flags))]

    def result_from(self, window: Window, features: WindowFeatures) -> Result[Window]:
        """Features show no breathing, so a room is taken to be empty wherever it is still."""
        flags = (Flag.UNCALIBRATED.value,)
        if features.values[GAUGES][0] < STILL_LEVEL:
            return Result(window, count=0, low=0, high=NOBODY_HIGH, flags=flags)
        result = self._of_people(window, features.values, links=len(features.profile))
        return replace(result, flags=(*result.flags, *flags))

    def _of_people(self, window: Window, features: Floats, *, links: int) -> Result[Window]:
        level = float(level_of(features[GAUGES], self._arrays["gauge_offset"]))
        if self._levels and abs(level - np.mean(self._levels)) > LEVEL_JUMP:
            self._levels.clear()
        self._levels.append(level)
        counts: Integers = self._arrays["counts"]
        spread = ROOM_SPREAD if links > 1 else ONE_LINK_SPREAD
        variance = spread**2 + self._arrays["level_scatter"] ** 2 / len(self._levels)
        levels = self._arrays["levels"]
        # Any level below one walker's is nearest to theirs, and says nothing more.
        mean = max(float(np.mean(self._levels)), levels[0] - 2 * spread)
        belief = softmax(student_t_scores(mean - levels, variance))
        count, (low, high) = (
            quantile(belief, counts, 0.5),
            central_range(belief, counts, tail=WIDEST_TAIL),
        )
        flags = flags_where({Flag.AT_LIMIT: count == counts[-1]})
        high = max(high + int(high == counts[-1]), SEATED_HIGH)
        return Result(window, count=count, low=low, high=high, flags=flags)


def _features(window: Window) -> Floats:
    if (subcarriers := window.amplitude.shape[2]) < FEWEST_SUBCARRIERS:
        raise HeadcountError(
            f"{window.source} has {subcarriers} subcarriers, and a count needs "
            f"{FEWEST_SUBCARRIERS} or more. Give csi[packet, rx, tx, subcarrier], in that order."
        )
    return movement_features(window)
