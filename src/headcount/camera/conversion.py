"""From FFmpeg's decoded frames to upright RGB, with the same pixels on every kind of CPU."""

import threading
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import cast

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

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
    """Turns one source's decoded frames into RGB. It is slow to set up, so keep one."""

    def __init__(self) -> None:
        self._reformatter, self._in_use = VideoReformatter(), threading.Lock()

    def upright(self, frame: av.VideoFrame, time_s: float, pixel_aspect: float) -> Frame:
        """Returns a frame as a player would show it.

        It is converted only if its pixels are read, since a tracker passes over most frames.
        """
        width, height = stretched_size((frame.width, frame.height), pixel_aspect)
        turns = round(frame.rotation / 90)
        size = (height, width) if turns % 2 else (width, height)
        convert = partial(self._rgb, frame, width, height, turns)
        return _LazyFrame(cast(Bytes, convert), size, round(time_s, 6))

    def _rgb(self, frame: av.VideoFrame, width: int, height: int, turns: int) -> Bytes:
        if AV_VERSION >= 17:
            rgb = self._exact_rgb(frame, width, height)
        else:  # An older converter takes no flags, and keeps the first colour space that it sees.
            rgb = np.asarray(frame.to_ndarray(width=width, height=height, format="rgb24"), np.uint8)
        return np.ascontiguousarray(np.rot90(rgb, turns))

    def _exact_rgb(self, frame: av.VideoFrame, width: int, height: int) -> Bytes:
        # Planes are quicker to make than packed pixels, and threads cost more than they save.
        with self._in_use:
            planar = self._reformatter.reformat(
                frame, width, height, "gbrp", interpolation=_EXACT_SCALING, threads=1
            )
        green, blue, red = (
            np.frombuffer(cast(bytes, plane), np.uint8).reshape(height, -1)[:, :width]
            for plane in planar.planes
        )
        return np.asarray(cv2.merge([red, green, blue]), np.uint8)
