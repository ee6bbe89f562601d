"""The camera pipeline, which files, live cameras and a site all run.

    frame -> health -> detector -> Detections -> count, or tracker -> lines, zones -> result
                  '--> movement -> alarm scorer ---------------------------------------'

This module has the pipeline up to a count. `tracking.pipeline` carries it on to tracks and alarms.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from headcount.camera.counting import PictureCounter, part_of
from headcount.camera.detector import DetectFunction, detect_in, for_frames
from headcount.camera.frame import Frame
from headcount.camera.health import CheckedFrame, HealthCheck
from headcount.camera.zones import Zone
from headcount.core.arrays import Floats
from headcount.core.method import Processor
from headcount.core.records import Count, Flag, flags_where
from headcount.core.results import NOBODY, Detections, Result, ZoneCount


class CameraPipeline(Processor[Frame]):
    """Checks each frame's health, and passes on those that the camera really gave."""

    def __init__(self, zones: Sequence[Zone] = (), *, allow_slides: bool = True) -> None:
        self._zones, self._health = zones, HealthCheck(allow_slides=allow_slides)

    def update(self, frame: Frame) -> Iterable[Result[Frame]]:
        if frame.missing:
            return chain(self.finish(), [self._unknown(frame, (Flag.NO_SIGNAL.value,))])
        for zone in self._zones:
            zone.check_within(frame.size)
        return self._analyse(self._health.check(frame))

    @abstractmethod
    def _analyse(self, checked: CheckedFrame) -> Iterable[Result[Frame]]:
        """Returns the results that are ready once this frame is known."""

    def _unknown(self, frame: Frame, flags: tuple[str, ...]) -> Result[Frame]:
        return Result(frame, flags=flags, zones=(ZoneCount(Count(flags=flags)),) * len(self._zones))


class FrameProcessor(CameraPipeline):
    """A processor that gives each frame its result at once. Only `measure` needs to be written.

    A frame that is missing, blank or frozen gets an unknown count and a flag, and is not measured.
    """

    @abstractmethod
    def measure(self, checked: CheckedFrame) -> Result[Frame]:
        """Returns the result of `checked.frame`, which shows something."""

    def _analyse(self, checked: CheckedFrame) -> Iterable[Result[Frame]]:
        if not checked.covered:
            return [self.measure(checked)]
        flags = flags_where({Flag.COVERED: True, Flag.POOR_VIEW: checked.blank})
        return [self._unknown(checked.frame, flags)]


class CountingPipeline(FrameProcessor):
    """Counts a detector's people in the whole picture and in each zone, all in the same way."""

    def __init__(
        self, detect: DetectFunction, margins: Floats, zones: Sequence[Zone], *, gives_boxes: bool
    ) -> None:
        super().__init__(zones)
        self._in_photos, self._in_frames = detect, for_frames(detect)
        self._gives_boxes = gives_boxes
        self._whole = PictureCounter(margins)
        self._by_zone = [(zone, PictureCounter(margins)) for zone in zones]

    def measure(self, checked: CheckedFrame) -> Result[Frame]:
        frame = checked.frame
        found = detect_in(checked, self._in_photos if frame.origin == "photo" else self._in_frames)
        dark, zones = checked.exposure.dark, []
        for zone, counter in self._by_zone:
            inside = part_of(found, zone.contains(_centres(found, frame)))
            people = counter.count(inside, frame.time_s, dark=dark)
            peak_per_m2 = zone.peak_per_m2(_centres(inside, frame)[: people.count])
            zones.append(self._placed(people, inside, frame)._replace(peak_per_m2=peak_per_m2))
        people = self._whole.count(found, frame.time_s, dark=dark)
        return _result(frame, self._placed(people, found, frame), zones)

    def _unknown(self, frame: Frame, flags: tuple[str, ...]) -> Result[Frame]:
        nobody = self._placed(Count(flags=flags), NOBODY, frame)
        return _result(frame, nobody, [nobody] * len(self._zones))

    def _placed(self, people: Count, found: Detections, frame: Frame) -> ZoneCount:
        """Returns a count with the places of its people, within the picture."""
        if not self._gives_boxes:
            points = _centres(found, frame)[: people.count].round(1).tolist()
            return ZoneCount(people, points=tuple(map(tuple, points)))
        starts, sizes = np.hsplit(found.boxes[: people.count], 2)
        starts, ends = np.clip([starts, starts + sizes], 0, np.subtract(frame.size, 1))
        boxes = np.hstack([starts, ends - starts]).round(1).tolist()
        scores = found.scores[: people.count].round(3).tolist()
        return ZoneCount(people, boxes=tuple(map(tuple, boxes)), scores=tuple(scores))


def _result(frame: Frame, whole: ZoneCount, zones: Sequence[ZoneCount]) -> Result[Frame]:
    people, points, boxes, scores, _ = whole
    return Result(
        frame, **people._asdict(), points=points, boxes=boxes, scores=scores, zones=tuple(zones)
    )


def _centres(found: Detections, frame: Frame) -> Floats:
    return np.clip(found.centres, 0, np.subtract(frame.size, 1))
