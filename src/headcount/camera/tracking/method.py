"""What the methods that `watch` runs have in common: tracks, and an alarm scorer of their own."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headcount.camera.alarms import AlarmScorer, checked_spans
from headcount.camera.detectors import DetectorFactory, detector_factory
from headcount.camera.events import EventWatch
from headcount.camera.frame import Frame
from headcount.camera.kinds import picture_kind
from headcount.camera.lines import Line
from headcount.camera.method import FrameMethod, FrameOptions
from headcount.camera.tracking.pipeline import TrackingPipeline
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.labels import Label
from headcount.core.method import Quantity
from headcount.core.model import Model
from headcount.core.scores import Evaluation
from headcount.core.sources import Source
from headcount.core.verdicts import alarm_evaluation


@dataclass(frozen=True, kw_only=True)
class WatchOptions(FrameOptions):
    """`learn_s` is how much of the start a scorer with no model takes as normal.

    A stay of over `loiter_s` is an event, and so is an exit over a line whose number is in
    `one_way`.
    """

    detector: DetectorFactory | None = None
    lines: tuple[Line, ...] = ()
    alarms: bool = True
    learn_s: float | None = None
    loiter_s: float | None = None
    one_way: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.learn_s is not None and not 0 < self.learn_s < math.inf:
            raise UsageError(f"The time to learn for must be above 0 s, not {self.learn_s}.")
        if self.loiter_s is not None and not 0 < self.loiter_s < math.inf:
            raise UsageError(f"The time for loitering must be above 0 s, not {self.loiter_s}.")
        for number in (n for n in self.one_way if n not in range(1, len(self.lines) + 1)):
            raise UsageError(f"There is no line {number} to be one-way. Lines are numbered from 1.")


class WatchMethod(FrameMethod[WatchOptions]):
    """A method that tracks people in every frame, and raises alarms by its `scorer`."""

    reads = ("video",)
    options = WatchOptions
    gives = frozenset({Quantity.COUNT, Quantity.BOXES, Quantity.TRACKS, Quantity.ALARM})

    @abstractmethod
    def scorer(self, model: Model, options: WatchOptions) -> AlarmScorer:
        """Returns a new scorer, for one source."""

    def sees_rushes(self, model: Model, options: WatchOptions) -> bool:
        """Tells whether running and scattering are alarms, as they are unless it was taught."""
        return False

    def start(self, model: Model, options: WatchOptions) -> TrackingPipeline:
        detector = (options.detector or detector_factory(None))()
        events = EventWatch(
            sees_rushes=self.sees_rushes(model, options),
            body_heights=detector.body_heights,
            loiter_s=options.loiter_s,
            one_way=options.one_way,
        )
        return TrackingPipeline(
            detector,
            self.scorer(model, options) if options.alarms else None,
            events=events,
            lines=options.lines,
            zones=options.zones,
            keep_pictures=options.keep_pictures,
        )

    def read(
        self, source: Source, model: Model, options: WatchOptions, *, every_s: float
    ) -> Iterator[Frame]:
        if isinstance(source, Path) and picture_kind(source) != "video":
            raise HeadcountError(f"{source} is not a video in a format that Headcount reads.")
        return super().read(source, model, options, every_s=every_s)

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        return checked_spans(labels)

    def evaluation(self, scored: Sequence[Any], /, *, split: str | None) -> Evaluation:
        return alarm_evaluation(scored, method=self.name, split=split)
