"""Events are judged from tracks, in body heights and seconds, so they need no learning."""

import logging
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from headcount.camera.events.falls import FallWatch
from headcount.camera.events.rush import RushMeter
from headcount.camera.flow import Flow, FlowMeter
from headcount.camera.frame import Frame
from headcount.camera.stabiliser import SteadyFrame
from headcount.camera.visits import VisitCounter
from headcount.core.records import Box, Event
from headcount.core.results import Alarm, Result

# A crossing takes an instant, so its event is shown for this long.
WRONG_WAY_SHOWN_S = 1.0

# A rush or a stay carries on through a time of this long in which nothing can be seen.
LONGEST_GAP_S = 2.0

# Real escapes were caught at 6 frames a second, and not at 5. A camera's is told from its first
# frames.
LEAST_RATE_HZ = 5.5
RATE_FRAMES = 10

log = logging.getLogger(__name__)


class EventWatch:
    """Adds events to one camera's results.

    With `sees_rushes`, running and scattering raise the alarm too. `body_heights` is how many times
    as tall as a box a person is. `one_way` has the numbers of the lines that only lead in.
    """

    def __init__(
        self,
        *,
        sees_rushes: bool,
        body_heights: float = 1,
        loiter_s: float | None = None,
        one_way: Collection[int] = (),
    ) -> None:
        self._loiter_s, self._one_way, self._flow = loiter_s, one_way, FlowMeter()
        self._rush = RushMeter(body_heights) if sees_rushes else None
        # A box around a head shows no posture.
        self._falls = FallWatch() if body_heights == 1 else None
        self._visits: dict[int, VisitCounter] = {}
        self._wrong_ways: list[tuple[float, Box | None]] = []
        self._rush_alarm: Alarm | None = None
        self._measured_s = self._counted_s = -math.inf
        self._first_times_s: list[float] = []

    @property
    def suspects_a_fall(self) -> bool:
        """Whether someone is down, but not yet for long enough to be an event."""
        return bool(self._falls and self._falls.suspected())

    def look(self, result: Result[Frame], steady: SteadyFrame) -> None:
        """Measures the movement in a frame whose pixels are new."""
        self._check_rate(steady.time_s)
        if self._falls and steady.new_scene:
            self._falls = FallWatch()
        elif self._falls and steady.covered:
            self._falls.carry_on(steady.time_s)
        if flow := self._flow.flow(steady):
            self._take(flow, result, steady)
        elif steady.time_s - self._measured_s > LONGEST_GAP_S:
            self._rush_alarm = None

    def _take(self, flow: Flow, result: Result[Frame], steady: SteadyFrame) -> None:
        boxes = {each.id: steady.from_frame(np.array(each.box)) for each in result.tracks}
        self._measured_s = steady.time_s
        if self._falls:
            self._falls.update(boxes, flow, steady.grey, steady.time_s)
        if self._rush:
            score, box = self._rush.update(boxes, flow, steady.time_s)
            where = None if box is None else steady.reported_box(box)
            self._rush_alarm = Alarm(score, score > 1, where)

    def _check_rate(self, time_s: float) -> None:
        """Warns once, if a camera's first frames come too slowly."""
        if len(self._first_times_s) < RATE_FRAMES:
            self._first_times_s.append(time_s)
            steps_s = np.diff(self._first_times_s)
            if len(steps_s) == RATE_FRAMES - 1 and np.median(steps_s) > 1 / LEAST_RATE_HZ:
                log.warning("Under 6 frames a second, running and falls can be missed.")

    def judged(self, result: Result[Frame], steady: SteadyFrame) -> Result[Frame]:
        """Returns a result with its events, and the higher of its own alarm and that of a rush."""
        alarm = result.alarm
        if self._rush and not steady.covered:
            alarms = alarm, self._rush_alarm or Alarm(0.0, False, None)
            alarm = max(filter(None, alarms), key=lambda each: each.score)
        events = [Event("unusual", alarm.where)] if alarm and alarm.abnormal else []
        fallen = self._falls.fallen() if self._falls else []
        events += [Event("fall", steady.reported_box(box)) for box in fallen]
        events += [Event("loitering", box) for box in self._loiterers(result)]
        events += [Event("wrong_way", box) for box in self._going_the_wrong_way(result)]
        return replace(result, alarm=alarm, events=tuple(events))

    def at_the_end(self, result: Result[Frame], steady: SteadyFrame) -> Result[Frame]:
        """Returns a video's last result, in which whoever is still down has fallen."""
        boxes = self._falls.suspected() if self._falls else []
        falls = (Event("fall", steady.reported_box(box)) for box in boxes)
        return replace(result, events=(*result.events, *falls))

    def _loiterers(self, result: Result[Frame]) -> Iterator[Box]:
        if not self._loiter_s or result.count is None:
            return
        if (time_s := result.sample.time_s) - self._counted_s > LONGEST_GAP_S:
            self._visits.clear()
        self._counted_s = time_s
        for number, zone in enumerate(result.zones or [result.whole]):
            visits = self._visits.setdefault(number, VisitCounter())
            visits.update(result, zone)
            yield from visits.longer_than(self._loiter_s, time_s)

    def _going_the_wrong_way(self, result: Result[Frame]) -> Sequence[Box | None]:
        now_s, boxes = result.sample.time_s, {each.id: each.box for each in result.tracks}
        self._wrong_ways = [
            each for each in self._wrong_ways if now_s - each[0] < WRONG_WAY_SHOWN_S
        ]
        for crossing in result.crossings:
            if crossing.line in self._one_way and crossing.direction == "out":
                self._wrong_ways.append((now_s, boxes.get(crossing.track)))
        return [box for _, box in self._wrong_ways]
