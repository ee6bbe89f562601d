"""Polygons on a camera's picture, the ground under them, and Fruin's grades."""

import math
from bisect import bisect_left
from itertools import combinations

import cv2
import numpy as np
from scipy.spatial import KDTree

from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError
from headcount.service.site import Sensor

PEOPLE_PER_M2_AT_ONE_FT2 = 10.7639
FT2_PER_PERSON = {
    "walkway": (35, 25, 15, 10, 5),
    "stairs": (20, 15, 10, 7, 4),
    "queue": (13, 10, 7, 3, 2),
}
PATCH_M2 = 4.0


def grade_limits(kind: str) -> list[float]:
    """The most people per square metre of grades A to E."""
    return [PEOPLE_PER_M2_AT_ONE_FT2 / area for area in FT2_PER_PERSON[kind]]


def grade(people_per_m2: float, kind: str) -> str:
    return "ABCDEF"[bisect_left(grade_limits(kind), people_per_m2)]


class Place:
    """The part of the picture that a sensor counts: its polygon, else its ground, else all."""

    def __init__(self, sensor: Sensor) -> None:
        self.outline = np.array(sensor.polygon, np.float32) if sensor.polygon else None
        self.area_m2: float | None = None
        if self.outline is not None and _crosses_itself(self.outline):
            raise HeadcountError("its polygon crosses itself. List the corners in turn around it.")
        if sensor.ground:
            pixels = np.array(sensor.ground.pixels, np.float32)
            self._to_ground = _homography(pixels, np.array(sensor.ground.metres, np.float32))
            corners = np.array(sensor.polygon or cv2.convexHull(pixels)[:, 0], np.float32)
            depths = np.column_stack([corners, np.ones(len(corners))]) @ self._to_ground[2]
            self.outline, self.area_m2 = corners, cv2.contourArea(self._on_ground(corners))
            if depths.min() * depths.max() <= 0 or not self.area_m2:
                raise HeadcountError(
                    "its polygon has no area on the ground, or crosses the horizon. "
                    "Check that the ground's pixels and metres are in the same order."
                )

    def check_within(self, size: tuple[int, int]) -> None:
        if self.outline is not None:
            in_view = cv2.contourArea(np.clip(self.outline, 0, size).astype(np.float32))
            if in_view <= cv2.contourArea(self.outline) / 2:
                raise HeadcountError(
                    f"Its polygon or ground lies mostly outside the picture, which is {size[0]} × "
                    f"{size[1]} pixels. Draw it again."
                )

    def inside(self, points: Floats) -> Floats:
        if self.outline is None:
            return points
        return points[[cv2.pointPolygonTest(self.outline, p, False) >= 0 for p in points.tolist()]]

    def peak_per_m2(self, points: Floats) -> float | None:
        """In the fullest round patch of 4 m² that has someone at its middle."""
        if self.area_m2 is None or len(points) == 0:
            return self.area_m2 and 0.0
        places, radius_m = self._on_ground(points), math.sqrt(PATCH_M2 / math.pi)
        return float(
            KDTree(places).query_ball_point(places, radius_m, return_length=True).max() / PATCH_M2
        )

    def _on_ground(self, points: Floats) -> Floats:
        return np.asarray(cv2.perspectiveTransform(points[None].astype("f4"), self._to_ground)[0])


def _crosses_itself(corners: Floats) -> bool:
    starts, ends = corners @ [1, 1j], np.roll(corners, -1, axis=0) @ [1, 1j]
    first, last = (((p[:, None] - starts) * (ends - starts).conj()).imag for p in (starts, ends))
    straddles = first * last < 0
    return bool((straddles & straddles.T).any())


def _homography(pixels: Floats, metres: Floats) -> Floats:
    for three in (*combinations(pixels, 3), *combinations(metres, 3)):
        if cv2.contourArea(np.array(three)) < 1e-3:
            raise HeadcountError("no three of its ground points may lie in a line.")
    return np.asarray(cv2.getPerspectiveTransform(pixels, metres), float)
