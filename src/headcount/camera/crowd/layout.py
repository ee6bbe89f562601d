"""Where the crowd is in a picture, on a small grid."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.crowd.density import region_class
from headcount.core.arrays import Booleans, Bytes, Integers
from headcount.core.results import Detections

GRID_CELLS = 256 * 192
SPARE_MARKS = 1.1
"""Heads just below the threshold are too doubtful to count, but likely enough to mark."""

REACH_HEADS, LEAST_REACH, DROP = 1.2, 0.04, 0.15


class Layout(NamedTuple):
    """`regions` numbers each cell's region from 1, or is 0. `classes` has one for each region."""

    regions: Integers
    classes: tuple[int, ...]
    density: int

    @property
    def density_map(self) -> Integers:
        """The class of each cell's region, or 0 outside all regions."""
        return np.array([0, *self.classes])[self.regions]


def full_mask(cells: Booleans, size: tuple[int, int]) -> Bytes:
    """Returns a picture of this (width, height), with 255 on the marked cells of a grid."""
    mask = cv2.resize(np.uint8(255) * cells, size)
    return np.asarray(cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY, mask)[1], np.uint8)


def grid_size(size: tuple[int, int]) -> tuple[int, int]:
    scale = math.sqrt(GRID_CELLS / (size[0] * size[1]))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def layout_of(crowd: Booleans, density: int, classify: Callable[[Booleans], int]) -> Layout:
    """A picture with nobody has no regions, and one with no regions has nobody."""
    number, regions = cv2.connectedComponents((crowd & (density > 0)).view(np.uint8))
    classes = tuple(classify(regions == each) for each in range(1, number))
    return Layout(np.asarray(regions, np.int32), classes, density if classes else 0)


def around_heads(heads: Detections, size: tuple[int, int], density: int) -> Layout:
    """A disc on each head, a little low so as to take in the shoulders."""
    grid, people = grid_size(size), heads.count
    marks = np.hstack([heads.centres, heads.boxes[:, 2:]])[: int(SPARE_MARKS * people)]
    marks *= np.tile(np.divide(grid, size), 2)
    crowd = np.zeros(grid[::-1], np.uint8)
    for x, y, head, _ in marks.tolist():
        radius = max(REACH_HEADS * head, LEAST_REACH * math.sqrt(GRID_CELLS))
        cv2.circle(crowd, (int(x), int(y + DROP * radius)), round(radius), (1,), cv2.FILLED)
    closed = cv2.morphologyEx(crowd, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)) > 0
    x, y = np.clip(marks[:people, :2], 0, np.subtract(grid, 1)).astype(int).T
    return layout_of(
        closed, density, lambda inside: region_class(inside[y, x].sum(), inside.mean())
    )
