"""From a picture to its heads: choose a scale, run the network, and read its maps."""

from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.detector import Sighting
from headcount.camera.frame import scaled
from headcount.camera.heads.geometry import CELL_PX, Map, glance_scale, working_scale
from headcount.camera.heads.maps import Runner
from headcount.core.arrays import Booleans, Bytes, Floats

SURE = 0.3
LEAST_CANDIDATE = 0.05
NEIGHBOURHOOD_CELLS = 4.0
SMALLEST_HEAD_PX = 7.0
FEWEST_IN_A_GROUP, CLEAR = 3, 0.5
FEWEST_IN_A_CROWD, CLEAR_IN_A_CROWD = 25, 0.7


class Blend(NamedTuple):
    """How maps become a count. Peaks are right in sparse places, and density in crowded ones.

    `crowded` is the heads per cell at which the two weigh the same.
    """

    threshold: float = 0.35
    crowded: float = 0.02
    density_gain: float = 1.0


class Cells(NamedTuple):
    """One value per cell. `marks` is in pixels of the picture that was given."""

    density: Floats
    chance: Floats
    peaks: Booleans
    nearby_density: Floats
    marks: Floats

    def crowding(self, blend: Blend) -> Floats:
        steep = (self.nearby_density / blend.crowded) ** 3
        return steep / (1 + steep)

    def people(self, blend: Blend) -> float:
        crowding = self.crowding(blend)
        found = (1 - crowding)[self.peaks & (self.chance > blend.threshold)].sum()
        return float(found + blend.density_gain * (crowding * self.density).sum())

    def head_px(self) -> float | None:
        """The size of the typical head, if any is seen."""
        sure = self.peaks & (self.chance > SURE)
        return median(self.marks[sure, 2].tolist()) if sure.any() else None


class HeadFinder:
    def __init__(self, network: bytes, blend: Blend) -> None:
        self._runner, self._blend = Runner(network), blend

    def __call__(self, rgb: Bytes) -> Sighting:
        glance, cells = self._looks(rgb)
        # In a crowd, heads outnumber peaks, and the cells beside a peak stand in for the rest.
        rank = np.where(cells.peaks, 1, 0.5 * cells.crowding(self._blend)) * cells.chance
        people = cells.people(self._blend)
        candidates = max(int((rank > LEAST_CANDIDATE).sum()), round(people))
        best = np.argsort(-rank, axis=None, kind="stable")[:candidates]
        head_px = cells.head_px()
        too_small = round(people) > 0 and (head_px or 0) < SMALLEST_HEAD_PX
        marks = cells.marks.reshape(-1, 4)[best].astype(float)
        if _is_a_pattern(round(people), cells, glance):
            return Sighting(0, marks, doubtful=round(people))
        return Sighting(people, marks, too_small)

    def cells(self, rgb: Bytes) -> Cells:
        return self._looks(rgb)[1]

    def _looks(self, rgb: Bytes) -> tuple[Cells, Cells]:
        """A glance at a small copy, and a look at the scale that it suggests."""
        height, width, _ = rgb.shape
        glance = self._cells_at(rgb, glance_scale(width, height))
        scale = working_scale(width, height, glance.head_px())
        return glance, self._cells_at(rgb, scale)

    def _cells_at(self, rgb: Bytes, scale: float) -> Cells:
        seen = scaled(rgb, scale)
        maps = self._runner.maps(seen)
        density = np.exp(np.minimum(maps[Map.LOG_DENSITY], 5))
        chance = 1 / (1 + np.exp(np.minimum(-maps[Map.CENTRE_LOGIT], 50)))
        rows, columns = np.indices(chance.shape, np.float32) + 0.5
        size = np.exp(np.minimum(maps[Map.LOG_SIZE], 7)) / CELL_PX
        marks = np.dstack([columns + maps[Map.OFFSET_X], rows + maps[Map.OFFSET_Y], size, size])
        peaks = _one_per_head(chance, marks)
        marks *= CELL_PX * np.tile(np.divide(rgb.shape[1::-1], seen.shape[1::-1]), 2)
        nearby = np.asarray(cv2.GaussianBlur(density, (0, 0), NEIGHBOURHOOD_CELLS), np.float32)
        return Cells(density, chance, peaks, nearby, marks)


def _is_a_pattern(people: int, cells: Cells, glance: Cells) -> bool:
    """A real group nearly always has one clear head, and foliage seldom does.

    Gravel has so many stones that one may pass. But from afar it is plain, and a crowd seldom is.
    """
    if people >= FEWEST_IN_A_CROWD and round(glance.density.sum()) == 0:
        return bool(cells.chance.max() < CLEAR_IN_A_CROWD)
    return bool(people >= FEWEST_IN_A_GROUP and cells.chance.max() < CLEAR)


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
