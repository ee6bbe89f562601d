"""One upright picture, from a photo, a video or an array."""

from dataclasses import dataclass, field
from typing import Literal

import cv2
import numpy as np

from headcount.core.arrays import Bytes
from headcount.core.errors import HeadcountError

# Pillow takes a picture of not much more than this for a decompression bomb.
LIMIT_MEGAPIXELS = 170

# No counter gains from more pixels than this, so a larger picture is read or shrunk to it.
ENOUGH_PIXELS = 2048 * 1536


@dataclass(frozen=True, eq=False)
class Frame:
    """An upright picture, with its time in seconds from the start of its source.

    `size` is the picture's full (width, height), in which all positions are given. `rgb`, of shape
    (height, width, 3), may be a smaller copy. A `missing` frame is blank, and stands for one that
    a live camera did not give.
    """

    rgb: Bytes = field(repr=False)
    size: tuple[int, int]
    time_s: float = 0.0
    taken_at: str | None = None
    missing: bool = False
    origin: Literal["photo", "recording", "live"] = "recording"

    @property
    def end_s(self) -> float:
        """A frame is an instant, so it is complete at its own time."""
        return self.time_s


def too_large(source: object) -> HeadcountError:
    """Returns the error for a picture that is past the limit."""
    return HeadcountError(
        f"{source} is past the limit of {LIMIT_MEGAPIXELS} megapixels. Save a smaller copy."
    )


def scaled(picture: Bytes, scale: float) -> Bytes:
    """Returns a picture resized by a factor."""
    height, width = picture.shape[:2]
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    if size == (width, height):
        return picture
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, size, interpolation=method), np.uint8)


def at_most(picture: Bytes, pixels: float) -> Bytes:
    """Returns a picture shrunk, if need be, to about so many pixels."""
    return scaled(picture, min((pixels / (picture.shape[0] * picture.shape[1])) ** 0.5, 1))


def grey_of(rgb: Bytes) -> Bytes:
    """Returns the grey levels of an RGB picture."""
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
