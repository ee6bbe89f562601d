"""In a distant view, such as a beach from a drone, people are too small to show a head.

A third network looks for them whole. It takes many a speck for a person, so it runs only where the
scene looks distant, and is believed only as far as both agree.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headcount.camera.heads.changes import FixedCamera
from headcount.camera.heads.doubt import range_ends
from headcount.camera.heads.evidence import APPEARANCE, Evidence
from headcount.camera.heads.maps import Blend, HeadMaps, NetworkRunner
from headcount.camera.heads.scaling import fine_scale
from headcount.core.arrays import Arrays, Bytes, Floats
from headcount.core.boxes import from_centres
from headcount.core.model import check_shapes
from headcount.core.results import Detections

# A view is not distant if its typical head is wider than this many cells of the fine pass.
LARGEST_HEAD_CELLS = 2.5

# Specks give many peaks, but few above this multiple of the threshold. From 1.25 to 1.5 tell
# held-out views apart equally well, and 2 misses many a beach.
CLEAR_THRESHOLDS = 1.5

# A view that is barely in doubt gets this share of the margins. With less, they hold too few of the
# held-out views that are in doubt.
LEAST_MARGIN_SHARE = 0.5

# The network gives the side of a square as large as a person's box. In such sides, their head is
# this wide, and this far above their middle.
HEAD_SIZE = 0.2
HEAD_RISE = 0.6


class Distance(NamedTuple):
    """Holds what held-out videos taught. Model files store the arrays under these names.

    `scene` weighs a picture's appearance, and ends with a bias, to a sum that is over 0 if the view
    may be distant. `sureness` weighs its `signs` to a sum that is over 0 if the reading is in
    doubt, and over 1 if the network's count stands. `threshold` is the probability from which its
    peak is a person. `margins` are the logarithms of the ratios from that count to each end.
    """

    scene: Floats
    sureness: Floats
    threshold: Floats
    margins: Floats

    def scene_sum(self, appearance: Floats) -> float:
        """Returns how much a picture looks like a distant view."""
        return float(np.r_[appearance, 1] @ self.scene)

    def is_worth_a_look(self, evidence: Evidence) -> bool:
        """Tells whether the view may be distant."""
        return evidence.head_cells < LARGEST_HEAD_CELLS and self.scene_sum(evidence.appearance) > 0

    def signs(self, evidence: Evidence, maps: HeadMaps) -> Floats:
        """Returns the signs of a distant view, given the third network's maps."""
        clear = (maps.probability[maps.peaks] > CLEAR_THRESHOLDS * self.threshold).sum()
        found_anew = max(clear - evidence.people, 0)
        return np.array([self.scene_sum(evidence.appearance), math.log1p(found_anew), 1])


def distant_pass(runner: NetworkRunner, rgb: Bytes, camera: FixedCamera | None = None) -> HeadMaps:
    """Returns the third network's maps, whose peaks are the middles of whole people."""
    scale = fine_scale(rgb.shape[1], len(rgb), None)
    return camera.pass_at(runner.maps, rgb, scale) if camera else runner.pass_at(rgb, scale)


class DistantCounter:
    """Mends what the other networks found in a distant view. Bad arrays raise ValueError."""

    def __init__(self, arrays: Arrays) -> None:
        shapes = {"scene": "biased", "sureness": "signs", "threshold": "", "margins": "ends"}
        check_shapes(arrays, shapes | {"network": "bytes"}, biased=APPEARANCE + 1, signs=3, ends=2)
        if arrays["threshold"] <= 0 or arrays["margins"].min() < 0:
            raise ValueError("its threshold or a margin for distant views is too low")
        self._distance = Distance(*(arrays[name] for name in Distance._fields))
        self._runner = NetworkRunner(arrays["network"].tobytes())

    def __call__(
        self, rgb: Bytes, evidence: Evidence, found: Detections, camera: FixedCamera | None = None
    ) -> Detections:
        distance, blend = self._distance, Blend(float(self._distance.threshold))
        if not distance.is_worth_a_look(evidence):
            return found
        people = (maps := distant_pass(self._runner, rgb, camera)).people(blend)
        least, most = found.bounds or (evidence.people, evidence.people)
        if (sureness := distance.signs(evidence, maps) @ distance.sureness) <= 0:
            # What it found may still be people, and such a view is never a clear one of nobody.
            return replace(found, bounds=(least, max(most, people + 1)))
        margins = distance.margins * np.interp(sureness, (0, 1), (LEAST_MARGIN_SHARE, 1))
        low, high = range_ends(np.array(people), margins).tolist()
        if sureness < 1 or people <= evidence.people:
            return replace(found, bounds=(min(least, low), max(most, high)), unfamiliar=True)
        centre_boxes, ranks = maps.ranked(blend)
        heads = centre_boxes * [1, 1, HEAD_SIZE, HEAD_SIZE]
        heads[:, 1] -= HEAD_RISE * centre_boxes[:, 3]
        bounds = low, max(most, high)
        return Detections(
            from_centres(heads),
            ranks,
            people=people,
            too_small=True,
            bounds=bounds,
            unfamiliar=True,
        )
