"""This module starts and stops all of a site's parts, and changes them as its file changes."""

import logging
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

from filelock import FileLock, Timeout

from headcount.core.errors import HeadcountError
from headcount.service.alerts import Alert
from headcount.service.delivery import Courier, Router, Send, senders_of
from headcount.service.feeds import STOP_WITHIN_S, Feeds
from headcount.service.hub import TICK_S, Hub
from headcount.service.mqtt import Publisher
from headcount.service.radios import nap_s
from headcount.service.reports import Report
from headcount.service.setup import Setup, setups_of
from headcount.service.site import Site, read_site, secrets_path
from headcount.service.store import Message, Store, unusable
from headcount.service.teacher import Teacher
from headcount.service.workers import keep_running

Stamp: TypeAlias = list[tuple[int, int, int]]

# A site that is just stopping gets this long to let go of the database.
LOCK_WAIT_S = 2

# The site file is looked at this often. A change is read once it has stood for as long, since an
# editor may write in several steps.
WATCH_EVERY_S = 0.5

log = logging.getLogger(__name__)


class Plan(NamedTuple):
    """Holds a site that has been checked whole, so that running it cannot fail half way."""

    site: Site
    setups: dict[str, Setup]
    teachers: dict[str, Teacher]
    senders: dict[str, Send]


class RunningSite:
    """Checks a site file, and as a context manager runs its sensors, hub, store and publishers.

    Whoever changes the site holds `changing`.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.changing, self._stop = path, threading.RLock(), threading.Event()
        self._read_stamp, self._file_fault = self.stamp(), ""
        self.site = read_site(path)
        self._plan = Plan(self.site, {}, {}, {})
        self._first_plan = self.planned(self.site)
        self._publisher: Publisher | None = None
        self.couriers: dict[str, Courier] = {}
        self.feeds, self._router = Feeds(self._deliver), Router()

    def __enter__(self) -> Self:
        with ExitStack() as parts:
            self._open_history(parts)
            parts.callback(self._close_outlets)
            self._connect_outlets(self._first_plan)
            for message in self.store.waiting_messages():
                self._post(message)
            parts.enter_context(closing(self.feeds))
            self._start_sensors(self._first_plan)
            for work in (self._run_hub, self._watch_file):
                thread = keep_running(work, list, self._deliver, self._stop)
                parts.callback(thread.join, STOP_WITHIN_S)
            parts.callback(self._stop.set)
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    @property
    def setups(self) -> dict[str, Setup]:
        return self._plan.setups

    def faults(self) -> list[str]:
        """Returns what is now wrong with the site file, the storage or a receiver, in words."""
        outlets = (self._publisher, *self.couriers.values())
        faults = self._file_fault, self.hub.status.storage_fault, *(o.fault for o in outlets if o)
        return [fault for fault in faults if fault]

    def stamp(self) -> Stamp:
        """Returns something that differs after any change of the site file or its passwords."""
        stamps = []
        for path in (self.path, secrets_path(self.path)):
            with suppress(OSError):
                stamps.append(((stat := path.stat()).st_mtime_ns, stat.st_size, stat.st_ino))
        return stamps

    def planned(self, site: Site) -> Plan:
        """Checks a site, and keeps whatever is the same as in the one that runs."""
        before = self._plan
        if site.database != before.site.database:
            raise HeadcountError(f"{self.path}: database: another one needs a restart.")
        same = {n: s for n, s in before.setups.items() if _is_unchanged(s, before.site, site)}
        setups = {setup.name: setup for setup in setups_of(site, self.path, same)}
        teachers = {
            name: (name in same and before.teachers.get(name))
            or Teacher(setup, [*setups.values()], site.database)
            for name, setup in setups.items()
            if setup.method.learns_from_cameras and site.zones[setup.settings.zone].teach
        }
        try:
            if site.mqtt:
                Publisher.check(site.mqtt)
            return Plan(site, setups, teachers, senders_of(site))
        except HeadcountError as error:
            raise HeadcountError(f"{self.path}: {error}") from error

    def follow(self, plan: Plan, stamp: Stamp) -> None:
        """Runs the plan of the site file as it was at `stamp`. Unchanged sensors carry on."""
        with self.changing:
            self._read_stamp, self._file_fault = stamp, ""
            for name, setup in self._plan.setups.items():
                if plan.setups.get(name) is not setup:
                    self.feeds.stop(name)
            change = partial(self._change_hub, plan)
            self.hub.call(change).result()
            self._start_sensors(plan)

    def _change_hub(self, plan: Plan) -> None:
        self.store.capacities = plan.site.capacities
        with suppress(sqlite3.Error):  # The hub shows the fault, and a later start renames.
            self._take_over_names(plan.site)
        self.hub.configure(plan.site, [*plan.setups.values()])
        self._connect_outlets(plan)
        self.site = plan.site

    def _open_history(self, parts: ExitStack) -> None:
        """Takes the database for this site alone, and starts the hub from what it holds."""
        path = self.site.database
        try:
            parts.enter_context(FileLock(f"{path.resolve()}.lock", timeout=LOCK_WAIT_S))
        except Timeout:
            raise HeadcountError(
                f"{path} is in use by another running site. Stop that one, or give this one a "
                'file of its own: database = "other.db"'
            ) from None
        except OSError as error:
            raise HeadcountError(f"{path} cannot be opened: {error.strerror}.") from error
        self.store = parts.enter_context(closing(Store(path, self.site.capacities)))
        try:
            self._take_over_names(self.site)
            self.hub = Hub(self.site, [*self._first_plan.setups.values()], self.store)
        except sqlite3.Error as error:
            raise unusable(path, error) from error
        self.hub.messages_of = self._messages_of

    def _take_over_names(self, site: Site) -> None:
        for name, zone in site.zones.items():
            if zone.formerly:
                self.store.rename(zone.formerly, name)

    def _connect_outlets(self, plan: Plan) -> None:
        """Gives the broker and each receiver of alerts their present settings."""
        if self._publisher and plan.site.mqtt != self.site.mqtt:
            self._publisher.close()
            self._publisher = None
        if self._publisher:
            self._publisher.announce()
        elif plan.site.mqtt:
            self._publisher = Publisher(plan.site.mqtt, self.hub)
        self.hub.listeners = [self._publisher.publish] if self._publisher else []
        couriers = {}
        for name, send in plan.senders.items():
            couriers[name] = self.couriers.get(name) or Courier(send, self.hub.forget)
            couriers[name].send = send
        for name in self.couriers.keys() - couriers.keys():
            self.couriers[name].close()
        self.couriers = couriers

    def _close_outlets(self) -> None:
        for outlet in filter(None, (self._publisher, *self.couriers.values())):
            outlet.close()

    def _messages_of(self, alerts: list[Alert], now_s: float) -> list[Message]:
        """Returns the messages of alerts, which are sent once the hub has tried to store them."""
        messages = [*self._router.messages(self.site, alerts, now_s)]
        for message in messages:
            self.hub.call(partial(self._post, message))
        return messages

    def _post(self, message: Message) -> None:
        if courier := self.couriers.get(message.receiver):
            courier.add(message)
        else:
            self.hub.forget(message)

    def _start_sensors(self, plan: Plan) -> None:
        before, self._plan = self._plan, plan
        nap = nap_s(len({setup.source for setup in plan.setups.values() if setup.is_radio}))
        for name, setup in plan.setups.items():
            if before.setups.get(name) is not setup:
                self.feeds.start(setup, plan.teachers.get(name), nap)
        self.feeds.close_unused()

    def _deliver(self, report: Report) -> None:
        """Gives a sensor's report to the hub, and to each teacher."""
        self.hub.tell(report)
        for teacher in self._plan.teachers.values():
            teacher.see(report)

    def _run_hub(self) -> None:
        while not self._stop.wait(TICK_S):
            self.hub.tick(time.monotonic(), time.time())

    def _watch_file(self) -> None:
        """Follows each change of the site file. After a wrong one, the site runs on as it was."""
        seen = self._read_stamp
        while not self._stop.wait(WATCH_EVERY_S):
            with self.changing:
                if seen == (seen := self.stamp()) != self._read_stamp:
                    try:
                        self.follow(self.planned(read_site(self.path)), seen)
                    except Exception as error:  # No mistake in the file may end the watching.
                        self._refuse(error, seen)

    def _refuse(self, error: Exception, stamp: Stamp) -> None:
        is_known = isinstance(error, HeadcountError)
        cause = str(error) if is_known else f"{self.path} cannot be run ({type(error).__name__})"
        cause += "" if cause.endswith((".", "?")) else "."
        self._read_stamp, self._file_fault = stamp, f"{cause} The site runs on as it was."
        log.error("%s", self._file_fault, exc_info=not is_known)


def _is_unchanged(setup: Setup, before: Site, after: Site) -> bool:
    """Tells whether a sensor can carry on. A radio that is taught depends on its teachers."""
    zone = setup.settings.zone
    if after.sensors.get(setup.name) != setup.settings:
        return False
    if not setup.method.learns_from_cameras:
        return True
    return _teaching_in(before, zone) == _teaching_in(after, zone)


def _teaching_in(site: Site, zone: str) -> object:
    """Returns all that decides which of a zone's sensors teach its radios."""
    return site.zones[zone].teach and {
        name: (s.source, s.part, s.method, s.model, s.detector, bool(s.lines or s.loiter_s))
        for name, s in site.sensors.items()
        if s.zone == zone
    }
