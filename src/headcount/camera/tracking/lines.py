"""Counting those who cross a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from headcount.camera.tracking.tracker import Followed
from headcount.core.arrays import Floats

CLEAR_HEIGHTS = 0.15
"""How far past the line someone must be, so that hovering on it counts once."""


@dataclass
class _Passage:
    """`side` is the last clear one, and `through` whether the last crossing was on the line."""

    side: bool
    foot: Floats
    through: bool = False


class LineCounter:
    """For a line drawn from top to bottom, a crossing from left to right is an entry."""

    def __init__(self) -> None:
        self.entered = self.exited = 0
        self._passages: WeakKeyDictionary[Followed, _Passage] = WeakKeyDictionary()

    def update(self, ends: Floats, present: Sequence[Followed]) -> None:
        """`ends` is the line's two points, in the pixels of the tracks."""
        for each in present:
            if (passage := self._passages.get(each)) is None:
                first = _place(each.first_box, ends)
                passage = self._passages[each] = _Passage(bool(first[0] > 0), first)
            before, now = passage.foot, _place(each.filter.box, ends)
            if (before[0] > 0) != (now[0] > 0):
                along = before[1] + (now[1] - before[1]) * before[0] / (before[0] - now[0])
                passage.through = bool(0 <= along <= 1)
            passage.foot, side = now, bool(now[0] > 0)
            if side != passage.side and abs(now[0]) > CLEAR_HEIGHTS * each.filter.box[3]:
                passage.side = side
                self.entered += passage.through and side
                self.exited += passage.through and not side


def _place(box: Floats, ends: Floats) -> Floats:
    """The feet's distance to the line's right in pixels, and their share of the way along it."""
    way = ends[1] - ends[0]
    foot = box[:2] + box[2:] * [0.5, 1] - ends[0]
    length = np.hypot(*way)
    return np.array([foot @ [way[1], -way[0]] / length, foot @ way / length**2])
