"""Optical flow about ten times a second, whatever the frame rate."""

from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.footage.shots import Shot
from headcount.core.arrays import Bytes, Floats

LEAST_STEP_S, REPEATED_STEP_S, MOST_STEP_S = 0.075, 0.5, 2.1
SETTLE_S = 0.5
"""After a change of light, the camera's exposure takes this long to follow."""


class Flow(NamedTuple):
    """`velocity` is (rows, columns, 2), in pixels a second, of what is at each pixel now."""

    velocity: Floats
    step_s: float
    before: Bytes


class FlowMeter:
    def __init__(self) -> None:
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._search.setFinestScale(1)
        self._before: Shot | None = None
        self._settled_s = 0.0

    def flow(self, shot: Shot) -> Flow | None:
        """None if no measurement is due, or none can be trusted."""
        if shot.relit:
            self._settled_s = shot.time_s + SETTLE_S
        if shot.covered or shot.new_scene or shot.time_s < self._settled_s:
            self._before = None
            return None
        before = self._before
        step_s = shot.time_s - before.time_s if before else np.inf
        if step_s < (REPEATED_STEP_S if shot.repeat else LEAST_STEP_S):
            return None
        self._before = shot
        if before is None or step_s > MOST_STEP_S:
            return None
        back = self._search.calc(shot.grey, before.grey, None)  # type: ignore[call-overload]
        return Flow(back * np.float32(-1 / step_s), step_s, before.grey)
