"""The frequency below which 95% of the power of fidgeting lies, 100 times a second."""

import numpy as np
from scipy.special import gammainccinv

from headcount.core.arrays import Booleans, Floats
from headcount.core.compiled import compiled
from headcount.wifi.capture import Capture
from headcount.wifi.seated.spectrogram import STEPS_PER_S, movement_signals, spectrogram
from headcount.wifi.windowing import WINDOW_S, Window

STEPS = round(WINDOW_S * STEPS_PER_S)
POWER_SHARE = 0.95
LOWEST_HZ, HIGHEST_HZ = 3, 100
"""Below the lowest is breathing, which in a crowd would outweigh any one fidget."""
SLOW_MOVEMENT_HZ = 2.0
"""The bandwidth of a second in which there is only such slow movement."""
LEAST_RATE_HZ = 14
NOISE_FROM_SHARE, FALSE_FIDGET_CHANCE = 0.65, 1e-4
LEAK = 4.0
GAP_S, GAP_PACKETS = 0.1, 8


class BandwidthMeter:
    """Takes a source's windows in turn, and keeps only the last second of packets."""

    def __init__(self) -> None:
        self._tail: list[Capture] = []

    def bandwidths_hz(self, window: Window) -> Floats:
        """One for each second that ends in the window: 0 if all is quiet, and NaN near a gap."""
        tail, self._tail = self._tail, []
        if window.capture is None or window.rate_hz < LEAST_RATE_HZ:
            return np.full(STEPS, np.nan)
        # Only the first transmitting antenna is used, so no other is copied.
        now = Capture(window.time_s, window.capture.csi[:, :, 0])
        last = np.searchsorted(now.time_s, window.end_s - 1)
        self._tail = [Capture(now.time_s[last:], now.csi[last:])]
        stretches = [each for each in (*tail, now) if each.csi.shape[1:] == now.csi.shape[1:]]
        time_s = np.concatenate([each.time_s for each in stretches]) - (window.start_s - 1)
        # At half the rate itself, noise has only one part, and so higher peaks.
        # At 200 packets/s, this share also fills a whole number of the spectrogram's lanes.
        highest_hz = min(int(0.465 * window.rate_hz), HIGHEST_HZ)
        power, noise = spectrogram(
            time_s,
            movement_signals([each.csi for each in stretches]),
            steps=STEPS,
            highest_hz=highest_hz,
            noise_from_hz=int(NOISE_FROM_SHARE * highest_hz),
        )
        bandwidths = _bandwidths(power, *_noise_floor(noise, highest_hz))
        bandwidths[_near_gaps(time_s)] = np.nan
        return bandwidths


def _noise_floor(noise: Floats, bins: int) -> tuple[Floats, float]:
    """The floor at each step, and how many times above it noise alone seldom reaches.

    A glitch lifts every frequency alike, so each step's own floor counts if it is the higher.
    """
    sampled = np.sort(noise[::10], axis=0)
    usual = sampled[len(sampled) // 2] + 1e-12  # `np.median` takes ten times as long
    freedom = usual.sum() ** 2 / (usual**2).sum()
    margin = gammainccinv(freedom, FALSE_FIDGET_CHANCE / bins) / freedom
    return np.maximum(np.einsum("ij->i", noise), usual.sum()), float(margin)


@compiled
def _near_gaps(time_s: Floats) -> Booleans:
    near = np.zeros(STEPS, np.bool_)
    longest_s = min(max(GAP_S, GAP_PACKETS * (time_s[-1] - time_s[0]) / len(time_s)), 0.4)
    for index in range(len(time_s) + 1):
        from_s = time_s[index - 1] if index else 0.0
        to_s = time_s[index] if index < len(time_s) else WINDOW_S + 1
        if to_s - from_s > longest_s:
            near[max(int((from_s - 1) * STEPS_PER_S), 0) : int(to_s * STEPS_PER_S)] = True
    return near


@compiled
def _bandwidths(power: Floats, floors: Floats, margin: float) -> Floats:
    found, above = np.zeros(len(power)), np.zeros(power.shape[1], np.float32)
    hz = np.maximum(np.arange(power.shape[1]), 2).astype(np.float32)
    # What a slow drift leaks through a Hann window, as a share of its power at 1 Hz.
    leaks = (LEAK * (4 / 3 / (hz * (hz * hz - 1))) ** 2).astype(np.float32)
    for step in range(len(power)):
        row, floor, total = power[step], floors[step], np.float32(0)
        least, drift = np.float32(margin * floor), row[1]
        for k in range(LOWEST_HZ, len(row)):
            above[k] = row[k] - floor if row[k] > least + drift * leaks[k] else 0
            total += above[k]
        if total > 0:
            k, left = LOWEST_HZ, POWER_SHARE * total
            while k < len(row) - 1 and above[k] < left:
                k, left = k + 1, left - above[k]
            found[step] = k - 0.5 + min(left / above[k], 1)
        elif drift > least:
            found[step] = SLOW_MOVEMENT_HZ
    return found
