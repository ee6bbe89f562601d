"""The network's maps of one look at a picture, and the count that they give."""

from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.heads.geometry import CELL_PX, Map
from headcount.core.arrays import Booleans, Floats

SURE = 0.3
LEAST_CANDIDATE = 0.05
NEIGHBOURHOOD_CELLS = 4.0
RAMP_SLOPE = 0.7


class Blend(NamedTuple):
    """How maps become a count. Peaks are right in sparse places, and density in crowded ones.

    `crowded` is the heads per cell at which the two weigh the same.
    """

    threshold: float = 0.35
    crowded: float = 0.02
    density_gain: float = 1.0


class Cells(NamedTuple):
    """One value per cell. `marks` and `cell_px` are in pixels of the picture that was given."""

    density: Floats
    chance: Floats
    peaks: Booleans
    nearby_density: Floats
    marks: Floats
    cell_px: Floats
    judged: bool = False

    def crowding(self, blend: Blend) -> Floats:
        steep = (self.nearby_density / blend.crowded) ** 3
        return steep / (1 + steep)

    def people(self, blend: Blend) -> float:
        crowding = self.crowding(blend)
        excess = self.chance[self.peaks] / blend.threshold - 1
        # A judge's chances are true odds, so that two doubtful heads can make one.
        shares = np.clip(0.5 + RAMP_SLOPE * excess, 0, 1) if self.judged else excess > 0
        found = ((1 - crowding[self.peaks]) * shares).sum()
        return float(found + blend.density_gain * (crowding * self.density).sum())

    def head_px(self) -> float | None:
        """The size of the typical head, if any is seen."""
        sure = self.peaks & (self.chance > SURE)
        return median(self.marks[sure, 2].tolist()) if sure.any() else None


def cells_of(maps: Floats, cell_px: Floats) -> Cells:
    density = np.exp(np.minimum(maps[Map.LOG_DENSITY], 5))
    chance = 1 / (1 + np.exp(np.minimum(-maps[Map.CENTRE_LOGIT], 50)))
    rows, columns = np.indices(chance.shape, np.float32) + 0.5
    size = np.exp(np.minimum(maps[Map.LOG_SIZE], 7)) / CELL_PX
    marks = np.dstack([columns + maps[Map.OFFSET_X], rows + maps[Map.OFFSET_Y], size, size])
    peaks = _one_per_head(chance, marks)
    marks *= np.tile(cell_px, 2)
    nearby = np.asarray(cv2.GaussianBlur(density, (0, 0), NEIGHBOURHOOD_CELLS), np.float32)
    return Cells(density, chance, peaks, nearby, marks, cell_px)


def _one_per_head(chance: Floats, marks: Floats) -> Booleans:
    """Local maxima, less those on a head that a stronger one found. A large head has several."""
    peaks = (chance == cv2.dilate(chance, np.ones((3, 3), np.uint8))) & (chance > LEAST_CANDIDATE)
    at = np.argwhere(peaks)[np.argsort(-chance[peaks], kind="stable")]
    found, kept = marks[tuple(at.T)], np.ones(len(at), bool)
    for index, (x, y, size, _) in enumerate(found):
        if kept[index]:
            weaker = found[index + 1 :]
            reach = max(0.4 * size, 0.7)
            kept[index + 1 :] &= (weaker[:, 0] - x) ** 2 + (weaker[:, 1] - y) ** 2 > reach**2
    peaks[tuple(at[~kept].T)] = False
    return peaks
