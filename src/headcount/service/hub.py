"""The hub is the one thread that owns a site's state. It stores each result, and then shows it."""

import logging
import sqlite3
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from headcount.service.alerts import Alert, AlertKey, AlertTracker, Condition
from headcount.service.clock import iso_time
from headcount.service.reports import Report
from headcount.service.setup import Setup
from headcount.service.site import Site
from headcount.service.store import Store
from headcount.service.zones import SensorState, ZoneState

# Reports are gathered for this long and committed together. It adds to the delay of each count.
TICK_S = 0.2
# After a failed write, the database is left alone for this long, so that counting keeps its pace.
RETRY_S = 2.0
# Readings expire by the day, so they need not be deleted at every tick.
PRUNE_EVERY_S = 60.0
# While the disk fails, this many readings wait in memory, and older ones are lost.
MOST_UNSTORED = 100_000
# The status is sent whole at each change, so it holds only this many alerts, and any that are open.
SHOWN_ALERTS = 100

log = logging.getLogger(__name__)


class Status(NamedTuple):
    """Holds all that is shown of a site. It is replaced whole, so any thread may read it."""

    version: int
    zones: dict[str, dict[str, Any]]
    sensors: dict[str, dict[str, Any]]
    alerts: list[Alert]
    storage_fault: str | None


class Hub:
    """Turns the sensors' reports into zones' readings and alerts, at each tick.

    Each of `listeners` is called after a change, with the status, the names of the zones that
    changed, and the alerts that opened or closed.
    """

    def __init__(self, site: Site, setups: Sequence[Setup], store: Store) -> None:
        self._site, self._store = site, store
        self._sensors = {s.name: SensorState(s, store.note(f"lines {s.name}")) for s in setups}
        self._zones = {
            name: ZoneState(
                name, zone, [s for s in self._sensors.values() if s.setup.settings.zone == name]
            )
            for name, zone in site.zones.items()
        }
        recent = store.alerts(before_id=sys.maxsize, limit=SHOWN_ALERTS)
        still_open = store.alerts(before_id=sys.maxsize, limit=-1, only_open=True)
        self._alerts = AlertTracker(site.alerts, still_open, recent[0].id if recent else 0)
        self._conditions: dict[AlertKey, Condition] = {
            (z, *key): None for z in self._zones for key in self._zones[z].alert_conditions()
        }
        self._inbox: deque[Report] = deque()
        self._notes: dict[str, Any] = {}
        self._unstored: deque[dict[str, Any]] = deque(maxlen=MOST_UNSTORED)
        self._unstored_alerts: deque[Alert] = deque(maxlen=MOST_UNSTORED)
        self._fault: str | None = None
        self._retry_s = self._prune_s = 0.0
        self.listeners: list[Callable[[Status, set[str], list[Alert]], None]] = []
        self.ticked_s = time.monotonic()
        zones = {
            name: zone.fields() | {"time_s": None, "taken_at": None}
            for name, zone in self._zones.items()
        }
        sensors = {name: sensor.fields() for name, sensor in self._sensors.items()}
        self.status = Status(0, zones, sensors, _newest_first([*recent, *still_open]), None)

    def tell(self, report: Report) -> None:
        """Queues a sensor's report for the next tick. Any thread may call it."""
        self._inbox.append(report)

    def tick(self, now_s: float, unix_s: float) -> None:
        """Takes the queued reports, updates zones and alerts, commits, and replaces the status.

        `now_s` is monotonic, and times the waits. `unix_s` is the time that is stored.
        """
        changed, unix_s = self._take_reports(now_s), round(unix_s, 3)
        zones, sensors = dict(self.status.zones), dict(self.status.sensors)
        for name in changed:
            zone = self._zones[name]
            zone.update(now_s)
            zones[name] = zone.fields() | {"time_s": unix_s, "taken_at": iso_time(unix_s)}
            self._unstored.append(zones[name])
            self._conditions |= {
                (name, *key): value for key, value in zone.alert_conditions().items()
            }
            for sensor in zone.sensors:
                sensors[sensor.setup.name] = sensor.fields()
                if sensor.totals:
                    self._notes[f"lines {sensor.setup.name}"] = asdict(sensor.totals)
        alerts = list(self._alerts.update(self._conditions, now_s, unix_s))
        self._unstored_alerts += alerts
        self._commit(now_s, unix_s)
        if changed or alerts or self._fault != self.status.storage_fault:
            shown = _newest_first([*self.status.alerts, *alerts])
            self.status = Status(self.status.version + 1, zones, sensors, shown, self._fault)
            for listener in self.listeners:
                listener(self.status, changed, alerts)
        self.ticked_s = now_s

    def _take_reports(self, now_s: float) -> set[str]:
        """Gives each sensor its reports, expires late ones, and returns the zones that changed."""
        heard = []
        while self._inbox:
            report = self._inbox.popleft()
            self._sensors[report.sensor].take(report)
            heard.append(self._sensors[report.sensor])
        heard += [sensor for sensor in self._sensors.values() if sensor.expire(now_s)]
        return {sensor.setup.settings.zone for sensor in heard}

    def _commit(self, now_s: float, unix_s: float) -> None:
        """Writes all that is not yet stored. If the disk fails, it is kept for a later try."""
        if now_s < self._retry_s or not (self._unstored or self._unstored_alerts):
            return
        try:
            if (days := self._site.keep_readings_days) and now_s >= self._prune_s:
                self._prune_s = now_s + PRUNE_EVERY_S
                for name in self._zones:
                    self._store.prune(name, unix_s - 86_400 * days)
            self._store.write(self._unstored, self._unstored_alerts, self._notes)
        except sqlite3.Error as error:
            if self._fault is None:
                log.error("History cannot be stored: %s. Counting goes on.", error)
            self._fault, self._retry_s = f"History cannot be stored: {error}.", now_s + RETRY_S
        else:
            self._fault, self._notes = None, {}
            self._unstored.clear()
            self._unstored_alerts.clear()


def _newest_first(alerts: Sequence[Alert]) -> list[Alert]:
    """Returns the newest alerts and all that are open, each in its last state."""
    ordered = sorted({alert.id: alert for alert in alerts}.values(), key=lambda alert: -alert.id)
    return [a for rank, a in enumerate(ordered) if rank < SHOWN_ALERTS or a.closed_s is None]
