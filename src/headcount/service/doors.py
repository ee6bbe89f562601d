"""A zone's count from its doors: the entries less the exits at all of them."""

from collections.abc import Mapping
from datetime import datetime, time, timedelta, tzinfo
from typing import Any

from headcount.combine import fusion
from headcount.core.records import Count, Flag
from headcount.service.clock import day_at

# Few people pass during a stop as brief as a restart. After a longer one, the balance says only how
# many there may be.
BRIEF_STOP_S = 60.0


class DoorBalance:
    """Keeps the balance since it was last known, and resets it each day at `reset_at`."""

    def __init__(
        self, stored: Mapping[str, Any] | None, reset_at: time | None, zone: tzinfo
    ) -> None:
        self.reset_at, self.zone, stored = reset_at, zone, stored or {}
        self._inside, self._crossings = stored.get("inside", 0), stored.get("crossings", 0)
        self._perhaps_more, self._time_s = stored.get("perhaps_more", 0), stored.get("time_s")
        self._is_running = self._is_calibrated = False

    def advance(self, unix_s: float) -> None:
        """Moves on to a Unix time, past any stop or daily reset."""
        before_s, self._time_s = self._time_s, unix_s
        was_stopped = not self._is_running and abs(unix_s - (before_s or 0)) > BRIEF_STOP_S
        if before_s is not None and before_s < self._last_reset_s(unix_s):
            self.reset(0)
            self._is_calibrated = not was_stopped
        elif was_stopped:
            self._inside, self._perhaps_more = 0, max(self._perhaps_more, self._inside)
        self._is_running = True

    def add(self, entered: int, exited: int) -> None:
        """Takes crossings. Nobody leaves an empty zone, so the balance stops at 0."""
        self._inside += entered - exited
        self._perhaps_more = max(self._perhaps_more + min(self._inside, 0), 0)
        self._inside, self._crossings = max(self._inside, 0), self._crossings + entered + exited

    def miss(self) -> None:
        """Notes that a door is not watched, so that crossings may be missed."""
        self._is_calibrated = False

    def reset(self, people: int) -> None:
        """Sets the balance to a number that is known to be right."""
        self._inside, self._crossings, self._perhaps_more = people, 0, 0
        self._is_calibrated = True

    @property
    def people(self) -> Count:
        """The balance with its range. It is `uncalibrated` unless it started from a known count."""
        count = fusion.from_crossings(self._inside, self._crossings)
        flags = () if self._is_calibrated else (Flag.UNCALIBRATED.value,)
        return count._replace(high=(count.high or 0) + self._perhaps_more, flags=flags)

    def stored(self) -> dict[str, Any]:
        """Returns what a later start needs."""
        return {
            "inside": self._inside,
            "crossings": self._crossings,
            "perhaps_more": self._perhaps_more,
            "time_s": self._time_s,
        }

    def _last_reset_s(self, unix_s: float) -> float:
        if self.reset_at is None:
            return 0
        days = (day_at(unix_s, self.zone) - timedelta(back) for back in (0, 1))
        resets_s = (datetime.combine(day, self.reset_at, self.zone).timestamp() for day in days)
        return next(reset_s for reset_s in resets_s if reset_s <= unix_s)
