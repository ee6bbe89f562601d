"""The paper's time–frequency image (Eq. 5)."""

from functools import lru_cache

import numpy as np
from scipy import fft

from headcount.core.arrays import Complexes, Floats
from headcount.core.compiled import compiled

CYCLES = 6.0
"""Morlet's ω₀: the wavelet turns this many radians in one deviation of its envelope."""

LOWEST_HZ, HIGHEST_HZ, HIGHEST_SHARE_OF_RATE = 1.0, 60.0, 0.4
REACH_DEVIATIONS = 4


def band_hz(rate_hz: float, frequencies: int) -> Floats:
    """Evenly over the Doppler shifts of moving bodies, as far as the packet rate allows."""
    highest_hz = min(HIGHEST_HZ, HIGHEST_SHARE_OF_RATE * rate_hz)
    return np.linspace(min(LOWEST_HZ, highest_hz / 2), highest_hz, frequencies)


def principal_components(amplitude: Floats) -> Floats:
    """The two signals that hold most of the subcarriers' variation, which their mean would cancel.

    One echo's phase turns across the subcarriers, so it needs two: a sine and a cosine.
    """
    changes = amplitude - amplitude.mean(axis=1, keepdims=True)
    return np.linalg.eigh(changes @ changes.T).eigenvectors[:, -2:].T @ changes


def scalogram(signals: Floats, *, rate_hz: float, frequencies: int) -> Floats:
    """(frequencies, packets): the signals' summed Morlet power, with zeros beyond the ends."""
    packets = signals.shape[1]
    power = np.zeros((frequencies, packets), np.float32)
    for rows, wavelets in _wavelet_spectra(rate_hz, frequencies, packets):
        for spectrum in fft.fft(signals.astype(np.float32), wavelets.shape[1]):
            _add_power(power[rows], fft.ifft(wavelets * spectrum, overwrite_x=True))
    return power


@compiled
def _add_power(power: Floats, coefficients: Complexes) -> None:
    for row in range(power.shape[0]):
        for packet in range(power.shape[1]):
            value = coefficients[row, packet]
            power[row, packet] += value.real * value.real + value.imag * value.imag


@lru_cache(maxsize=16)
def _wavelet_spectra(
    rate_hz: float, frequencies: int, packets: int
) -> list[tuple[slice, Complexes]]:
    """Wavelets of unit energy, grouped by length: most are short, and need little padding."""
    deviations = CYCLES * rate_hz / (2 * np.pi * band_hz(rate_hz, frequencies))
    reaches = np.minimum(np.ceil(REACH_DEVIATIONS * deviations), packets - 1).astype(int)
    long = int((reaches > packets / 8).sum())
    groups = []
    for rows in (slice(0, long), slice(long, frequencies)):
        if len(reaches[rows]):
            length = fft.next_fast_len(packets + reaches[rows].max(), real=True)
            steps = (np.arange(length) + length // 2) % length - length // 2
            along = steps / deviations[rows, None]
            wavelets = np.exp(1j * CYCLES * along - along**2 / 2) / np.sqrt(deviations[rows, None])
            wavelets[np.abs(steps) > reaches[rows, None]] = 0
            groups.append((rows, fft.fft(wavelets).astype(np.complex64)))
    return groups
