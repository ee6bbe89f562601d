"""Optical flow about ten times a second, whatever the frame rate."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.health import SMALLEST_SIDE_PX
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Bytes, Floats

LEAST_STEP_S, REPEATED_STEP_S, MOST_STEP_S = 0.075, 0.5, 2.1
SETTLE_S = 0.5
"""After a change of light, the camera's exposure takes this long to follow."""

BLOCK_PX, CHANGED_GREY, ROUGH_LEVEL = 4, 3, 3
MOST_SEARCHED_SHARE = 0.7
"""Past this, one search of the whole picture is quicker than many of its parts."""


class Flow(NamedTuple):
    """`velocity` is (rows, columns, 2), in pixels a second, of what is at each pixel now."""

    velocity: Floats
    step_s: float
    before: Bytes


class FlowMeter:
    def __init__(self) -> None:
        self._before: SteadyFrame | None = None
        self._settled_s = 0.0

    def flow(self, steady: SteadyFrame) -> Flow | None:
        """None if no measurement is due, or none can be trusted."""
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
        velocity = _shifts_px(steady.grey, before.grey)
        velocity *= np.float32(-1 / step_s)
        return Flow(velocity, step_s, before.grey)


def _shifts_px(now: Bytes, before: Bytes) -> Floats:
    if (parts := _changed_parts(now, before)) is None:
        return _search(now, before, None, level=1)
    shifts = np.zeros((*now.shape, 2), np.float32)
    # A small part has too few pyramid levels for a runner, so the whole picture gives a start.
    rough = _search(now, before, None, level=ROUGH_LEVEL) if parts else shifts
    for part in parts:
        shifts[part] = _search(now[part], before[part], rough[part].copy(), level=1)
    return shifts


def _search(now: Bytes, before: Bytes, start: Floats | None, *, level: int) -> Floats:
    # Never reused: it would keep the last start, whatever its size, and crash.
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    # It also crashes at a level whose picture is smaller than a patch.
    search.setFinestScale(min(level, int(math.log2(min(now.shape) / search.getPatchSize()))))
    return np.asarray(search.calc(now.copy(), before.copy(), start))  # type: ignore[arg-type]


def _changed_parts(now: Bytes, before: Bytes) -> list[tuple[slice, slice]] | None:
    """Rows and columns around whatever moved, or None if that is most of the picture."""
    height, width = now.shape
    grid = width // BLOCK_PX, height // BLOCK_PX
    change = cv2.resize(cv2.absdiff(now, before), grid, interpolation=cv2.INTER_AREA)
    near = cv2.dilate((change > CHANGED_GREY).view(np.uint8), np.ones((5, 5), np.uint8))
    boxes = BLOCK_PX * cv2.connectedComponentsWithStats(near)[2][1:, :4]
    boxes[:, 2:] = np.maximum(boxes[:, 2:], SMALLEST_SIDE_PX)
    if boxes[:, 2:].prod(axis=1).sum() > MOST_SEARCHED_SHARE * now.size:
        return None
    corners = np.minimum(boxes[:, :2], np.subtract((width, height), boxes[:, 2:]))
    return [
        np.s_[y : y + h, x : x + w] for (x, y), (w, h) in zip(corners, boxes[:, 2:], strict=True)
    ]
