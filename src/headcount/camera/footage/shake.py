"""Holding a shaking camera still."""

import cv2
import numpy as np

from headcount.core.arrays import Bytes, Floats

MOST_CORNERS, FEWEST_CORNERS = 60, 8
AGREEMENT_PX, AGREEING_SHARE = 0.6, 0.35
REFRESH_S = 10.0
STILL_GREY = 2


class ShakeMeter:
    """How far the picture has shifted from a key frame, by the corners that agree on it."""

    def __init__(self) -> None:
        self._key: Bytes | None = None
        self._measured: Bytes | None = None
        self._key_s = 0.0
        self._corners = np.empty((0, 1, 2), np.float32)
        self._key_shift = self._shift = np.zeros(2)

    def shift_px(self, grey: Bytes, time_s: float) -> Floats:
        """The (x, y) by which things lie off their places in the first frame."""
        if time_s - self._key_s <= REFRESH_S and self._is_still(grey):
            return self._shift
        self._measured, agreeing = grey, 0.0
        if self._key is not None and len(self._corners) >= FEWEST_CORNERS:
            moved, found, _ = cv2.calcOpticalFlowPyrLK(
                self._key, grey, self._corners, self._corners.copy(), winSize=(13, 13), maxLevel=2
            )
            shifts = (moved - self._corners)[found.ravel() == 1, 0]
            # People carry some corners off, each their own way. The scene's move as one.
            alike = np.abs(shifts[:, None] - shifts).max(axis=2, initial=0) < AGREEMENT_PX
            agreeing = alike.sum(axis=1).max(initial=0) / len(self._corners)
            if agreeing >= AGREEING_SHARE:
                usual = np.median(shifts[alike[alike.sum(axis=1).argmax()]], axis=0)
                self._shift = self._key_shift + usual
        if agreeing < AGREEING_SHARE or time_s - self._key_s > REFRESH_S:
            self._key, self._key_s, self._key_shift = grey, time_s, self._shift
            spacing_px = max(grey.shape) / 14
            corners = cv2.goodFeaturesToTrack(grey, MOST_CORNERS, 0.01, spacing_px)
            # Corners bunched on one walker, before a bare wall, would take the scene along.
            spread = corners is not None and np.ptp(corners[..., 0]) > grey.shape[1] / 3
            self._corners = np.asarray(corners, np.float32) if spread else self._corners[:0]
        return self._shift

    def _is_still(self, grey: Bytes) -> bool:
        """A shift would change most corners. Looking is far quicker than following them."""
        if self._measured is None or len(self._corners) < FEWEST_CORNERS:
            return False
        x, y = self._corners[:, 0].T.astype(int)
        change = cv2.blur(cv2.absdiff(grey, self._measured), (5, 5))[y, x]
        return bool((change <= STILL_GREY).mean() > 0.5)
