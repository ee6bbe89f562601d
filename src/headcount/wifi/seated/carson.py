"""The bandwidth that a filmed person would have caused, by Carson's rule (Eq. 3)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from headcount.core.arrays import Floats
from headcount.core.landmarks import LONGEST_STEP_S, Landmarks
from headcount.wifi.seated.bandwidth import POWER_SHARE
from headcount.wifi.seated.spectrogram import STEPS_PER_S

PSI, LIGHT_M_PER_S = 2, 299_792_458
RATE_HZ = 30
SMOOTHING_S = 0.05
"""The low-pass filter's deviation. It halves the power at 2.7 Hz."""
STILL_M_PER_S = 0.04
"""A point that is slower only jitters, and the bandwidth of its speed is that of the noise."""


def speeds_m_per_s(landmarks: Landmarks) -> Floats:
    """(points, times) at an even 30 a second, and NaN where a point is unseen."""
    time_s = landmarks.time_s
    even_s = np.arange(0, time_s[-1], 1 / RATE_HZ)
    points = np.array([[np.interp(even_s, time_s, a) for a in p] for p in landmarks.points_m.T])
    after = np.searchsorted(time_s, even_s).clip(1)
    points[..., time_s[after] - time_s[after - 1] > LONGEST_STEP_S] = np.nan
    velocities = ndimage.gaussian_filter1d(points, SMOOTHING_S * RATE_HZ, order=1, mode="nearest")
    return np.linalg.norm(velocities, axis=0) * RATE_HZ


def carson_bandwidths_hz(landmarks: Landmarks, carrier_hz: float) -> Floats:
    """For each second in which someone is seen, 100 times a second."""
    if landmarks.time_s[-1] < 1.5:
        return np.empty(0)
    widest, whole_hz = [], np.arange(RATE_HZ // 2 + 1)
    for speeds in speeds_m_per_s(landmarks):
        seconds = sliding_window_view(speeds, RATE_HZ)
        power = np.cumsum(np.abs(np.fft.rfft(seconds)) ** 2, axis=1)
        own_hz = whole_hz[(power < POWER_SHARE * power[:, -1:]).sum(axis=1)]
        fastest = seconds.max(axis=1)
        widest.append(
            fastest * PSI * carrier_hz / LIGHT_M_PER_S + own_hz * (fastest > STILL_M_PER_S)
        )
    found = np.fmax.reduce(widest)
    found = found[np.isfinite(found)]
    return found[np.arange(len(found) * STEPS_PER_S // RATE_HZ) * RATE_HZ // STEPS_PER_S]
