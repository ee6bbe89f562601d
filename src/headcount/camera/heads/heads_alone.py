"""Stored models that have no network for bodies count by heads alone, as they always did.

Their ranges were measured with the rules here, so none of these may change.
"""

from headcount.camera.heads.maps import (
    SMALLEST_HEAD_PX,
    Blend,
    HeadMaps,
    NetworkRunner,
    coarse_scale,
)
from headcount.camera.heads.rescoring import Rescorer, peak_features, with_large_heads
from headcount.camera.heads.scaling import fine_scale
from headcount.core.arrays import Bytes
from headcount.core.boxes import from_centres
from headcount.core.results import Detections

# A peak with even odds is a clear head. A real group nearly always has one, and foliage seldom.
CLEAR_PROBABILITY = 0.5

# From this count, the network itself must give a clear peak, before any rescoring.
FEWEST_IN_A_GROUP = 3

# From this count, a crowd that the coarse pass does not see needs a peak of this probability.
FEWEST_IN_A_CROWD = 25
CLEAR_PROBABILITY_IN_A_CROWD = 0.7

# A crowd of this many, whose typical head is under this many cells, is undercounted. Its fine pass
# is repeated at this many times the scale.
FEWEST_IN_A_DISTANT_CROWD = 500
SMALL_HEAD_CELLS = 1.5
DISTANT_CROWD_ZOOM = 1.35


class HeadsAloneDetector:
    """Finds and counts the heads in one picture at a time. `network` is an ONNX graph."""

    def __init__(self, network: bytes, blend: Blend, rescorer: Rescorer | None) -> None:
        self._runner, self._blend, self._rescorer = NetworkRunner(network), blend, rescorer

    def __call__(self, rgb: Bytes) -> Detections:
        """Returns the heads in an RGB picture, the most probable first, in its pixels."""
        fine, coarse = self.passes(rgb)
        maps = self.rescored(fine, coarse)
        people, (centre_boxes, ranks) = maps.people(self._blend), maps.ranked(self._blend)
        boxes = from_centres(centre_boxes)
        if _is_a_pattern(round(people), maps, fine, coarse):
            return Detections(boxes, ranks, people=0, too_faint=round(people))
        too_small = round(people) > 0 and (maps.head_px() or 0) < SMALLEST_HEAD_PX
        return Detections(boxes, ranks, people=people, too_small=too_small)

    def passes(self, rgb: Bytes) -> tuple[HeadMaps, HeadMaps]:
        """Returns the maps of the fine pass, and of the coarse pass that chose its scale."""
        height, width, _ = rgb.shape
        coarse = self._runner.pass_at(rgb, coarse_scale(width, height))
        scale = fine_scale(width, height, coarse.head_px())
        fine = self._runner.pass_at(rgb, scale)
        # A model without a rescorer had its ranges measured with a single fine pass.
        if self._rescorer and _is_a_distant_crowd(fine):
            fine = self._runner.pass_at(rgb, DISTANT_CROWD_ZOOM * scale)
        return fine, coarse

    def rescored(self, fine: HeadMaps, coarse: HeadMaps) -> HeadMaps:
        """Returns the fine pass, with a rescorer's large heads and probabilities if it has one."""
        if self._rescorer is None:
            return fine
        merged = with_large_heads(fine, coarse)
        rows = peak_features(merged, fine, coarse)
        merged.probability[merged.peaks] = self._rescorer.probabilities(rows)
        return merged._replace(rescored=True)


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
