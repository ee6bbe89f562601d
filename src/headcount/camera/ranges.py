"""90% ranges from held-out errors, by size of count."""

import math

import numpy as np

from headcount.core.arrays import Floats
from headcount.core.ranges import COVERAGE, WIDEST_TAIL

KNOTS = np.array([0, 1, 2, 4, 8, 15, 30, 60, 120, 250, 500, 1000])
NEIGHBOURS = 60
FEWEST_NEIGHBOURS = 19
"""With fewer, even the worst error is not the edge of a 90% range."""

NEAR_RATIO = 2.5
UNMEASURED = (-1.0, 2.0)


def _unit(counts: Floats | float) -> Floats:
    """Errors grow a little more slowly than counts."""
    return (np.asarray(counts) + 1.0) ** 0.8


def fit_margins(estimates: Floats, truths: Floats, weights: Floats) -> Floats:
    """(knots, 2): how far below and above an estimate the truth can be, in `_unit`s."""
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
    below, above = (np.interp(np.log1p(count), np.log1p(KNOTS), side) for side in margins.T)
    unit = float(_unit(count))
    return max(round(count + below * unit), 0), round(count + above * unit)
