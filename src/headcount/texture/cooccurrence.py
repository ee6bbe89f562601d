"""Grey-level co-occurrence matrices (GLCM), and Haralick's statistics of them."""

import numpy as np

from headcount.core.arrays import Bytes, Floats, Integers
from headcount.core.compiled import compiled

LANES = 4


def cooccurrence(grey: Bytes, levels: int, offset: tuple[int, int]) -> Floats:
    """P[a, b]: the share of pixels at level a whose neighbour, (right, down) away, is at b."""
    right, down = offset
    height, width = grey.shape
    if grey.max() >= levels or abs(right) >= width or abs(down) >= height:
        raise ValueError(f"The image must be larger than {offset}, with levels below {levels}.")

    def part(right: int, down: int) -> Bytes:
        return grey[max(down, 0) : height + min(down, 0), max(right, 0) : width + min(right, 0)]

    pairs = part(-right, -down) * np.uint16(levels)
    pairs += part(right, down)
    return _histogram(pairs.ravel(), levels**2).reshape(levels, levels) / pairs.size


def haralick(shares: Floats) -> Floats:
    """Energy (the angular second moment), entropy in nats, contrast and correlation."""
    first, second = np.nonzero(shares)
    seen = shares[first, second]
    contrast = seen @ (first - second) ** 2
    first_off, second_off = first - seen @ first, second - seen @ second
    spread = np.sqrt((seen @ first_off**2) * (seen @ second_off**2))
    correlation = seen @ (first_off * second_off) / spread if spread > 1e-15 else 1.0
    return np.array([seen @ seen, -seen @ np.log(seen), contrast, correlation])


@compiled
def _histogram(values: Integers, bins: int) -> Integers:
    # In a smooth image neighbours hit one bin, and each would wait for the sum before it.
    counts = np.zeros((LANES, bins + 16), np.uint32)
    whole = len(values) // LANES
    for index in range(whole):
        for lane in range(LANES):
            counts[lane, values[LANES * index + lane]] += np.uint32(1)
    for value in values[LANES * whole :]:
        counts[0, value] += np.uint32(1)
    return counts.sum(axis=0)[:bins]
