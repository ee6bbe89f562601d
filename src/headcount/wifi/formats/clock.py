"""Seconds from a radio's 32-bit microsecond counter, which wraps every 71.6 minutes."""

import numpy as np

from headcount.core.arrays import Floats, Integers

PERIOD_US = 2**32


class WrappingClock:
    def __init__(self) -> None:
        self._last_tick: int | None = None
        self._elapsed_us = 0

    def advance(self, ticks: Integers) -> tuple[Floats, int]:
        """The time of each tick since the very first, and how often the counter was reset.

        A step of more than half a period is a step back: a reset, across which no time passes.
        """
        ticks = ticks.astype(np.int64)
        before = ticks[0] if self._last_tick is None else self._last_tick
        steps_us = np.diff(ticks, prepend=before) % PERIOD_US
        resets = steps_us > PERIOD_US // 2
        steps_us[resets] = 0
        elapsed_us = self._elapsed_us + np.cumsum(steps_us)
        self._last_tick, self._elapsed_us = int(ticks[-1]), int(elapsed_us[-1])
        return elapsed_us / 1e6, int(resets.sum())
