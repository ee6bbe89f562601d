"""What the methods that raise alarms have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from headcount.camera.frame import Frame
from headcount.camera.stabiliser import SteadyFrame, stabilised
from headcount.camera.videos import duration_s, read_video
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label
from headcount.core.results import Alarm

# Movement takes a few frames to measure. Frames before the first score share it, if it comes
# within this long.
FIRST_SCORE_WITHIN_S = 1.9

# A warm-up ends after this many frames at the latest, which bounds its memory.
MOST_WARM_UP_FRAMES = 120


class AlarmScorer(ABC):
    """Scores how strange the movement in one camera's frames is."""

    warm_up_s: float = 0
    """How much of a video's start it must be shown by `prime`, before its first score."""
    takes_every_frame: bool = True
    """If not, it is given only the frames that the detector is offered, which costs less."""

    def prime(self, first_frames: Sequence[SteadyFrame]) -> None:  # noqa: B027  (most need none)
        """Takes the frames of the first `warm_up_s`, which `update` is then given again."""

    @abstractmethod
    def update(self, steady: SteadyFrame) -> Alarm | None:
        """Returns the next frame's alarm, or None while it cannot tell."""


def is_warm(first_frames: Sequence[SteadyFrame], warm_up_s: float) -> bool:
    """Tells whether a video's first frames are enough for a warm-up of this length."""
    elapsed_s = first_frames[-1].time_s - first_frames[0].time_s
    return not warm_up_s or elapsed_s > warm_up_s or len(first_frames) >= MOST_WARM_UP_FRAMES


def scored_from_the_start(
    scorer: AlarmScorer, first_frames: Sequence[SteadyFrame]
) -> list[Alarm | None]:
    """Primes a scorer, and returns the alarms of the frames that primed it."""
    scorer.prime(first_frames)
    alarms = [scorer.update(steady) for steady in first_frames]
    first = next((index for index, alarm in enumerate(alarms) if alarm), 0)
    waited_s = first_frames[max(first - 1, 0)].time_s - first_frames[0].time_s
    if scorer.warm_up_s and waited_s <= FIRST_SCORE_WITHIN_S:
        alarms[:first] = [None if each.covered else alarms[first] for each in first_frames[:first]]
    return alarms


def warm_up(frames: Iterator[SteadyFrame], warm_up_s: float) -> list[SteadyFrame]:
    """Takes from `frames` those of a warm-up."""
    first_frames = []
    for steady in frames:
        first_frames.append(steady)
        if is_warm(first_frames, warm_up_s):
            break
    return first_frames


def alarms_of(
    scorer: AlarmScorer, frames: Iterator[SteadyFrame]
) -> Iterator[tuple[SteadyFrame, Alarm | None]]:
    """Yields each frame with its alarm, for scoring that needs no tracks."""
    if first_frames := warm_up(frames, scorer.warm_up_s):
        yield from zip(first_frames, scored_from_the_start(scorer, first_frames), strict=True)
    yield from ((steady, scorer.update(steady)) for steady in frames)


def checked_spans(labels: Sequence[Label]) -> list[Label]:
    """Returns each labelled span once, in a fixed order, checked against its video."""
    spans: dict[tuple[Path, float, float], Label] = {}
    for label in labels:
        if label.abnormal is None:
            raise label.error("under `label`, write normal or abnormal.")
        if label.held:
            raise label.error("alarms learn from video. Give a file under `file`.")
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

    def frames(self) -> Iterator[Frame]:
        return read_video(self.path, start_s=self.start_s, end_s=self.end_s)

    def steady_frames(self) -> Iterator[SteadyFrame]:
        return stabilised(self.frames())
