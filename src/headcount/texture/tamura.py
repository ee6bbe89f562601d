"""Tamura's three main features of texture."""

import numpy as np
from scipy import ndimage

from headcount.core.arrays import Bytes, Floats

# Coarseness is the best of these window sizes, which are powers of 2.
WINDOWS_PX = (2, 4, 8, 16, 32)

# The number of bins in the histogram of edge directions.
DIRECTIONS = 16

# A pixel is an edge if the mean size of its two Prewitt gradients reaches this.
LEAST_GRADIENT = 12


def tamura(grey: Bytes) -> Floats:
    """Returns coarseness in pixels, contrast in grey levels, and directionality from 0 to 1."""
    values = grey.astype(np.float32)
    return np.array([_coarseness(values), _contrast(values), _directionality(values)])


def _coarseness(values: Floats) -> float:
    """Returns the mean over pixels of the window size at which a pixel's sides differ most."""
    differences = []
    for size in WINDOWS_PX:
        means = np.pad(ndimage.uniform_filter(values, size), size // 2, mode="edge")
        middle = slice(size // 2, -(size // 2))
        down = np.abs(means[size:, middle] - means[:-size, middle])
        across = np.abs(means[middle, size:] - means[middle, :-size])
        differences.append(np.maximum(down, across))
    return float(np.take(WINDOWS_PX, np.argmax(differences, axis=0)).mean())


def _contrast(values: Floats) -> float:
    """Returns the deviation over the fourth root of the kurtosis."""
    squares = (values - values.mean()) ** 2
    return float(squares.mean() / ((squares**2).mean() + 1e-12) ** 0.25)


def _directionality(values: Floats) -> float:
    """Returns how sharply the directions of edges gather around the commonest, up to 1."""
    down, across = ndimage.prewitt(values, 0), ndimage.prewitt(values, 1)
    strong = np.abs(down) + np.abs(across) >= 2 * LEAST_GRADIENT
    if not strong.any():
        return 0.0
    bins = np.rint(np.arctan2(down, across)[strong] * DIRECTIONS / np.pi).astype(int) % DIRECTIONS
    shares = np.bincount(bins, minlength=DIRECTIONS) / len(bins)
    apart = (np.arange(DIRECTIONS) - shares.argmax() + DIRECTIONS / 2) % DIRECTIONS - DIRECTIONS / 2
    return float(1 - shares @ apart**2 / (apart**2).mean())
