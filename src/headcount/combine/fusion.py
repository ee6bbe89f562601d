"""Several sensors' counts as one."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from headcount.core.records import Count, Flag

# The deviations from the middle of a normal 90% range to its end.
DEVIATIONS = 1.645

# A sensor with any of these flags is used only if there is no other.
DOUBTFUL = {Flag.POOR_VIEW, Flag.DRIFTED, Flag.UNCALIBRATED}

# The variance, in people squared, that each crossing adds to a count from doors.
MISSED_CROSSINGS = 0.1

# A sensor at its limit is overruled once another has seen more people for this long.
LASTING_S = 10.0


class _KnownCount(NamedTuple):
    """A `Count` whose count and range are known."""

    count: int  # type: ignore[assignment]
    low: int
    high: int
    flags: tuple[str, ...]

    @property
    def variance(self) -> float:
        """The variance that its range implies. Rounding adds a half on each side."""
        return ((self.high - self.low + 1) / 2 / DEVIATIONS) ** 2


class Fusion:
    """The running count of sensors that see the same people.

    One that is at its limit cannot argue against another that lastingly sees more. A moment's
    excess is more likely that other's error, so it only raises the top of the range.
    """

    def __init__(self) -> None:
        self._excess_s, self._time_s = 0.0, math.inf

    def count(self, counts: Sequence[Count], time_s: float) -> Count:
        """Takes each sensor's latest count, and returns the one count of them all."""
        heard = _trusted(counts)
        most = max((each.count for each in heard), default=0)
        unbeaten = [e for e in heard if Flag.AT_LIMIT not in e.flags or e.count == most]
        step_s, self._time_s = max(time_s - self._time_s, 0), time_s
        if _without_saturated(heard) != heard:
            self._excess_s = min(self._excess_s + step_s, 2 * LASTING_S)
        elif unbeaten == heard:
            self._excess_s = max(self._excess_s - step_s, 0)
        if not heard:
            return Count(flags=_all_flags(counts))
        people = _inverse_variance_mean(heard := unbeaten if self._excess_s >= LASTING_S else heard)
        if any(Flag.AT_LIMIT in each.flags for each in heard):
            low, high = min(each.low for each in heard), max(each.high for each in heard)
            people = people._replace(low=max(people.low, low), high=high)
        return Count(*people)


def _trusted(counts: Sequence[Count]) -> list[_KnownCount]:
    """Returns the known counts, without the doubtful ones unless there is no other."""
    known = [
        _KnownCount(n, low or 0, high or 0, flags)
        for n, low, high, flags in counts
        if n is not None
    ]
    return [each for each in known if not DOUBTFUL.intersection(each.flags)] or known


def _without_saturated(heard: list[_KnownCount]) -> list[_KnownCount]:
    """Leaves out sensors that are at their limit while another clearly sees more people."""
    most = max((each.count - math.sqrt(each.variance) for each in heard), default=0)
    return [each for each in heard if Flag.AT_LIMIT not in each.flags or each.count >= most]


def _inverse_variance_mean(heard: list[_KnownCount]) -> _KnownCount:
    """Returns the counts' mean, each weighted by its precision, with a range."""
    if len(heard) == 1:
        return heard[0]
    weight = sum(1 / each.variance for each in heard)
    mean = sum(each.count / each.variance for each in heard) / weight
    # Sensors that differ by more than their ranges allow are worse than they say.
    misfit = sum((each.count - mean) ** 2 / each.variance for each in heard) / (len(heard) - 1)
    reach = DEVIATIONS * math.sqrt(max(misfit, 1) / weight)
    # Their errors may go together, so the range is never narrower than the best one's.
    best = min(heard, key=lambda each: each.variance)
    low, high = min(round(mean - reach), best.low), max(round(mean + reach), best.high)
    return _KnownCount(round(mean), max(low, 0), high, _all_flags(heard))


def added(parts: Sequence[Count]) -> Count:
    """Returns the total of separate parts of a zone. If one is unknown, so is the total."""
    known = [each for part in parts for each in _trusted([part])]
    if not parts or len(known) < len(parts):
        return Count(flags=_all_flags(parts))
    total = sum(each.count for each in known)
    below = math.hypot(*(each.count - each.low for each in known))
    above = math.hypot(*(each.high - each.count for each in known))
    return Count(total, total - math.ceil(below), total + math.ceil(above), _all_flags(parts))


def disagree(counts: Sequence[Count]) -> bool:
    """Tells whether the ranges of the trusted sensors have no count in common."""
    heard = _without_saturated(_trusted(counts))
    return bool(heard) and max(each.low for each in heard) > min(each.high for each in heard)


def from_crossings(inside: int, crossings: int) -> Count:
    """Returns a count from doors, with a range for the crossings since the zone was empty.

    Missed crossings add up like a random walk.
    """
    reach = math.ceil(DEVIATIONS * math.sqrt(MISSED_CROSSINGS * (crossings + 1)))
    return Count(inside, max(inside - reach, 0), inside + reach)


def _all_flags(counts: Iterable[Count | _KnownCount]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(flag for each in counts for flag in each.flags))
