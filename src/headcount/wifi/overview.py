"""A whole capture in a bounded number of columns: its amplitudes, its motion and its spectrum."""

import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Floats
from headcount.wifi.presence.breathing import LONGEST_S, SHORTEST_S, STEPS_PER_S, in_steps, whitened
from headcount.wifi.presence.detector import PresenceDetector
from headcount.wifi.presence.motion import shapes_of
from headcount.wifi.windowing import Window

# A longer capture is averaged into this many columns.
MOST_COLUMNS = 900

# The spectrogram reaches from slow breathing to half the rate of its steps.
FREQUENCIES_HZ = np.geomspace(0.08, STEPS_PER_S / 2, 120)

# Each frequency is measured over this many of its periods, so that high ones are sharp in time.
PERIODS = 10


class Overview(NamedTuple):
    """Each array has a row for each stretch of `column_s`, which is NaN where nothing is known.

    `amplitude` is of the strongest link, in finer rows. `spectrum_db` is over the radio's noise.
    """

    column_s: float
    amplitude: Floats
    motion: Floats
    present: Floats
    unknown: Floats
    spectrum_db: Floats
    rate_hz: Floats


class _Means:
    """Averages the values that fall into each row."""

    def __init__(self, rows: int, *shape: int) -> None:
        self._sums, self._counts = np.zeros((rows, *shape)), np.zeros((rows, *[1] * len(shape)))

    def add(self, rows: object, values: object) -> None:
        np.add.at(self._sums, rows, values)  # type: ignore[arg-type]
        np.add.at(self._counts, rows, 1)  # type: ignore[arg-type]

    def means(self) -> Floats:
        return self._sums / np.where(self._counts > 0, self._counts, np.nan)


def overview(windows: Iterable[Window], duration_s: float) -> Overview | None:
    """Returns the overview of a capture's windows of 1 s, or None if they have no packets."""
    column_s = math.ceil(duration_s / MOST_COLUMNS)
    columns = math.ceil(duration_s / column_s) + 1
    fine = max(min(MOST_COLUMNS // columns, STEPS_PER_S * column_s), 1)
    motion, present, unknown, rate_hz = (_Means(columns) for _ in range(4))
    spectrum, amplitude, shape, link = _Means(columns, len(FREQUENCIES_HZ)), None, None, 0
    detector, seconds = PresenceDetector(), deque[Floats](maxlen=LONGEST_S)
    for window in windows:
        column = int(window.start_s // column_s)
        rate_hz.add(column, window.rate_hz)
        for each in detector.update(window):
            if each.motion is not None:
                motion.add(column, each.motion)
                present.add(column, bool(each.present))
                unknown.add(column, each.present is None)
        if window.capture and amplitude is None:
            shape, link = window.capture.csi.shape[1:], window.amplitude.mean(axis=(1, 2)).argmax()
            amplitude = _Means(columns * fine, shape[-1])
        if amplitude is None or window.capture is None or window.capture.csi.shape[1:] != shape:
            seconds.clear()
            continue
        amplitude.add((window.time_s * fine / column_s).astype(int), window.amplitude[link])
        seconds.append(in_steps(window.time_s, shapes_of(window.amplitude)[:, 0], window.start_s))
        if len(seconds) >= min(SHORTEST_S, duration_s // 2) and window.start_s % column_s == 0:
            spectrum.add(column, _latest_spectrum_db(np.vstack(seconds)))
    if amplitude is None:
        return None
    parts = amplitude, motion, present, unknown, spectrum, rate_hz
    return Overview(column_s, *(part.means() for part in parts))


def _latest_spectrum_db(steps: Floats) -> Floats:
    """Returns each frequency's power over the noise, in a Hann window that ends with the steps."""
    ages_s = np.arange(len(steps))[::-1] / STEPS_PER_S
    spans_s = np.minimum(PERIODS / FREQUENCIES_HZ, len(steps) / STEPS_PER_S)[:, None]
    weights = np.sin(np.pi * np.minimum(ages_s / spans_s, 1)) ** 2
    waves = weights * np.exp(2j * np.pi * FREQUENCIES_HZ[:, None] * ages_s)
    # Steps of unit noise have a variance of a half, since `whitened` scales their changes.
    powers = 2 * (np.abs(waves @ whitened(steps)) ** 2).mean(axis=1) / (weights**2).sum(axis=1)
    return 10 * np.log10(powers + 1e-9)
