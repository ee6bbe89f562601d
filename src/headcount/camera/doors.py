"""How a detector's line totals compare with the true ones."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import NamedTuple

from headcount.camera.detectors import DetectorFactory
from headcount.camera.frame import with_aspect
from headcount.camera.lines import checked_line
from headcount.camera.tracking.pipeline import TrackingPipeline
from headcount.camera.videos import duration_s, read_video
from headcount.core.errors import HeadcountError
from headcount.core.labels import Door, Label
from headcount.core.progress import progress
from headcount.core.results import LineTotals
from headcount.core.scores import Evaluation


class DoorOutcome(NamedTuple):
    """A row's true totals beside those that were counted."""

    label: Label
    truth: Door
    counted: LineTotals

    @property
    def wrong(self) -> int:
        entered, exited, *_ = self.counted
        return abs(entered - self.truth.entered) + abs(exited - self.truth.exited)

    @property
    def covered(self) -> bool:
        pairs = zip(self.truth[1:], self.counted[2:], strict=True)
        return all(low <= truth <= high for truth, (low, high) in pairs)


def score_doors(labels: Sequence[Label], detector: DetectorFactory) -> Iterator[DoorOutcome]:
    """Yields each row's outcome, from a tracker that sees nothing outside the row's span."""
    if others := [label for label in labels if label.door is None]:
        raise others[0].error("it has no line and totals, though other rows have. Give them.")
    for label in progress(labels, "Counting crossings"):
        assert label.door
        with _blamed_on(label):
            length_s = duration_s(label.path)
        if length_s:
            label.within(length_s)
        end_s = label.end_s or math.inf
        stored = read_video(label.path, start_s=label.start_s, end_s=end_s, rate_hz=label.rate_hz)
        frames = (with_aspect(frame, label.aspect) for frame in stored)
        with _blamed_on(label):
            pipeline = TrackingPipeline(detector(), lines=[checked_line(label.door.line)])
            last = deque(pipeline.run(frames), maxlen=1)
        if not last:
            raise label.error(f"{label.path.name} has no frame from {label.start_s:g} s on.")
        yield DoorOutcome(label, label.door, last[0].totals[0])


@contextmanager
def _blamed_on(label: Label) -> Iterator[None]:
    try:
        yield
    except HeadcountError as error:
        raise label.error(str(error)) from error


def door_evaluation(outcomes: Sequence[DoorOutcome], *, method: str) -> Evaluation:
    """Returns the figures of some doors."""
    return Evaluation(
        method=method,
        split=None,
        samples=len(outcomes),
        unknown=0,
        exact=fmean(each.wrong == 0 for each in outcomes),
        coverage=fmean(each.covered for each in outcomes),
        mean_width=fmean(high - low for each in outcomes for low, high in each.counted[2:]),
        crossings=sum(each.truth.entered + each.truth.exited for each in outcomes),
        wrong=sum(each.wrong for each in outcomes),
    )
