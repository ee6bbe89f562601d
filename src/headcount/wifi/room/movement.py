"""Features of how much, how fast and in how many ways a window's channel moves.

Each is pooled over the links, so that their number and order do not matter.
"""

import numpy as np

from headcount.core.arrays import Floats, Integers
from headcount.core.compiled import compiled
from headcount.wifi.windowing import Window

# A window is thinned to this many packets. Bodies move too slowly for more to add anything.
MOST_PACKETS = 256

# The centres of the variogram's six octaves of lag, from 0.05 s to 1.6 s.
LAGS_S = 0.05 * 2.0 ** np.arange(6)

# The octave whose variogram is the level of movement: that of 0.2 s.
LEVEL_LAG = 2

# This is added to a level before its log, so that still rooms look alike whatever their noise.
LEVEL_FLOOR = 5e-4

# The first of each group of eigenvalues that are summed, largest first, for one link.
LINK_BANDS = [0, 1, 2, 3, 5, 10]
FEWEST_SUBCARRIERS = LINK_BANDS[-1] + 1

# The same, for all links together.
JOINT_BANDS = [0, 1, 3, 6, 10, 15]
FEATURES = 2 + 2 * (1 + len(LAGS_S)) + len(LINK_BANDS) + len(JOINT_BANDS)

# The features that are the level of movement, with gain set over all links and for each alone.
LEVELS = slice(0, 2)

# The two that carry best to other rooms and radios: the first level, and the variogram at 0.8 s
# with each link's gain set alone.
GAUGES = [0, 2 + (1 + len(LAGS_S)) + 1 + 4]

# The floor of a variance, which keeps its log finite.
TINY = 1e-7

# The floor of a group of eigenvalues' share of the total.
LEAST_SHARE = 1e-4


def movement_features(window: Window) -> Floats:
    """Returns a usable window's `FEATURES` values, all of which are logs."""
    kept = np.unique(np.linspace(0, len(window.time_s) - 1, MOST_PACKETS).round().astype(int))
    amplitude = window.amplitude[:, kept]
    link_gains = np.sqrt((amplitude**2).mean(axis=2, keepdims=True) + TINY)
    together, alone = _changes(amplitude), _changes(amplitude / link_gains)
    lags = _lag_bins(window.time_s[kept])
    return np.concatenate(
        [
            [_level(together, lags), _level(alone, lags)],
            _decay(together, lags),
            _decay(alone, lags),
            _link_eigenvalues(alone),
            _joint_eigenvalues(together),
        ]
    )


def _changes(amplitude: Floats) -> Floats:
    """Returns amplitudes of shape (links, packets, subcarriers), less their means over time."""
    return amplitude - amplitude.mean(axis=1, keepdims=True)


def _lag_bins(time_s: Floats) -> Integers:
    """Returns for each packet the later one that starts each octave, as (packets, octaves + 1)."""
    edges_s = np.append(LAGS_S, 2 * LAGS_S[-1]) / np.sqrt(2)
    return np.searchsorted(time_s, time_s[:, None] + edges_s)


def _variogram(first: Floats, second: Floats, lags: Integers) -> Floats:
    """Returns half the mean product of two signals' changes, for each octave of true lag.

    For one signal this is its variance less its autocovariance: an octave spectrum that needs no
    even sampling.
    """
    first, second = (x.transpose(1, 0, 2).reshape(len(lags), -1) for x in (first, second))
    sums = _sums_by_lag(first @ second.T, lags) / (2 * first.shape[1])
    pairs = np.diff(lags.sum(axis=0))
    seen = np.flatnonzero(pairs)
    return np.interp(np.arange(len(LAGS_S)), seen, sums[seen] / pairs[seen])


@compiled
def _sums_by_lag(products: Floats, lags: Integers) -> Floats:
    """Returns each octave's sum of products of changes, from the products of all packets."""
    sums = np.zeros(lags.shape[1] - 1)
    for early in range(len(lags)):
        for octave in range(len(sums)):
            total = 0.0
            for late in range(lags[early, octave], lags[early, octave + 1]):
                total += products[early, early] - products[early, late]
                total += products[late, late] - products[late, early]
            sums[octave] += total
    return sums


def _level(changes: Floats, lags: Integers) -> float:
    """Returns the log of the movement that neighbouring subcarriers share."""
    # Neighbouring subcarriers share movement but not noise, and radios differ in their noise.
    shared = _variogram(changes[..., 1:], changes[..., :-1], lags)[LEVEL_LAG]
    return np.log(max(shared, 0) + LEVEL_FLOOR)


def _decay(changes: Floats, lags: Integers) -> Floats:
    """Returns the logs of the variance, and of the variogram at each octave."""
    spreads = np.append(changes.var(), _variogram(changes, changes, lags))
    return np.log(np.maximum(spreads, TINY))


def _link_eigenvalues(changes: Floats) -> Floats:
    """Returns the log of each band of a link's eigenvalues, as a mean over the links.

    More people move the subcarriers in more independent ways.
    """
    covariances = changes.transpose(0, 2, 1) @ changes / changes.shape[1]
    eigenvalues = np.linalg.eigvalsh(covariances)[:, ::-1]
    return np.log(np.maximum(np.add.reduceat(eigenvalues, LINK_BANDS, axis=1), TINY)).mean(axis=0)


def _joint_eigenvalues(changes: Floats) -> Floats:
    """Returns the log of each band's share of the eigenvalues, over all links together."""
    rows = changes[..., ::3].transpose(1, 0, 2).reshape(changes.shape[1], -1)
    eigenvalues = np.pad(np.linalg.eigvalsh(rows.T @ rows)[::-1], (0, JOINT_BANDS[-1]))
    shares = np.add.reduceat(eigenvalues, JOINT_BANDS) / (eigenvalues.sum() + TINY)
    return np.log(np.maximum(shares, LEAST_SHARE))
