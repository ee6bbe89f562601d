"""What differs from the background: noise removal, a Gaussian mixture, and shadow removal."""

from collections.abc import Sequence
from itertools import takewhile

import cv2
import numpy as np

from headcount.camera.motion.mixture import Mixture
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Booleans, Bytes, Floats

# Anyone who walks has left their place within this long.
FIRST_BACKGROUND_S = 4.0

MEMORY_S, UPDATE_S = 40.0, 0.4
SHADOW_VALUE, SHADOW_SATURATION, SHADOW_HUE = (0.62, 0.97), 28, 18


def first_background(first_frames: Sequence[SteadyFrame]) -> Bytes | None:
    """Returns the median of a video's first frames, which walkers drop out of."""
    seen = [
        each.rgb for each in takewhile(lambda f: not f.new_scene, first_frames) if not each.covered
    ]
    few = seen[:: len(seen) // 12 + 1]
    return np.median(few, axis=0).astype(np.uint8) if few else None


def shadows(rgb: Bytes, background: Bytes) -> Booleans:
    """Darker than the background, but of its hue and saturation. Both are rows of RGB pixels."""
    now, before = (
        cv2.cvtColor(pixels[None], cv2.COLOR_RGB2HSV)[0].astype(np.float32).T
        for pixels in (rgb, background)
    )
    value = now[2] / np.maximum(before[2], 1)
    hue_apart = 90 - np.abs(90 - np.abs(now[0] - before[0]))
    return (
        (value > SHADOW_VALUE[0])
        & (value < SHADOW_VALUE[1])
        & (np.abs(now[1] - before[1]) < SHADOW_SATURATION)
        & ((hue_apart < SHADOW_HUE) | (before[1] < SHADOW_SATURATION))  # grey has no hue
    )


class Foreground:
    def __init__(self, background: Bytes | None, *, remove_shadows: bool = True) -> None:
        self._remove_shadows = remove_shadows
        self._mixture = None if background is None else Mixture(_denoised(background))
        self._updated_s = -np.inf

    @property
    def background(self) -> Bytes:
        assert self._mixture is not None
        return self._mixture.background

    def mask(self, steady: SteadyFrame, occupied: Floats) -> Bytes:
        """1 for foreground. The `occupied` boxes are not learnt, so whoever stands there stays."""
        rgb = _denoised(steady.rgb)
        if self._mixture is None or steady.new_scene:
            self._mixture = Mixture(rgb)
        mask = self._mixture.mask(rgb)
        if cv2.mean(mask)[0] > 0.6:  # a change of light that no gain undid
            self._mixture = Mixture(rgb)
            return np.zeros_like(mask)
        if self._remove_shadows and len(at := np.flatnonzero(mask.view(bool))):
            pixels, behind = (each.reshape(-1, 3).take(at, 0) for each in (rgb, self.background))
            mask.ravel()[at[shadows(pixels, behind)]] = 0
        if steady.time_s - self._updated_s >= UPDATE_S:
            rate = min(steady.time_s - self._updated_s, 2) / MEMORY_S
            self._mixture.learn(self._without(occupied, rgb), rate)
            self._updated_s = steady.time_s
        return np.asarray(cv2.medianBlur(mask, 3), np.uint8)

    def _without(self, occupied: Floats, rgb: Bytes) -> Bytes:
        shown = rgb.copy()
        for left, top, width, height in occupied:
            margin = 0.1 * height
            rows = slice(max(round(top - margin), 0), max(round(top + height + margin), 0))
            columns = slice(max(round(left - margin), 0), max(round(left + width + margin), 0))
            shown[rows, columns] = self.background[rows, columns]
        return shown


def _denoised(rgb: Bytes) -> Bytes:
    return np.asarray(cv2.GaussianBlur(rgb, (3, 3), 0.6), np.uint8)
