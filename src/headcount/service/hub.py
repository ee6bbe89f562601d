"""The hub is the one thread that owns a site's state. It stores each result, and then shows it."""

import math
import sqlite3
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple

from headcount.service.alerts import Alert, AlertTracker, Condition
from headcount.service.clock import iso_time
from headcount.service.doors import DoorBalance
from headcount.service.recorder import Recorder
from headcount.service.reports import Report
from headcount.service.setup import Setup
from headcount.service.site import Site
from headcount.service.statistics.live import LiveStatistics
from headcount.service.store import Message, Store
from headcount.service.zones import SensorState, ZoneState

# Reports are gathered for this long and committed together. It adds to the delay of each count.
TICK_S = 0.2
# The status is sent whole at each change, so it holds only this many alerts, and any that are open.
SHOWN_ALERTS = 100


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
    changed, and the alerts that opened or closed. Whatever `messages_of` returns for those alerts
    is stored with them, until `forget` is given it.
    """

    def __init__(self, site: Site, setups: Sequence[Setup], store: Store) -> None:
        self._store, self._recorder = store, Recorder(store)
        self._sensors: dict[str, SensorState] = {}
        self._zones: dict[str, ZoneState] = {}
        self._statistics: dict[str, LiveStatistics] = {}
        recent = store.alerts(before_id=sys.maxsize, limit=SHOWN_ALERTS)
        still_open = store.alerts(before_id=sys.maxsize, limit=-1, only_open=True)
        self._alerts = AlertTracker(site.alerts, still_open, recent[0].id if recent else 0)
        self._conditions: dict[str, dict[tuple[str, str], Condition]] = {}
        self._inbox: deque[Report] = deque()
        self._calls: deque[tuple[Callable[[], object], Future[None]]] = deque()
        self._touched_zones, self._touched_alerts = set[str](), list[Alert]()
        self.listeners: list[Callable[[Status, set[str], list[Alert]], None]] = []
        self.messages_of: Callable[[list[Alert], float], list[Message]] = lambda *_: []
        self.ticked_s, self._unix_s = time.monotonic(), time.time()
        self.status = Status(-1, {}, {}, _newest_first([*recent, *still_open]), None)
        self.configure(site, setups)

    def tell(self, report: Report) -> None:
        """Queues a sensor's report for the next tick. Any thread may call it."""
        self._inbox.append(report)

    def call(self, work: Callable[[], object]) -> Future[None]:
        """Queues work for the hub's thread. The future is done once that tick is committed."""
        self._calls.append((work, done := Future[None]()))
        done.set_running_or_notify_cancel()
        return done

    def reset(self, zone: str, people: int) -> Future[None]:
        """Queues a new balance for a zone's doors."""

        def set_balance() -> None:
            self._zones[zone].balance.advance(self._unix_s)
            self._zones[zone].reset(people)
            self._touched_zones.add(zone)

        return self.call(set_balance)

    def acknowledge(self, alert: Alert) -> Future[None]:
        """Queues the note that someone has seen an alert."""

        def note() -> None:
            known = (each for each in self.status.alerts if each.id == alert.id)
            if (latest := next(known, alert)).acknowledged_s is None:
                self._touched_alerts.append(seen := replace(latest, acknowledged_s=self._unix_s))
                if seen.closed_s is None:
                    self._alerts.open[seen.key] = seen

        return self.call(note)

    def keep_note(self, name: str, value: object) -> Future[None]:
        """Queues a value that is to be stored under a name."""
        return self.call(lambda: self._recorder.batch.notes.update({name: value}))

    def forget(self, message: Message) -> None:
        """Queues the removal of a message from those that wait."""
        self.call(lambda: self._recorder.batch.sent.append(message))

    def configure(self, site: Site, setups: Sequence[Setup]) -> None:
        """Takes a site's settings, and keeps the state of all that is the same. Use `call`."""
        renamed = {zone.formerly: name for name, zone in site.zones.items()}
        alerts = [replace(a, zone=renamed.get(a.zone, a.zone)) for a in self.status.alerts]
        self._alerts.settings = site.alerts
        self._alerts.open = {alert.key: alert for alert in alerts if alert.closed_s is None}
        self._recorder.keep_s = 86_400 * (site.keep_readings_days or math.inf)
        self._sensors = {setup.name: self._sensor_state(setup) for setup in setups}
        before, self._zones = self._zones, {n: self._zone_state(site, n) for n in site.zones}
        same = {name for name, zone in self._zones.items() if before.get(name) is zone}
        self._statistics = {
            name: self._statistics[name]
            if name in same
            else LiveStatistics(zone, self._store, site.timezone)
            for name, zone in self._zones.items()
        }
        self._conditions = {
            name: self._conditions[name] if name in same else zone.alert_conditions(None)
            for name, zone in self._zones.items()
        }
        unread = {"time_s": None, "taken_at": None}
        zones = {
            name: self.status.zones[name] if name in same else self._shown(name) | unread
            for name in self._zones
        }
        self._touched_zones = {n for n in before.keys() - same if n in zones and before[n].sensors}
        sensors = {name: sensor.fields() for name, sensor in self._sensors.items()}
        self.status = self.status._replace(
            version=self.status.version + 1, zones=zones, sensors=sensors, alerts=alerts
        )

    def tick(self, now_s: float, unix_s: float) -> None:
        """Takes the queued reports, updates zones and alerts, commits, and replaces the status.

        `now_s` is monotonic, and times the waits. `unix_s` is the time that is stored.
        """
        self._unix_s = unix_s = round(unix_s, 3)
        done = self._do_calls()
        try:
            self._advance(now_s, unix_s)
        finally:  # Whoever waits may hold a lock.
            for future in done:
                future.set_result(None)
        self.ticked_s = now_s

    def _advance(self, now_s: float, unix_s: float) -> None:
        changed = {name: list[Report]() for name in self._touched_zones}
        changed |= self._take_reports(now_s, unix_s)
        zones, sensors = dict(self.status.zones), dict(self.status.sensors)
        for name, reports in changed.items():
            zones[name] = self._updated(self._zones[name], reports, now_s, unix_s)
            sensors |= {sensor.setup.name: sensor.fields() for sensor in self._zones[name].sensors}
        conditions = {(z, *k): c for z, own in self._conditions.items() for k, c in own.items()}
        amended = [*self._touched_alerts, *self._alerts.worsened(conditions)]
        alerts, recorder = [*self._alerts.update(conditions, now_s, unix_s)], self._recorder
        self._touched_zones, self._touched_alerts = set(), []
        recorder.batch.alerts += amended + alerts
        recorder.batch.to_send += self.messages_of(alerts, now_s)
        recorder.commit(now_s, unix_s)
        if changed or amended or alerts or recorder.fault != self.status.storage_fault:
            shown = _newest_first([*self.status.alerts, *amended, *alerts])
            self.status = Status(self.status.version + 1, zones, sensors, shown, recorder.fault)
            for listener in self.listeners:
                listener(self.status, set(changed), alerts)

    def _do_calls(self) -> list[Future[None]]:
        """Does the queued work, and returns the futures of that which did not fail."""
        done = []
        for work, future in [self._calls.popleft() for _ in range(len(self._calls))]:
            try:
                work()
                done.append(future)
            except Exception as error:  # It is its caller's fault, and must not stop the hub.
                future.set_exception(error)
        return done

    def _note(self, name: str) -> Any:
        """Returns a note, which may not be stored yet. After the start, a fault costs only that."""
        try:
            return self._recorder.batch.notes.get(name) or self._store.note(name)
        except sqlite3.Error:
            if self.status.version < 0:
                raise
            return None

    def _sensor_state(self, setup: Setup) -> SensorState:
        if (before := self._sensors.get(setup.name)) and before.setup is setup:
            return before
        return SensorState(setup, self._note(f"lines {setup.name}"))

    def _zone_state(self, site: Site, name: str) -> ZoneState:
        settings, before = site.zones[name], self._zones.get(name)
        sensors = [each for each in self._sensors.values() if each.setup.settings.zone == name]
        if before and before.balance.zone == site.timezone:
            if (before.settings, before.sensors) == (settings, sensors):
                return before
            before.balance.reset_at = settings.reset_at
            return ZoneState(name, settings, sensors, before.balance)
        # Version 1 of the database kept a balance for each door.
        own = [(self._note(f"lines {door}") or {}).get("inside", 0) for door in site.doors_of(name)]
        stored = self._note(f"doors {name}") or {"inside": sum(own)}
        balance = DoorBalance(stored, settings.reset_at, site.timezone)
        return ZoneState(name, settings, sensors, balance)

    def _take_reports(self, now_s: float, unix_s: float) -> dict[str, list[Report]]:
        """Gives each sensor its reports, expires late ones, and returns them all by zone."""
        taken: list[tuple[SensorState, Report]] = []
        while self._inbox:
            report = self._inbox.popleft()
            if sensor := self._sensors.get(report.sensor):  # It may just have been removed.
                sensor.take(report, unix_s)
                taken.append((sensor, report))
        taken += [(s, s.report) for s in self._sensors.values() if s.expire(now_s, unix_s)]
        by_zone = defaultdict(list)
        for sensor, report in taken:
            self._recorder.add(sensor.setup, report, unix_s)
            by_zone[sensor.setup.settings.zone].append(report)
        return by_zone

    def _updated(
        self, zone: ZoneState, reports: Sequence[Report], now_s: float, unix_s: float
    ) -> dict[str, Any]:
        """Makes a zone's next reading, adds it to what will be stored, and returns it."""
        zone.balance.advance(unix_s)
        zone.update(reports, now_s)
        (statistics := self._statistics[zone.name]).update(reports, unix_s)
        self._conditions[zone.name] = zone.alert_conditions(statistics.values.get("wait_s"))
        reading = self._shown(zone.name) | {"time_s": unix_s, "taken_at": iso_time(unix_s)}
        batch = self._recorder.batch
        batch.readings.append(reading)
        for door in zone.doors:
            batch.notes[f"lines {door.setup.name}"] = door.totals
            batch.notes[f"doors {zone.name}"] = zone.balance.stored()
        return reading

    def _shown(self, name: str) -> dict[str, Any]:
        return self._zones[name].fields() | self._statistics[name].values


def _newest_first(alerts: Sequence[Alert]) -> list[Alert]:
    """Returns the newest alerts and all that are open, each in its last state."""
    ordered = sorted({alert.id: alert for alert in alerts}.values(), key=lambda alert: -alert.id)
    return [a for rank, a in enumerate(ordered) if rank < SHOWN_ALERTS or a.closed_s is None]
