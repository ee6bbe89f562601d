"""Polygons on a camera's picture, and the ground under them."""

import math
from itertools import combinations

import cv2
import numpy as np
from numpy.typing import ArrayLike

from headcount.core.arrays import Booleans, Floats
from headcount.core.errors import MisplacedError, UsageError

# Local density is measured in a round patch of this area, about that of a knot of people.
PATCH_M2 = 4.0


class Zone:
    """A part of the picture in which people are counted.

    A tracked person is in it if their feet are. A counted one is in it if the centre of their
    head or box is.

    Args:
        polygon: The corners in turn, as (x, y) pairs or one flat list, in pixels. By default it
            is the outline of `ground_pixels`.
        ground_pixels: Four points on the floor, in pixels.
        ground_metres: The same points on a plan. With them, the zone knows its `area_m2`.

    Example:
        >>> left_half = headcount.Zone([(0, 0), (450, 0), (450, 300), (0, 300)])
        >>> left_half.contains([(100, 100), (700, 100)]).tolist()
        [True, False]
    """

    def __init__(
        self,
        polygon: ArrayLike | None = None,
        *,
        ground_pixels: ArrayLike | None = None,
        ground_metres: ArrayLike | None = None,
    ) -> None:
        self._to_ground: Floats | None = None
        if ground_pixels is not None or ground_metres is not None:
            pixels, metres = _ground_points(ground_pixels), _ground_points(ground_metres)
            self._to_ground = _homography(pixels, metres)
            polygon = cv2.convexHull(pixels)[:, 0] if polygon is None else polygon
        self.polygon = _checked_polygon(polygon)
        self.area_m2 = None if self._to_ground is None else self._ground_area_m2(self._to_ground)

    def __repr__(self) -> str:
        return f"Zone({self.polygon.tolist()})"

    def contains(self, points: ArrayLike) -> Booleans:
        """Tells whether each (x, y) is inside the polygon or on its edge."""
        rows = np.asarray(points, float).reshape(-1, 2).tolist()
        return np.array([cv2.pointPolygonTest(self.polygon, p, False) >= 0 for p in rows], bool)

    def peak_per_m2(self, points: ArrayLike) -> float | None:
        """Returns the density of the fullest 4 m² around any (x, y), if the ground is known."""
        if self._to_ground is None:
            return None
        if len(rows := np.asarray(points, float).reshape(-1, 2)) == 0:
            return 0.0
        from scipy.spatial import KDTree  # It is slow to import, and few zones have a ground.

        places, radius_m = _on_ground(rows, self._to_ground), math.sqrt(PATCH_M2 / math.pi)
        neighbours = KDTree(places).query_ball_point(places, radius_m, return_length=True)
        return float(neighbours.max() / PATCH_M2)

    def check_within(self, size: tuple[int, int]) -> None:
        """Refuses a picture of this (width, height) if most of the zone lies outside it."""
        if cv2.contourArea(self.polygon) <= 1:
            raise MisplacedError(
                "The zone has no area. Give corners in pixels, which do not lie in one line."
            )
        in_view = cv2.contourArea(np.clip(self.polygon, 0, size).astype(np.float32))
        if in_view <= cv2.contourArea(self.polygon) / 2:
            raise MisplacedError(
                f"The zone lies mostly outside the picture, which is {size[0]} × {size[1]} pixels. "
                "Draw it again."
            )

    def _ground_area_m2(self, to_ground: Floats) -> float:
        depths = np.column_stack([self.polygon, np.ones(len(self.polygon))]) @ to_ground[2]
        area_m2 = cv2.contourArea(_on_ground(self.polygon, to_ground))
        if depths.min() * depths.max() <= 0 or not area_m2:
            raise UsageError(
                "The polygon has no area on the ground, or crosses the horizon. "
                "Check that the ground's pixels and metres are in the same order."
            )
        return area_m2


def as_zone(given: Zone | ArrayLike) -> Zone:
    """Returns a zone as it is, or the zone of these corners."""
    return given if isinstance(given, Zone) else Zone(given)


def _points(given: ArrayLike | None) -> Floats:
    """Returns (x, y) rows, or no rows if `given` is not finite numbers in pairs."""
    try:
        with np.errstate(over="ignore"):
            points = np.asarray(given, np.float32).reshape(-1, 2)
    except (TypeError, ValueError):
        return np.empty((0, 2))
    return points if np.isfinite(points).all() else points[:0]


def _checked_polygon(given: ArrayLike | None) -> Floats:
    if len(corners := _points(given)) < 3:
        raise UsageError(
            f"A zone is three or more corners in pixels, X1,Y1,X2,Y2,X3,Y3, not {given!r}."
        )
    if _crosses_itself(corners):
        raise UsageError("The polygon crosses itself. List the corners in turn around it.")
    return corners


def _ground_points(given: ArrayLike | None) -> Floats:
    if len(points := _points(given)) != 4:
        raise UsageError("The ground needs four points in pixels, and the same four in metres.")
    return points


def _on_ground(points: Floats, to_ground: Floats) -> Floats:
    return np.asarray(cv2.perspectiveTransform(points[None].astype("f4"), to_ground)[0])


def _crosses_itself(corners: Floats) -> bool:
    starts, ends = corners @ [1, 1j], np.roll(corners, -1, axis=0) @ [1, 1j]
    first, last = (((p[:, None] - starts) * (ends - starts).conj()).imag for p in (starts, ends))
    straddles = first * last < 0
    return bool((straddles & straddles.T).any())


def _homography(pixels: Floats, metres: Floats) -> Floats:
    for three in (*combinations(pixels, 3), *combinations(metres, 3)):
        if cv2.contourArea(np.array(three)) < 1e-3:
            raise UsageError("No three of the ground points may lie in a line.")
    return np.asarray(cv2.getPerspectiveTransform(pixels, metres), float)
