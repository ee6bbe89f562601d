"""From one picture's detections to its count, with a range that held-out errors measured."""

import math
from collections import deque
from dataclasses import replace
from statistics import median

import numpy as np

from headcount.core.arrays import Booleans, Floats
from headcount.core.ranges import COVERAGE, WIDEST_TAIL
from headcount.core.records import Count, Flag, flags_where
from headcount.core.results import Detections

# A video's count is the median over this long, so that one missed frame does not show.
SMOOTHED_OVER_S = 2.5

# The count that is shown moves only once the median is this far from it, in people or as a share.
HYSTERESIS = 0.75
HYSTERESIS_SHARE = 0.02

# A model stores its margins of error at these counts, and they are interpolated in between.
KNOTS = np.array([0, 1, 2, 4, 8, 15, 30, 60, 120, 250, 500, 1000])

# A knot's margins come from this many held-out photos, of counts within this ratio of it.
NEIGHBOURS = 60
NEAR_RATIO = 2.5

# With fewer photos than this, even the worst error is not the edge of a 90% range.
FEWEST_NEIGHBOURS = 19

# The margins below and above a count that no held-out photo was near.
UNMEASURED = (-1.0, 2.0)


class PictureCounter:
    """Turns the detections of one source, or of one zone of it, into counts."""

    def __init__(self, margins: Floats) -> None:
        self._margins, self._smoother = margins, MedianSmoother()

    def count(self, found: Detections, time_s: float, *, dark: bool) -> Count:
        count = self._smoother.count(time_s, _people_in(found))
        low, high = count_range(self._margins, count)
        if found.bounds:
            low, high = map(round, _bounds_at(found, _people_in(found) + count - found.count))
        if found.too_faint:
            high = max(high, count_range(self._margins, found.too_faint)[1])
        if dark:  # Few held-out photos were dark, and darkness hides people.
            low, high = widened(low, high)
        is_poor = dark or found.too_small or found.too_faint > 0
        flags = flags_where({Flag.POOR_VIEW: is_poor, Flag.UNFAMILIAR: found.unfamiliar})
        # Only a clear view can be sure of nobody.
        high = max(high, found.count, count, 1 if flags else 0)
        return Count(count, min(low, found.count, count), high, flags)


class MedianSmoother:
    """The median of the last moments, which holds still until it has clearly moved."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque()
        self._shown = 0

    def count(self, time_s: float, people: float) -> int:
        while self._recent and self._recent[0][0] < time_s - SMOOTHED_OVER_S:
            self._recent.popleft()
        self._recent.append((time_s, people))
        middle = median(people for _, people in self._recent)
        has_moved = abs(middle - self._shown) > max(HYSTERESIS, HYSTERESIS_SHARE * middle)
        if has_moved or len(self._recent) == 1:
            self._shown = round(middle)
        return self._shown


def widened(low: int, high: int) -> tuple[int, int]:
    """Returns a range for a view in which people are missed, from the one for a clear view."""
    return low // 2, 2 * high + 1


def part_of(found: Detections, inside: Booleans) -> Detections:
    """Returns the detections marked `inside`, with their share of the count and of the doubt."""

    def share_of_first(number: int) -> float:
        return float(inside[: max(number, 1)].mean()) if len(inside) else 1.0

    people = _people_in(found) * share_of_first(found.count)
    return replace(
        found,
        boxes=found.boxes[inside],
        scores=found.scores[inside],
        people=None if found.people is None else people,
        bounds=found.bounds and _bounds_at(found, people),
        too_faint=round(found.too_faint * share_of_first(found.too_faint)),
    )


def _people_in(found: Detections) -> float:
    return len(found) if found.people is None else found.people


def _bounds_at(found: Detections, people: float) -> tuple[float, float]:
    """Returns a detector's own range, moved to the count of a zone or of the last moments."""
    assert found.bounds
    # The errors of separate people add up as their squares.
    scale = math.sqrt((max(people, 0) + 1) / (_people_in(found) + 1))
    low, high = (people + scale * (bound - _people_in(found)) for bound in found.bounds)
    return max(low, 0), high


def _unit(counts: Floats | float) -> Floats:
    """Returns the unit of error at each count. Errors grow a little more slowly than counts."""
    return (np.asarray(counts) + 1.0) ** 0.8


def fit_margins(estimates: Floats, truths: Floats, weights: Floats) -> Floats:
    """Returns how far below and above each knot the truth can be, in `_unit`s."""
    errors = (truths - estimates) / _unit(estimates)
    margins = np.empty((len(KNOTS), 2))
    for index, knot in enumerate(KNOTS):
        apart = np.abs(np.log1p(estimates) - np.log1p(knot))
        reach = np.sort(apart)[:NEIGHBOURS].max(initial=0)
        near = apart <= min(max(reach, 0.3), math.log(NEAR_RATIO))
        if FEWEST_NEIGHBOURS <= near.sum() < NEIGHBOURS:
            # One tail would rest on a photo or two, so both are pooled: as ratios, they are alike.
            ratios = np.abs(np.log1p(truths[near]) - np.log1p(estimates[near]))
            ratio = np.quantile(ratios, COVERAGE, weights=weights[near], method="inverted_cdf")
            low, high = (knot + 1) * np.expm1([-ratio, ratio]) / _unit(knot)
        elif near.sum() >= NEIGHBOURS:
            tails = [WIDEST_TAIL, 1 - WIDEST_TAIL]
            low, high = np.quantile(
                errors[near], tails, weights=weights[near], method="inverted_cdf"
            )
        else:
            # Too few photos of this size were tested. The fewer, the wider the range.
            worst = np.abs(errors[near]).max(initial=0)
            doubt = 1 / math.sqrt(1 + near.sum())
            low, high = np.array([-worst, worst]) + doubt * np.array(UNMEASURED)
        margins[index] = min(low, 0), max(high, 0)
    return margins


def count_range(margins: Floats, count: int) -> tuple[int, int]:
    """Returns the 90% range of a count, by a model's margins."""
    below, above = (np.interp(np.log1p(count), np.log1p(KNOTS), side) for side in margins.T)
    unit = float(_unit(count))
    return max(round(count + below * unit), 0), round(count + above * unit)
