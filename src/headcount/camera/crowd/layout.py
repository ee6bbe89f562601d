"""A layout gives a picture's crowd regions on a small grid, each with its class of density."""

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from headcount.core.arrays import Booleans, Bytes, Integers
from headcount.core.results import Detections

# The classes of density, and the number of people in a photo from which each after `none` starts.
CLASSES = ("none", "low", "medium", "high")
FROM_PEOPLE = (1, 100, 400)

# A region counts as at least this share of the picture, or one distant head would be a crowd.
LEAST_SHARE = 0.1

# The grid has about this many cells, whatever the picture's size and shape.
GRID_CELLS = 256 * 192

# Heads just below the threshold are too doubtful to count, but likely enough to get a disc.
DISCS_PER_PERSON = 1.1

# A disc's radius is this many widths of its head, and at least this share of the picture's size.
DISC_RADIUS_HEADS = 1.2
LEAST_DISC_RADIUS = 0.04

# Its centre is this share of its radius below the head's, so as to take in the shoulders.
DISC_DROP = 0.15

# Gaps between discs are closed with a square of this side.
CLOSING_CELLS = 5


def photo_class(people: float) -> int:
    """Returns the index in `CLASSES` of a photo with this many people."""
    return bisect_right(FROM_PEOPLE, round(people))


def region_class(people: float, share: float) -> int:
    """Returns the class of a region that covers `share` of the picture, which is `low` at least.

    It is the class of a photo that is filled as the region is, so pixels play no part.
    """
    return max(photo_class(people / max(share, LEAST_SHARE)), 1)


class Layout(NamedTuple):
    """Holds a picture's regions, the class of each in `classes`, and its own class in `density`.

    `regions` is (rows, columns), and numbers each cell's region from 1, or is 0 outside them all.
    """

    regions: Integers
    classes: tuple[int, ...]
    density: int

    @property
    def density_map(self) -> Integers:
        """Returns the class of each cell's region, or 0 outside all regions."""
        return np.array([0, *self.classes])[self.regions]


def full_mask(cells: Booleans, size: tuple[int, int]) -> Bytes:
    """Returns a picture of this (width, height), with 255 on the true cells of a grid."""
    mask = cv2.resize(np.uint8(255) * cells, size)
    return np.asarray(cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY, mask)[1], np.uint8)


def grid_size(size: tuple[int, int]) -> tuple[int, int]:
    """Returns the grid's (columns, rows) for a picture of this (width, height)."""
    scale = math.sqrt(GRID_CELLS / (size[0] * size[1]))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def layout_of(crowd: Booleans, density: int, classify: Callable[[Booleans], int]) -> Layout:
    """Returns the connected regions of a mask, each classed by calling `classify` on its cells.

    A picture with nobody has no regions, and one with no regions has nobody.
    """
    number, regions = cv2.connectedComponents((crowd & (density > 0)).view(np.uint8))
    classes = tuple(classify(regions == each) for each in range(1, number))
    return Layout(np.asarray(regions, np.int32), classes, density if classes else 0)


def around_heads(heads: Detections, size: tuple[int, int], density: int) -> Layout:
    """Returns the layout of a disc on each head, in a picture of this (width, height)."""
    grid, people = grid_size(size), heads.count
    centre_boxes = np.hstack([heads.centres, heads.boxes[:, 2:]])[: int(DISCS_PER_PERSON * people)]
    centre_boxes *= np.tile(np.divide(grid, size), 2)
    crowd = np.zeros(grid[::-1], np.uint8)
    for x, y, head, _ in centre_boxes.tolist():
        radius = max(DISC_RADIUS_HEADS * head, LEAST_DISC_RADIUS * math.sqrt(GRID_CELLS))
        cv2.circle(crowd, (int(x), int(y + DISC_DROP * radius)), round(radius), (1,), cv2.FILLED)
    square = np.ones((CLOSING_CELLS, CLOSING_CELLS), np.uint8)
    closed = cv2.morphologyEx(crowd, cv2.MORPH_CLOSE, square) > 0
    x, y = np.clip(centre_boxes[:people, :2], 0, np.subtract(grid, 1)).astype(int).T
    return layout_of(
        closed, density, lambda inside: region_class(inside[y, x].sum(), inside.mean())
    )
