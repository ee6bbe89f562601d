"""Speed is measured at each place in the picture, and scored against what is usual there.

A speed map has shape (ROWS, COLUMNS), and is in picture sizes a second. A picture's size is the
square root of its area.
"""

import math
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from headcount.camera.flow import CHANGED_GREY, FlowMeter
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Floats

# The size of a speed map, in cells. Stored models depend on it.
COLUMNS = 48
ROWS = 36

# A cell slower than this, in picture sizes a second, is at rest.
MOVING = 0.008

# The usual speed is a mean of cubes, which is near the brisk end of what is seen, and still
# adds up as a stream.
POWER = 3

# Usual speeds are smoothed by a Gaussian of these standard deviations, across and down: perspective
# changes with the row, and hardly with the column.
REACH_CELLS = (4.0, 1.2)

# Each place's usual speed is drawn, with this weight, to this share of the whole scene's.
PRIOR_WEIGHT = 0.08
UNVISITED_SHARE = 0.5

# Ratios to the usual speed are smoothed over this many cells, so that no one cell decides. A model
# stores the value that its threshold was set with, and one that stores none had the second.
BODY_CELLS = 1.3
FIRST_BODY_CELLS = 1.0

# The time constants with which the score rises and falls.
RISE_S = 0.3
FALL_S = 1.6

# If no ratio to the usual speed reaches this, no place is pointed at.
LEAST_PLACED_RATIO = 0.1

# The threshold is the score that this share of held-out normal footage passes, times the margin.
# That allows for a short sample, which seldom holds the briskest of normal walkers.
FALSE_ALARM_SHARE = 0.01
MARGIN = 1.15

# However even the normal footage, an alarm needs this many times the usual speed.
LEAST_THRESHOLD = 1.3

# The held-out scores come from this many stretches of the footage, each left out in turn.
FOLDS = 4

# At most this many maps are kept for learning, which bounds the memory.
MOST_MAPS = 3000


class SpeedMeter:
    """Measures maps of shape (ROWS, COLUMNS), in picture sizes a second."""

    def __init__(self) -> None:
        self._flow, self._recent = FlowMeter(), deque[Floats](maxlen=3)

    def speeds(self, steady: SteadyFrame) -> Floats | None:
        """Returns the next frame's map, or None if no new measurement is due."""
        if (flow := self._flow.flow(steady)) is None:
            return None
        fine = 2 * COLUMNS, 2 * ROWS
        velocity, change = (
            cv2.resize(each, fine, interpolation=cv2.INTER_AREA)
            for each in (flow.velocity, cv2.absdiff(steady.grey, flow.before))
        )
        # Flow is unreliable on a bare surface, where nothing changes.
        changed = cv2.dilate(change, np.ones((3, 3), np.uint8)) > CHANGED_GREY
        speeds = np.asarray(cv2.magnitude(*cv2.split(velocity)), np.float32)
        speeds *= changed / math.sqrt(steady.grey.size)
        self._recent.append(np.asarray(cv2.resize(speeds, (COLUMNS, ROWS)), np.float32))
        # The median of three, or the least of fewer, so that one bad frame shows nothing.
        least, most = (
            np.minimum(self._recent[0], self._recent[-1]),
            np.maximum(self._recent[0], self._recent[-1]),
        )
        return self._recent[1].clip(least, most) if len(self._recent) == 3 else least


def usual_speeds(maps: Floats) -> Floats:
    """Returns the map of usual speeds, given maps of shape (n, ROWS, COLUMNS).

    Where nobody was seen to move, less is usual than in the scene as a whole.
    """

    def nearby(values: Floats) -> Floats:
        across, down = REACH_CELLS
        return np.asarray(cv2.GaussianBlur(values, (0, 0), across, sigmaY=down), np.float32)

    moving = maps > MOVING
    if not moving.any():
        return np.full((ROWS, COLUMNS), 2 * MOVING, np.float32)
    shares, powers = moving.mean(axis=0), (moving * maps**POWER).mean(axis=0)
    prior = PRIOR_WEIGHT * UNVISITED_SHARE**POWER * powers.mean()
    mean_powers = (nearby(powers) + prior) / (nearby(shares) + PRIOR_WEIGHT * shares.mean())
    return np.maximum(mean_powers ** (1 / POWER), MOVING).astype(np.float32)


class AnomalyScore:
    """Follows the highest ratio of speed to usual speed. It rises quickly, and falls slowly."""

    def __init__(self, usual: Floats, body_cells: float = BODY_CELLS) -> None:
        self._usual, self._body_cells, self._steps, self._time_s = usual, body_cells, 0, 0.0
        self.level = 0.0
        self.ratios = np.zeros_like(usual)

    def add(self, time_s: float, speeds: Floats) -> float:
        """Takes the next speed map, and returns the smoothed score."""
        ratios = cv2.GaussianBlur(speeds / self._usual, (0, 0), self._body_cells)
        self.ratios, now = np.asarray(ratios, np.float32), float(ratios.max())
        share = -math.expm1(-abs(time_s - self._time_s) / (RISE_S if now > self.level else FALL_S))
        self._steps, self._time_s = self._steps + 1, time_s
        self.level += max(share, 1 / self._steps) * (now - self.level)
        return self.level

    def place(self) -> Floats | None:
        """Returns the peak's left, top, width and height as shares of the picture, or None."""
        if (peak := self.ratios.max()) < LEAST_PLACED_RATIO:
            return None
        _, parts, boxes, _ = cv2.connectedComponentsWithStats((self.ratios > peak / 2).view("u1"))
        return boxes[parts.ravel()[self.ratios.argmax()], :4] / np.tile([COLUMNS, ROWS], 2)


class NormalFootage:
    """Collects speed maps with their times in seconds. Past `MOST_MAPS`, it thins them evenly."""

    def __init__(self) -> None:
        self.maps: list[tuple[float, Floats]] = []
        self._seen, self._every = 0, 1

    def add(self, time_s: float, speeds: Floats) -> None:
        """Takes the next map, which may be one of those that thinning skips."""
        if self._seen % self._every == 0:
            self.maps.append((time_s, speeds))
        self._seen += 1
        if len(self.maps) > MOST_MAPS:
            self.maps, self._every = self.maps[::2], 2 * self._every


def learn(maps: Sequence[tuple[float, Floats]]) -> tuple[Floats, float]:
    """Returns the usual speeds, and a threshold from the scores of each stretch left out."""
    speeds = np.reshape([each for _, each in maps], (-1, ROWS, COLUMNS))
    levels = []
    for held_out in np.array_split(np.arange(len(maps)), FOLDS):
        anomaly = AnomalyScore(usual_speeds(np.delete(speeds, held_out, axis=0)))
        levels += [anomaly.add(*maps[index]) for index in held_out]
    threshold = MARGIN * float(np.quantile(levels or [0], 1 - FALSE_ALARM_SHARE))
    return usual_speeds(speeds), max(threshold, LEAST_THRESHOLD)
