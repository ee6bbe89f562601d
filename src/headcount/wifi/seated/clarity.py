"""A room in which fidgets are faint hides more of them, so a prior from elsewhere is corrected.

How many fidgets lie just under the least power that is heard, and how many far above it, tells how
many were missed.
"""

import numpy as np

from headcount.core.arrays import Floats
from headcount.wifi.seated.matching import EDGES_HZ

# Fidgets are tallied from these multiples of the least power that is heard: those that are
# counted, those together with fainter ones, and only the clear ones.
RATIOS = (1, 0.7, 4)

# A model may store an array under this name, with a column for each of the `RATIOS`. Its rows are
# the least and most that each share is known to be, and its weight in the logarithm of the gain.
# The first share is always 1, so its weight is the intercept.
GAINS = "gains_by_share"

# No value in it is as large as this, so no gain overflows.
LARGEST_IN_GAINS = 10

# Those limits are these quantiles of the crowds that set the gains.
KNOWN_QUANTILES = (0.03, 0.97)


def shares_of(bandwidths_hz: Floats) -> Floats:
    """Returns the fidgets in each row of (ratios, steps), as shares of those in the first."""
    # Fidgets overlap at random, so their number goes as the logarithm of the quiet time.
    quiet_steps = (bandwidths_hz <= EDGES_HZ[0]).sum(axis=1)
    fidgets = np.log((bandwidths_hz.shape[1] + 1) / (quiet_steps + 1))
    return fidgets / fidgets[0] if fidgets[0] else np.ones(len(fidgets))


def fit_gains(shares: Floats, counts: Floats, truths: Floats) -> Floats:
    """Returns the array of `GAINS` that best corrects these counts of known crowds."""
    errors, trust = np.log(truths / np.maximum(counts, 1)), np.sqrt(truths)
    weights = np.linalg.lstsq(shares * trust[:, None], errors * trust, rcond=None)[0]
    return np.vstack([np.quantile(shares, KNOWN_QUANTILES, axis=0), weights])


def gain_at(shares: Floats, gains: Floats) -> float:
    """Returns by how much a count is to be multiplied, in a room with these shares."""
    least, most, weights = gains
    return float(np.exp(shares.clip(least, most) @ weights))


def multiplied(seen: Floats, gain: float) -> Floats:
    """Returns the histogram that `gain` times as many people would give, by Eq. 4."""
    return seen.sum() * np.diff((np.cumsum(seen) / seen.sum()) ** gain, prepend=0)
