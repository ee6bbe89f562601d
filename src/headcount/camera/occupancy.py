"""A long video's count and movement, with the counter run as seldom as will do."""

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

LOOK_EVERY_S, AT_LEAST_EVERY_S = 4.0, 32.0
THUMBNAIL, CHANGED_GREY, CHANGED_SHARE = (64, 48), 12, 0.004
KEPT_PIXELS = 1280 * 720


class Occupancy(NamedTuple):
    """One value for each step. Counts are NaN where the view is poor or the video has a gap."""

    counts: Floats
    lows: Floats
    highs: Floats
    moving_share: Floats

    def activity(self) -> Floats:
        """Like a radio's: the first person matters most, and then how much they move."""
        moving = np.log1p(self.moving_share / CHANGED_SHARE)
        return np.minimum(self.counts, 1) + 0.5 * np.log1p(self.counts) + 0.1 * moving


def occupancy(frames: Iterable[Frame], count: Callable[[Frame], Count], step_s: float) -> Occupancy:
    """`frames` come every `step_s`."""
    times_s, rows = np.hsplit(np.array(list(_steps(frames, count)), float), [1])
    steps_s = np.arange(0, times_s[-1, 0] + step_s / 2, step_s)
    last = np.searchsorted(times_s[:, 0], steps_s + step_s / 2, "right") - 1
    in_gap = steps_s - times_s[last, 0] > LOOK_EVERY_S
    return Occupancy(*np.where(in_gap[:, None], np.nan, rows[last]).T)


def _steps(frames: Iterable[Frame], count: Callable[[Frame], Count]) -> Iterator[list[float]]:
    def look(frame: Frame) -> list[float]:
        found = count(frame)
        return [
            math.nan if n is None or found.flags else n
            for n in (found.count, found.low, found.high)
        ]

    seen: list[float] = []
    before = counted = None
    counted_s = -math.inf
    for _, stretch in groupby(frames, key=lambda frame: frame.time_s // LOOK_EVERY_S):
        held = [replace(frame, rgb=at_most(frame.rgb, KEPT_PIXELS)) for frame in stretch]
        thumbnails = [_thumbnail(frame.rgb) for frame in held]
        earlier, first_new = seen or look(held[0]), 0
        is_stale = held[-1].time_s > counted_s + AT_LEAST_EVERY_S
        if counted is None or is_stale or _changed(counted, thumbnails[-1]) > CHANGED_SHARE:
            seen, counted, counted_s = look(held[-1]), thumbnails[-1], held[-1].time_s
        if (earlier[0] > 0) != (seen[0] > 0):
            # Comings and goings set the clock, so the very frame is found, by halving.
            first_new, end = 0, len(held) - 1
            while first_new < end:
                middle = (first_new + end) // 2
                is_new = (look(held[middle])[0] > 0) == (seen[0] > 0)
                first_new, end = (first_new, middle) if is_new else (middle + 1, end)
        moves = [
            _changed(a if a is not None else b, b)
            for a, b in zip([before, *thumbnails], thumbnails, strict=False)
        ]
        if earlier[0] != seen[0] and (earlier[0] > 0) == (seen[0] > 0):
            first_new = int(np.argmax(moves))
        for index, (frame, share) in enumerate(zip(held, moves, strict=True)):
            yield [frame.time_s, *(seen if index >= first_new else earlier), share]
        before = thumbnails[-1]


def _thumbnail(rgb: Bytes) -> Bytes:
    skip = max(len(rgb) // (4 * THUMBNAIL[1]), 1)
    grey = grey_of(np.ascontiguousarray(rgb[::skip, ::skip]))
    return np.asarray(cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA), np.uint8)


def _changed(first: Bytes, second: Bytes) -> float:
    return float((cv2.absdiff(first, second) > CHANGED_GREY).mean())
