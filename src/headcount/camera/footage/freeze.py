"""Telling a frozen camera from a quiet scene."""

from collections import deque

import cv2
import numpy as np

from headcount.core.arrays import Bytes

SAME_GREY = 0.02
MOVED_GREY, MOVED_SHARE = 25, 3e-4
STOPPED_DEAD_S, QUIET_S = 1.5, 8.0
SAME_SHARE = 0.85


class FreezeMeter:
    """A live sensor has noise, so frames that are all the same are not live.

    Compression can hide the noise, so a quiet scene gets longer than one that stops in mid-stride.
    """

    def __init__(self) -> None:
        self._last: Bytes | None = None
        self._since_movement: deque[tuple[float, bool]] = deque()
        self._patience_s = QUIET_S

    def measure(self, grey: Bytes, time_s: float) -> tuple[bool, bool]:
        """Whether this frame repeats the last, and whether the camera is frozen."""
        last, self._last = self._last, grey
        if last is None:
            return False, False
        change = cv2.absdiff(grey, last)
        moved = change > MOVED_GREY
        if np.count_nonzero(moved) > (least := MOVED_SHARE * moved.size):
            rim = min(grey.shape) // 6  # someone who walks out of view also stops all movement
            inside = np.count_nonzero(moved[rim : -rim or None, rim : -rim or None]) > least
            self._patience_s = STOPPED_DEAD_S if inside else QUIET_S
            self._since_movement.clear()
            return False, False
        same, frames = cv2.mean(change)[0] < SAME_GREY and not moved.any(), self._since_movement
        frames.append((time_s, same))
        if time_s - frames[0][0] < self._patience_s:
            return same, False
        frozen = sum(same for _, same in frames) >= SAME_SHARE * len(frames)
        if not frozen:
            self._patience_s = QUIET_S
        while len(frames) > 1 and time_s - frames[1][0] >= self._patience_s:
            frames.popleft()
        return same, frozen
