"""Spectrograms of 1 s, shifted by 0.01 s, from packets at their true times."""

import numpy as np

from headcount.core.arrays import Floats
from headcount.core.compiled import compiled

STEPS_PER_S = 100
LANES = 32
"""Rows are a multiple of this long, so that no loop has a remainder to do one by one."""


def spectrogram(
    time_s: Floats, signals: Floats, *, steps: int, highest_hz: int, noise_from_hz: int
) -> tuple[Floats, Floats]:
    """The signals' summed power, (steps, 0 Hz to `highest_hz`), and each one's mean noise power.

    Step k has a Hann window that starts at k × 0.01 s. Nothing is resampled, so noise stays white
    however the packets fall. Each packet weighs as much as the time around it.
    """
    return _slide(time_s, _weighted(time_s, signals), steps, highest_hz, noise_from_hz)


@compiled
def _weighted(time_s: Floats, signals: Floats) -> Floats:
    """A column of the weights, and then each signal times them."""
    weighted = np.empty((len(time_s), 1 + signals.shape[1]), np.float32)
    for packet in range(len(time_s)):
        before, after = max(packet - 1, 0), min(packet + 1, len(time_s) - 1)
        weighted[packet, 0] = (time_s[after] - time_s[before]) / max(after - before, 1)
        for column in range(signals.shape[1]):
            weighted[packet, 1 + column] = weighted[packet, 0] * signals[packet, column]
    return weighted


@compiled
def _waves(turns: Floats, bins: int) -> tuple[Floats, Floats]:
    """(packets, bins): the parts of each turn's powers, from the power -1 up."""
    real, imag = np.empty((len(turns), bins), np.float32), np.empty((len(turns), bins), np.float32)
    for packet, turn in enumerate(turns):
        re, im = real[packet], imag[packet]
        re[0], im[0], known, leap = turn.real, -turn.imag, 1, turn
        while known < bins:
            cos, sin, more = np.float32(leap.real), np.float32(leap.imag), min(known, bins - known)
            next_re, next_im = re[known:], im[known:]
            for k in range(more):
                next_re[k], next_im[k] = re[k] * cos - im[k] * sin, re[k] * sin + im[k] * cos
            known, leap = 2 * known, leap * leap
    return real, imag


@compiled
def _slide(
    time_s: Floats, weighted: Floats, steps: int, highest: int, noise_from: int
) -> tuple[Floats, Floats]:
    """A sliding Fourier sum. Column 0 of `weighted` is the weights, which take out the mean."""
    rows, bins = weighted.shape[1], -(-(highest + 3) // LANES) * LANES
    wave_re, wave_im = _waves(np.exp(-2j * np.pi * time_s), bins)
    sum_re, sum_im = np.zeros((rows, bins), np.float32), np.zeros((rows, bins), np.float32)
    power, noise = np.zeros((steps, bins), np.float32), np.zeros((steps, rows - 1), np.float32)
    re, im = np.zeros(bins + 2, np.float32), np.zeros(bins + 2, np.float32)
    in_noise = np.zeros(bins, np.float32)
    in_noise[noise_from : highest + 1] = 1 / (highest + 1 - noise_from)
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
            noise[step, row - 1] = floor
    return power[:, : highest + 1], noise
