"""The sensors of one radio."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import takewhile, tee
from pathlib import Path
from typing import Any

from headcount.combine.fusion import Count
from headcount.core.addresses import Address
from headcount.core.model import Model
from headcount.core.readings import Flag
from headcount.methods import find_method
from headcount.service.reports import Report, count_of
from headcount.service.setup import Setup
from headcount.service.teacher import Teacher
from headcount.service.workers import Tell
from headcount.wifi import selection
from headcount.wifi.capture import Block
from headcount.wifi.live import Listener, live_blocks
from headcount.wifi.live.turns import turn
from headcount.wifi.selection import Wish
from headcount.wifi.sources import windows_of
from headcount.wifi.windows import WINDOW_S, Window, WindowCounter, cut_windows


def nap_s(radios: int) -> float:
    """Fetching less often costs less, and shows a count later."""
    return min(max(radios / 300, 0.35), 0.7)


class RadioSensors:
    def __init__(
        self,
        setups: Sequence[Setup],
        teachers: Mapping[str, Teacher],
        tell: Tell,
        stop: threading.Event,
        nap_s: float,
    ) -> None:
        self._nap_s = nap_s
        self._setups, self._teachers, self._tell, self._stop = setups, teachers, tell, stop
        self._counters: dict[str, tuple[Model, WindowCounter]] = {}

    def run(self) -> None:
        source = self._setups[0].source
        wishes = [
            Wish.of(s.model) if s.model else Wish(s.settings.transmitter) for s in self._setups
        ]
        if isinstance(source, Address):
            with closing(Listener(source, nap_s=self._nap_s)) as listener:
                blocks = takewhile(lambda _: not self._stop.is_set(), live_blocks(listener))
                # A tee holds dozens of past blocks, which adds up over hundreds of radios.
                feeds = tee(blocks, len(wishes)) if len(wishes) > 1 else [blocks]
                copies = zip(feeds, wishes, strict=True)
                self._count(
                    [_windows(each, wish, source) for each, wish in copies], lambda: listener.fault
                )
        else:
            self._count([self._played(source, wish) for wish in wishes], lambda: None)
            for setup in self._setups:
                self._tell(Report(sensor=setup.name, fault="its file has ended"))

    def _played(self, path: Path, wish: Wish) -> Iterator[Window]:
        start_s, offset_s = time.monotonic(), 0.0
        while True:
            end_s = WINDOW_S
            for window in windows_of(path, wish):
                if self._stop.wait(start_s + offset_s + (end_s := window.end_s) - time.monotonic()):
                    return
                yield window
            offset_s += end_s
            loops = self._setups[0].settings.loop
            # The last reading has its turn, and a file too short for one does not spin.
            if self._stop.wait(0.1 if loops else WINDOW_S) or not loops:
                return

    def _count(self, feeds: Sequence[Iterator[Window]], fault: Callable[[], str | None]) -> None:
        for windows in zip(*feeds, strict=False):
            for setup, window in zip(self._setups, windows, strict=True):
                with turn():
                    report = self._report(setup, window)
                self._tell(replace(report, fault=fault()))

    def _report(self, setup: Setup, window: Window) -> Report:
        model, details = setup.model, {}
        if teacher := self._teachers.get(setup.name):
            teacher.hear(window)
            model, details = teacher.model, {"teaching": teacher.progress}
        if model is None:
            flag = Flag.LEARNING if window.usable else Flag.NO_SIGNAL
            return Report(sensor=setup.name, people=Count(flags=(flag.value,)), details=details)
        if self._counters.get(setup.name, [None])[0] is not model:
            method: Any = find_method(model.method)
            self._counters[setup.name] = model, method.counter(model, setup.name)
        reading = self._counters[setup.name][1].reading(window)
        shown = {"packets_per_s": math.floor(window.rate_hz), "activity": reading.activity}
        return Report(sensor=setup.name, people=count_of(reading), details=shown | details)


def _windows(blocks: Iterator[Block], wish: Wish, source: Address) -> Iterator[Window]:
    return (window for _, window in cut_windows(selection.of_live(blocks, wish), source))
