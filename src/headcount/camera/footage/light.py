"""Undoing changes of light or exposure over the whole picture."""

import cv2
import numpy as np

from headcount.core.arrays import Bytes, Floats

GRID = (24, 18)
SETTLE_S = 20.0
SUDDEN_GAIN = 0.08
UNEXPLAINED, UNEXPLAINED_SHARE = 0.22, 0.4


class LightMeter:
    """Compares each frame with the recent past, which follows slow changes such as dusk."""

    def __init__(self) -> None:
        self._usual: Floats | None = None
        self._last = np.zeros(0)

    def measure(self, rgb: Bytes, step_s: float) -> tuple[Floats, bool, bool]:
        """A gain for each channel; whether light changed suddenly; whether no gain can undo it."""
        logs = np.log(cv2.resize(rgb, GRID, interpolation=cv2.INTER_AREA).reshape(-1, 3) + 4.0)
        if self._usual is None:
            self._usual = self._last = logs
        step, self._last = logs - self._last, logs
        whole_step = np.median(step, axis=0)
        another_scene = (np.abs(step - whole_step).mean(axis=1) > UNEXPLAINED).mean()
        if another_scene > UNEXPLAINED_SHARE:
            self._usual = logs
            return np.ones(3), True, True
        gain = np.median(self._usual - logs, axis=0)
        self._usual = self._usual + min(step_s / SETTLE_S, 1) * (logs - self._usual)
        return np.exp(gain), bool(np.abs(whole_step).max() > SUDDEN_GAIN), False
