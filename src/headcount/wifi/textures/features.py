"""The TF-LPMCC paper's 20 features, step by step as in its Fig. 1."""

from collections.abc import Sequence

import numpy as np

from headcount.core.arrays import Bytes, Floats
from headcount.core.compiled import compiled
from headcount.texture.cooccurrence import cooccurrence, difference_statistics, haralick, to_grey
from headcount.wifi.components import strongest_directions
from headcount.wifi.textures.scalogram import scalogram
from headcount.wifi.windowing import FEWEST_PACKETS, WINDOW_S, Window

# The number of grey levels in both images, which the paper leaves open.
LEVEL_BITS = 5
LEVELS = 2**LEVEL_BITS

# The wavelet image runs from this many bels below the squared mean amplitude to as many above.
WAVELET_BELS = 4

# The paper's J: the number of rows in the wavelet image.
FREQUENCIES = 60

# The (right, down) offsets of the co-occurrence matrices.
OFFSETS = ((1, 0), (1, 1))

# The offset of the grey-level difference statistics.
DIFFERENCE_OFFSET = (1, 1)
NAMES = [
    *(
        f"{image}_{statistic}_{summary}"
        for image in ("amplitude", "wavelet")
        for statistic in ("energy", "entropy", "contrast", "correlation")
        for summary in ("mean", "deviation")
    ),
    *(f"difference_{statistic}" for statistic in ("contrast", "energy", "entropy", "mean")),
]

# The paper's 3σ rule, from its section 2.2.
OUTLIER_DEVIATIONS = 3

# The rule looks this many packets to each side. In ten packets or fewer it could never fire.
OUTLIER_REACH = 25

# The length of the moving average of Eq. 3.
AVERAGE_PACKETS = 5


def even_amplitude(window: Window, rate_hz: float) -> Floats:
    """Returns (links, subcarriers, packets), at the even rate that the paper takes for granted."""
    packets = max(round(rate_hz * WINDOW_S), FEWEST_PACKETS)
    # A straight line across a gap would read as stillness, so long gaps are closed up.
    steps_s = np.diff(window.time_s)
    time_s = np.append(0, np.cumsum(np.minimum(steps_s, 2 * steps_s.mean())))
    even_s = np.linspace(0, time_s[-1], packets)
    return np.array([[np.interp(even_s, time_s, row) for row in x.T] for x in window.amplitude])


def images(amplitude: Floats, *, rate_hz: float, frequencies: int) -> tuple[Bytes, Bytes]:
    """Returns the amplitude image and the wavelet image, from (subcarriers, packets)."""
    clean = moving_average(replace_outliers(amplitude))
    # Scales tied to the mean amplitude ignore the radio's gain, but keep the size of a movement.
    clean /= clean.mean() or 1.0
    power = scalogram(principal_components(clean), rate_hz=rate_hz, frequencies=frequencies)
    return (
        to_grey(clean, LEVELS, black=0, white=2),
        _in_equal_ratios(power.ravel()).reshape(power.shape),
    )


@compiled
def _in_equal_ratios(power: Floats) -> Bytes:
    """Returns the grey level of each power, on a log scale.

    Each comparison halves the range, which is several times as fast as taking a logarithm.
    """
    grey = np.empty(len(power), np.uint8)
    for index in range(len(power)):
        edge, ratio, level = np.float32(0.1**WAVELET_BELS), np.float32(10**WAVELET_BELS), 0
        for _ in range(LEVEL_BITS):
            is_above = power[index] >= edge * ratio
            edge, level = edge * ratio if is_above else edge, 2 * level + is_above
            ratio = np.sqrt(ratio)
        grey[index] = level
    return grey


def window_features(
    amplitude: Floats,
    *,
    rate_hz: float,
    frequencies: int = FREQUENCIES,
    offsets: Sequence[tuple[int, int]] = OFFSETS,
) -> Floats:
    """Returns one value for each of `NAMES`, from amplitudes of shape (subcarriers, packets)."""
    amplitude_image, wavelet_image = images(amplitude, rate_hz=rate_hz, frequencies=frequencies)
    matrices = {each: _shares(amplitude_image, each) for each in {*offsets, DIFFERENCE_OFFSET}}
    return np.concatenate(
        [
            _cooccurrence_features([matrices[offset] for offset in offsets]),
            _cooccurrence_features([_shares(wavelet_image, offset) for offset in offsets]),
            difference_statistics(matrices[DIFFERENCE_OFFSET]),
        ]
    )


def _cooccurrence_features(matrices: Sequence[Floats]) -> Floats:
    """Returns each Haralick statistic's mean and deviation over the offsets' matrices (Eq. 12)."""
    statistics = np.array([haralick(shares) for shares in matrices])
    return np.column_stack([statistics.mean(axis=0), statistics.std(axis=0)]).ravel()


def _shares(image: Bytes, offset: tuple[int, int]) -> Floats:
    """Returns an image's co-occurrence matrix at a (right, down) offset."""
    right, down = offset
    # A single subcarrier has no row below it, and stands as its own neighbour.
    return cooccurrence(image, LEVELS, (right, min(down, len(image) - 1)))


@compiled
def replace_outliers(amplitude: Floats) -> Floats:
    """Returns the rows with each value over 3σ from the mean of the 51 around it set to it."""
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
            is_outlier = (values[packet] - base - mean) ** 2 > OUTLIER_DEVIATIONS**2 * variance
            clean[row, packet] = base + mean if is_outlier else values[packet]
    return clean


@compiled
def moving_average(amplitude: Floats) -> Floats:
    """Returns the mean of each packet and the next four (Eq. 3), so rows are four shorter."""
    rows, packets = amplitude.shape
    smooth = np.empty((rows, packets - AVERAGE_PACKETS + 1), np.float32)
    for row in range(rows):
        for packet in range(smooth.shape[1]):
            total = 0.0
            for later in range(AVERAGE_PACKETS):
                total += amplitude[row, packet + later]
            smooth[row, packet] = total / AVERAGE_PACKETS
    return smooth


def principal_components(amplitude: Floats) -> Floats:
    """Returns the two signals with most of the subcarriers' variation, as (2, packets).

    Their mean would cancel it. One echo's phase turns across the subcarriers, so it needs two: a
    sine and a cosine.
    """
    changes = amplitude - amplitude.mean(axis=1, keepdims=True)
    return strongest_directions(changes @ changes.T, 2).T @ changes
