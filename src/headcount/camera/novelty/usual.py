"""The usual speed at each place, and how far a moment is from it."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from headcount.camera.novelty.speeds import COLUMNS, ROWS
from headcount.core.arrays import Floats

MOVING = 0.008
POWER = 3
"""A mean of cubes is near the brisk end of what is seen, and still adds up as a stream."""

REACH_CELLS = (4.0, 1.2)
"""Across and down: perspective changes with the row, and hardly with the column."""

PULL, UNVISITED_SHARE = 0.08, 0.5
BODY_CELLS = 1.0
RISE_S, FALL_S = 0.3, 1.6
FALSE_ALARM_SHARE, MARGIN, LEAST_THRESHOLD = 0.01, 1.15, 1.3
MOST_MAPS, FOLDS = 3000, 4


def usual_speeds(maps: Floats) -> Floats:
    """Where nobody was seen to move, less is usual than in the scene as a whole."""

    def nearby(values: Floats) -> Floats:
        across, down = REACH_CELLS
        return np.asarray(cv2.GaussianBlur(values, (0, 0), across, sigmaY=down), np.float32)

    moving = maps > MOVING
    if not moving.any():
        return np.full((ROWS, COLUMNS), 2 * MOVING, np.float32)
    shares, powers = moving.mean(axis=0), (moving * maps**POWER).mean(axis=0)
    prior = PULL * UNVISITED_SHARE**POWER * powers.mean()
    usual = ((nearby(powers) + prior) / (nearby(shares) + PULL * shares.mean())) ** (1 / POWER)
    return np.maximum(usual, MOVING).astype(np.float32)


class Strangeness:
    """The fastest place's speed over its usual one. It rises quickly, and lingers."""

    def __init__(self, usual: Floats) -> None:
        self._usual, self._steps, self._time_s = usual, 0, 0.0
        self.level = 0.0
        self.ratios = np.zeros_like(usual)

    def add(self, time_s: float, speeds: Floats) -> float:
        ratios = cv2.GaussianBlur(speeds / self._usual, (0, 0), BODY_CELLS)
        self.ratios, now = np.asarray(ratios, np.float32), float(ratios.max())
        share = -math.expm1(-abs(time_s - self._time_s) / (RISE_S if now > self.level else FALL_S))
        self._steps, self._time_s = self._steps + 1, time_s
        self.level += max(share, 1 / self._steps) * (now - self.level)
        return self.level

    def place(self) -> Floats | None:
        """The box around the peak, as shares of the picture."""
        if (peak := self.ratios.max()) < 0.1:
            return None
        _, parts, boxes, _ = cv2.connectedComponentsWithStats((self.ratios > peak / 2).view("u1"))
        return boxes[parts.ravel()[self.ratios.argmax()], :4] / np.tile([COLUMNS, ROWS], 2)


class NormalFootage:
    """Timed speed maps. Past a limit, they are thinned evenly."""

    def __init__(self) -> None:
        self.maps: list[tuple[float, Floats]] = []
        self._seen, self._every = 0, 1

    def add(self, time_s: float, speeds: Floats) -> None:
        if self._seen % self._every == 0:
            self.maps.append((time_s, speeds))
        self._seen += 1
        if len(self.maps) > MOST_MAPS:
            self.maps, self._every = self.maps[::2], 2 * self._every


def learn(maps: Sequence[tuple[float, Floats]]) -> tuple[Floats, float, Floats]:
    """The usual speeds, the threshold, and the held-out levels that it came from."""
    speeds = np.reshape([each for _, each in maps], (-1, ROWS, COLUMNS))
    levels = []
    for held_out in np.array_split(np.arange(len(maps)), FOLDS):
        strangeness = Strangeness(usual_speeds(np.delete(speeds, held_out, axis=0)))
        levels += [strangeness.add(*maps[index]) for index in held_out]
    # The margin allows for a short sample, which seldom holds the briskest of normal walkers.
    threshold = MARGIN * float(np.quantile(levels or [0], 1 - FALSE_ALARM_SHARE))
    return usual_speeds(speeds), max(threshold, LEAST_THRESHOLD), np.array(levels)
