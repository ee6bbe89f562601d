"""Photos with a mark on every head: what camera methods train on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from headcount.camera.frame import Frame
from headcount.camera.photos import read_photo
from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label, by_file
from headcount.core.sources import InMemory

# This share of a photo's marks may lie more than this share of its size outside it.
OUTSIDE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class MarkedPhoto:
    """A photo whose `marks` have a row for each head or person: x, y, width and height.

    x and y are the centre, and an unknown size is NaN. Photos of one `scene` are alike, and
    training gives each scene its own share of the time.
    """

    path: Path
    marks: Floats
    scene: str = ""
    held: InMemory | None = None

    def read(self, enough_pixels: float = math.inf) -> Frame:
        """Returns the picture, from memory if it is `held` there, and otherwise from `path`."""
        return read_photo(self.held or self.path, enough_pixels=enough_pixels)

    def label(self) -> Label:
        marks = tuple(map(tuple, self.marks.tolist()))
        return Label(path=self.path, count=len(marks), marks=marks, table=self.scene)


def one_per_picture(labels: Sequence[Label]) -> list[Label]:
    """Returns the rows of each photo, or of each span of a video, as one label with a count."""
    merged: list[Label] = []
    for rows in by_file(labels).values():
        spans: dict[tuple[float, float | None], list[Label]] = {}
        for row in rows:
            spans.setdefault((row.start_s, row.end_s), []).append(row)
        merged += map(_merged, spans.values())
    return merged


def marked_photo(label: Label) -> MarkedPhoto:
    """Reads the photo once, so that a bad one stops training before it starts."""
    if label.count and not label.marks:
        raise label.error("it has a count but no marks. Give a row with x and y for each head.")
    try:
        size = np.array(read_photo(label.source, enough_pixels=1e4).size)
    except HeadcountError as error:
        raise label.error(str(error)) from error
    marks = np.array(label.marks, float).reshape(-1, 4)
    outside = (np.abs(marks[:, :2] / size - 0.5) > 0.5 + OUTSIDE_SHARE).any(axis=1)
    if outside.sum() > OUTSIDE_SHARE * len(marks) or (len(marks) and marks[:, :2].max() <= 1):
        raise label.error(
            f"its marks do not fit {label.path.name}, which is {size[0]} × {size[1]} pixels. "
            "Give each head's centre in pixels of the upright photo."
        )
    return MarkedPhoto(label.path, marks, "people" if len(marks) else "empty", label.held)


def _merged(rows: Sequence[Label]) -> Label:
    # A labels file named twice, or a row pasted twice, is not two heads in one place.
    unique = {repr(mark): mark for row in rows if row.table == rows[0].table for mark in row.marks}
    marks = tuple(sorted(unique.values()))
    count = len(marks) or rows[0].true_count
    for row in rows:
        if row.count not in (None, count) and not (row.count == 1 and row.marks):
            raise row.error(f"count is {row.count}, but this picture's other rows make it {count}.")
    return replace(rows[0], count=count, marks=marks)
