"""A video's moments, as the few things that happened in it."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from headcount.core.records import Box, Flag, Moment, alarm_names

# An alarm or a flag that returns within this long is the same event.
QUIET_S = 1.5


class Episode(NamedTuple):
    """Something that happened between two times, in words."""

    start_s: float
    end_s: float
    what: str


FLAG_EVENTS = {
    Flag.LEARNING.value: "learning what is usual",
    Flag.COVERED.value: "camera covered or frozen",
    Flag.NO_SIGNAL.value: "camera silent",
}


class EventLog:
    """Gathers one video's moments into events."""

    def __init__(self) -> None:
        self._running: dict[str, list[Moment]] = {}
        self._last: Moment | None = None
        self._tracks = self._most = 0
        self._most_in_zones: list[int] = []

    def add(self, moment: Moment) -> Iterator[Episode]:
        """Takes the next moment, and yields the events that are now over."""
        for name in (*moment.flags, *alarm_names(moment.events, abnormal=moment.abnormal)):
            first, peak, _ = self._running.get(name, [moment] * 3)
            self._running[name] = [first, max(peak, moment, key=lambda m: m.score or 0), moment]
        for name, (*_, latest) in list(self._running.items()):
            if moment.time_s - latest.time_s > QUIET_S:
                yield _event(name, *self._running.pop(name))
        self._last, self._most = moment, max(self._most, moment.count or 0)
        self._tracks = max([self._tracks, *(track.id for track in moment.tracks)])
        pairs = zip_longest(self._most_in_zones, moment.zones or ())
        self._most_in_zones = [max(most or 0, now or 0) for most, now in pairs]

    def finish(self) -> Iterator[Episode]:
        """Yields the events that last to the end, and then the totals."""
        yield from (_event(name, *span) for name, span in self._running.items())
        if (last := self._last) is None:
            return
        totals = [f"{self._tracks} track(s), and at most {self._most} in view at once"]
        for number, most in enumerate(self._most_in_zones, 1):
            totals.append(f"zone {number}: at most {most} at once")
        ranges = zip(last.entered_range or (), last.exited_range or (), strict=True)
        lines = zip(last.entered or (), last.exited or (), ranges, strict=True)
        for number, (entered, exited, both) in enumerate(lines, 1):
            within = ", and ".join(f"{low} to {high}" for low, high in both)
            totals.append(f"line {number}: {entered} entered, {exited} exited (ranges {within})")
        yield from (Episode(0, last.time_s, what) for what in totals)


def _event(name: str, first: Moment, peak: Moment, last: Moment) -> Episode:
    what = FLAG_EVENTS.get(name, name.replace("_", " "))
    if name == "abnormal":
        what = f"ABNORMAL, with a score of {peak.score:.2f} at {peak.time_s:.1f} s"
        what += _around(peak.where)
    elif boxes := [event.box for event in first.events if event.kind == name]:
        what = what.upper() + _around(boxes[0])
    return Episode(first.time_s, last.time_s, what)


def _around(box: Box | None) -> str:
    return f", around x {box[0] + box[2] / 2:.0f}, y {box[1] + box[3] / 2:.0f}" if box else ""
