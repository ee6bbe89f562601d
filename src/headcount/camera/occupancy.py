"""A long video's count and movement are measured with the counter run as seldom as will do."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.frame import Frame, at_most, grey_of
from headcount.core.arrays import Bytes, Floats
from headcount.core.records import Count

# The counter runs this often while the picture changes, and at least this often when it does not.
COUNT_EVERY_S = 4.0
AT_LEAST_EVERY_S = 32.0

# Change is measured on a grey copy of this width and height.
THUMBNAIL = (64, 48)

# The picture has changed if more than this share of its pixels differ by more than this level.
CHANGED_GREY = 12
CHANGED_SHARE = 0.004

# Frames that wait to be counted are kept at no more than this area, which bounds the memory.
KEPT_PIXELS = 1280 * 720

# The weights of log count and of log movement in `activity`, where anyone's presence weighs 1.
COUNT_WEIGHT = 0.5
MOVEMENT_WEIGHT = 0.1


class Occupancy(NamedTuple):
    """Holds each step's count, its range, and the share of the picture that moved.

    Counts are NaN where the view is poor or the video has a gap.
    """

    counts: Floats
    lows: Floats
    highs: Floats
    moving_share: Floats

    def activity(self) -> Floats:
        """Returns a signal like a radio's: the first person matters most, and then movement."""
        moving = np.log1p(self.moving_share / CHANGED_SHARE)
        present = np.minimum(self.counts, 1)
        return present + COUNT_WEIGHT * np.log1p(self.counts) + MOVEMENT_WEIGHT * moving


def occupancy(frames: Iterable[Frame], count: Callable[[Frame], Count], step_s: float) -> Occupancy:
    """Returns the occupancy at every `step_s` from 0, given frames that come that often."""
    times_s, rows = np.hsplit(np.array(list(_steps(frames, count)), float), [1])
    steps_s = np.arange(0, times_s[-1, 0] + step_s / 2, step_s)
    last = np.searchsorted(times_s[:, 0], steps_s + step_s / 2, "right") - 1
    in_gap = steps_s - times_s[last, 0] > COUNT_EVERY_S
    return Occupancy(*np.where(in_gap[:, None], np.nan, rows[last]).T)


def _steps(frames: Iterable[Frame], count: Callable[[Frame], Count]) -> Iterator[list[float]]:
    """Yields each frame's time in seconds, count, low, high and share of moving pixels."""

    def count_and_range(frame: Frame) -> list[float]:
        """Returns the count, low and high, which are NaN if unknown or flagged."""
        found = count(frame)
        return [
            math.nan if n is None or found.flags else n
            for n in (found.count, found.low, found.high)
        ]

    latest: list[float] = []
    before = counted = None
    counted_s = -math.inf
    for _, stretch in groupby(frames, key=lambda frame: frame.time_s // COUNT_EVERY_S):
        held = [replace(frame, rgb=at_most(frame.rgb, KEPT_PIXELS)) for frame in stretch]
        thumbnails = [_thumbnail(frame.rgb) for frame in held]
        earlier, first_new = latest or count_and_range(held[0]), 0
        is_stale = held[-1].time_s > counted_s + AT_LEAST_EVERY_S
        if counted is None or is_stale or _changed(counted, thumbnails[-1]) > CHANGED_SHARE:
            latest, counted, counted_s = count_and_range(held[-1]), thumbnails[-1], held[-1].time_s
        if (earlier[0] > 0) != (latest[0] > 0):
            # Comings and goings set the clock, so the very frame is found, by halving.
            first_new, end = 0, len(held) - 1
            while first_new < end:
                middle = (first_new + end) // 2
                is_new = (count_and_range(held[middle])[0] > 0) == (latest[0] > 0)
                first_new, end = (first_new, middle) if is_new else (middle + 1, end)
        moves = [
            _changed(a if a is not None else b, b)
            for a, b in zip([before, *thumbnails], thumbnails, strict=False)
        ]
        if earlier[0] != latest[0] and (earlier[0] > 0) == (latest[0] > 0):
            first_new = int(np.argmax(moves))
        for index, (frame, share) in enumerate(zip(held, moves, strict=True)):
            yield [frame.time_s, *(latest if index >= first_new else earlier), share]
        before = thumbnails[-1]


def _thumbnail(rgb: Bytes) -> Bytes:
    """Returns a small grey copy, skipping pixels first so that a large picture costs little."""
    skip = max(len(rgb) // (4 * THUMBNAIL[1]), 1)
    grey = grey_of(np.ascontiguousarray(rgb[::skip, ::skip]))
    return np.asarray(cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA), np.uint8)


def _changed(first: Bytes, second: Bytes) -> float:
    """Returns the share of pixels that differ between two thumbnails."""
    return float((cv2.absdiff(first, second) > CHANGED_GREY).mean())
