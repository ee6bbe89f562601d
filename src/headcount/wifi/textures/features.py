"""The paper's 20 features, step by step as in its Fig. 1."""

import math
from collections.abc import Sequence

import numpy as np

from headcount.core.arrays import Bytes, Floats
from headcount.texture.cooccurrence import cooccurrence, haralick
from headcount.texture.differences import difference_statistics
from headcount.texture.grey import to_grey
from headcount.wifi.textures.cleaning import moving_average, replace_outliers
from headcount.wifi.textures.scalogram import principal_components, scalogram
from headcount.wifi.windowing import FEWEST_PACKETS, WINDOW_S, Window

LEVELS = 32
WAVELET_BELS = 4
FREQUENCIES = 60
OFFSETS = ((1, 0), (1, 1))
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


def even_amplitude(window: Window, rate_hz: float) -> Floats:
    """(links, subcarriers, packets), at the even rate that the paper takes for granted."""
    packets = max(round(rate_hz * WINDOW_S), FEWEST_PACKETS)
    # A straight line across a gap would read as stillness, so long gaps are closed up.
    steps_s = np.diff(window.time_s)
    time_s = np.append(0, np.cumsum(np.minimum(steps_s, 2 * steps_s.mean())))
    even_s = np.linspace(0, time_s[-1], packets)
    return np.array([[np.interp(even_s, time_s, row) for row in x.T] for x in window.amplitude])


def images(amplitude: Floats, *, rate_hz: float, frequencies: int) -> tuple[Bytes, Bytes]:
    """The amplitude image and the wavelet image, with time along each row."""
    clean = moving_average(replace_outliers(amplitude))
    # Scales tied to the mean amplitude ignore the radio's gain, but keep the size of a movement.
    mean = clean.mean() or 1.0
    signals = principal_components(clean) / mean
    power = scalogram(signals, rate_hz=rate_hz, frequencies=frequencies)
    power += np.float32(1e-12)
    # Without AVX-512, NumPy's log is several times as fast as its log10.
    logs, reach = np.log(power, out=power), WAVELET_BELS * math.log(10)
    return (
        to_grey(clean, LEVELS, black=0, white=2 * mean),
        to_grey(logs, LEVELS, black=-reach, white=reach),
    )


def window_features(
    amplitude: Floats,
    *,
    rate_hz: float,
    frequencies: int = FREQUENCIES,
    offsets: Sequence[tuple[int, int]] = OFFSETS,
) -> Floats:
    """One value for each of `NAMES`, from amplitudes of shape (subcarriers, packets)."""
    amplitude_image, wavelet_image = images(amplitude, rate_hz=rate_hz, frequencies=frequencies)
    return np.concatenate(
        [
            _cooccurrence_features(amplitude_image, offsets),
            _cooccurrence_features(wavelet_image, offsets),
            difference_statistics(_shares(amplitude_image, DIFFERENCE_OFFSET)),
        ]
    )


def _cooccurrence_features(image: Bytes, offsets: Sequence[tuple[int, int]]) -> Floats:
    """Eq. 12: each statistic's mean and deviation over the offsets."""
    statistics = np.array([haralick(_shares(image, offset)) for offset in offsets])
    return np.column_stack([statistics.mean(axis=0), statistics.std(axis=0)]).ravel()


def _shares(image: Bytes, offset: tuple[int, int]) -> Floats:
    right, down = offset
    # A single subcarrier has no row below it, and stands as its own neighbour.
    return cooccurrence(image, LEVELS, (right, min(down, len(image) - 1)))
