"""From a camera's frames to who is where, and whether anything is wrong."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from headcount.camera.alarms import Judged
from headcount.camera.footage.shots import Shot, shots_of
from headcount.camera.frame import Frame
from headcount.camera.tracking.foreground import first_background
from headcount.camera.tracking.lines import LineCounter
from headcount.camera.tracking.people import PeopleFinder, Steps
from headcount.camera.tracking.tracker import Detections, Followed, Tracker
from headcount.core.arrays import Floats
from headcount.core.errors import UsageError
from headcount.core.readings import Box, Flag, flags_where

Line: TypeAlias = tuple[float, float, float, float]

NOBODY = Detections(np.empty((0, 4)), np.empty(0))


@dataclass(frozen=True, slots=True)
class Track:
    """One person in one frame. `score`, from 0 to 1, is how sure their last sighting was."""

    id: int
    box: Box
    score: float


@dataclass(frozen=True, kw_only=True, slots=True)
class Moment:
    """What one frame of a video shows.

    `count` is None while the camera is covered, and `score` also while learning. A higher score is
    stranger, and `where` is the strangest place. `entered` and `exited` have a running total for
    each line.
    """

    frame: int
    time_s: float
    count: int | None
    score: float | None
    abnormal: bool
    where: Box | None
    tracks: tuple[Track, ...]
    flags: tuple[str, ...]
    entered: tuple[int, ...] | None = None
    exited: tuple[int, ...] | None = None


def moments(
    frames: Iterable[Frame],
    judge: Callable[[Iterable[Shot]], Judged],
    *,
    lines: Sequence[Line] = (),
    detections: Mapping[int, Detections] | None = None,
    steps: Steps | None = None,
) -> Iterator[Moment]:
    """With `detections`, by frame, people are not looked for in the pixels."""
    background, shots = first_background(shots_of(frames))
    finder, tracker = PeopleFinder(background, steps or Steps()), Tracker()
    counters = [LineCounter() for _ in lines]
    present: list[Followed] = []
    for number, (shot, alarm) in enumerate(judge(shots)):
        if number == 0:
            ends = [_ends_in(shot, line) for line in lines]
        if detections is not None:
            boxes, scores = detections.get(number, NOBODY)
            tracker.advance(shot.time_s)
            present = tracker.update(Detections(shot.from_frame(boxes), scores), shot.rgb)
        elif shot.covered:
            present = []
        elif not shot.repeat or tracker.is_behind(shot.time_s):
            present = tracker.update(finder.find(shot, tracker.advance(shot.time_s)), shot.rgb)
        for counter, line_ends in zip(counters, ends, strict=True):
            counter.update(line_ends, present)
        yield Moment(
            frame=number,
            time_s=shot.time_s,
            count=None if shot.covered and detections is None else len(present),
            score=round(alarm.score, 4) if alarm else None,
            abnormal=bool(alarm and alarm.abnormal),
            where=None if not alarm or alarm.where is None else _box(shot, alarm.where),
            tracks=tuple(Track(f.id, _box(shot, f.filter.box), round(f.score, 2)) for f in present),
            flags=flags_where(
                {Flag.LEARNING: not alarm and not shot.covered, Flag.COVERED: shot.covered}
            ),
            entered=tuple(counter.entered for counter in counters) or None,
            exited=tuple(counter.exited for counter in counters) or None,
        )


def tracked_range(count: int) -> tuple[int, int]:
    """People are missed behind one another, and shadows counted. See the tracking benchmark."""
    reach = max(round(0.2 * count), 1)
    return max(count - reach, 0), count + reach


def _box(shot: Shot, box: Floats) -> Box:
    left, top, width, height = shot.to_frame(box).round(1).tolist()
    return left, top, width, height


def _ends_in(shot: Shot, line: Line) -> Floats:
    ends, (width, height) = np.reshape(line, (2, 2)), shot.frame_size
    if ((ends < 0) | (ends > shot.frame_size)).any():
        raise UsageError(
            f"The line {','.join(f'{value:g}' for value in line)} goes outside the picture, "
            f"which is {width} × {height} pixels. Put both ends inside it."
        )
    return ends * np.divide(shot.size, shot.frame_size)
