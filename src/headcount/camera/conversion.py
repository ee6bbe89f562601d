"""From FFmpeg's decoded frames to upright RGB."""

import threading
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, cast

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from headcount.camera.containers import AV_VERSION
from headcount.camera.frame import Frame, stretched_size
from headcount.core.arrays import Bytes

# Pixels that are said to be more than this many times as wide as tall, or as tall as wide, are not.
MOST_PIXEL_ASPECT = 4

# FFmpeg's SWS_BILINEAR, SWS_ACCURATE_RND and SWS_BITEXACT. Without the last two, most colours
# differ by a level between x86 and ARM, and that can change a track.
_EXACT_SCALING = 0x2 | 0x40000 | 0x80000


def pixel_aspect_of(stream: av.VideoStream) -> float:
    """Returns the width of a stream's pixels over their height."""
    stated = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
    return stated if 1 / MOST_PIXEL_ASPECT <= stated <= MOST_PIXEL_ASPECT else 1


class _LazyFrame(Frame):
    """A frame whose `rgb` may be given as a function, which is called when it is first read."""

    @property
    def rgb(self) -> Bytes:
        if callable(given := vars(self)["rgb"]):
            vars(self)["rgb"] = given()
        return cast(Bytes, vars(self)["rgb"])

    @rgb.setter
    def rgb(self, given: Bytes | Callable[[], Bytes]) -> None:
        vars(self)["rgb"] = given

    def __reduce__(self) -> tuple[type[Frame], tuple[object, ...]]:
        # FFmpeg's frames cannot be copied or sent to another process.
        return Frame, tuple(getattr(self, each.name) for each in fields(self))


class Converter:
    """Turns one source's decoded frames into RGB. It is slow to set up, so keep one.

    If `exact`, the pixels are the same on every kind of CPU, which takes seven times as long.
    """

    def __init__(self, *, exact: bool) -> None:
        self._reformatter, self._in_use, self._exact = VideoReformatter(), threading.Lock(), exact

    def upright(self, frame: av.VideoFrame, time_s: float, pixel_aspect: float) -> Frame:
        """Returns a frame as a player would show it.

        It is converted only if its pixels are read, since a tracker passes over most frames.
        """
        width, height = stretched_size((frame.width, frame.height), pixel_aspect)
        turns = round(frame.rotation / 90)
        size = (height, width) if turns % 2 else (width, height)
        convert = partial(self._upright_rgb, frame, width, height, turns)
        return _LazyFrame(cast(Bytes, convert), size, round(time_s, 6))

    def _upright_rgb(self, frame: av.VideoFrame, width: int, height: int, turns: int) -> Bytes:
        with self._in_use:
            rgb = self._rgb(frame, width, height)
        return np.ascontiguousarray(np.rot90(rgb, turns), np.uint8)

    def _rgb(self, frame: av.VideoFrame, width: int, height: int) -> NDArray[Any]:
        if AV_VERSION < 17:  # Its converter takes no flags, and keeps the first colour space.
            return frame.to_ndarray(width=width, height=height, format="rgb24")
        # Threads cost more to wake than a frame takes to convert.
        converted = partial(self._reformatter.reformat, frame, width, height, threads=1)
        if not self._exact:
            return converted("rgb24").to_ndarray()
        # Exact planes are quicker to make than exact packed pixels.
        green, blue, red = (
            np.frombuffer(cast(bytes, plane), np.uint8).reshape(height, -1)[:, :width]
            for plane in converted("gbrp", interpolation=_EXACT_SCALING).planes
        )
        return cv2.merge([red, green, blue])
