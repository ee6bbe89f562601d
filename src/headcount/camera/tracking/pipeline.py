"""The camera pipeline from a checked frame on to tracks, crossings, zones and alarms."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.alarms import AlarmScorer, is_warm, scored_from_the_start
from headcount.camera.counting import widened
from headcount.camera.detector import Detector
from headcount.camera.events import EventWatch
from headcount.camera.frame import Frame
from headcount.camera.health import CheckedFrame
from headcount.camera.lines import Line, WatchedLine, check_within
from headcount.camera.pipeline import CameraPipeline
from headcount.camera.stabiliser import Stabiliser, SteadyFrame
from headcount.camera.tracking.tracker import Tracker
from headcount.camera.zones import Zone
from headcount.core.arrays import Bytes, Floats
from headcount.core.boxes import feet_of
from headcount.core.records import Count, Flag, Track, flags_where
from headcount.core.results import Alarm, LineTotals, Result, ZoneCount

# People are missed behind one another, and things are counted. A tracked count's range reaches
# this share of it each way, and at least one person. The tracking benchmark gives its coverage.
RANGE_SHARE = 0.2


class _Packed(NamedTuple):
    """A frame that waits for a warm-up, kept small. If it is to be drawn, `jpeg` has all of it."""

    frame: Frame
    jpeg: Bytes | None

    def unpacked(self) -> Frame:
        if self.jpeg is None:
            return self.frame
        return replace(self.frame, rgb=np.asarray(cv2.imdecode(self.jpeg, cv2.IMREAD_COLOR), "u1"))


class TrackingPipeline(CameraPipeline):
    """Follows a detector's people through one camera's frames. Without a scorer it has no alarms.

    The first results come late if the detector or the scorer needs a warm-up. Only with
    `keep_pictures` are their frames then of full size.
    """

    def __init__(
        self,
        detector: Detector,
        scorer: AlarmScorer | None = None,
        *,
        events: EventWatch | None = None,
        lines: Sequence[Line] = (),
        zones: Sequence[Zone] = (),
        keep_pictures: bool = False,
    ) -> None:
        super().__init__(zones, allow_slides=False)
        self._detector, self._scorer, self._keep_pictures = detector, scorer, keep_pictures
        self._stabiliser, self._events = Stabiliser(), events
        self._alarm: Alarm | None = None
        self._held: tuple[Result[Frame], SteadyFrame] | None = None
        self._tracker = Tracker(
            new_track_score=detector.new_track_score,
            body_heights=detector.body_heights,
            longest_rest_s=detector.longest_rest_s,
            out_of_sight_s=detector.out_of_sight_s,
        )
        self._lines, self._watched = lines, list[WatchedLine]()
        # Each of these is None once its warm-up is over.
        self._before_detector: list[tuple[SteadyFrame, CheckedFrame, _Packed]] | None = []
        self._before_scorer: list[tuple[SteadyFrame, Result[Frame], _Packed]] | None = []
        self._latest: tuple[CheckedFrame, SteadyFrame] | None = None
        self._tracks: tuple[Track, ...] = ()
        self._is_poor_view, self._is_unfamiliar, self._untracked = False, False, 0
        self._detected_s = self._offered_s = -math.inf

    def update(self, frame: Frame) -> Iterable[Result[Frame]]:
        # A frame that neither the detector nor the scorer wants needs no work on its pixels.
        is_wanted = self._is_offered(frame.time_s) or (
            self._scorer and self._scorer.takes_every_frame
        )
        if self._latest and not is_wanted and frame.size == self._latest[1].frame_size:
            checked, steady = self._latest[0], replace(self._latest[1], time_s=frame.time_s)
            result = self._tracked(replace(checked, frame=frame), steady)
            return self._judged(result, self._alarm, steady) if self._scorer else [result]
        return super().update(frame)

    def finish(self) -> Iterator[Result[Frame]]:
        yield from self._end_detector_warm_up()
        yield from self._end_scorer_warm_up()
        if self._events and (held := self._held):
            self._held = None
            yield self._events.at_the_end(*held)

    def _analyse(self, checked: CheckedFrame) -> Iterable[Result[Frame]]:
        steady = self._stabiliser.steady(checked)
        if checked.number == 0:
            self._place_lines(steady)
        if self._before_detector is None or not self._detector.warm_up_s:
            return self._scored(self._tracked(checked, steady), steady)
        packed = self._packed(checked.frame, steady)
        self._before_detector.append((steady, replace(checked, frame=packed.frame), packed))
        first_frames = [steady for steady, *_ in self._before_detector]
        return (
            self._end_detector_warm_up() if is_warm(first_frames, self._detector.warm_up_s) else ()
        )

    def _end_detector_warm_up(self) -> Iterator[Result[Frame]]:
        if waiting := self._before_detector:
            self._before_detector = None
            self._detector.prime([steady for steady, *_ in waiting])
            for steady, checked, packed in waiting:
                result = self._tracked(replace(checked, frame=packed.unpacked()), steady)
                yield from self._scored(result, steady)

    def _scored(self, result: Result[Frame], steady: SteadyFrame) -> Iterable[Result[Frame]]:
        """Returns the results that have their alarms, now that this one has its tracks."""
        if self._scorer is None:
            return [result]
        if self._before_scorer is None or not self._scorer.warm_up_s:
            return self._looked_at(result, self._scorer.update(steady), steady)
        packed = self._packed(result.sample, steady)
        self._before_scorer.append((steady, replace(result, sample=packed.frame), packed))
        first_frames = [steady for steady, *_ in self._before_scorer]
        return self._end_scorer_warm_up() if is_warm(first_frames, self._scorer.warm_up_s) else ()

    def _end_scorer_warm_up(self) -> Iterator[Result[Frame]]:
        if self._scorer and (waiting := self._before_scorer):
            self._before_scorer = None
            alarms = scored_from_the_start(self._scorer, [steady for steady, *_ in waiting])
            for (steady, result, packed), alarm in zip(waiting, alarms, strict=True):
                yield from self._looked_at(replace(result, sample=packed.unpacked()), alarm, steady)

    def _looked_at(
        self, result: Result[Frame], alarm: Alarm | None, steady: SteadyFrame
    ) -> list[Result[Frame]]:
        self._alarm = alarm
        if self._events:
            self._events.look(result, steady)
        return self._judged(result, alarm, steady)

    def _judged(
        self, result: Result[Frame], alarm: Alarm | None, steady: SteadyFrame
    ) -> list[Result[Frame]]:
        """Adds the alarm and the events. While someone is down, results come one frame late.

        That frame may prove to be the last, and a video that ends with them down shows a fall.
        """
        result = replace(result, alarm=alarm)
        result = self._events.judged(result, steady) if self._events else result
        result = result if result.alarm or steady.covered else _flagged_as_learning(result)
        ready, self._held = [self._held[0]] if self._held else [], None
        if self._events and self._events.suspects_a_fall:
            self._held = result, steady
            return ready
        return [*ready, result]

    def _packed(self, frame: Frame, steady: SteadyFrame) -> _Packed:
        # Four seconds of full frames can take gigabytes.
        jpeg = cv2.imencode(".jpg", frame.rgb)[1] if self._keep_pictures else None
        return _Packed(replace(frame, rgb=steady.rgb), jpeg)

    def _place_lines(self, steady: SteadyFrame) -> None:
        # Lines lie in the steadied picture with the tracks, so a shaking camera crosses nobody.
        to_steady = np.tile(np.divide(steady.size, steady.frame_size), 2)
        for number, line in enumerate(self._lines, 1):
            check_within(line, steady.frame_size)
            self._watched.append(WatchedLine((to_steady * line).tolist(), number, steady.size))

    def _unknown(self, frame: Frame, flags: tuple[str, ...]) -> Result[Frame]:
        for line in self._watched:
            line.miss(frame.time_s)
        return replace(super()._unknown(frame, flags), totals=self._totals())

    def _totals(self) -> tuple[LineTotals, ...]:
        before_any_frame = (LineTotals(),) * len(self._lines)
        return tuple(line.totals for line in self._watched) or before_any_frame

    def _tracked(self, checked: CheckedFrame, steady: SteadyFrame) -> Result[Frame]:
        """Returns all of a frame's result but its alarm."""
        self._latest = checked, steady
        if is_offered := self._is_offered(steady.time_s):
            self._offered_s = steady.time_s
        followed = self._follow(checked, steady, is_offered=is_offered)
        grey = steady.grey if is_offered and not steady.covered else None
        crossings = [
            c for line in self._watched for c in line.update(followed, steady.time_s, grey)
        ]
        tracks = tuple(
            Track(each.id, steady.reported_box(each.box), round(each.score, 2)) for each in followed
        )
        if steady.covered and not self._detector.works_when_covered:
            result = self._unknown(checked.frame, (Flag.COVERED.value,))
        else:
            doubts = {Flag.POOR_VIEW: self._is_poor_view, Flag.UNFAMILIAR: self._is_unfamiliar}
            flags = flags_where({Flag.COVERED: steady.covered} | doubts)
            result = Result(
                checked.frame,
                **self._count(len(tracks), self._untracked, flags)._asdict(),
                boxes=tuple(track.box for track in tracks),
                zones=tuple(self._count_in(zone, tracks, steady, flags) for zone in self._zones),
                totals=self._totals(),
            )
        return replace(result, tracks=tracks, crossings=tuple(crossings))

    def _is_offered(self, time_s: float) -> bool:
        return time_s >= self._offered_s + self._detector.shortest_step_s

    def _follow(
        self, checked: CheckedFrame, steady: SteadyFrame, *, is_offered: bool
    ) -> tuple[Track, ...]:
        """Returns who is there now, in pixels of the steadied picture."""
        if is_offered and self._detector.is_due(steady, steady.time_s - self._detected_s):
            expected = steady.to_frame(self._tracker.expected_at(steady.time_s))
            found = self._detector.detect(checked, steady, expected)
            self._is_unfamiliar = found.unfamiliar
            is_dark = self._detector.needs_light and checked.exposure.dark
            self._is_poor_view = is_dark or found.too_small or found.too_faint > 0
            found = replace(found, boxes=steady.from_frame(found.boxes))
            self._tracks = self._tracker.update(found, steady.time_s, steady.rgb)
            most = round(found.bounds[1]) if found.bounds else 0
            self._untracked = max(found.too_faint, most - len(self._tracks))
            self._detected_s = steady.time_s
        elif steady.covered:
            self._tracks = ()
        elif not steady.repeat:
            self._tracks = self._tracker.tracks_at(steady.time_s)
        return self._tracks

    def _count(self, people: int, untracked: int, flags: tuple[str, ...]) -> Count:
        reach = max(round(RANGE_SHARE * people), 1)
        low, high = max(people - reach, 0), people + reach + untracked
        is_doubtful = self._is_poor_view or self._is_unfamiliar
        return Count(people, *(widened(low, high) if is_doubtful else (low, high)), flags)

    def _count_in(
        self, zone: Zone, tracks: Sequence[Track], steady: SteadyFrame, flags: tuple[str, ...]
    ) -> ZoneCount:
        boxes = np.reshape([track.box for track in tracks], (-1, 4))
        inside = zone.contains(feet := _feet_in_view(boxes, steady))
        # Those who have no track are where the detector suspects them, or else anywhere.
        suspects = self._detector.suspects
        are_here = zone.contains(_feet_in_view(suspects.boxes, steady))
        share = np.average(are_here, weights=suspects.scores) if len(suspects) else 1
        return ZoneCount(
            self._count(int(inside.sum()), math.ceil(share * self._untracked), flags),
            boxes=tuple(map(tuple, boxes[inside].tolist())),
            peak_per_m2=zone.peak_per_m2(feet[inside]),
        )


def _feet_in_view(boxes: Floats, steady: SteadyFrame) -> Floats:
    feet = np.reshape([feet_of(box) for box in boxes.tolist()], (-1, 2))
    # A box can overshoot the picture's edge, where a zone that reaches the edge still has it.
    return np.clip(feet, 0, np.subtract(steady.frame_size, 1))


def _flagged_as_learning(result: Result[Frame]) -> Result[Frame]:
    flags = (Flag.LEARNING.value, *result.flags)
    zones = tuple(zone._replace(people=zone.people._replace(flags=flags)) for zone in result.zones)
    return replace(result, flags=flags, zones=zones)
