"""Grey-level co-occurrence matrices (GLCM), and the Haralick and difference statistics of them."""

from typing import Any

import numpy as np

from headcount.core.arrays import Bytes, Floats, Integers
from headcount.core.compiled import compiled

# Pairs are counted in this many histograms at once, for speed.
LANES = 4


def to_grey(values: Floats, levels: int, *, black: float, white: float) -> Bytes:
    """Returns values as equal steps from `black` to `white`, numbered from 0 and clipped."""
    number: Any = values.dtype.type  # so that float32 stays float32
    steps = _steps(
        values.ravel(), number(black), number(levels / (white - black)), number(levels - 1)
    )
    return steps.reshape(values.shape)


@compiled
def _steps(values: Floats, black: float, steps_per_unit: float, top: float) -> Bytes:
    """Returns each value's whole steps above `black`, from 0 to `top`."""
    grey = np.empty(len(values), np.uint8)
    for index in range(len(values)):
        grey[index] = np.int32(min(max((values[index] - black) * steps_per_unit, 0), top))
    return grey


def cooccurrence(grey: Bytes, levels: int, offset: tuple[int, int]) -> Floats:
    """Returns P[a, b], the share of pixels at level a whose (right, down) neighbour is at b."""
    right, down = offset
    height, width = grey.shape
    if grey.max() >= levels or abs(right) >= width or abs(down) >= height:
        raise ValueError(f"The image must be larger than {offset}, with levels below {levels}.")
    counts = _pair_counts(np.ascontiguousarray(grey), levels, right, down)
    return counts.reshape(levels, levels) / ((height - abs(down)) * (width - abs(right)))


def haralick(shares: Floats) -> Floats:
    """Returns a co-occurrence matrix's energy, entropy in nats, contrast and correlation.

    Energy is the angular second moment.
    """
    first, second = np.nonzero(shares)
    seen = shares[first, second]
    contrast = seen @ (first - second) ** 2
    first_off, second_off = first - seen @ first, second - seen @ second
    spread = np.sqrt((seen @ first_off**2) * (seen @ second_off**2))
    correlation = seen @ (first_off * second_off) / spread if spread > 1e-15 else 1.0
    return np.array([seen @ seen, -seen @ np.log(seen), contrast, correlation])


@compiled
def _pair_counts(grey: Bytes, levels: int, right: int, down: int) -> Integers:
    """Returns how often each pair of levels occurs at an offset, as a flat matrix."""
    height, width = grey.shape
    # In a smooth image neighbours hit one bin, and each would wait for the sum before it.
    counts = np.zeros((LANES, levels**2 + 16), np.uint32)
    pairs = np.empty(width - abs(right), np.uint16)
    whole = len(pairs) // LANES
    for row in range(max(-down, 0), height - max(down, 0)):
        firsts, seconds = grey[row, max(-right, 0) :], grey[row + down, max(right, 0) :]
        for index in range(len(pairs)):
            pairs[index] = firsts[index] * np.uint16(levels) + seconds[index]
        for index in range(whole):
            for lane in range(LANES):
                counts[lane, pairs[LANES * index + lane]] += np.uint32(1)
        for pair in pairs[LANES * whole :]:
            counts[0, pair] += np.uint32(1)
    return counts.sum(axis=0)[: levels**2]


def difference_statistics(cooccurrence: Floats) -> Floats:
    """Returns the grey-level difference statistics (GLDS) of a co-occurrence matrix.

    They are contrast, angular second moment, entropy in base 10, and the mean as a share of the
    levels. The absolute differences at an offset are the diagonals of that offset's matrix.
    """
    first, second = np.nonzero(cooccurrence)
    shares = np.bincount(np.abs(first - second), cooccurrence[first, second])
    differences = np.flatnonzero(shares)
    seen = shares[differences]
    mean = seen @ differences / len(cooccurrence)
    return np.array([seen @ differences**2, seen @ seen, -seen @ np.log10(seen), mean])
