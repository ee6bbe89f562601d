"""Starting and stopping all of a site's parts."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Self

from headcount.camera.live import Camera
from headcount.core.sources import Address, Input
from headcount.service.cameras import CameraSensor
from headcount.service.hub import TICK_S, Hub
from headcount.service.mqtt import Publisher
from headcount.service.radios import RadioSensor, listen, nap_s
from headcount.service.reports import Report
from headcount.service.setup import Setup, setups_of
from headcount.service.site import read_site
from headcount.service.store import Store
from headcount.service.teacher import Teacher
from headcount.service.webhook import Webhook
from headcount.service.workers import keep_running

STOP_WITHIN_S = 5

log = logging.getLogger(__name__)


class RunningSite:
    def __init__(self, path: Path) -> None:
        self.site = read_site(path)
        self._setups = setups_of(self.site, path)
        self._stop, self._threads = threading.Event(), list[threading.Thread]()
        self._outlets: list[Publisher | Webhook] = []
        self.cameras: dict[str, CameraSensor] = {}

    def __enter__(self) -> Self:
        with ExitStack() as parts:
            self.store = parts.enter_context(closing(Store(self.site.database)))
            self.hub = Hub(self.site, self._setups, self.store)
            self._teachers = {
                setup.name: Teacher(setup, self._setups, self.site.database)
                for setup in self._setups
                if setup.method.learns_from_cameras and self.site.zones[setup.settings.zone].teach
            }
            if self.site.mqtt:
                self._outlets.append(
                    parts.enter_context(closing(Publisher(self.site.mqtt, self.hub)))
                )
            parts.callback(self._join)
            if webhook := self.site.alerts.webhook:
                self._outlets.append(Webhook(webhook.get_secret_value(), self._stop))
            self.hub.listeners += [outlet.publish for outlet in self._outlets]
            self._start_sensors(parts)
            self._start(self._tick, [])
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._parts.close()

    def faults(self) -> list[str]:
        faults = self.hub.status.storage_fault, *(outlet.fault for outlet in self._outlets)
        return [fault for fault in faults if fault]

    def _start_sensors(self, parts: ExitStack) -> None:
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
            camera = parts.enter_context(closing(Camera(source, loop=loops)))
            for setup in setups:
                self.cameras[setup.name] = CameraSensor(setup, camera, self._tell)
                self._start(self.cameras[setup.name].run, [setup.name])
        for teacher in self._teachers.values():
            self._start(partial(teacher.run, self._stop), [])

    def _start_radio(self, source: Input, setups: list[Setup], nap: float) -> None:
        sensors = [RadioSensor(each, self._teachers.get(each.name), self._tell) for each in setups]
        if isinstance(source, Address):
            names = [setup.name for setup in setups]
            self._start(partial(listen, source, sensors, self._stop, nap), names)
            return
        for sensor in sensors:
            self._start(partial(sensor.play, self._stop), [sensor.setup.name])

    def _start(self, work: Callable[[], None], sensors: list[str]) -> None:
        self._threads.append(keep_running(work, sensors, self._tell, self._stop))

    def _tell(self, report: Report) -> None:
        self.hub.tell(report)
        for teacher in self._teachers.values():
            teacher.see(report)

    def _tick(self) -> None:
        while not self._stop.wait(TICK_S):
            self.hub.tick(time.monotonic(), time.time())

    def _join(self) -> None:
        self._stop.set()
        end_s = time.monotonic() + STOP_WITHIN_S
        for thread in self._threads:
            thread.join(max(end_s - time.monotonic(), 0))
