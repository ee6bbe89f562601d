"""The camera pipeline from a checked frame on to tracks, crossings, zones and alarms."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.alarms import AlarmScorer, is_warm, scored_from_the_start
from headcount.camera.detector import Detector
from headcount.camera.frame import Frame
from headcount.camera.health import CheckedFrame
from headcount.camera.lines import Line, LineCounter, UntrackedMovement, check_within, line_totals
from headcount.camera.pipeline import CameraPipeline
from headcount.camera.stabiliser import Stabiliser, SteadyFrame
from headcount.camera.tracking.tracker import Tracker
from headcount.camera.zones import Zone
from headcount.core.arrays import Bytes
from headcount.core.records import Count, Flag, Track, flags_where
from headcount.core.results import Alarm, LineTotals, Result, ZoneCount

# People are missed behind one another, and things are counted. On PETS09, a range of this share
# each way, and at least one person, holds the truth in over 90% of frames.
RANGE_SHARE = 0.2


class _Waiting(NamedTuple):
    """A frame that waits for the warm-up. If it is to be drawn, `jpeg` keeps it at full size."""

    checked: CheckedFrame
    steady: SteadyFrame
    jpeg: Bytes | None = None


class TrackingPipeline(CameraPipeline):
    """Follows a detector's people through one camera's frames. Without a scorer it has no alarms.

    The first results come late if the detector or the scorer needs a warm-up. Only with
    `keep_pictures` are their frames then sure to be of full size.
    """

    def __init__(
        self,
        detector: Detector,
        scorer: AlarmScorer | None = None,
        *,
        lines: Sequence[Line] = (),
        zones: Sequence[Zone] = (),
        keep_pictures: bool = False,
    ) -> None:
        super().__init__(zones, allow_slides=False)
        self._detector, self._scorer, self._keep_pictures = detector, scorer, keep_pictures
        self._stabiliser = Stabiliser()
        self._tracker = Tracker(
            new_track_score=detector.new_track_score,
            body_heights=detector.body_heights,
            longest_rest_s=detector.longest_rest_s,
        )
        self._lines, self._doors = lines, list[tuple[LineCounter, UntrackedMovement]]()
        self._warm_up_s = max(detector.warm_up_s, scorer.warm_up_s if scorer else 0)
        self._waiting: list[_Waiting] | None = []
        self._tracks: tuple[Track, ...] = ()
        self._detected_s = -math.inf

    def finish(self) -> Iterator[Result[Frame]]:
        """Ends the warm-up, and returns the results of the frames that waited for it."""
        if not (waiting := self._waiting):
            return iter(())
        self._waiting, first_frames = None, [each.steady for each in waiting]
        self._detector.prime(first_frames)
        alarms: list[Alarm | None] = [None] * len(waiting)
        if self._scorer:
            alarms = scored_from_the_start(self._scorer, first_frames)
        return map(self._result, waiting, alarms)

    def _analyse(self, checked: CheckedFrame) -> Iterable[Result[Frame]]:
        steady = self._stabiliser.steady(checked)
        if checked.number == 0:
            self._place_lines(steady)
        if self._waiting is None:
            alarm = self._scorer.update(steady) if self._scorer else None
            return [self._result(_Waiting(checked, steady), alarm)]
        self._waiting.append(self._packed(checked, steady))
        first_frames = [each.steady for each in self._waiting]
        return self.finish() if is_warm(first_frames, self._warm_up_s) else []

    def _unknown(self, frame: Frame, flags: tuple[str, ...]) -> Result[Frame]:
        totals = tuple(line_totals(*door) for door in self._doors)
        before_any_frame = (LineTotals(),) * len(self._lines)
        return replace(super()._unknown(frame, flags), totals=totals or before_any_frame)

    def _place_lines(self, steady: SteadyFrame) -> None:
        # Lines lie in the steadied picture with the tracks, so a shaking camera crosses nobody.
        to_steady = np.tile(np.divide(steady.size, steady.frame_size), 2)
        for number, line in enumerate(self._lines, 1):
            check_within(line, steady.frame_size)
            ends = (to_steady * line).tolist()
            counter = LineCounter(ends, number=number, size=steady.size)
            self._doors.append((counter, UntrackedMovement(ends)))

    def _packed(self, checked: CheckedFrame, steady: SteadyFrame) -> _Waiting:
        # Four seconds of full frames can take gigabytes.
        if self._detector.needs_full_frames:
            return _Waiting(checked, steady)
        jpeg = cv2.imencode(".jpg", checked.frame.rgb)[1] if self._keep_pictures else None
        small = replace(checked, frame=replace(checked.frame, rgb=checked.small_rgb))
        return _Waiting(small, steady, jpeg)

    def _result(self, waiting: _Waiting, alarm: Alarm | None) -> Result[Frame]:
        checked, steady, jpeg = waiting
        followed = self._follow(checked, steady)
        crossings = []
        for counter, movement in self._doors:
            crossings += counter.update(followed, steady.time_s)
            movement.update(steady.grey, followed, steady.time_s)
        tracks = tuple(
            Track(each.id, steady.reported_box(each.box), round(each.score, 2)) for each in followed
        )
        is_learning = self._scorer is not None and alarm is None and not steady.covered
        flags = flags_where({Flag.LEARNING: is_learning, Flag.COVERED: steady.covered})
        frame = checked.frame
        if jpeg is not None:
            frame = replace(frame, rgb=np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8))
        result = self._unknown(frame, flags)
        if self._detector.works_when_covered or not steady.covered:
            result = replace(
                result,
                **tracked_count(len(tracks), flags)._asdict(),
                boxes=tuple(track.box for track in tracks),
                zones=tuple(_count_in(zone, tracks, flags) for zone in self._zones),
            )
        return replace(result, tracks=tracks, crossings=tuple(crossings), alarm=alarm)

    def _follow(self, checked: CheckedFrame, steady: SteadyFrame) -> tuple[Track, ...]:
        """Returns who is there now, in pixels of the steadied picture."""
        if self._detector.is_due(steady, steady.time_s - self._detected_s):
            expected = steady.to_frame(self._tracker.expected_at(steady.time_s))
            found = self._detector.detect(checked, steady, expected)
            found = replace(found, boxes=steady.from_frame(found.boxes))
            self._tracks = self._tracker.update(found, steady.time_s, steady.rgb)
            self._detected_s = steady.time_s
        elif steady.covered:
            self._tracks = ()
        elif not steady.repeat:
            self._tracks = self._tracker.tracks_at(steady.time_s)
        return self._tracks


def tracked_count(people: int, flags: tuple[str, ...] = ()) -> Count:
    """Returns a number of tracked people with its range."""
    reach = max(round(RANGE_SHARE * people), 1)
    return Count(people, max(people - reach, 0), people + reach, flags)


def _count_in(zone: Zone, tracks: Sequence[Track], flags: tuple[str, ...]) -> ZoneCount:
    boxes = np.reshape([track.box for track in tracks], (-1, 4))
    feet = boxes[:, :2] + boxes[:, 2:] * [0.5, 1]
    inside = zone.contains(feet)
    return ZoneCount(
        tracked_count(int(inside.sum()), flags),
        boxes=tuple(map(tuple, boxes[inside].tolist())),
        peak_per_m2=zone.peak_per_m2(feet[inside]),
    )
