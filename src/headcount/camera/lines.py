"""Counting those who cross a line."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from headcount.core.arrays import Floats
from headcount.core.errors import UsageError
from headcount.core.records import Box, Crossing, Track

Line: TypeAlias = tuple[float, float, float, float]

# Someone must get this share of their height past the line, so that hovering on it counts once.
CLEAR_HEIGHTS = 0.15

# A track that has not been given for this long is forgotten. No tracker waits longer for one.
FORGOTTEN_AFTER_S = 60.0


@dataclass
class _Passage:
    """`side` is the last clear one, and `through` whether the last crossing was on the line."""

    side: bool
    foot: Floats
    seen_s: float = 0
    through: bool = False


class LineCounter:
    """Counts the tracks whose feet cross a line, in `entered` and `exited`.

    Args:
        line: Its ends (x1, y1, x2, y2), in the pixels of the tracks. For a line drawn from top to
            bottom, a crossing from left to right is an entry.
        number: What its crossings give as their `line`.

    Example:
        >>> door = headcount.LineCounter((100, 0, 100, 200))
        >>> for step in range(10):
        ...     walker = headcount.Track(1, (20 * step, 50, 30, 90), 1.0)
        ...     crossings = door.update([walker], time_s=step / 5)
        >>> door.entered, door.exited
        (1, 0)
    """

    def __init__(self, line: Sequence[float], *, number: int = 1) -> None:
        self._ends, self._number = np.reshape(checked_line(line), (2, 2)), number
        self._passages: dict[int, _Passage] = {}
        self.entered = self.exited = 0

    def update(self, tracks: Iterable[Track], time_s: float) -> list[Crossing]:
        """Takes the tracks of one frame, and returns the crossings that they complete."""
        crossings = []
        for track in tracks:
            if (passage := self._passages.get(track.id)) is None:
                first = _place(track.first_box or track.box, self._ends)
                passage = self._passages[track.id] = _Passage(bool(first[0] > 0), first)
            before, now = passage.foot, _place(track.box, self._ends)
            if (before[0] > 0) != (now[0] > 0):
                along = before[1] + (now[1] - before[1]) * before[0] / (before[0] - now[0])
                passage.through = bool(0 <= along <= 1)
            passage.foot, passage.seen_s, side = now, time_s, bool(now[0] > 0)
            if side != passage.side and abs(now[0]) > CLEAR_HEIGHTS * track.box[3]:
                passage.side = side
                if passage.through:
                    self.entered, self.exited = self.entered + side, self.exited + (not side)
                    crossings.append(
                        Crossing(time_s, self._number, "in" if side else "out", track.id)
                    )
        self._passages = {
            identity: passage
            for identity, passage in self._passages.items()
            if time_s - passage.seen_s <= FORGOTTEN_AFTER_S
        }
        return crossings


def checked_line(line: Sequence[float]) -> Line:
    """Returns a user's line as four numbers."""
    try:
        x1, y1, x2, y2 = map(float, line)
    except (TypeError, ValueError):
        x1 = y1 = x2 = y2 = math.nan
    if not 0 < math.hypot(x2 - x1, y2 - y1) < math.inf:
        raise UsageError(f"A line is two different points in pixels, X1,Y1,X2,Y2, not {line!r}.")
    return x1, y1, x2, y2


def check_within(line: Line, size: tuple[int, int]) -> None:
    """Refuses a line that leaves a picture of this (width, height)."""
    ends = np.reshape(line, (2, 2))
    if ((ends < 0) | (ends > size)).any():
        raise UsageError(
            f"The line {','.join(f'{value:g}' for value in line)} goes outside the picture, "
            f"which is {size[0]} × {size[1]} pixels. Put both ends inside it."
        )


def _place(box: Box, ends: Floats) -> Floats:
    """Returns the feet's distance to the line's right in pixels, and their share along it."""
    way = ends[1] - ends[0]
    foot = np.array([box[0] + box[2] / 2, box[1] + box[3]]) - ends[0]
    length = np.hypot(*way)
    return np.array([foot @ [way[1], -way[0]] / length, foot @ way / length**2])
