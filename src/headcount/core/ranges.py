"""90% ranges from a belief over counts, widened until held-out truths fall inside."""

import numpy as np

from headcount.core.arrays import Floats, Integers

COVERAGE = 0.9
WIDEST_TAIL = (1 - COVERAGE) / 2


def quantile(belief: Floats, counts: Integers, share: float) -> int:
    """`belief` sums to 1 over `counts`, which rise and may repeat."""
    return int(counts[min(int(np.searchsorted(np.cumsum(belief), share)), len(counts) - 1)])


def central_range(belief: Floats, counts: Integers, *, tail: float) -> tuple[int, int]:
    """The counts left when `tail` of the belief is cut from each end."""
    return quantile(belief, counts, tail), quantile(belief[::-1], counts[::-1], tail)


def calibrated_tail(beliefs: Floats, counts: Integers, truths: Integers) -> float:
    """The largest tail at which `central_range` holds 90% of the held-out `truths`.

    This is split conformal prediction, except that a range is never narrower than the belief's
    own 90%: neighbouring windows are alike, so held-out data says less than its size suggests.
    """
    below = (beliefs * (counts <= truths[:, None])).sum(axis=1)
    above = (beliefs * (counts >= truths[:, None])).sum(axis=1)
    tails = np.sort(np.minimum(below, above))
    allowed_misses = max(int((1 - COVERAGE) * (len(tails) + 1)) - 1, 0)
    return float(min(tails[allowed_misses], WIDEST_TAIL))
