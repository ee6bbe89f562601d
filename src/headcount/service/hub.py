"""The hub is the one thread that owns a site's state. It stores each result, and then shows it."""

import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from headcount.service.alerts import Alert, AlertKey, AlertTracker, Condition
from headcount.service.clock import iso_time
from headcount.service.doors import DoorBalance
from headcount.service.recorder import Recorder
from headcount.service.reports import Report
from headcount.service.setup import Setup
from headcount.service.site import Site
from headcount.service.statistics.live import LiveStatistics
from headcount.service.store import Store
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
    changed, and the alerts that opened or closed.
    """

    def __init__(self, site: Site, setups: Sequence[Setup], store: Store) -> None:
        self._recorder = Recorder(store, site.keep_readings_days)
        self._sensors = {s.name: SensorState(s, store.note(f"lines {s.name}")) for s in setups}
        self._zones = {name: self._zone_state(site, name, store) for name in site.zones}
        self._statistics = {
            name: LiveStatistics(zone, store, site.timezone) for name, zone in self._zones.items()
        }
        recent = store.alerts(before_id=sys.maxsize, limit=SHOWN_ALERTS)
        still_open = store.alerts(before_id=sys.maxsize, limit=-1, only_open=True)
        self._alerts = AlertTracker(site.alerts, still_open, recent[0].id if recent else 0)
        self._conditions: dict[AlertKey, Condition] = {}
        self._inbox: deque[Report] = deque()
        self._resets: deque[tuple[str, int, Future[None]]] = deque()
        self.listeners: list[Callable[[Status, set[str], list[Alert]], None]] = []
        self.ticked_s = time.monotonic()
        zones = {
            name: self._shown(name) | {"time_s": None, "taken_at": None} for name in self._zones
        }
        sensors = {name: sensor.fields() for name, sensor in self._sensors.items()}
        self.status = Status(0, zones, sensors, _newest_first([*recent, *still_open]), None)

    def tell(self, report: Report) -> None:
        """Queues a sensor's report for the next tick. Any thread may call it."""
        self._inbox.append(report)

    def reset(self, zone: str, people: int) -> Future[None]:
        """Queues a new balance for a zone's doors. The future is done once the status shows it."""
        self._resets.append((zone, people, done := Future[None]()))
        done.set_running_or_notify_cancel()
        return done

    def tick(self, now_s: float, unix_s: float) -> None:
        """Takes the queued reports, updates zones and alerts, commits, and replaces the status.

        `now_s` is monotonic, and times the waits. `unix_s` is the time that is stored.
        """
        unix_s, recorder = round(unix_s, 3), self._recorder
        resets = [self._resets.popleft() for _ in range(len(self._resets))]
        changed = {zone: list[Report]() for zone, *_ in resets} | self._take_reports(now_s, unix_s)
        for name in changed:
            self._zones[name].balance.advance(unix_s)
        for name, people, _ in resets:
            self._zones[name].reset(people)
        zones, sensors = dict(self.status.zones), dict(self.status.sensors)
        for name, reports in changed.items():
            zones[name] = self._updated(self._zones[name], reports, now_s, unix_s)
            sensors |= {sensor.setup.name: sensor.fields() for sensor in self._zones[name].sensors}
        alerts = list(self._alerts.update(self._conditions, now_s, unix_s))
        recorder.batch.alerts += alerts
        recorder.commit(now_s, unix_s)
        if changed or alerts or recorder.fault != self.status.storage_fault:
            shown = _newest_first([*self.status.alerts, *alerts])
            self.status = Status(self.status.version + 1, zones, sensors, shown, recorder.fault)
            for listener in self.listeners:
                listener(self.status, set(changed), alerts)
        for *_, done in resets:
            done.set_result(None)
        self.ticked_s = now_s

    def _zone_state(self, site: Site, name: str, store: Store) -> ZoneState:
        settings = site.zones[name]
        # Version 1 of the database kept a balance for each door.
        own = [(store.note(f"lines {door}") or {}).get("inside", 0) for door in site.doors_of(name)]
        stored = store.note(f"doors {name}") or {"inside": sum(own)}
        balance = DoorBalance(stored, settings.reset_at, site.timezone)
        sensors = [each for each in self._sensors.values() if each.setup.settings.zone == name]
        return ZoneState(name, settings, sensors, balance)

    def _take_reports(self, now_s: float, unix_s: float) -> dict[str, list[Report]]:
        """Gives each sensor its reports, expires late ones, and returns them all by zone."""
        taken: list[tuple[SensorState, Report]] = []
        while self._inbox:
            report = self._inbox.popleft()
            self._sensors[report.sensor].take(report)
            taken.append((self._sensors[report.sensor], report))
        taken += [(each, each.report) for each in self._sensors.values() if each.expire(now_s)]
        by_zone = defaultdict(list)
        for sensor, report in taken:
            self._recorder.add(sensor.setup, report, unix_s)
            by_zone[sensor.setup.settings.zone].append(report)
        return by_zone

    def _updated(
        self, zone: ZoneState, reports: Sequence[Report], now_s: float, unix_s: float
    ) -> dict[str, Any]:
        """Makes a zone's next reading, adds it to what will be stored, and returns it."""
        zone.update(reports, now_s)
        self._statistics[zone.name].update(reports, unix_s)
        reading = self._shown(zone.name) | {"time_s": unix_s, "taken_at": iso_time(unix_s)}
        batch = self._recorder.batch
        batch.readings.append(reading)
        for door in zone.doors:
            batch.notes[f"lines {door.setup.name}"] = door.totals
            batch.notes[f"doors {zone.name}"] = zone.balance.stored()
        return reading

    def _shown(self, name: str) -> dict[str, Any]:
        """Returns a zone's fields and statistics, and notes the conditions of its alerts."""
        zone, statistics = self._zones[name], self._statistics[name].values
        for key, condition in zone.alert_conditions(statistics.get("wait_s")).items():
            self._conditions[name, *key] = condition
        return zone.fields() | statistics


def _newest_first(alerts: Sequence[Alert]) -> list[Alert]:
    """Returns the newest alerts and all that are open, each in its last state."""
    ordered = sorted({alert.id: alert for alert in alerts}.values(), key=lambda alert: -alert.id)
    return [a for rank, a in enumerate(ordered) if rank < SHOWN_ALERTS or a.closed_s is None]
