"""This module starts and stops all of a site's parts."""

import logging
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from headcount.camera.live import Camera
from headcount.core.errors import HeadcountError
from headcount.core.sources import Address, Input
from headcount.service.cameras import CameraSensor, frames_every_s
from headcount.service.hub import TICK_S, Hub
from headcount.service.mqtt import Publisher
from headcount.service.radios import RadioSensor, listen, nap_s
from headcount.service.reports import Report
from headcount.service.setup import Setup, setups_of
from headcount.service.site import read_site
from headcount.service.store import Store, unusable
from headcount.service.teacher import Teacher
from headcount.service.webhook import Webhook
from headcount.service.workers import keep_running

# All threads together get this long to end, so that one that is stuck cannot hold up the exit.
STOP_WITHIN_S = 5

# A site that is just stopping gets this long to let go of the database.
LOCK_WAIT_S = 2

log = logging.getLogger(__name__)


class RunningSite:
    """Checks a site file, and as a context manager runs its sensors, hub, store and publishers."""

    def __init__(self, path: Path) -> None:
        self.site = read_site(path)
        self._setups = setups_of(self.site, path)
        self._stop, self._threads = threading.Event(), list[threading.Thread]()
        self._publishers: list[Publisher | Webhook] = []
        self.cameras: dict[str, CameraSensor] = {}

    def __enter__(self) -> Self:
        with ExitStack() as parts:
            self._open_history(parts)
            self._teachers = {
                setup.name: Teacher(setup, self._setups, self.site.database)
                for setup in self._setups
                if setup.method.learns_from_cameras and self.site.zones[setup.settings.zone].teach
            }
            if self.site.mqtt:
                self._publishers.append(
                    parts.enter_context(closing(Publisher(self.site.mqtt, self.hub)))
                )
            parts.callback(self._stop_threads)
            if webhook := self.site.alerts.webhook:
                self._publishers.append(Webhook(webhook.get_secret_value(), self._stop))
            self.hub.listeners += [publisher.publish for publisher in self._publishers]
            self._start_sensors(parts)
            self._start_thread(self._run_hub, [])
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._parts.close()

    def faults(self) -> list[str]:
        """Returns what is now wrong with the storage, MQTT or the webhook, in words."""
        faults = self.hub.status.storage_fault, *(publisher.fault for publisher in self._publishers)
        return [fault for fault in faults if fault]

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
            for name, zone in self.site.zones.items():
                if zone.formerly:
                    self.store.rename(zone.formerly, name)
            self.hub = Hub(self.site, self._setups, self.store)
        except sqlite3.Error as error:
            raise unusable(path, error) from error

    def _start_sensors(self, parts: ExitStack) -> None:
        """Starts every sensor and teacher. Sensors that name one source share it."""
        # A file that loops for one sensor and ends for another is played twice.
        by_source: dict[tuple[Input, bool], list[Setup]] = defaultdict(list)
        for setup in self._setups:
            loops = setup.settings.loop and isinstance(setup.source, Path)
            by_source[setup.source, loops].append(setup)
        nap = nap_s(sum(setups[0].is_radio for setups in by_source.values()))
        for (source, loops), setups in by_source.items():
            if setups[0].is_radio:
                self._start_radio(source, setups, nap)
                continue
            every_s = min(map(frames_every_s, setups))
            camera = parts.enter_context(closing(Camera(source, loop=loops, every_s=every_s)))
            for setup in setups:
                self.cameras[setup.name] = CameraSensor(setup, camera, self._deliver)
                self._start_thread(self.cameras[setup.name].run, [setup.name])
        for teacher in self._teachers.values():
            self._start_thread(partial(teacher.run, self._stop), [])

    def _start_radio(self, source: Input, setups: list[Setup], nap: float) -> None:
        """Starts one thread for all sensors of a live radio, or one for each sensor of a file.

        A live radio rests for `nap` seconds between fetches.
        """
        sensors = [
            RadioSensor(each, self._teachers.get(each.name), self._deliver) for each in setups
        ]
        if isinstance(source, Address):
            names = [setup.name for setup in setups]
            self._start_thread(partial(listen, source, sensors, self._stop, nap), names)
            return
        for sensor in sensors:
            self._start_thread(partial(sensor.play, self._stop), [sensor.setup.name])

    def _start_thread(self, work: Callable[[], None], sensors: list[str]) -> None:
        """Runs `work` in a thread, whose failures are reported as those of `sensors`."""
        self._threads.append(keep_running(work, sensors, self._deliver, self._stop))

    def _deliver(self, report: Report) -> None:
        """Gives a sensor's report to the hub, and to each teacher."""
        self.hub.tell(report)
        for teacher in self._teachers.values():
            teacher.see(report)

    def _run_hub(self) -> None:
        while not self._stop.wait(TICK_S):
            self.hub.tick(time.monotonic(), time.time())

    def _stop_threads(self) -> None:
        """Asks every thread to stop, and waits for them for at most `STOP_WITHIN_S`."""
        self._stop.set()
        end_s = time.monotonic() + STOP_WITHIN_S
        for thread in self._threads:
            thread.join(max(end_s - time.monotonic(), 0))
