"""From packets at their true times to the spectrogram of the signals that hold their movement."""

import math
from collections.abc import Sequence

import numpy as np

from headcount.core.arrays import Complexes, Floats
from headcount.core.compiled import compiled, compiled_step
from headcount.wifi.components import strongest_directions

# The paper keeps this many principal components.
COMPONENTS = 5

# Each antenna's mean power is taken from one packet in this many, which costs less.
SAMPLED_EVERY = 8

# The weight of each packet in the running mean against which quarter turns are found.
USUAL_PHASE_RATE = 0.3

# The paper shifts its window of 1 s by 0.01 s.
STEPS_PER_S = 100

# Rows are a multiple of this long, so that no loop has a remainder to do one by one.
LANES = 32


def has_phase_differences(csi: Complexes) -> bool:
    """Tells whether packets have several antennas, and complex values rather than amplitudes."""
    return bool(csi.shape[1] > 1 and csi[0].imag.any())


def movement_signals(stretches: Sequence[Complexes]) -> Floats:
    """Returns the principal components of the phase differences, as (packets, 5).

    With one antenna or no phase, they are of the first antenna's amplitudes. `stretches` follow one
    another, and each is (packets, antennas, subcarriers).
    """
    if has_phase_differences(stretches[-1]):
        streams = _phase_differences(stretches)
    else:
        streams = np.concatenate([np.abs(csi[:, 0]) for csi in stretches])
        streams /= np.maximum(np.linalg.norm(streams, axis=1, keepdims=True), 1e-9)
        streams -= streams.mean(axis=0)
    return streams @ strongest_directions(streams.T @ streams, COMPONENTS)


def _phase_differences(stretches: Sequence[Complexes]) -> Floats:
    """Returns each phase difference less its mean, at equal noise, as (packets, streams).

    It is taken to first order: the angle itself swings wildly where a stream fades, which would
    look like a fast fidget.
    """
    (_, antennas, width), packets, first = stretches[0].shape, sum(map(len, stretches)), 0
    real, imag = np.empty((2, packets, (antennas - 1) * width), np.float32)
    usual, power = np.zeros((2, real.shape[1]), np.float32), np.zeros(antennas * width, np.float32)
    for csi in stretches:
        parts = np.ascontiguousarray(csi, np.complex64).reshape(len(csi), len(power)).view("f4")
        _steady_products(parts, usual, power, real[first:], imag[first:])
        first += len(csi)
    return _across_the_mean(real, imag, np.sqrt((power[width:] + power[:-width]) / packets))


@compiled
def _across_the_mean(real: Floats, imag: Floats, noise: Floats) -> Floats:
    """Returns each value's part at right angles to its stream's mean, over its noise.

    The result is written over `imag`.
    """
    cos, sin = np.zeros(len(noise), np.float32), np.zeros(len(noise), np.float32)
    for packet in range(len(real)):
        for k in range(len(noise)):
            cos[k], sin[k] = cos[k] + real[packet, k], sin[k] + imag[packet, k]
    for k in range(len(noise)):
        scale = math.hypot(cos[k], sin[k]) * noise[k] + np.float32(1e-12)
        cos[k], sin[k] = cos[k] / scale, sin[k] / scale
    for packet in range(len(real)):
        for k in range(len(noise)):
            imag[packet, k] = imag[packet, k] * cos[k] - real[packet, k] * sin[k]
    return imag


@compiled_step
def _ones_between(first: int, end: int, length: int) -> Floats:
    """Returns a mask. As a loop, it compiles several times as fast as NumPy's operators do."""
    mask = np.zeros(length, np.float32)
    for index in range(first, end):
        mask[index] = 1
    return mask


@compiled
def _steady_products(
    parts: Floats, usual: Floats, powers: Floats, real: Floats, imag: Floats
) -> None:
    """Fills `real` and `imag` with each antenna times the conjugate of the one before.

    Their gain is made steady, and jumps are undone: at 2.4 GHz, an Intel 5300's antennas jump by
    quarter turns between packets, from the `usual`. Each value's own power is added to `powers`.
    """
    streams, width = real.shape[1], len(powers) - real.shape[1]
    # Loops over a pair's subcarriers run on to a round length, so that they are vectorised.
    lanes = -(-width // LANES) * LANES
    in_pair = _ones_between(0, width, lanes)
    along, across = np.zeros(streams + lanes, np.float32), np.zeros(streams + lanes, np.float32)
    cosines, sines = np.zeros(len(along), np.float32), np.zeros(len(along), np.float32)
    for packet in range(len(parts)):
        if packet % SAMPLED_EVERY == 0:
            for k in range(len(powers)):
                size = parts[packet, 2 * k] ** 2 + parts[packet, 2 * k + 1] ** 2
                powers[k] += np.float32(SAMPLED_EVERY) * size
        for k in range(streams):
            a, b = parts[packet, 2 * k], parts[packet, 2 * k + 1]
            upper = 2 * (k + width)
            x, y = parts[packet, np.uint64(upper)], parts[packet, np.uint64(upper + 1)]
            real[packet, k], imag[packet, k] = x * a + y * b, y * a - x * b
        power = np.float32(1e-12)
        for k in range(streams):
            re, im = real[packet, k], imag[packet, k]
            power += re * re + im * im
            along[k] = re * usual[0, k] + im * usual[1, k]
            across[k] = im * usual[0, k] - re * usual[1, k]
        gain = np.float32(1) / np.sqrt(power)
        for first in range(0, streams, width):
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
            usual[0, k] += np.float32(USUAL_PHASE_RATE) * (real[packet, k] - usual[0, k])
            usual[1, k] += np.float32(USUAL_PHASE_RATE) * (imag[packet, k] - usual[1, k])


def spectrogram(
    time_s: Floats, signals: Floats, *, steps: int, highest_hz: int, noise_from_hz: int
) -> tuple[Floats, Floats]:
    """Returns the signals' summed power at each whole Hz, and each one's mean noise power.

    They are (steps, highest_hz + 1) and (steps, signals). Step k has a Hann window of 1 s that
    starts at k × 0.01 s. Nothing is resampled, so noise stays white however the packets fall. Each
    packet weighs as much as the time around it.
    """
    return _slide(time_s, _weighted(time_s, signals), steps, highest_hz, noise_from_hz)


def _weighted(time_s: Floats, signals: Floats) -> Floats:
    """Returns a column of the packets' weights, and then each signal times them."""
    weighted = np.zeros((len(time_s), 1 + signals.shape[1]), np.float32)
    if len(time_s) > 1:
        weighted[:, 0] = np.gradient(time_s)
    np.multiply(weighted[:, :1], signals, out=weighted[:, 1:])
    return weighted


@compiled_step
def _waves(time_s: Floats, bins: int) -> tuple[Floats, Floats]:
    """Returns the real and imaginary parts of waves from -1 Hz up, as (packets, bins)."""
    shape = len(time_s), bins
    real, imag = np.empty(shape, np.float32), np.empty(shape, np.float32)
    for packet in range(len(time_s)):
        angle = -2 * np.pi * time_s[packet]
        leap_re, leap_im = math.cos(angle), math.sin(angle)
        real[packet, 0], imag[packet, 0], known = leap_re, -leap_im, 1
        while known < bins:
            cos, sin = np.float32(leap_re), np.float32(leap_im)
            for k in range(min(known, bins - known)):
                re, im, at = real[packet, k], imag[packet, k], np.uint64(known + k)
                real[packet, at], imag[packet, at] = re * cos - im * sin, re * sin + im * cos
            leap_re, leap_im = leap_re * leap_re - leap_im * leap_im, 2 * leap_re * leap_im
            known *= 2
    return real, imag


@compiled
def _slide(
    time_s: Floats, weighted: Floats, steps: int, highest: int, noise_from: int
) -> tuple[Floats, Floats]:
    """Returns what `spectrogram` does, by a sliding Fourier sum.

    Column 0 of `weighted` is the weights, which take out the mean.
    """
    rows, bins = weighted.shape[1], -(-(highest + 3) // LANES) * LANES
    wave_re, wave_im = _waves(time_s, bins)
    sum_re, sum_im = np.zeros((rows, bins), np.float32), np.zeros((rows, bins), np.float32)
    power, noise = np.zeros((steps, bins), np.float32), np.zeros((steps, rows - 1), np.float32)
    re, im = np.zeros(bins + 2, np.float32), np.zeros(bins + 2, np.float32)
    in_noise = _ones_between(noise_from, highest + 1, bins)
    first = end = 0
    for step in range(steps):
        start_s = step / STEPS_PER_S
        while True:
            # One packet comes and one goes in the same pass, which halves the passes.
            comes = end < len(time_s) and time_s[end] < start_s + 1
            goes = first < end and time_s[first] < start_s
            if not comes and not goes:
                break
            new, old = end if comes else first, first
            for row in range(rows):
                more = weighted[new, row] * np.float32(comes)
                less = weighted[old, row] * np.float32(goes)
                for k in range(bins):
                    sum_re[row, k] += more * wave_re[new, k] - less * wave_re[old, k]
                    sum_im[row, k] += more * wave_im[new, k] - less * wave_im[old, k]
            first, end = first + goes, end + comes
        # A Hann window is a sum of three neighbouring bins.
        cos = np.float32(np.cos(2 * np.pi * start_s) / 2)
        sin = np.float32(np.sin(2 * np.pi * start_s) / 2)
        weight = sum_re[0, 1] - 2 * (cos * sum_re[0, 2] - sin * sum_im[0, 2])
        for row in range(1, rows):
            level = sum_re[row, 1] - 2 * (cos * sum_re[row, 2] - sin * sum_im[row, 2])
            mean = np.float32(level / max(weight, 1e-6))
            for k in range(bins):
                re[k] = sum_re[row, k] - mean * sum_re[0, k]
                im[k] = sum_im[row, k] - mean * sum_im[0, k]
            floor = np.float32(0)
            for k in range(bins):
                a = re[k + 1] - cos * (re[k] + re[k + 2]) - sin * (im[k] - im[k + 2])
                b = im[k + 1] - cos * (im[k] + im[k + 2]) + sin * (re[k] - re[k + 2])
                power[step, k] += a * a + b * b
                floor += in_noise[k] * (a * a + b * b)
            noise[step, row - 1] = floor / (highest + 1 - noise_from)
    return power[:, : highest + 1], noise
