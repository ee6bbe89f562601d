"""The paper's section 2.2: outliers replaced, then a moving average."""

import numpy as np

from headcount.core.arrays import Floats
from headcount.core.compiled import compiled

OUTLIER_REACH = 25
AVERAGE_PACKETS = 5


@compiled
def replace_outliers(amplitude: Floats) -> Floats:
    """Along each row, a value over 3σ from the mean of the 51 around it becomes that mean."""
    rows, packets = amplitude.shape
    clean = np.empty((rows, packets))
    width = 2 * OUTLIER_REACH + 1
    # Running totals, with flat ends where the window overhangs the row.
    sums, squares = np.zeros(packets + width), np.zeros(packets + width)
    at = np.arange(packets)
    shares = 1 / (np.minimum(at + OUTLIER_REACH + 1, packets) - np.maximum(at - OUTLIER_REACH, 0))
    for row in range(rows):
        values, base = amplitude[row], np.float64(amplitude[row, 0])
        total = total_square = 0.0
        for packet in range(packets):
            total += values[packet] - base
            total_square += (values[packet] - base) ** 2
            sums[packet + OUTLIER_REACH + 1] = total
            squares[packet + OUTLIER_REACH + 1] = total_square
        sums[packets + OUTLIER_REACH :], squares[packets + OUTLIER_REACH :] = total, total_square
        later_sums, later_squares = sums[width:], squares[width:]
        for packet in range(packets):
            mean = (later_sums[packet] - sums[packet]) * shares[packet]
            variance = (later_squares[packet] - squares[packet]) * shares[packet] - mean**2
            is_outlier = (values[packet] - base - mean) ** 2 > 9 * variance
            clean[row, packet] = base + mean if is_outlier else values[packet]
    return clean


@compiled
def moving_average(amplitude: Floats) -> Floats:
    """Eq. 3: the mean of each packet and the next four, so rows come out four shorter."""
    rows, packets = amplitude.shape
    smooth = np.empty((rows, packets - AVERAGE_PACKETS + 1))
    for row in range(rows):
        for packet in range(smooth.shape[1]):
            total = 0.0
            for later in range(AVERAGE_PACKETS):
                total += amplitude[row, packet + later]
            smooth[row, packet] = total / AVERAGE_PACKETS
    return smooth
