"""Dense optical flow is measured about ten times a second, whatever the frame rate."""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.health import SMALLEST_SIDE_PX
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Bytes, Floats

# Flow is measured between frames at least this far apart.
LEAST_STEP_S = 0.075

# A frame that repeats the last is measured only after this long, when its stillness is real.
REPEATED_STEP_S = 0.5

# Across a longer gap than this, flow is not trusted.
MOST_STEP_S = 2.1

# After a change of light, the camera's exposure takes this long to follow.
SETTLE_S = 0.5

# A block of this side has changed if its grey levels differ by more than this on average.
BLOCK_PX = 4
CHANGED_GREY = 3

# Flow is searched for in a square of this many blocks around each one that changed.
NEAR_BLOCKS = 5

# The pyramid level at which the whole picture gives those searches their start.
COARSE_LEVEL = 3

# Past this share, one search of the whole picture is quicker than many of its parts.
MOST_SEARCHED_SHARE = 0.7

# A box is sampled at up to this many points each way.
GRID_POINTS = 10


class Flow(NamedTuple):
    """Holds the flow since the grey frame `before`, which came `step_s` earlier.

    `velocity` is (rows, columns, 2), in pixels a second, of what is at each pixel now.
    """

    velocity: Floats
    step_s: float
    before: Bytes

    def within(self, box: Floats) -> Floats:
        """Returns the velocities at a grid of points in a box, as (points, 2)."""
        left, top, width, height = box.tolist()
        rows, columns = (
            slice(max(int(start), 0), max(int(start + side) + 1, 0), int(side / GRID_POINTS) + 1)
            for start, side in ((top, height), (left, width))
        )
        return self.velocity[rows, columns].reshape(-1, 2)


class FlowMeter:
    """Measures the flow in one camera's frames, which it is given in order.

    The search goes down to `finest_level` of a pyramid, in which 0 is the frame's own resolution.
    """

    def __init__(self, *, finest_level: int = 1) -> None:
        self._finest_level = finest_level
        self._before: SteadyFrame | None = None
        self._settled_s = 0.0

    def flow(self, steady: SteadyFrame) -> Flow | None:
        """Returns the flow up to this frame, or None if none is due or can be trusted."""
        if steady.relit:
            self._settled_s = steady.time_s + SETTLE_S
        if steady.covered or steady.new_scene or steady.time_s < self._settled_s:
            self._before = None
            return None
        before = self._before
        step_s = steady.time_s - before.time_s if before else np.inf
        if step_s < (REPEATED_STEP_S if steady.repeat else LEAST_STEP_S):
            return None
        self._before = steady
        if before is None or step_s > MOST_STEP_S:
            return None
        return _flow_between(before, steady, self._finest_level)


# A camera's scorer and its events ask for the same flow, one just after the other.
@lru_cache(maxsize=4)
def _flow_between(before: SteadyFrame, steady: SteadyFrame, level: int) -> Flow:
    step_s, velocity = steady.time_s - before.time_s, _shifts_px(steady.grey, before.grey, level)
    velocity *= np.float32(-1 / step_s)
    return Flow(velocity, step_s, before.grey)


def _shifts_px(now: Bytes, before: Bytes, level: int) -> Floats:
    """Returns (rows, columns, 2): the shift from each pixel to where it was before."""
    if (parts := _changed_parts(now, before)) is None:
        return _search(now, before, None, level=level)
    shifts = np.zeros((*now.shape, 2), np.float32)
    # A small part has too few pyramid levels for a runner, so the whole picture gives a start.
    coarse = _search(now, before, None, level=COARSE_LEVEL) if parts else shifts
    for part in parts:
        shifts[part] = _search(now[part], before[part], coarse[part].copy(), level=level)
    return shifts


def _search(now: Bytes, before: Bytes, start: Floats | None, *, level: int) -> Floats:
    """Returns the flow by Dense Inverse Search, from `start` and down to this pyramid level."""
    # Never reused: it would keep the last start, whatever its size, and crash.
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    # It also crashes at a level whose picture is smaller than a patch.
    search.setFinestScale(min(level, int(math.log2(min(now.shape) / search.getPatchSize()))))
    return np.asarray(search.calc(now.copy(), before.copy(), start))  # type: ignore[arg-type]


def _changed_parts(now: Bytes, before: Bytes) -> list[tuple[slice, slice]] | None:
    """Returns slices around whatever moved, or None if that is most of the picture."""
    height, width = now.shape
    grid = width // BLOCK_PX, height // BLOCK_PX
    change = cv2.resize(cv2.absdiff(now, before), grid, interpolation=cv2.INTER_AREA)
    square = np.ones((NEAR_BLOCKS, NEAR_BLOCKS), np.uint8)
    near = cv2.dilate((change > CHANGED_GREY).view(np.uint8), square)
    boxes = BLOCK_PX * cv2.connectedComponentsWithStats(near)[2][1:, :4]
    boxes[:, 2:] = np.maximum(boxes[:, 2:], SMALLEST_SIDE_PX)
    if boxes[:, 2:].prod(axis=1).sum() > MOST_SEARCHED_SHARE * now.size:
        return None
    corners = np.minimum(boxes[:, :2], np.subtract((width, height), boxes[:, 2:]))
    return [
        np.s_[y : y + h, x : x + w] for (x, y), (w, h) in zip(corners, boxes[:, 2:], strict=True)
    ]
