"""Each source is opened once, as a feed, which sensors join and leave while it runs."""

import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from headcount.camera.live import Camera
from headcount.core.sources import Address, Input
from headcount.service.cameras import CameraSensor, frames_every_s
from headcount.service.radios import RadioFeed, RadioSensor
from headcount.service.reports import Report
from headcount.service.setup import Setup
from headcount.service.teacher import Teacher
from headcount.service.workers import ReportSink, keep_running

# All threads together get this long to end, so that one that is stuck cannot hold up the exit.
STOP_WITHIN_S = 5


class Feeds:
    """Starts and stops a site's sensors, one at a time. Each report goes to `deliver`."""

    def __init__(self, deliver: ReportSink) -> None:
        self._deliver, self._threads = deliver, list[threading.Thread]()
        self._running: dict[str, tuple[Setup, threading.Event]] = {}
        self._cameras: dict[tuple[Input, bool], Camera] = {}
        self.radios: dict[Input, RadioFeed] = {}
        self.cameras: dict[str, CameraSensor] = {}

    def start(self, setup: Setup, teacher: Teacher | None, nap_s: float) -> None:
        """Starts a sensor, and its source if no other has. A radio rests `nap_s` between reads."""
        self._running[setup.name] = setup, (stop := threading.Event())

        def tell(report: Report) -> None:
            if not stop.is_set():
                self._deliver(report)

        if not setup.is_radio:
            self.cameras[setup.name] = sensor = CameraSensor(setup, self._camera_of(setup), tell)
            self._run(partial(sensor.run, stop), lambda: [setup.name], stop)
        elif isinstance(setup.source, Address):
            self._radio_at(setup, nap_s).add(RadioSensor(setup, teacher, tell), stop)
        else:
            self._run(
                partial(RadioSensor(setup, teacher, tell).play, stop), lambda: [setup.name], stop
            )
        if teacher:
            self._run(partial(teacher.run, stop), list, stop)

    def stop(self, name: str) -> None:
        """Stops a sensor. Its source stays open until `close_unused`, for one that replaces it."""
        self._running.pop(name)[1].set()
        self.cameras.pop(name, None)

    def close_unused(self) -> None:
        """Closes each source that has no sensor, and paces the cameras for those that are left."""
        setups = [setup for setup, _ in self._running.values()]
        for key, camera in list(self._cameras.items()):
            if readers := [each for each in setups if _camera_key(each) == key]:
                camera.every_s = min(map(frames_every_s, readers))
            else:
                self._cameras.pop(key).close()
        for source in self.radios.keys() - {setup.source for setup in setups}:
            self.radios.pop(source).closed.set()
        self._threads = [thread for thread in self._threads if thread.is_alive()]

    def camera_at(self, source: Input) -> Camera | None:
        """Returns the camera that is open at a source, if one is."""
        cameras = (self._cameras.get((source, loops)) for loops in (False, True))
        return next((camera for camera in cameras if _is_playing(source, camera)), None)

    def close(self) -> None:
        """Stops everything, and waits for it for at most `STOP_WITHIN_S`."""
        for name in list(self._running):
            self.stop(name)
        self.close_unused()
        end_s = time.monotonic() + STOP_WITHIN_S
        for thread in self._threads:
            thread.join(max(end_s - time.monotonic(), 0))

    def _camera_of(self, setup: Setup) -> Camera:
        source, loops = key = _camera_key(setup)
        if not _is_playing(source, self._cameras.get(key)):
            if ended := self._cameras.get(key):
                ended.close()
            self._cameras[key] = Camera(source, loop=loops, every_s=frames_every_s(setup))
        return self._cameras[key]

    def _radio_at(self, setup: Setup, nap_s: float) -> RadioFeed:
        assert isinstance(setup.source, Address)
        if setup.source not in self.radios:
            feed = self.radios[setup.source] = RadioFeed(setup.source, setup.every_s, nap_s)
            self._run(feed.run, feed.names, feed.closed)
        return self.radios[setup.source]

    def _run(
        self, work: Callable[[], None], sensors: Callable[[], Iterable[str]], stop: threading.Event
    ) -> None:
        self._threads.append(keep_running(work, sensors, self._deliver, stop))


def _camera_key(setup: Setup) -> tuple[Input, bool]:
    """A file that loops for one sensor and ends for another is played twice."""
    return setup.source, setup.settings.loop and isinstance(setup.source, Path)


def _is_playing(source: Input, camera: Camera | None) -> bool:
    """A stream is tried again by itself, but a file that has ended must be opened anew."""
    return camera is not None and not (isinstance(source, Path) and camera.fault)
