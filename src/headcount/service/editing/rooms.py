"""A live radio's room is recorded, one number of people at a time, and a model trained on it.

The recordings stay in memory, so that a site writes no packet to disk.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

from headcount.core.errors import HeadcountError, UsageError
from headcount.jobs.training import train
from headcount.methods import find_method
from headcount.service.editing.site_file import editing
from headcount.service.mqtt import slug
from headcount.service.radios import RadioSensor
from headcount.service.reports import Report
from headcount.service.running import RunningSite
from headcount.service.setup import Setup
from headcount.wifi.capture import Capture, canonical_address, whole_file

# The recordings of one room take at most this much memory.
MOST_RECORDED_MB = 300

# Motion is measured only while a page has asked for it within this long.
WATCHED_FOR_S = 60.0


class RoomGuide:
    """Holds one radio's recordings, and does one job at a time in a thread of its own."""

    def __init__(self, site: RunningSite, setup: Setup) -> None:
        self._site, self._setup, self.feed = site, setup, site.feeds.radios[setup.source]
        self._recordings: list[tuple[int, Capture]] = []
        self._doing: dict[str, Any] | None = None
        self._outcome: dict[str, Any] = {}
        self._latest, self._unwatched = Report(sensor=setup.name), threading.Event()
        self._unwatched.set()
        self._asked_s = 0.0

    def state(self) -> dict[str, Any]:
        """Returns the motion now, the job in hand, the seconds recorded and the last outcome."""
        self._asked_s, seconds = time.monotonic(), Counter[int]()
        if self._unwatched.is_set():
            self._measure_motion()
        for people, capture in self._recordings:
            seconds[people] += round(capture.time_s[-1])
        live = {key: self._latest.details.get(key) for key in ("motion", "packets_per_s")}
        recorded = dict(sorted(seconds.items()))
        return {**live, "doing": self._doing, "recorded_s": recorded, **self._outcome}

    def record(self, people: int, seconds: float, delay_s: float) -> None:
        """Starts to record, after a delay in which the user can take their place or leave."""
        if sum(capture.csi.nbytes for _, capture in self._recordings) > MOST_RECORDED_MB * 2**20:
            raise UsageError(f"The recordings fill {MOST_RECORDED_MB} MB. Train, or start again.")
        starts_s = time.time() + delay_s
        job = {"job": "record", "starts_s": starts_s, "ends_s": starts_s + seconds}
        self._begin(job, lambda: self._record(people, seconds, delay_s))

    def train(self) -> None:
        """Starts to train a model, which the sensor then uses."""
        if len({people for people, _ in self._recordings}) < 2:
            raise UsageError("Record at least two numbers of people, such as nobody and one.")
        self._begin({"job": "train"}, self._train)

    def forget(self) -> None:
        """Drops every recording."""
        self._recordings, self._outcome = [], {}

    def _begin(self, job: dict[str, Any], work: Callable[[], None]) -> None:
        if self._doing:
            raise UsageError("It is still recording or training. Wait for that to end.")

        def run() -> None:
            try:
                work()
            except HeadcountError as error:
                self._outcome = {"fault": str(error)}
            finally:
                self._doing = None

        self._doing, self._outcome = job, {}
        threading.Thread(target=run, daemon=True).start()

    def _record(self, people: int, seconds: float, delay_s: float) -> None:
        self.feed.closed.wait(delay_s)
        with self.feed.tapped() as blocks:
            self.feed.closed.wait(seconds)
        parts, heard = [capture for block in blocks for capture in block.captures], Counter[Any]()
        for part in parts:
            heard[part.transmitter] += len(part.time_s)
        typed = self._setup.settings.transmitter
        chosen = canonical_address(typed) if typed else max(heard, key=heard.__getitem__, default=0)
        if not (parts := [part for part in parts if part.transmitter == chosen]):
            raise HeadcountError("No packet came. Check the sender.")
        start_s, end_s = min(p.time_s[0] for p in parts), max(p.time_s[-1] for p in parts)
        parts = [replace(part, time_s=part.time_s - start_s) for part in parts]
        simulated = any(block.simulated for block in blocks)
        self._recordings.append(
            (people, whole_file(parts, end_s=end_s - start_s, simulated=simulated))
        )

    def _train(self) -> None:
        model = train("wifi", [{"file": file, "count": n} for n, file in self._recordings])
        name, folder = self._setup.name, self._site.path.parent
        paths = (folder / f"{slug(name)}-{number}.model" for number in count(1))
        model.save(path := next(path for path in paths if not path.exists()))
        with editing(self._site) as draft:
            draft.put("sensors", name, {"model": path.name, "method": None})
        self._outcome = {"model": path.name, "held_out": model.card["held_out"]}

    def _measure_motion(self) -> None:
        """Runs `wifi-presence` beside the sensor's own method, until no page asks."""
        method, self._unwatched = find_method("wifi-presence"), threading.Event()
        options = method.chosen_options(transmitter=self._setup.settings.transmitter)
        setup = replace(self._setup, method=method, model=method.default_model(), options=options)
        self.feed.add(RadioSensor(setup, None, self._take), self._unwatched)

    def _take(self, report: Report) -> None:
        self._latest = report
        if time.monotonic() > self._asked_s + WATCHED_FOR_S:
            self._unwatched.set()
