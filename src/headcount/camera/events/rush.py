"""Running and a scattering crowd are told from each person's speed, in body heights a second.

A brisk walk is about 1, and a jog 1.6. Seen from straight above, a box is no body's height, so no
speed is judged there.
"""

from collections import deque
from collections.abc import Mapping
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from headcount.camera.flow import Flow
from headcount.core.arrays import Floats

# Someone runs if they keep above this speed.
RUNNING_HEIGHTS_PER_S = 1.6

# A crowd of at least the first number scatters if the second many are fast, and the mean speed of
# all has risen by this factor. That is against its mean between these times before, which is taken
# to be at least the last value.
FEWEST_IN_A_CROWD = 4
FEWEST_FAST = 3
SCATTERING_RISE = 2.4
BEFORE_S = (6.0, 1.5)
LEAST_CALM_HEIGHTS_PER_S = 0.15

# Those who set off together, as at a green light, are calm at speeds at which scattering is not.
# Between these lengths of their mean direction, fast means between these speeds.
COHERENCES = (0.65, 0.95)
FAST_HEIGHTS_PER_S = (0.45, 0.95)

# A person's velocity is their mean over the first time. An alarm must last for the second before it
# opens, and then holds for the third.
SMOOTHED_S = 0.45
LASTS_S = 0.35
HOLDS_S = 1.0

# A person's height is the most that their box had within this long, since others may hide a part.
HEIGHT_MEMORY_S = 2.0

# A box this many times as tall as wide is someone upright. A camera looks from the side while this
# share of its last so many moving boxes are, which leaves out those who sit.
UPRIGHT_ASPECT = 1.5
SIDE_VIEW_SHARE = 0.6
REMEMBERED_BOXES = 600

# The trunk is this part of a box: its left, top, width and height, as shares.
TRUNK = np.array([0.2, 0.1, 0.6, 0.5])


class _Step(NamedTuple):
    time_s: float
    height_px: float
    is_upright: bool
    velocity_px: Floats


class RushMeter:
    """Scores one camera's running and scattering. Above 1 is an alarm."""

    def __init__(self, body_heights: float) -> None:
        self._body_heights, self._steps = body_heights, dict[int, deque[_Step]]()
        self._were_upright = deque[bool](maxlen=REMEMBERED_BOXES)
        self._mean_speeds = deque[tuple[float, float]]()
        self._levels, self._lasting = deque[tuple[float, float]](), deque[tuple[float, float]]()

    def update(
        self, boxes: Mapping[int, Floats], flow: Flow, time_s: float
    ) -> tuple[float, Floats | None]:
        """Returns the score and the fastest person's box, given each track's box."""
        self._steps = {number: self._steps.get(number, deque()) for number in boxes}
        for number, box in boxes.items():
            self._add_step(self._steps[number], box, flow, time_s)
        velocities = {
            number: velocity
            for number, steps in self._steps.items()
            if (velocity := _velocity(steps, time_s)) is not None
        }
        if sum(self._were_upright) < SIDE_VIEW_SHARE * len(self._were_upright):
            velocities = {}
        speeds = {number: float(np.hypot(*each)) for number, each in velocities.items()}
        running = max(speeds.values(), default=0) / RUNNING_HEIGHTS_PER_S
        level = max(running, self._scattering(np.reshape([*velocities.values()], (-1, 2)), time_s))
        fastest = max(speeds, key=speeds.__getitem__, default=None)
        return self._lasted(level, time_s), None if fastest is None else boxes[fastest]

    def _add_step(self, steps: deque[_Step], box: Floats, flow: Flow, time_s: float) -> None:
        _, _, width, height = box.tolist()
        trunk = flow.within(np.r_[box[:2], 0, 0] + TRUNK * np.tile(box[2:], 2))
        if len(trunk) and height > 0:
            is_upright = self._body_heights > 1 or height > UPRIGHT_ASPECT * width
            velocity_px = np.array([median(axis) for axis in trunk.T.tolist()])
            steps.append(_Step(time_s, self._body_heights * height, is_upright, velocity_px))
            if np.hypot(*velocity_px) > LEAST_CALM_HEIGHTS_PER_S * steps[-1].height_px:
                self._were_upright.append(is_upright)
        while steps and steps[0].time_s < time_s - HEIGHT_MEMORY_S:
            steps.popleft()

    def _scattering(self, velocities: Floats, time_s: float) -> float:
        """Returns a level that is above 1 if several have just sped off."""
        if len(velocities) < FEWEST_IN_A_CROWD:
            return 0
        speeds = np.hypot(*velocities.T)
        _remember(self._mean_speeds, time_s, float(speeds.mean()), BEFORE_S[0])
        before = [speed for at_s, speed in self._mean_speeds if at_s < time_s - BEFORE_S[1]]
        if not before:
            return 0
        rise = speeds.mean() / max(fmean(before), LEAST_CALM_HEIGHTS_PER_S)
        coherence = np.hypot(*velocities.sum(axis=0)) / (speeds.sum() + 1e-6)
        fast = np.interp(coherence, COHERENCES, FAST_HEIGHTS_PER_S)
        return float(min(np.sort(speeds)[-FEWEST_FAST] / fast, rise / SCATTERING_RISE))

    def _lasted(self, level: float, time_s: float) -> float:
        """Returns the highest level that was lately kept up for `LASTS_S`."""
        self._levels.append((time_s, level))
        while len(self._levels) > 1 and self._levels[1][0] <= time_s - LASTS_S:
            self._levels.popleft()
        has_lasted = self._levels[0][0] <= time_s - LASTS_S
        _remember(self._lasting, time_s, has_lasted * min(v for _, v in self._levels), HOLDS_S)
        return max(value for _, value in self._lasting)


def _velocity(steps: deque[_Step], time_s: float) -> Floats | None:
    """Returns someone's velocity in body heights a second, if they have lately been upright."""
    recent = [step.velocity_px for step in steps if step.time_s > time_s - SMOOTHED_S]
    if not recent or len(steps) < 2 or not any(step.is_upright for step in steps):
        return None
    return np.mean(recent, axis=0) / max(step.height_px for step in steps)


def _remember(
    values: deque[tuple[float, float]], time_s: float, value: float, for_s: float
) -> None:
    values.append((time_s, value))
    while values[0][0] < time_s - for_s:
        values.popleft()
