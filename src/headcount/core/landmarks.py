"""This module reads landmarks: the points on one person's body over time."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError
from headcount.core.tables import Row, read_table

# The distance that is assumed between a person's pupils. It turns pixels into metres.
PUPILS_M = 0.06336
# MediaPipe's visibility runs from 0 to 1. Below this, a point is more likely hidden than seen.
LEAST_VISIBILITY = 0.5
EYES = ("left_eye", "right_eye")
# A frame rate is above 2 and below 500 a second, which tells seconds from milliseconds.
LONGEST_STEP_S = 0.5
# Coordinates of the eyes below this are shares of the picture, which may pass 1, and not pixels.
LARGEST_SHARE = 3
# A turned head looks narrower and never wider, so the scale comes from a high quantile.
PUPILS_QUANTILE = 0.75


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Holds one person's points at each time.

    `points_m` has the shape (frames, points, 2), in the plane of the picture, and is NaN where a
    point is unseen.
    """

    time_s: Floats
    points_m: Floats


def read_landmarks(path: Path, *, aspect: float) -> Landmarks:
    """Reads a table with MediaPipe's columns. `aspect` is the video's width over its height."""
    joints: list[str] = []
    times, frames = list[float](), []
    for row in read_table(path, key="time", aliases={}, allow_repeats=True):
        joints = joints or _joints(path, row)
        if (time := row.number("time")) is None or (times and time < times[-1]):
            raise row.error("its time is missing, or before that of the row above.")
        times.append(time)
        frames.append([_point(row, joint) for joint in joints])
    points = np.reshape(frames, (len(frames), len(joints), 2))
    seen = np.isfinite(points[:, :2]).all(axis=(1, 2)) if frames else np.zeros(0, bool)
    if seen.sum() < 2:
        raise HeadcountError(f"{path} shows nobody: both eyes must be visible, to give the scale.")
    if np.abs(points[seen, :2]).max() < LARGEST_SHARE:
        points *= [aspect, 1]
    pupils = np.quantile(np.linalg.norm(points[seen, 0] - points[seen, 1], axis=1), PUPILS_QUANTILE)
    if pupils == 0:
        raise HeadcountError(f"{path} has both eyes in one place, so it gives no scale.")
    time_s = np.array(times) / (1000 if np.median(np.diff(times)) > LONGEST_STEP_S else 1)
    return Landmarks(time_s - time_s[0], points * PUPILS_M / pupils)


def _joints(path: Path, row: Row) -> list[str]:
    """Returns the names of the table's joints, eyes first, and refuses one that lacks a column."""
    named = [name.partition("_") for name in row.cells]
    joints = [*dict.fromkeys([*EYES, *(j for axis, _, j in named if axis in ("x", "y"))])]
    needed = ["x", "y"] + ["visibility"] * any(axis == "visibility" for axis, _, _ in named)
    for column in (f"{axis}_{joint}" for joint in joints for axis in needed):
        if column not in row.cells:
            raise HeadcountError(f"{path} has no column {column.upper()}. Export it again.")
    return joints


def _point(row: Row, joint: str) -> list[float]:
    """Returns a joint's x and y in one row, or NaNs if it is missing or hidden."""
    x, y, visibility = (
        None if row.text(name).lower() == "nan" else row.number(name)
        for name in (f"x_{joint}", f"y_{joint}", f"visibility_{joint}")
    )
    hidden = visibility is not None and visibility < LEAST_VISIBILITY
    return [math.nan] * 2 if x is None or y is None or hidden else [x, y]
