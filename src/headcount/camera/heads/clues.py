"""What surrounds each peak, in both looks. Stored judges depend on these values and their order."""

import cv2
import numpy as np

from headcount.camera.heads.cells import SURE, Cells
from headcount.core.arrays import Floats, Integers

CLUES = 28
LARGE_HEAD_CELLS = 7
SAME_HEAD_REACH, SAME_HEAD_RATIO = 0.45, 2.5
REACHES_HEADS = np.array([0.35, 0.7, 1.4, 3.0])
ROW_SPREAD = 0.1


def with_large_heads(cells: Cells, glance: Cells) -> Cells:
    """A head near the camera is too large for the close look, and plain at a glance."""
    chance, peaks, marks = cells.chance.copy(), cells.peaks.copy(), cells.marks.copy()
    large = glance.peaks & (glance.marks[..., 2] > LARGE_HEAD_CELLS * cells.cell_px[0])
    for mark, sure in zip(glance.marks[large], glance.chance[large], strict=True):
        at, others = np.argwhere(peaks), marks[peaks]
        smaller, larger = np.minimum(others[:, 2], mark[2]), np.maximum(others[:, 2], mark[2])
        near = np.hypot(*(others[:, :2] - mark[:2]).T) < SAME_HEAD_REACH * larger
        same = tuple(at[near & (larger < SAME_HEAD_RATIO * smaller)].T)
        cell = tuple(_cell_of(mark[:2], cells))
        if sure > chance[same].max(initial=chance[cell] * peaks[cell]):
            peaks[same] = False
            chance[cell], peaks[cell], marks[cell] = sure, True, mark
    return cells._replace(chance=chance, peaks=peaks, marks=marks)


def clues(merged: Cells, cells: Cells, glance: Cells) -> Floats:
    """A row for each peak of `merged`."""
    chance, marks = merged.chance[merged.peaks], merged.marks[merged.peaks]
    x, y, size = (marks[:, :3] / cells.cell_px[[0, 1, 0]]).T
    rows, columns = cells.chance.shape
    to_edges = np.array([np.minimum(x, columns - x), y, rows - y]) / size
    whole = np.log1p((chance > SURE).sum()), chance.max(initial=0)
    clear_share = (chance > 0.55).sum() / (1 + (chance > 0.25).sum())
    return np.column_stack(
        [
            chance,
            chance - cells.chance[merged.peaks],
            np.log(size),
            np.log(cells.nearby_density[merged.peaks] + 1e-4),
            *np.minimum(to_edges, 2),
            *_beside_its_row(np.nonzero(merged.peaks)[0], rows, np.log(size), chance),
            *_sums_around(marks, cells, cells.density),
            *_sums_around(marks, cells, cells.peaks * cells.chance**2),
            *_sums_around(marks, glance, glance.density),
            *_sums_around(marks, glance, glance.peaks * glance.chance**2),
            np.tile([*whole, clear_share], (len(marks), 1)),
        ]
    )


def _cell_of(points: Floats, look: Cells) -> Integers:
    """(row, column) of each (x, y)."""
    last = np.subtract(look.chance.shape, 1)
    return np.clip((points / look.cell_px)[..., ::-1].astype(int), 0, last)


def _sums_around(marks: Floats, look: Cells, values: Floats) -> Floats:
    """(reaches, marks): logarithms of sums over squares."""
    totals = cv2.integral(values, sdepth=cv2.CV_64F)
    reach_px = REACHES_HEADS[:, None, None] * marks[:, 2:]
    top, left = _cell_of(marks[:, :2] - reach_px, look).transpose(2, 0, 1)
    bottom, right = _cell_of(marks[:, :2] + reach_px, look).transpose(2, 0, 1) + 1
    sums = totals[bottom, right] - totals[top, right] - totals[bottom, left] + totals[top, left]
    return np.log(sums + 0.05)


def _beside_its_row(row: Integers, rows: int, log_size: Floats, chance: Floats) -> list[Floats]:
    """Heads at one height in a picture are about one size: how far off is this, among how many?"""
    weight = np.maximum(chance - SURE, 0)

    def of_others(values: Floats) -> Floats:
        by_row = np.bincount(row, values, rows).astype(float)
        apart = np.arange(1 - rows, rows) / (ROW_SPREAD * rows)
        return np.convolve(by_row, np.exp(-(apart**2) / 2), "valid")[row] - values

    company = of_others(weight)
    return [
        (of_others(weight * log_size) - company * log_size) / (company + 0.05),
        np.log1p(company),
    ]
