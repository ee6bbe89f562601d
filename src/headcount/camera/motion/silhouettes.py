"""Connected regions of the foreground."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from headcount.core.arrays import Bytes, Floats

SMALLEST_AREA_PX, SMALLEST_HEIGHT_PX = 30, 8
MOST_SILHOUETTES = 100
GHOST_EDGES = 1.5


@dataclass(frozen=True, eq=False)
class Silhouette:
    """`mask` is 1 inside it, over its bounding box. A `cut` one touches the picture's edge."""

    left: int
    top: int
    mask: Bytes
    cut: bool = False

    @property
    def box(self) -> Floats:
        return np.array([self.left, self.top, *self.mask.shape[::-1]], float)

    def part_of(self, picture: Bytes) -> Bytes:
        return picture[self.top :, self.left :][: self.mask.shape[0], : self.mask.shape[1]]


def silhouettes(mask: Bytes, *, person_px: float) -> Iterator[Silhouette]:
    """Parts above one another are joined: a belt or a rail can cut a body in two."""
    kernel = np.ones((2 * round(person_px / 10) + 1, 2 * round(person_px / 50) + 1), np.uint8)
    joined = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, kernel)
    outlines, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:MOST_SILHOUETTES]:
        left, top, width, height = cv2.boundingRect(outline)
        if height >= SMALLEST_HEIGHT_PX:
            own = np.zeros((height, width), np.uint8)
            cv2.drawContours(own, [outline], 0, (1,), cv2.FILLED, offset=(-left, -top))
            own &= mask[top : top + height, left : left + width]
            room = left, top, mask.shape[1] - left - width, mask.shape[0] - top - height
            if cv2.countNonZero(own) >= SMALLEST_AREA_PX:
                yield Silhouette(left, top, own, cut=min(room) <= 1)


def is_ghost(silhouette: Silhouette, rgb: Bytes, background: Bytes) -> bool:
    """Where something has left, the outline's edges are in the background and not in the frame."""
    square = np.ones((3, 3), np.uint8)
    outline = cv2.morphologyEx(silhouette.mask, cv2.MORPH_GRADIENT, square)

    def edges(picture: Bytes) -> float:
        steps = cv2.morphologyEx(silhouette.part_of(picture), cv2.MORPH_GRADIENT, square)
        return sum(cv2.mean(steps, outline))

    return edges(background) > GHOST_EDGES * edges(rgb)
