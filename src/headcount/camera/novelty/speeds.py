"""How fast things move at each place in the picture."""

import math
from collections import deque

import cv2
import numpy as np

from headcount.camera.flow import CHANGED_GREY, FlowMeter
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Floats

COLUMNS, ROWS = 48, 36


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
        # Flow is a guess on a bare surface, where nothing changes.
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
