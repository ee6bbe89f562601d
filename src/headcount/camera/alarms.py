"""What the methods that raise alarms have in common."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias

from headcount.camera.footage.shots import Shot, shots_of
from headcount.camera.videos import duration_s, read_video
from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label
from headcount.core.method import Method
from headcount.core.model import Model

MOST_WAIT_S = 1.9


class Alarm(NamedTuple):
    """`where` is the box of the strangest place, in the shot's pixels, if anything moves."""

    score: float
    abnormal: bool
    where: Floats | None


Judged: TypeAlias = Iterator[tuple[Shot, Alarm | None]]


class AlarmMethod(Method, Protocol):
    def alarms(self, shots: Iterable[Shot], model: Model) -> Judged: ...


def from_the_start(judged: Judged) -> Judged:
    """Movement takes a few frames to measure. The frames before that share the first score."""
    waiting: list[Shot] = []
    alarm = None
    for shot, alarm in judged:
        waiting.append(shot)
        if alarm or shot.time_s - waiting[0].time_s > MOST_WAIT_S:
            break
    yield from ((shot, None if shot.covered else alarm) for shot in waiting)
    del waiting
    yield from judged


def checked_spans(labels: Sequence[Label]) -> list[Label]:
    """Each labelled span once, in a fixed order, within its video."""
    spans: dict[tuple[Path, float, float], Label] = {}
    for label in labels:
        if label.abnormal is None:
            raise label.error("under `label`, write normal or abnormal.")
        try:
            length_s = duration_s(label.path)
        except HeadcountError as error:
            raise label.error(str(error)) from error
        span = replace(label.within(length_s), end_s=label.end_s) if length_s else label
        first = spans.setdefault((span.path, span.start_s, span.end_s or math.inf), span)
        if first.abnormal != span.abnormal:
            raise label.error(f"it has the same span as {first.place}, which says otherwise.")
    return [spans[key] for key in sorted(spans)]


class Span(NamedTuple):
    """A stretch of a video, as a key under which folds can share what was measured in it."""

    path: Path
    start_s: float
    end_s: float
    version: tuple[int, int]

    @classmethod
    def of(cls, label: Label) -> "Span":
        stat = label.path.stat()
        end_s = label.end_s or math.inf
        return cls(label.path, label.start_s, end_s, (stat.st_mtime_ns, stat.st_size))

    def shots(self) -> Iterator[Shot]:
        return shots_of(read_video(self.path, start_s=self.start_s, end_s=self.end_s))
