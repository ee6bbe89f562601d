"""Grey-level difference statistics (GLDS)."""

import numpy as np

from headcount.core.arrays import Floats


def difference_statistics(cooccurrence: Floats) -> Floats:
    """Contrast, angular second moment, entropy in base 10, and mean as a share of the levels.

    The absolute differences at an offset are the diagonals of that offset's co-occurrence matrix.
    """
    first, second = np.nonzero(cooccurrence)
    shares = np.bincount(np.abs(first - second), cooccurrence[first, second])
    differences = np.flatnonzero(shares)
    seen = shares[differences]
    mean = seen @ differences / len(cooccurrence)
    return np.array([seen @ differences**2, seen @ seen, -seen @ np.log10(seen), mean])
