"""A video's moments, as the few things that happened in it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from headcount.camera.watcher import Moment
from headcount.core.readings import Flag

QUIET_S = 1.5
"""An alarm that returns sooner is the same event."""


class Event(NamedTuple):
    start_s: float
    end_s: float
    what: str


def events(moments: Iterable[Moment]) -> Iterator[Event]:
    """Each event once it is over, and then the totals."""
    running: dict[str, list[Moment]] = {}
    last, people, most = None, 0, 0
    for last in moments:
        for name in (*last.flags, *["abnormal"] * last.abnormal):
            first, peak, _ = running.get(name, [last] * 3)
            running[name] = [first, max(peak, last, key=lambda m: m.score or 0), last]
        for name, (*_, latest) in list(running.items()):
            if last.time_s - latest.time_s > QUIET_S:
                yield _event(name, *running.pop(name))
        people = max([people, *(track.id for track in last.tracks)])
        most = max(most, last.count or 0)
    yield from (_event(name, *span) for name, span in running.items())
    if last:
        yield Event(0, last.time_s, f"{people} track(s), and at most {most} in view at once")
        totals = zip(last.entered or (), last.exited or (), strict=True)
        for number, (entered, exited) in enumerate(totals, 1):
            yield Event(0, last.time_s, f"line {number}: {entered} entered, {exited} exited")


def _event(name: str, first: Moment, peak: Moment, last: Moment) -> Event:
    what = "learning what is usual" if name == Flag.LEARNING else "camera covered or frozen"
    if name == "abnormal":
        what = f"ABNORMAL, with a score of {peak.score:.2f} at {peak.time_s:.1f} s"
        if peak.where:
            left, top, width, height = peak.where
            what += f", around x {left + width / 2:.0f}, y {top + height / 2:.0f}"
    return Event(first.time_s, last.time_s, what)
