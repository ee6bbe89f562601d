"""The frequency below which 95% of the power of fidgeting lies, 100 times a second."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammainccinv

from headcount.core.arrays import Booleans, Floats
from headcount.core.compiled import compiled
from headcount.wifi.capture import Capture
from headcount.wifi.seated.spectrogram import STEPS_PER_S, movement_signals, spectrogram
from headcount.wifi.windowing import WINDOW_S, Window, with_strays

# The number of bandwidths in a window.
STEPS = round(WINDOW_S * STEPS_PER_S)

# The paper's bandwidth is the frequency below which this share of the power lies.
POWER_SHARE = 0.95

# Below this is breathing, which in a crowd would outweigh any one fidget.
LOWEST_HZ = 3

# The highest frequency that is looked at: half of the paper's 200 packets/s.
HIGHEST_HZ = 100

# The bandwidth that is given to a second with movement only below LOWEST_HZ.
SLOW_MOVEMENT_HZ = 2.0

# A slower window has too few frequencies above LOWEST_HZ to tell fidgets from noise.
LEAST_RATE_HZ = 14

# The noise floor is measured from this share of the highest frequency upwards.
NOISE_FROM_SHARE = 0.65

# The chance that noise alone passes the threshold, at any frequency of one step.
FALSE_FIDGET_CHANCE = 1e-4

# With fewer packets, each frequency holds more noise. Faint fidgets would then be missed alone and
# found in a crowd, which overcounts it. So between these rates a keen meter takes a greater
# chance. It also hears more of a room's own stirring, so it is only for a prior from that room.
KEEN_RATES_HZ = (70, 150)
KEEN_FALSE_FIDGET_CHANCE = 1e-2

# Frequencies end at this share of the packet rate. At half the rate itself, noise has only one
# part, and so higher peaks. At 200 packets/s, this also fills the spectrogram's lanes exactly.
HIGHEST_SHARE_OF_RATE = 0.465

# Power counts only above this multiple of what a slow drift leaks through the Hann window.
LEAK = 4.0

# That is this share of the drift's power at 1 Hz, for each whole Hz.
_HZ = np.maximum(np.arange(HIGHEST_HZ + 1, dtype=np.float32), 2)
LEAKS = LEAK * (4 / 3 / (_HZ * (_HZ * _HZ - 1))) ** 2

# A pause between packets that is shorter than this is never a gap.
GAP_S = 0.1

# Nor is one that is shorter than this many of the usual steps between packets.
GAP_PACKETS = 8

# A pause longer than this is a gap at any packet rate.
SURE_GAP_S = 0.4


def needs_keen_meter(rate_hz: float) -> bool:
    """Tells whether a prior from a radio of this rate is measured by a keen meter."""
    return KEEN_RATES_HZ[0] <= rate_hz < KEEN_RATES_HZ[1]


class BandwidthMeter:
    """Takes a source's windows in turn, and keeps only the last second of packets."""

    def __init__(self, *, is_keen: bool = False) -> None:
        self._is_keen = is_keen
        self._tail: list[Capture] = []

    def bandwidths_hz(self, window: Window) -> Floats:
        """Returns the bandwidth of each of the `STEPS` seconds that end in the window.

        It is 0 if all is quiet, and NaN near a gap.
        """
        return self.above(window, [1])[0]

    def above(self, window: Window, ratios: Sequence[float]) -> Floats:
        """Returns (ratios, STEPS): the bandwidths of what has so many times the least power."""
        # A stray only lifts the noise floor, where the hole that it left would leak like a fidget.
        window, tail, self._tail = with_strays(window), self._tail, []
        if window.capture is None or window.rate_hz < LEAST_RATE_HZ:
            return np.full((len(ratios), STEPS), np.nan)
        # Only the first transmitting antenna is used, so no other is copied.
        now = Capture(window.time_s, window.capture.csi[:, :, 0])
        last = np.searchsorted(now.time_s, window.end_s - 1)
        self._tail = [Capture(now.time_s[last:], now.csi[last:])]
        stretches = [each for each in (*tail, now) if each.csi.shape[1:] == now.csi.shape[1:]]
        time_s = np.concatenate([each.time_s for each in stretches]) - (window.start_s - 1)
        highest_hz = min(int(HIGHEST_SHARE_OF_RATE * window.rate_hz), HIGHEST_HZ)
        power, noise = spectrogram(
            time_s,
            movement_signals([each.csi for each in stretches]),
            steps=STEPS,
            highest_hz=highest_hz,
            noise_from_hz=int(NOISE_FROM_SHARE * highest_hz),
        )
        chance = KEEN_FALSE_FIDGET_CHANCE if self._is_keen else FALSE_FIDGET_CHANCE
        floors, margin = _noise_floor(noise, chance / highest_hz)
        bandwidths = np.array([_bandwidths(power, floors, ratio * margin) for ratio in ratios])
        bandwidths[:, _near_gaps(time_s)] = np.nan
        return bandwidths


def _noise_floor(noise: Floats, chance: float) -> tuple[Floats, float]:
    """Returns the floor at each step, and the multiple of it that noise reaches by this `chance`.

    A glitch lifts every frequency alike, so each step's own floor counts if it is the higher.
    """
    sampled = np.sort(noise[::10], axis=0)
    usual = sampled[len(sampled) // 2] + 1e-12  # `np.median` takes ten times as long
    freedom = usual.sum() ** 2 / (usual**2).sum()
    margin = gammainccinv(freedom, chance) / freedom
    return np.maximum(np.einsum("ij->i", noise), usual.sum()), float(margin)


def _near_gaps(time_s: Floats) -> Booleans:
    """Tells of each step whether its second touches a gap. Times start 1 s before the window."""
    near = np.zeros(STEPS, bool)
    longest_s = min(max(GAP_S, GAP_PACKETS * (time_s[-1] - time_s[0]) / len(time_s)), SURE_GAP_S)
    ends_s = np.concatenate([[0], time_s, [WINDOW_S + 1]])
    for gap in np.flatnonzero(ends_s[1:] - ends_s[:-1] > longest_s):
        from_s, to_s = ends_s[gap : gap + 2]
        near[max(int((from_s - 1) * STEPS_PER_S), 0) : int(to_s * STEPS_PER_S)] = True
    return near


@compiled
def _bandwidths(power: Floats, floors: Floats, margin: float) -> Floats:
    """Returns each step's bandwidth in Hz, from the power that stands clear of noise and drift."""
    found, above = np.zeros(len(power), np.float64), np.zeros(power.shape[1], np.float32)
    for step in range(len(power)):
        row, floor, total = power[step], floors[step], np.float32(0)
        least, drift = np.float32(margin * floor), row[1]
        for k in range(LOWEST_HZ, len(row)):
            above[k] = row[k] - floor if row[k] > least + drift * LEAKS[k] else 0
            total += above[k]
        if total > 0:
            k, left = LOWEST_HZ, POWER_SHARE * total
            while k < len(row) - 1 and above[k] < left:
                k, left = k + 1, left - above[k]
            found[step] = k - 0.5 + min(left / above[k], 1)
        elif drift > least:
            found[step] = SLOW_MOVEMENT_HZ
    return found
