"""The TF-LPMCC paper's wavelet transform (Eq. 5), with Morlet's wavelet."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from headcount.core.arrays import Complexes, Floats
from headcount.core.compiled import compiled

# Morlet's ω₀: the wavelet turns this many radians in one deviation of its envelope.
CYCLES = 6.0

# The band of the Doppler shifts of moving bodies, which the paper leaves open.
LOWEST_HZ = 1.0
HIGHEST_HZ = 60.0

# The band ends at this share of the packet rate if that is lower, short of the Nyquist limit.
HIGHEST_SHARE_OF_RATE = 0.4

# A wavelet is cut off this many deviations from its middle.
REACH_DEVIATIONS = 4

# A wavelet's power changes slowly. It is found so often in each cycle, and interpolated between.
SAMPLES_PER_CYCLE = 2.5


class _Wavelets(NamedTuple):
    """The spectra for some rows, over `length` packets, without the bins above all their bands."""

    rows: slice
    length: int
    spectra: Complexes


def band_hz(rate_hz: float, frequencies: int) -> Floats:
    """Returns even frequencies over the Doppler shifts of bodies, as far as the rate allows."""
    highest_hz = min(HIGHEST_HZ, HIGHEST_SHARE_OF_RATE * rate_hz)
    return np.linspace(min(LOWEST_HZ, highest_hz / 2), highest_hz, frequencies)


def scalogram(signals: Floats, *, rate_hz: float, frequencies: int) -> Floats:
    """Returns the signals' summed power, as (frequencies, packets).

    The signals are taken as zero beyond their ends. Rounding can leave a power just below 0.
    """
    packets = signals.shape[1]
    power = np.empty((frequencies, packets), np.float32)
    for rows, length, spectra in _wavelets(rate_hz, frequencies, packets):
        bins = spectra.shape[1]
        bands = fft.fft(signals.astype(np.float32), length, norm="forward")[:, None, :bins]
        parts = fft.ifft(spectra * bands, norm="forward", overwrite_x=True)
        sampled = _summed_power(parts)
        if bins < length:
            sampled = fft.irfft(fft.rfft(sampled, norm="forward"), length, norm="forward")
        power[rows] = sampled[:, :packets]
    return power


@compiled
def _summed_power(parts: Complexes) -> Floats:
    """Returns the squared magnitudes of (signals, rows, samples), summed over the signals."""
    signals, rows, samples = parts.shape
    power = np.zeros((rows, samples), np.float32)
    for signal in range(signals):
        for row in range(rows):
            for sample in range(samples):
                part = parts[signal, row, sample]
                power[row, sample] += part.real * part.real + part.imag * part.imag
    return power


@lru_cache(maxsize=16)
def _wavelets(rate_hz: float, frequencies: int, packets: int) -> list[_Wavelets]:
    """Returns wavelets of unit energy, grouped by length, since most need little padding."""
    hz = band_hz(rate_hz, frequencies)
    deviations = CYCLES * rate_hz / (2 * np.pi * hz)
    whole_reaches = np.ceil(REACH_DEVIATIONS * deviations)
    reaches = np.minimum(whole_reaches, packets - 1).astype(int)
    long = int((reaches > packets / 8).sum())
    groups = []
    for rows in (slice(0, long), slice(long, frequencies)):
        if len(reaches[rows]):
            length = fft.next_fast_len(packets + reaches[rows].max(), real=True)
            steps = (np.arange(length) + length // 2) % length - length // 2
            along = steps / deviations[rows, None]
            wavelets = np.exp(1j * CYCLES * along - along**2 / 2) / np.sqrt(deviations[rows, None])
            wavelets[np.abs(steps) > reaches[rows, None]] = 0
            samples = math.ceil(SAMPLES_PER_CYCLE * hz[rows].max() * length / rate_hz)
            # A wavelet that a short window cuts off has no narrow band.
            is_cut = (reaches < whole_reaches)[rows].any()
            # Lengths with several factors of 2 transform a third faster.
            quick = 8 * fft.next_fast_len(math.ceil(samples / 8), real=True)
            bins = length if is_cut else min(quick, length)
            spectra = fft.fft(wavelets)[:, :bins].astype(np.complex64)
            groups.append(_Wavelets(rows, length, spectra))
    return groups
