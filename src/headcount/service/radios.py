"""The methods on one radio, or on a capture that is played as one."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from headcount.core.method import Processor
from headcount.core.model import Model
from headcount.core.records import Count, Flag
from headcount.core.sources import Address
from headcount.service.reports import Report, report_of
from headcount.service.setup import Setup
from headcount.service.teacher import Teacher
from headcount.service.workers import ReportSink
from headcount.wifi.capture import Block
from headcount.wifi.live import Listener, live_blocks
from headcount.wifi.live.turns import turn
from headcount.wifi.method import WindowOptions
from headcount.wifi.selection import StreamSelector
from headcount.wifi.sources import LiveWindows, windows_of
from headcount.wifi.windowing import Window, with_strays

# A looping file rests this long at its end, so that one too short for a window does not spin.
LOOP_REST_S = 0.1


def nap_s(radios: int) -> float:
    """Returns how long each radio rests between fetches. Longer costs less, and counts later."""
    return min(max(radios / 300, 0.35), 0.7)


class RadioSensor:
    """Runs a sensor's method on its windows. A `teacher` may replace its model at any time."""

    def __init__(self, setup: Setup, teacher: Teacher | None, tell: ReportSink) -> None:
        self.setup, self._teacher, self._tell = setup, teacher, tell
        transmitter = setup.settings.transmitter
        # A teacher learns one board's view of the room.
        all_nodes = setup.method.hears_all_nodes and teacher is None
        self.selector = (
            StreamSelector.of(setup.model, transmitter, all_nodes=all_nodes)
            if setup.model
            else StreamSelector(transmitter)
        )
        if isinstance(setup.options, WindowOptions):
            self.selector = self.selector._replace(layout=setup.options.layout)
        self._running: tuple[Model, Processor[Window]] | None = None

    def take(self, window: Window, fault: str | None = None) -> None:
        """Tells the site of a window's results."""
        with turn():
            reports = self._reports(window)
        for report in reports:
            self._tell(replace(report, fault=fault))

    def play(self, stop: threading.Event) -> None:
        """Plays the sensor's file in real time, again and again if it loops."""
        method, start_s = self.setup.method, time.monotonic()
        source, length_s, hop_s = self.setup.source, method.window_s, method.hop_s
        while True:
            end_s = method.window_s
            for window in windows_of(source, self.selector, length_s=length_s, hop_s=hop_s):
                if stop.wait(start_s + (end_s := window.end_s) - time.monotonic()):
                    return
                self.take(window)
            start_s += end_s
            if not self.setup.settings.loop:
                break
            if stop.wait(LOOP_REST_S):
                return
        if not stop.wait(self.setup.every_s):  # The last reading has its turn.
            self._tell(Report(sensor=self.setup.name, fault="its file has ended"))

    def _reports(self, window: Window) -> list[Report]:
        """Shows a window to the teacher, and returns the current model's reports of it."""
        model, details = self.setup.model, dict[str, object]()
        if self._teacher:
            self._teacher.add_window(window)
            model, details = self._teacher.model, {"teaching": self._teacher.progress}
        if model is None:
            flag = Flag.LEARNING if window.usable else Flag.NO_SIGNAL
            return [
                Report(sensor=self.setup.name, people=Count(flags=(flag.value,)), details=details)
            ]
        if self._running is None or self._running[0] is not model:
            self._running = model, self.setup.method.start(model, self.setup.options)
        details["packets_per_s"] = math.floor(with_strays(window).rate_hz)
        return [
            report_of(self.setup, result, **details) for result in self._running[1].update(window)
        ]


class RadioFeed:
    """Listens to a live radio until `closed` is set, for sensors that may join at any time.

    Its first packet is put at a multiple of `step_s`, and it rests for `nap_s` between fetches.
    """

    def __init__(self, address: Address, step_s: float, nap_s: float) -> None:
        self._address, self._step_s, self._nap_s = address, step_s, nap_s
        self._sensors: dict[RadioSensor, threading.Event] = {}
        self._taps: dict[object, list[Block]] = {}
        self.closed = threading.Event()
        self.fault: str | None = None

    def add(self, sensor: RadioSensor, stop: threading.Event) -> None:
        """Gives a sensor the windows that its method takes, from now until `stop` is set."""
        self._sensors[sensor] = stop

    def names(self) -> list[str]:
        """Returns the names of its sensors."""
        return [each.setup.name for each, stop in [*self._sensors.items()] if not stop.is_set()]

    @contextmanager
    def tapped(self) -> Iterator[list[Block]]:
        """Yields a list that gathers the radio's blocks."""
        self._taps[key := object()] = []
        try:
            yield self._taps[key]
        finally:
            del self._taps[key]

    def run(self) -> None:
        """Listens. Each sensor's clock starts as it joins, or it would be owed earlier windows."""
        cutters: dict[RadioSensor, tuple[LiveWindows, float]] = {}
        heard_s = 0.0
        with closing(Listener(self._address, nap_s=self._nap_s)) as listener:
            for block in live_blocks(listener, window_s=self._step_s):
                if self.closed.is_set():
                    return
                self.fault = listener.fault
                for tap in [*self._taps.values()]:
                    tap.append(block)
                for sensor, stop in [*self._sensors.items()]:
                    if stop.is_set():
                        del self._sensors[sensor]
                        cutters.pop(sensor, None)
                        continue
                    if sensor not in cutters:
                        cutters[sensor] = self._cutter_for(sensor), heard_s
                    cutter, joined_s = cutters[sensor]
                    for window in cutter.add(_since(block, joined_s)):
                        sensor.take(window, listener.fault)
                heard_s = block.end_s

    def _cutter_for(self, sensor: RadioSensor) -> LiveWindows:
        method = sensor.setup.method
        return LiveWindows(self._address, sensor.selector, method.window_s, method.hop_s)


def _since(block: Block, start_s: float) -> Block:
    """Returns a block by a clock that starts at `start_s`."""
    if not start_s:
        return block
    captures = [replace(c, time_s=(c.time_s - start_s).clip(0)) for c in block.captures]
    return block._replace(captures=captures, until_s=max(block.until_s - start_s, 0))
