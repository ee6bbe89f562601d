"""Seconds from a radio's microsecond counter, which may wrap, reset or be garbled."""

import numpy as np

from headcount.core.arrays import Floats, Integers

PERIOD_US = 2**32
USUAL_STEP_US, LONGEST_WRAP_US = 10**6, 60 * 10**6


class Clock:
    """By default the counter has 32 bits, and wraps every 71.6 minutes."""

    def __init__(self, period_us: int = PERIOD_US) -> None:
        self._period_us, self._elapsed_us = period_us, 0
        self._recent: Integers | None = None
        self.least_step_s = 0.0
        """What is known to have passed before the next tick, even if the counter was reset."""

    def advance(self, ticks: Integers) -> tuple[Floats, int]:
        """The time of each tick since the very first, and how often the counter stepped back.

        No time passes across a step back.
        """
        period, ticks = self._period_us, ticks.astype(np.int64) % self._period_us
        ticks = np.concatenate([ticks[[0, 0]] if self._recent is None else self._recent, ticks])
        steps_us, resets = np.diff(ticks), 0
        if steps_us.min() < 0 or steps_us.max() > USUAL_STEP_US:
            # One tick far from neighbours that agree with each other has lost a digit.
            lone = steps_us[:-1] % period > USUAL_STEP_US
            at = np.flatnonzero(lone & ((ticks[2:] - ticks[:-2]) % period < USUAL_STEP_US))
            ticks[at + 1] = ticks[at]
            signed_us = np.diff(ticks)
            steps_us = signed_us % period
            back = steps_us > np.where(signed_us < 0, LONGEST_WRAP_US, period // 2)
            steps_us[back], resets = 0, int(back[1:].sum())
        if self._recent is not None:
            steps_us[1] = max(steps_us[1], round(1e6 * self.least_step_s))
        elapsed_us = self._elapsed_us + np.cumsum(steps_us[1:])
        self._recent, self._elapsed_us, self.least_step_s = ticks[-2:], int(elapsed_us[-1]), 0.0
        return elapsed_us / 1e6, resets
