"""One upright picture, from a photo, a video or an array."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import cv2
import numpy as np

from headcount.core.arrays import Bytes
from headcount.core.errors import HeadcountError, UsageError

# Pillow takes a picture of not much more than this for a decompression bomb.
LIMIT_MEGAPIXELS = 170

# A picture is counted whole at this many pixels at most, so a larger one is read or shrunk to it.
ENOUGH_PIXELS = 2048 * 1536

# A detector that looks into a photo's parts is given up to this many. Photos are reduced by whole
# factors as they are read, so for it they are read at half as many or more.
MOST_PHOTO_PIXELS = 4 * ENOUGH_PIXELS
ENOUGH_PHOTO_PIXELS = MOST_PHOTO_PIXELS // 2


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


def too_large(source: object, limit: int = LIMIT_MEGAPIXELS) -> HeadcountError:
    """Returns the error for a picture that is past the limit."""
    return HeadcountError(f"{source} is past the limit of {limit} megapixels. Save a smaller copy.")


def interpolated(picture: Bytes, size: Sequence[int]) -> Bytes:
    """Returns a picture at this (width, height), with the same pixels on every kind of CPU."""
    if picture.shape[2:] == (3,) and picture.shape[1::-1] != tuple(size):
        # OpenCV is twice as quick with a fourth channel.
        rgba = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA), np.uint8)
        return np.asarray(cv2.cvtColor(interpolated(rgba, size), cv2.COLOR_RGBA2RGB), np.uint8)
    # Plain interpolation rounds in another way on ARM, and one grey level can change a track.
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR_EXACT), np.uint8)


def scaled(picture: Bytes, scale: float) -> Bytes:
    """Returns a picture resized by a factor."""
    height, width = picture.shape[:2]
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    if size == (width, height):
        return picture
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, size, interpolation=method), np.uint8)


def halved_towards(picture: Bytes, size: Sequence[int]) -> Bytes:
    """Halves a picture while it stays as large as (width, height). Other factors are far slower."""
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        picture = scaled(picture[: len(picture) // 2 * 2, : picture.shape[1] // 2 * 2], 0.5)
    return picture


def resized(picture: Bytes, scale: float) -> Bytes:
    """Resizes by halving and then interpolating, which is quicker than `scaled`, and rougher."""
    size = [max(round(side * scale), 1) for side in picture.shape[1::-1]]
    return interpolated(halved_towards(picture, size), size)


def averaged_to(picture: Bytes, size: tuple[int, int]) -> Bytes:
    """Resizes nearly as averaging over each new pixel's area does, in a third of the time."""
    picture = halved_towards(picture, size)
    if (ratio := min(picture.shape[1] / size[0], len(picture) / size[1])) > 1:
        # Interpolating averages over one pixel. This weight on each neighbour adds the rest.
        weight = (ratio**2 - 1) / 24
        sigma_px = (2 * math.log(1 / weight - 2)) ** -0.5
        picture = np.asarray(cv2.GaussianBlur(picture, (3, 3), sigma_px), np.uint8)
    return interpolated(picture, size)


def aspect_ratio(typed: str | float) -> float:
    """Returns the width over the height, given as a number or as text such as "4:3" or "16x9"."""
    try:
        width, height, *others = (
            *map(float, re.split("[:/x×]", str(typed).lower().replace(",", "."))),
            1,
        )
        if len(others) <= 1 and 0.1 <= width / height <= 10:
            return width / height
    except (ValueError, ZeroDivisionError):
        pass
    raise UsageError(f"An aspect is a width and a height, such as 4:3, not {typed!r}.")


def stretched_size(size: tuple[int, int], pixel_aspect: float) -> tuple[int, int]:
    """Returns the size at which pixels of this width over height are square. No side shrinks."""
    width, height = size
    return round(width * max(pixel_aspect, 1)), round(height / min(pixel_aspect, 1))


def with_aspect(frame: Frame, aspect: float | None) -> Frame:
    """Returns a frame that was stored squeezed, stretched to this width over height."""
    if aspect is None or frame.missing:
        return frame
    pixel_aspect = aspect * frame.size[1] / frame.size[0]
    size = stretched_size(frame.size, pixel_aspect)
    if size[0] * size[1] > LIMIT_MEGAPIXELS * 1e6:
        raise too_large("The stretched picture")
    held_size = stretched_size((frame.rgb.shape[1], frame.rgb.shape[0]), pixel_aspect)
    return replace(frame, rgb=interpolated(frame.rgb, held_size), size=size)


def at_most(picture: Bytes, pixels: float) -> Bytes:
    """Returns a picture shrunk, if need be, to about so many pixels."""
    return scaled(picture, _scale_down_to(picture, pixels))


def roughly_at_most(picture: Bytes, pixels: float) -> Bytes:
    """Returns what `at_most` does, but by `resized`."""
    return resized(picture, _scale_down_to(picture, pixels))


def _scale_down_to(picture: Bytes, pixels: float) -> float:
    return min(math.sqrt(pixels / (picture.shape[0] * picture.shape[1])), 1)


def grey_of(rgb: Bytes) -> Bytes:
    """Returns the grey levels of an RGB picture."""
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
