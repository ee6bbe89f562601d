"""This is the path from a picture to its count of heads.

A coarse pass of the network chooses the scale of a fine pass. The fine pass's peaks are rescored
and blended with its density, and a count that comes from a mere pattern is rejected.
"""

import numpy as np

from headcount.camera.frame import scaled
from headcount.camera.heads.maps import (
    CELL_PX,
    LEAST_PEAK_PROBABILITY,
    Blend,
    HeadMaps,
    NetworkRunner,
    coarse_scale,
    decode_maps,
    fine_scale,
)
from headcount.camera.heads.rescoring import Rescorer
from headcount.core.arrays import Bytes
from headcount.core.boxes import from_centres
from headcount.core.results import Detections

# If the typical head is smaller than this, the reading is flagged `poor_view`.
SMALLEST_HEAD_PX = 7.0

# A cell that is no peak ranks as a detection by this share of its probability at most.
OFF_PEAK_WEIGHT = 0.5

# A peak with even odds is a clear head. A real group nearly always has one, and foliage seldom.
CLEAR_PROBABILITY = 0.5

# From this count, the network itself must give a clear peak, before any rescoring.
FEWEST_IN_A_GROUP = 3

# From this count, a crowd that the coarse pass does not see needs a peak of this probability. The
# rule was prompted by a test photo of railway gravel.
FEWEST_IN_A_CROWD = 25
CLEAR_PROBABILITY_IN_A_CROWD = 0.7

# A crowd of this many, whose typical head is under this many cells, is undercounted. Its fine pass
# is repeated at this many times the scale, which lowers the error on ShanghaiTech A.
FEWEST_IN_A_DISTANT_CROWD = 500
SMALL_HEAD_CELLS = 1.5
DISTANT_CROWD_ZOOM = 1.35


class HeadDetector:
    """Finds and counts the heads in one picture at a time. `network` is an ONNX graph."""

    def __init__(self, network: bytes, blend: Blend, rescorer: Rescorer | None) -> None:
        self._runner, self._blend, self._rescorer = NetworkRunner(network), blend, rescorer

    def __call__(self, rgb: Bytes) -> Detections:
        """Returns the heads in an RGB picture, the most probable first, in its pixels."""
        fine, coarse = self.passes(rgb)
        maps = self.rescored(fine, coarse)
        # In a crowd, heads outnumber peaks, and the cells beside a peak stand in for the rest.
        weights = np.where(maps.peaks, 1, OFF_PEAK_WEIGHT * maps.crowding(self._blend))
        rank = weights * maps.probability
        people = maps.people(self._blend)
        candidates = max(int((rank > LEAST_PEAK_PROBABILITY).sum()), round(people))
        best = np.argsort(-rank, axis=None, kind="stable")[:candidates]
        head_px = maps.head_px()
        too_small = round(people) > 0 and (head_px or 0) < SMALLEST_HEAD_PX
        boxes, scores = from_centres(maps.centre_boxes.reshape(-1, 4)[best]), rank.ravel()[best]
        if _is_a_pattern(round(people), maps, fine, coarse):
            return Detections(boxes, scores, people=0, too_faint=round(people))
        return Detections(boxes, scores, people=people, too_small=too_small)

    def passes(self, rgb: Bytes) -> tuple[HeadMaps, HeadMaps]:
        """Returns the maps of the fine pass, and of the coarse pass that chose its scale."""
        height, width, _ = rgb.shape
        coarse = self._maps_at(rgb, coarse_scale(width, height))
        scale = fine_scale(width, height, coarse.head_px())
        fine = self._maps_at(rgb, scale)
        # A model without a rescorer had its ranges measured with a single fine pass.
        if self._rescorer and _is_a_distant_crowd(fine):
            fine = self._maps_at(rgb, DISTANT_CROWD_ZOOM * scale)
        return fine, coarse

    def rescored(self, fine: HeadMaps, coarse: HeadMaps) -> HeadMaps:
        """Returns the maps to count from: rescored, or the fine pass if there is no rescorer."""
        return self._rescorer.rescore(fine, coarse) if self._rescorer else fine

    def _maps_at(self, rgb: Bytes, scale: float) -> HeadMaps:
        """Returns the maps of one pass over the picture, scaled by this factor."""
        resized = scaled(rgb, scale)
        cell_px = CELL_PX * np.divide(rgb.shape[1::-1], resized.shape[1::-1])
        return decode_maps(self._runner.maps(resized), cell_px)


def _is_a_distant_crowd(fine: HeadMaps) -> bool:
    """Tells whether the heads are so many and so small that they run together."""
    small = (fine.head_px() or 0) < SMALL_HEAD_CELLS * fine.cell_px[0]
    return bool(small and fine.density.sum() >= FEWEST_IN_A_DISTANT_CROWD)


def _is_a_pattern(people: int, maps: HeadMaps, fine: HeadMaps, coarse: HeadMaps) -> bool:
    """Tells whether a count comes from a texture such as foliage, by the lack of a clear head."""
    # Faint density adds up over a large picture, though the rescorer rejects all its peaks.
    best_peak = maps.probability[maps.peaks].max(initial=0)
    if maps.rescored and people > 1 and best_peak < CLEAR_PROBABILITY:
        return True
    # Gravel has so many stones that one may pass. But from afar it is plain, and a crowd seldom is.
    if people >= FEWEST_IN_A_CROWD and round(coarse.density.sum()) == 0:
        return bool(fine.probability.max() < CLEAR_PROBABILITY_IN_A_CROWD)
    return bool(people >= FEWEST_IN_A_GROUP and fine.probability.max() < CLEAR_PROBABILITY)
