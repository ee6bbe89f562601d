"""Whether a picture shows anything."""

from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.frame import grey_of, scaled
from headcount.core.arrays import Bytes

SAMPLE_PX = 160
DIM_GREY, DARK_GREY, BLANK_GREYS = 110, 56, 5


class View(NamedTuple):
    """`white` is the grey level of its highlights. A `blank` picture has no contrast at all."""

    white: float
    blank: bool

    @property
    def dark(self) -> bool:
        return self.white < DARK_GREY


def judge_view(rgb: Bytes) -> View:
    step = max(min(rgb.shape[:2]) // (4 * SAMPLE_PX), 1)
    grey = grey_of(np.ascontiguousarray(rgb[::step, ::step]))
    # Averaging takes out the sensor's noise, which is all that a covered lens shows.
    small = scaled(grey, min(SAMPLE_PX / max(grey.shape), 1))
    at_or_below = np.cumsum(np.bincount(small.ravel()))
    darkest, white, brightest = at_or_below.searchsorted(
        small.size * np.array([0.001, 0.98, 0.999])
    )
    return View(float(white), bool(brightest - darkest < BLANK_GREYS))


def is_blank(rgb: Bytes) -> bool:
    """Quick for an ordinary picture: no sensor's noise, once averaged, spreads this far."""
    _, spreads = cv2.meanStdDev(cv2.blur(np.ascontiguousarray(rgb[::8, ::8]), (3, 3)))
    return bool(spreads.max() < 4 * BLANK_GREYS) and judge_view(rgb).blank


def brightened(rgb: Bytes, view: View) -> Bytes:
    if view.white >= DIM_GREY:
        return rgb
    return np.asarray(cv2.convertScaleAbs(rgb, alpha=DIM_GREY / max(view.white, 5)), np.uint8)
