"""From a picture to its heads: choose a scale, run the network, and read its maps."""

import numpy as np

from headcount.camera.frame import scaled
from headcount.camera.heads.cells import LEAST_CANDIDATE, Blend, Cells, cells_of
from headcount.camera.heads.geometry import CELL_PX, glance_scale, working_scale
from headcount.camera.heads.judge import Judge
from headcount.camera.heads.maps import Runner
from headcount.core.arrays import Bytes
from headcount.core.boxes import from_centres
from headcount.core.results import Detections

SMALLEST_HEAD_PX = 7.0
FEWEST_IN_A_GROUP, CLEAR = 3, 0.5
FEWEST_IN_A_CROWD, CLEAR_IN_A_CROWD = 25, 0.7
FEWEST_IN_A_THRONG, SMALL_HEAD_CELLS, CLOSER = 500, 1.5, 1.35


class HeadFinder:
    def __init__(self, network: bytes, blend: Blend, judge: Judge | None) -> None:
        self._runner, self._blend, self._judge = Runner(network), blend, judge

    def __call__(self, rgb: Bytes) -> Detections:
        close, glance = self.looks(rgb)
        cells = self.verdict(close, glance)
        # In a crowd, heads outnumber peaks, and the cells beside a peak stand in for the rest.
        rank = np.where(cells.peaks, 1, 0.5 * cells.crowding(self._blend)) * cells.chance
        people = cells.people(self._blend)
        candidates = max(int((rank > LEAST_CANDIDATE).sum()), round(people))
        best = np.argsort(-rank, axis=None, kind="stable")[:candidates]
        head_px = cells.head_px()
        too_small = round(people) > 0 and (head_px or 0) < SMALLEST_HEAD_PX
        boxes, scores = from_centres(cells.marks.reshape(-1, 4)[best]), rank.ravel()[best]
        if _is_a_pattern(round(people), cells, close, glance):
            return Detections(boxes, scores, people=0, too_faint=round(people))
        return Detections(boxes, scores, people=people, too_small=too_small)

    def looks(self, rgb: Bytes) -> tuple[Cells, Cells]:
        """A close look, and the glance at a small copy that suggested its scale."""
        height, width, _ = rgb.shape
        glance = self._cells_at(rgb, glance_scale(width, height))
        scale = working_scale(width, height, glance.head_px())
        close = self._cells_at(rgb, scale)
        # A model without a judge had its ranges measured on one close look.
        if self._judge and _is_a_far_throng(close):
            close = self._cells_at(rgb, CLOSER * scale)
        return close, glance

    def verdict(self, close: Cells, glance: Cells) -> Cells:
        return self._judge.judged(close, glance) if self._judge else close

    def _cells_at(self, rgb: Bytes, scale: float) -> Cells:
        seen = scaled(rgb, scale)
        cell_px = CELL_PX * np.divide(rgb.shape[1::-1], seen.shape[1::-1])
        return cells_of(self._runner.maps(seen), cell_px)


def _is_a_far_throng(close: Cells) -> bool:
    """Its heads run together, and are undercounted."""
    small = (close.head_px() or 0) < SMALL_HEAD_CELLS * close.cell_px[0]
    return bool(small and close.density.sum() >= FEWEST_IN_A_THRONG)


def _is_a_pattern(people: int, verdict: Cells, close: Cells, glance: Cells) -> bool:
    """A real group nearly always has one clear head, and foliage seldom does."""
    # Faint density adds up over a large picture, though the judge believes none of its peaks.
    if verdict.judged and people > 1 and verdict.chance[verdict.peaks].max(initial=0) < CLEAR:
        return True
    # Gravel has so many stones that one may pass. But from afar it is plain, and a crowd seldom is.
    if people >= FEWEST_IN_A_CROWD and round(glance.density.sum()) == 0:
        return bool(close.chance.max() < CLEAR_IN_A_CROWD)
    return bool(people >= FEWEST_IN_A_GROUP and close.chance.max() < CLEAR)
