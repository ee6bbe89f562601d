"""The last few seconds of pictures, through which a newcomer is followed back.

A detector often finds someone only once they are clear of a dark doorway, and so past its line.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from headcount.camera.tracking.cues import flow_of
from headcount.core.arrays import Bytes, Floats
from headcount.core.boxes import areas, intersections, overlaps

# Pictures are kept for this long, and at most this often.
KEPT_S = 2.5
KEPT_EVERY_S = 0.07

# A box shows a track's person if it overlaps their box of that time by this IoU, or if this much
# of it lies inside theirs, as when a counter hides their legs.
SAME_PERSON_IOU = 0.4
PART_SHARE = 0.8

# The way back ends once a box has gone less than this share of its size in this long.
STILL_SIZES = 0.05
STILL_S = 0.5


class _Picture(NamedTuple):
    time_s: float
    grey: Bytes
    boxes: Floats


class Past:
    """Remembers grey pictures, and where each track was in them."""

    def __init__(self) -> None:
        self._pictures: deque[_Picture] = deque()

    def add(self, time_s: float, grey: Bytes, boxes: Floats) -> None:
        """Takes a picture, and the box of each track that was followed in it."""
        pictures = self._pictures
        while pictures and (
            pictures[0].time_s < time_s - KEPT_S or pictures[0].grey.shape != grey.shape
        ):
            pictures.popleft()
        if not pictures or time_s >= pictures[-1].time_s + KEPT_EVERY_S:
            pictures.append(_Picture(time_s, grey, boxes))

    def origin_of(self, box: Floats, time_s: float, grey: Bytes) -> Floats:
        """Follows what a box holds in `grey` back, until it is lost, at rest or someone known."""
        rest_box, rest_s = box, time_s
        for earlier in reversed(self._pictures):
            if earlier.time_s >= time_s:
                continue
            if earlier.grey.shape != grey.shape or rest_s - earlier.time_s > STILL_S:
                break
            [shift], [is_sure] = flow_of(box[None], grey, earlier.grey)
            if not is_sure:
                break
            box, grey = box + np.pad(shift, (0, 2)), earlier.grey
            if _is_someone_in(earlier.boxes, box):
                break
            if np.abs(box - rest_box).max() > STILL_SIZES * box[2:].max():
                rest_box, rest_s = box, earlier.time_s
        return box


def _is_someone_in(known: Floats, box: Floats) -> bool:
    is_part = intersections(box[None], known) > PART_SHARE * areas(box[None])
    return bool((is_part | (overlaps(box[None], known) > SAME_PERSON_IOU)).any())
