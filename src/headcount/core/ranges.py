"""This module gives 90% ranges from a distribution over counts, calibrated on held-out truths."""

import numpy as np

from headcount.core.arrays import Floats, Integers

# Every range that Headcount gives is meant to hold the true count this often.
COVERAGE = 0.9
# The most probability that may be cut from each end of a distribution, to leave that coverage.
WIDEST_TAIL = (1 - COVERAGE) / 2


def quantile(probabilities: Floats, counts: Integers, share: float) -> int:
    """Returns the first count at which the cumulative probability reaches `share`.

    `probabilities` sums to 1 over `counts`, which are in order and may repeat.
    """
    return int(counts[min(int(np.searchsorted(np.cumsum(probabilities), share)), len(counts) - 1)])


def central_range(probabilities: Floats, counts: Integers, *, tail: float) -> tuple[int, int]:
    """Returns the lowest and highest count left once the probability `tail` is cut at each end."""
    return quantile(probabilities, counts, tail), quantile(probabilities[::-1], counts[::-1], tail)


def calibrated_tail(distributions: Floats, counts: Integers, truths: Integers) -> float:
    """Returns the largest tail at which `central_range` holds 90% of the held-out `truths`.

    `distributions` has the shape (samples, counts). This is split conformal prediction, except that
    a range is never narrower than the distribution's own 90%: neighbouring windows are alike, so
    held-out data says less than its size suggests.
    """
    below = (distributions * (counts <= truths[:, None])).sum(axis=1)
    above = (distributions * (counts >= truths[:, None])).sum(axis=1)
    tails = np.sort(np.minimum(below, above))
    allowed_misses = max(int((1 - COVERAGE) * (len(tails) + 1)) - 1, 0)
    return float(min(tails[allowed_misses], WIDEST_TAIL))
