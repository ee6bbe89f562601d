"""Beyond the paper, moving pixels are traced back, and their movement is pooled by its covariance.

Each trajectory has the flow's speed and its motion boundaries (Wang et al., 2013) at three ages.
In a struggle those rise and fall apart from one another, and in a walk they keep together.
"""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.flow import FlowMeter
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Floats

# A trajectory lasts this long, and is described in this many spans of this many steps each.
TRAJECTORY_S = 0.55
SPANS = 3
STEPS_PER_SPAN = 2

# Those that ended within this long are pooled.
POOLED_S = 1.45

# A trajectory ends at a pixel that changed by this many grey levels, and moves this fast.
CHANGED_GREY = 10
MOVING_PX_PER_S = 8.0

# One in this many such pixels is traced, up to a limit. Fewer than the least are noise.
TRACED_EVERY = 6
MOST_TRACED = 150
FEWEST_MOVING = 20

# Speeds and boundaries are means over a square of this side.
NEIGHBOURHOOD_PX = 7

# A boundary is the change of velocity over this distance.
BOUNDARY_PX = 16

# At each age there is a speed and a boundary, across and down. The features are the mean of all
# those, and the upper triangle of their covariance's square root.
DESCRIBED = SPANS * 4
TRAJECTORY_FEATURES = DESCRIBED + DESCRIBED * (DESCRIBED + 1) // 2


class _Step(NamedTuple):
    """Holds one flow, and its speeds and boundaries as (rows, columns, 4), in pixels a second."""

    velocity: Floats
    step_s: float
    magnitudes: Floats


class TrajectoryMeter:
    """Describes the last 2 s of one camera's frames, which it is given in order."""

    def __init__(self) -> None:
        # The limbs of distant people are lost at the usual half resolution.
        self._flow = FlowMeter(finest_level=0)
        self._steps = deque[_Step](maxlen=2 * SPANS * STEPS_PER_SPAN)
        self._recent = deque[tuple[float, Floats]]()

    def update(self, steady: SteadyFrame) -> None:
        """Takes the next frame."""
        if flow := self._flow.flow(steady):
            # What most of the picture does is the camera's own movement.
            velocity = flow.velocity - np.median(flow.velocity[::8, ::8], axis=(0, 1))
            self._steps.appendleft(_Step(velocity, flow.step_s, _magnitudes(velocity)))
            if sum(each.step_s for each in self._steps) >= TRAJECTORY_S:
                ends = _moving_pixels(velocity, cv2.absdiff(steady.grey, flow.before))
                self._recent.append((steady.time_s, self._described(ends)))
        while self._recent and self._recent[0][0] < steady.time_s - POOLED_S:
            self._recent.popleft()

    def features(self) -> Floats:
        """Returns `TRAJECTORY_FEATURES` values, which are all 0 if nothing has moved."""
        rows = np.vstack([np.empty((0, DESCRIBED)), *(each for _, each in self._recent)])
        if len(rows) < 2:
            return np.zeros(TRAJECTORY_FEATURES)
        # After a square root, covariances can be compared as plain vectors (Li et al., 2017).
        variances, axes = np.linalg.eigh(np.cov(rows.T))
        root = axes * np.sqrt(variances.clip(0)) @ axes.T
        root[np.triu_indices(DESCRIBED, 1)] *= np.sqrt(2)  # Each stands for its mirror image too.
        return np.r_[rows.mean(axis=0), root[np.triu_indices(DESCRIBED)]]

    def _described(self, places: Floats) -> Floats:
        """Returns (places, DESCRIBED), for the trajectories that end at these (x, y)."""
        met = []
        for step in self._steps:
            last = np.subtract(step.velocity.shape[1::-1], 1)
            x, y = np.rint(places).clip(0, last).astype(int).T
            met.append(step.magnitudes[y, x])
            places = places - step.velocity[y, x] * step.step_s
        # They are resampled to fixed ages, so that a span is the same at any frame rate.
        ages_s, steps = np.cumsum([each.step_s for each in self._steps]), SPANS * STEPS_PER_SPAN
        even = np.searchsorted(ages_s, (np.arange(steps) + 0.5) * TRAJECTORY_S / steps)
        spans = np.array(met)[even].reshape(SPANS, STEPS_PER_SPAN, len(places), 4).mean(axis=1)
        return np.log1p(spans.clip(0)).transpose(1, 0, 2).reshape(-1, DESCRIBED)


def _magnitudes(velocity: Floats) -> Floats:
    parts = cv2.split(velocity)
    boundaries = [
        cv2.magnitude(*(cv2.Sobel(part, -1, x, 1 - x, ksize=1) for x in (0, 1))) * BOUNDARY_PX / 2
        for part in parts
    ]
    merged = cv2.merge([*map(np.abs, parts), *boundaries])
    return np.asarray(cv2.blur(merged, (NEIGHBOURHOOD_PX, NEIGHBOURHOOD_PX)), np.float32)


def _moving_pixels(velocity: Floats, change: cv2.typing.MatLike) -> Floats:
    """Returns the x and y of an even sample of the pixels that move."""
    speeds = cv2.magnitude(*cv2.split(velocity))
    moving = np.argwhere((change > CHANGED_GREY) & (speeds > MOVING_PX_PER_S))[:, ::-1]
    number = min(len(moving) // TRACED_EVERY, MOST_TRACED) if len(moving) >= FEWEST_MOVING else 0
    return moving[np.linspace(0, len(moving) - 1, number).astype(int)].astype(float)
