"""From packets to the few signals that hold their movement."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import ssyevx

from headcount.core.arrays import Complexes, Floats
from headcount.core.compiled import compiled
from headcount.wifi.seated.spectrogram import LANES

COMPONENTS, SAMPLED_EVERY = 5, 8


def movement_signals(stretches: Sequence[Complexes]) -> Floats:
    """(packets, 5): principal components of the phase differences, or of one antenna's sizes.

    `stretches` follow one another, and each is (packets, antennas, subcarriers).
    """
    if stretches[0].shape[1] > 1:
        streams = _phase_differences(stretches)
    else:
        streams = np.concatenate([np.abs(csi[:, 0]) for csi in stretches])
        streams /= np.maximum(np.linalg.norm(streams, axis=1, keepdims=True), 1e-9)
        streams -= streams.mean(axis=0)
    # The lowest index counts from 1. `scipy.linalg.eigh` spends as long on its checks.
    lowest = max(streams.shape[1] + 1 - COMPONENTS, 1)
    return streams @ ssyevx(streams.T @ streams, range="I", il=lowest)[1]


def _phase_differences(stretches: Sequence[Complexes]) -> Floats:
    """(packets, streams): each difference from its mean, to first order, scaled to equal noise.

    The angle itself swings wildly where a stream fades, which would look like a fast fidget.
    """
    (_, antennas, tones), packets, first = stretches[0].shape, sum(map(len, stretches)), 0
    real, imag = np.empty((2, packets, (antennas - 1) * tones), np.float32)
    usual, power = np.zeros((2, real.shape[1]), np.float32), np.zeros(antennas * tones, np.float32)
    for csi in stretches:
        parts = np.ascontiguousarray(csi, np.complex64).reshape(len(csi), len(power)).view("f4")
        _steady_products(parts, usual, power, real[first:], imag[first:])
        first += len(csi)
    return _across_the_mean(real, imag, np.sqrt((power[tones:] + power[:-tones]) / packets))


@compiled
def _across_the_mean(real: Floats, imag: Floats, noise: Floats) -> Floats:
    """Written over `imag`."""
    cos, sin = np.zeros_like(noise), np.zeros_like(noise)
    for packet in range(len(real)):
        for k in range(len(noise)):
            cos[k], sin[k] = cos[k] + real[packet, k], sin[k] + imag[packet, k]
    scale = np.hypot(cos, sin) * noise + np.float32(1e-12)
    cos, sin = cos / scale, sin / scale
    for packet in range(len(real)):
        for k in range(len(noise)):
            imag[packet, k] = imag[packet, k] * cos[k] - real[packet, k] * sin[k]
    return imag


@compiled
def _steady_products(
    parts: Floats, usual: Floats, powers: Floats, real: Floats, imag: Floats
) -> None:
    """Each antenna times the conjugate of the one before, at a steady gain and with no jumps.

    At 2.4 GHz, an Intel 5300's antennas jump by quarter turns between packets, from the `usual`.
    Each value's own power is added to `powers`.
    """
    streams, tones = real.shape[1], len(powers) - real.shape[1]
    # Loops over one pair's tones run on to a round length, which makes them vector instructions.
    lanes = -(-tones // LANES) * LANES
    in_pair = (np.arange(lanes) < tones).astype(np.float32)
    along, across = np.zeros(streams + lanes, np.float32), np.zeros(streams + lanes, np.float32)
    cosines, sines = np.empty_like(along), np.empty_like(along)
    for packet in range(len(parts)):
        if packet % SAMPLED_EVERY == 0:
            for k in range(len(powers)):
                size = parts[packet, 2 * k] ** 2 + parts[packet, 2 * k + 1] ** 2
                powers[k] += np.float32(SAMPLED_EVERY) * size
        for k in range(streams):
            a, b = parts[packet, 2 * k], parts[packet, 2 * k + 1]
            upper = 2 * (k + tones)
            x, y = parts[packet, np.uint64(upper)], parts[packet, np.uint64(upper + 1)]
            real[packet, k], imag[packet, k] = x * a + y * b, y * a - x * b
        power = np.float32(1e-12)
        for k in range(streams):
            re, im = real[packet, k], imag[packet, k]
            power += re * re + im * im
            along[k] = re * usual[0, k] + im * usual[1, k]
            across[k] = im * usual[0, k] - re * usual[1, k]
        gain = np.float32(1) / np.sqrt(power)
        for first in range(0, streams, tones):
            ahead = aside = np.float32(0)
            for k in range(lanes):
                ahead += in_pair[k] * along[np.uint64(first + k)]
                aside += in_pair[k] * across[np.uint64(first + k)]
            cos, sin = gain if ahead >= 0 else -gain, np.float32(0)
            if abs(aside) > abs(ahead):
                cos, sin = np.float32(0), -gain if aside > 0 else gain
            for k in range(lanes):
                cosines[np.uint64(first + k)], sines[np.uint64(first + k)] = cos, sin
        for k in range(streams):
            re, im = real[packet, k], imag[packet, k]
            real[packet, k] = re * cosines[k] - im * sines[k]
            imag[packet, k] = re * sines[k] + im * cosines[k]
        for k in range(streams):
            usual[0, k] += np.float32(0.3) * (real[packet, k] - usual[0, k])
            usual[1, k] += np.float32(0.3) * (imag[packet, k] - usual[1, k])
