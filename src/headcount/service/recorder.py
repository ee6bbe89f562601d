"""Turning a running site's results into stored facts, and keeping its database tidy."""

import logging
import math
import sqlite3
import time
from collections.abc import Iterator

from headcount.service.history.archive import advice_on
from headcount.service.reports import Report
from headcount.service.setup import Setup
from headcount.service.store import Batch, Store
from headcount.service.zones import LATE_S

# After a failed write, the database is left alone for this long, so that counting keeps its pace.
RETRY_S = 2.0

# Facts are packed this often, once they are as old as the second time.
TIDY_EVERY_S = 3600.0
PACKED_AFTER_S = 120.0

# A short retention is applied more often, but not more often than this.
LEAST_TIDY_EVERY_S = 60.0

# Tidying starts no new step once it has taken this much of one tick.
TIDY_BUDGET_S = 0.05

# A wall clock that moves this much more or less than the time that passed has been set.
CLOCK_JUMP_S = 300.0

HOUR_MS = 3_600_000

log = logging.getLogger(__name__)


class Recorder:
    """Gathers facts in `batch`, and commits them. `fault` says why it cannot, or is None.

    Readings are dropped once they are older than `keep_s`.
    """

    def __init__(self, store: Store) -> None:
        self._store, self.keep_s = store, math.inf
        self.batch = Batch()
        self.fault: str | None = None
        self._tidying_fault: str | None = None
        self._heard_ms: dict[str, tuple[int, int]] = {}
        self._tidying: Iterator[None] = iter(())
        self._retry_s = self._tidy_s = self._steady_since_s = -math.inf
        self._clock_offset_s: float | None = None

    def add(self, setup: Setup, report: Report, unix_s: float) -> None:
        """Notes the crossings, visits and places in a report, and that its sensor was heard."""
        zone, sensor, time_ms = setup.settings.zone, setup.name, round(1000 * unix_s)
        for crossing in report.crossings:
            direction = 1 if crossing.direction == "in" else -1
            self.batch.crossings.append((zone, time_ms, direction, crossing.line, sensor))
        self.batch.visits += [(zone, time_ms, stay_s, sensor) for stay_s in report.stays_s]
        for cell, person_s in report.cells.items():
            self.batch.cells[zone, time_ms - time_ms % HOUR_MS, cell, sensor] += person_s
        start_ms, end_ms = self._heard_ms.pop(sensor, (time_ms, time_ms))
        if report.is_heard:
            follows = 0 <= time_ms - end_ms <= 1000 * (setup.every_s + LATE_S)
            start_ms = start_ms if follows else time_ms
            self._heard_ms[sensor] = start_ms, time_ms
            self.batch.heard[sensor, start_ms] = time_ms

    def commit(self, now_s: float, unix_s: float) -> None:
        """Writes the batch. If the disk fails, it is kept for a later try."""
        self._watch_clock(now_s, unix_s)
        if now_s < self._retry_s:
            return
        try:
            self._store.check_file()
            if self.batch:
                self._store.write(self.batch)
        except sqlite3.Error as error:
            fault, self._retry_s = f"History cannot be stored: {advice_on(error)}.", now_s + RETRY_S
            if self.fault in (None, self._tidying_fault):
                log.error("%s Counting goes on.", fault)
            self.fault = fault
        else:
            self.batch = Batch()
            self._tidy(now_s, unix_s)
            self.fault = self._tidying_fault

    def _watch_clock(self, now_s: float, unix_s: float) -> None:
        before_s, self._clock_offset_s = self._clock_offset_s, unix_s - now_s
        if before_s is None:
            self._steady_since_s = now_s
        elif abs(jump_s := self._clock_offset_s - before_s) > CLOCK_JUMP_S:
            log.warning("The clock jumped by %+.0f s. Nothing expires until it is steady.", jump_s)
            self._steady_since_s = now_s

    def _tidy(self, now_s: float, unix_s: float) -> None:
        every_s = min(TIDY_EVERY_S, self.keep_s)
        if now_s >= self._tidy_s:
            self._tidy_s, self._tidying_fault = now_s + max(every_s, LEAST_TIDY_EVERY_S), None
            # A clock that is wrong for a while must not make every reading look old.
            may_drop = self.keep_s < math.inf and now_s >= self._steady_since_s + every_s
            drop_before_s = unix_s - self.keep_s if may_drop else None
            self._tidying = self._store.tidy(unix_s - PACKED_AFTER_S, drop_before_s)
        end_s = time.monotonic() + TIDY_BUDGET_S
        try:
            for _ in self._tidying:
                if time.monotonic() > end_s:
                    break
        except sqlite3.Error as error:
            self._tidying_fault = f"Older history cannot be packed: {advice_on(error)}."
            log.error("%s", self._tidying_fault)
