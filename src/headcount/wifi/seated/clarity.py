"""A room in which fidgets are faint hides more of them, so a prior from elsewhere is corrected.

The share of the heard fidgets that stand far clear of the noise tells how many were missed.
"""

import numpy as np

from headcount.core.arrays import Floats
from headcount.wifi.seated.matching import EDGES_HZ

# A fidget is clear at this many times the least power that is heard.
CLEAR_RATIO = 10

# A model may store an array under this name: two clear shares, above the gain of the count at each.
GAINS = "clarity_gains"

# Those shares are these quantiles of the crowds that set the gains. Beyond them, no gain is known.
KNOWN_QUANTILES = (0.03, 0.97)


def clear_share(bandwidths_hz: Floats, clear_hz: Floats) -> float:
    """Returns the share of fidgets that are clear, given the bandwidths of all and of those."""
    # Fidgets overlap at random, so their number goes as the logarithm of the quiet time.
    heard, clear = (
        np.log((len(each) + 1) / ((each <= EDGES_HZ[0]).sum() + 1))
        for each in (bandwidths_hz, clear_hz)
    )
    return float(clear / heard) if heard else 0.0


def fit_gains(clear_shares: Floats, counts: Floats, truths: Floats) -> Floats:
    """Returns the array of `GAINS` that best corrects these counts of known crowds."""
    errors = np.log(truths / np.maximum(counts, 1))
    line = np.polyfit(clear_shares, errors, 1, w=np.sqrt(truths))
    ends = np.quantile(clear_shares, KNOWN_QUANTILES)
    return np.array([ends, np.exp(np.polyval(line, ends))])


def gain_at(share: float, gains: Floats) -> float:
    """Returns by how much a count is to be multiplied, where this share of fidgets is clear."""
    return float(np.exp(np.interp(share, gains[0], np.log(gains[1]))))


def multiplied(seen: Floats, gain: float) -> Floats:
    """Returns the histogram that `gain` times as many people would give, by Eq. 4."""
    return seen.sum() * np.diff((np.cumsum(seen) / seen.sum()) ** gain, prepend=0)
