"""A running zone's statistics: today's so far, the expected wait, and what is usual."""

import sqlite3
from bisect import insort
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo

import numpy as np

from headcount.service.clock import HOUR_S, day_at, midnight_s
from headcount.service.history.archive import Archive
from headcount.service.history.packs import CROSSINGS, VISITS
from headcount.service.history.slots import LONGEST_HOLD_MS
from headcount.service.reports import Report, crossed_in
from headcount.service.zones import ZoneState

# The usual level is the mean of the same hour and weekday in this many weeks before.
USUAL_WEEKS = 8

# A queue's pace is measured over up to the first number of departures, and at least the second.
PACE_DEPARTURES = 20
FEWEST_DEPARTURES = 3


class QueuePace:
    """Measures how fast a queue moves, in the time during which anyone waits."""

    def __init__(self) -> None:
        self._gaps_s: deque[float] = deque(maxlen=PACE_DEPARTURES)
        self._since_departure_s = 0.0

    def add(self, busy_s: float, departures: int) -> None:
        """Takes a time in which someone was waiting, and how many then left."""
        self._since_departure_s += busy_s
        if departures:
            self._gaps_s += [self._since_departure_s / departures] * departures
            self._since_departure_s = 0

    def wait_s(self, length: int | None) -> float | None:
        """Returns the wait of someone who joins now. It is at least as long as nobody has left."""
        if not length:
            return length
        if len(self._gaps_s) < FEWEST_DEPARTURES:
            return round(self._since_departure_s) or None
        return round(max(length * sum(self._gaps_s) / len(self._gaps_s), self._since_departure_s))


class _Day:
    """The running sums of one local day, which start from what is already stored of it."""

    def __init__(self, archive: Archive, name: str, unix_s: float, zone: tzinfo) -> None:
        day = day_at(unix_s, zone)
        self.ends_s = midnight_s(day, zone), midnight_s(day + timedelta(1), zone)
        directions = archive.facts(CROSSINGS, name, *self.ends_s)["direction"]
        self.entered, self.exited = int((directions > 0).sum()), int((directions < 0).sum())
        self.is_watched = len(directions) > 0
        self.stays_s = sorted(archive.facts(VISITS, name, *self.ends_s)["stay_s"].tolist())
        self.person_s = float(archive.slots(name, *self.ends_s)["person_s"].sum())

    def stay_s(self, share: float) -> float | None:
        """Returns a quantile of the stays, if there are any."""
        if not self.stays_s:
            return None
        below, part = divmod(share * (len(self.stays_s) - 1), 1)
        return round(float(np.interp(part, (0, 1), (self.stays_s[int(below) :][:2] * 2)[:2])), 1)


class LiveStatistics:
    """Keeps one zone's `LIVE` statistics in `values`, which has only those that apply to it."""

    def __init__(self, state: ZoneState, archive: Archive, zone: tzinfo) -> None:
        self._state, self._archive, self._zone = state, archive, zone
        self._is_tracked = any(sensor.setup.follows_visits for sensor in state.sensors)
        keys = ["entered_today", "exited_today"] * bool(state.doors)
        keys += ["dwell_median_s", "dwell_p90_s"] * self._is_tracked
        keys += ["dwell_mean_s"] * (self._is_tracked or bool(state.doors))
        keys += ["wait_s"] * (state.settings.is_queue and bool(keys))
        self.values: dict[str, float | None] = dict.fromkeys([*keys, "usual"])
        self._day: _Day | None = None
        self._pace, self._before = QueuePace(), (0.0, 0)
        self._hour: datetime | None = None

    def update(self, reports: Sequence[Report], unix_s: float) -> None:
        """Takes the reports that the zone has just taken, and which are not yet stored."""
        count, (before_s, people) = self._state.people.count, self._before
        held_s = unix_s - before_s if 0 <= unix_s - before_s <= LONGEST_HOLD_MS / 1000 else 0
        self._before = unix_s, count or 0
        stays_s = [stay_s for report in reports for stay_s in report.stays_s]
        entered, exited = crossed_in(reports)
        self._pace.add(held_s * bool(people), len(stays_s) if self._is_tracked else exited)
        self._follow_calendar(unix_s)
        found: dict[str, float | None] = {"wait_s": self._pace.wait_s(count)}
        if day := self._day:
            day.entered, day.exited = day.entered + entered, day.exited + exited
            day.is_watched |= any(door.report.is_heard for door in self._state.doors)
            day.person_s += people * min(held_s, unix_s - day.ends_s[0])
            for stay_s in stays_s:
                insort(day.stays_s, stay_s)
            found |= self._of_day(day)
        self.values = {key: found.get(key) for key in self.values} | {"usual": self.values["usual"]}

    def _of_day(self, day: _Day) -> dict[str, float | None]:
        # From doors alone, the mean stay follows by Little's law.
        total_s, people = day.person_s, day.entered
        if self._is_tracked:
            total_s, people = sum(day.stays_s), len(day.stays_s)
        return {
            "entered_today": day.entered if day.is_watched else None,
            "exited_today": day.exited if day.is_watched else None,
            "dwell_median_s": day.stay_s(0.5),
            "dwell_p90_s": day.stay_s(0.9),
            "dwell_mean_s": round(total_s / people) if people else None,
        }

    def _follow_calendar(self, unix_s: float) -> None:
        """Reads what a new day or hour needs. If the database fails, that stays unknown."""
        now = datetime.fromtimestamp(unix_s, self._zone)
        if (hour := now.replace(minute=0, second=0, microsecond=0)) == self._hour:
            return
        if self._day and not self._day.ends_s[0] <= unix_s < self._day.ends_s[1]:
            self._day = None
        self._hour, self.values["usual"] = hour, None
        with suppress(sqlite3.Error):
            self._day = self._day or _Day(self._archive, self._state.name, unix_s, self._zone)
            self.values["usual"] = self._usual(hour)

    def _usual(self, hour: datetime) -> float | None:
        person_s = counted_s = 0.0
        for weeks in range(1, USUAL_WEEKS + 1):
            start_s = int((hour - timedelta(weeks=weeks)).timestamp())
            slots = self._archive.slots(self._state.name, start_s, start_s + HOUR_S)
            person_s += slots["person_s"].sum()
            counted_s += slots["counted_s"].sum()
        return round(float(person_s / counted_s), 1) if counted_s else None
