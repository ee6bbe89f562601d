"""This module compares boxes, which are rows of left, top, width and height, in pixels."""

import numpy as np
from lap import lapjv
from numpy.typing import ArrayLike

from headcount.core.arrays import Floats, Integers


def from_centres(centred: ArrayLike) -> Floats:
    """Returns the boxes of rows that hold a centre's x and y, a width and a height."""
    rows = np.asarray(centred, float).reshape(-1, 4)
    return np.hstack([rows[:, :2] - rows[:, 2:] / 2, rows[:, 2:]])


def intersections(first: Floats, second: Floats) -> Floats:
    """Returns the area that each pair of boxes shares, with the shape (first, second)."""

    def shared_lengths(axis: int) -> Floats:
        starts, other_starts = first[:, axis, None], second[:, axis]
        ends, other_ends = starts + first[:, axis + 2, None], other_starts + second[:, axis + 2]
        return np.maximum(np.minimum(ends, other_ends) - np.maximum(starts, other_starts), 0)

    return shared_lengths(0) * shared_lengths(1)


def areas(boxes: Floats) -> Floats:
    """Returns the area of each box, in square pixels."""
    return boxes[:, 2] * boxes[:, 3]


def covered_shares(boxes: Floats, by: Floats) -> Floats:
    """Returns the share of each box that others cover, summed over those others."""
    return intersections(boxes, by).sum(axis=1) / areas(boxes)


def overlaps(first: Floats, second: Floats) -> Floats:
    """Returns the intersection over union (IoU) of each pair, with the shape (first, second)."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-12)


def matches(first: Floats, second: Floats, *, least_overlap: float) -> tuple[Integers, Integers]:
    """Returns the indices into `first` and `second` of the largest one-to-one matching.

    A pair needs an IoU of at least `least_overlap`. Of equally large matchings, the one with the
    most overlap is taken.
    """
    overlap = overlaps(first, second)
    costs = np.where(overlap >= least_overlap, 1 - overlap, np.inf)
    return cheapest_pairs(costs, limit=len(first) + 1)


def cheapest_pairs(costs: Floats, *, limit: float) -> tuple[Integers, Integers]:
    """Returns the rows and columns of the one-to-one pairs that together save most on `limit`."""
    if costs.size == 0:
        return np.zeros(0, int), np.zeros(0, int)
    # SciPy's solver gives the same pairs, but takes half a second to import.
    _, columns, _ = lapjv(np.minimum(costs, 2 * limit), extend_cost=True, cost_limit=limit)
    rows = np.flatnonzero(columns >= 0)
    return rows, columns[rows]


def feet_of(box: tuple[float, float, float, float]) -> tuple[float, float]:
    """Returns the middle of a box's lower edge."""
    left, top, width, height = box
    return left + width / 2, top + height
