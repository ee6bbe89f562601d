"""One upright picture, from a photo, a video or an array."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from headcount.core.arrays import Bytes
from headcount.core.errors import HeadcountError

LIMIT_MEGAPIXELS = 170


@dataclass(frozen=True, eq=False)
class Frame:
    """`size` is the picture's full (width, height). `rgb` may be a smaller copy.

    A `missing` frame is blank, and stands for one that a live camera did not give.
    """

    rgb: Bytes
    size: tuple[int, int]
    time_s: float = 0.0
    taken_at: str | None = None
    missing: bool = False


def too_large(source: object) -> HeadcountError:
    return HeadcountError(
        f"{source} is past the limit of {LIMIT_MEGAPIXELS} megapixels. Save a smaller copy."
    )


def array_frame(array: NDArray[Any]) -> Frame:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or array.size == 0:
        raise HeadcountError(
            "A picture must be a uint8 array of shape (height, width, 3), in RGB order, "
            f"not {array.dtype} of shape {array.shape}."
        )
    height, width, _ = array.shape
    if width * height > LIMIT_MEGAPIXELS * 1e6:
        raise too_large("The array")
    return Frame(np.ascontiguousarray(array), (width, height))


def scaled(picture: Bytes, scale: float) -> Bytes:
    height, width = picture.shape[:2]
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    if size == (width, height):
        return picture
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, size, interpolation=method), np.uint8)


def at_most(picture: Bytes, pixels: float) -> Bytes:
    return scaled(picture, min((pixels / (picture.shape[0] * picture.shape[1])) ** 0.5, 1))


def grey_of(rgb: Bytes) -> Bytes:
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
