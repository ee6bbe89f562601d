"""From a picture to a box for each person, by the `people` network."""

import math

import numpy as np

from headcount.camera.frame import scaled
from headcount.camera.networks import boxes_within, open_session, padded_batch, suppress
from headcount.core.arrays import Bytes, Floats
from headcount.core.results import Detections

# The network sees a picture at about this area, and a small one at most this much enlarged.
WORKING_PIXELS = 416 * 312
MOST_ENLARGEMENT = 1.25

# The sides of its input are multiples of its coarsest stride.
STRIDE_PX = 32

# Weaker boxes than this are of no use even to a tracker.
LEAST_SCORE = 0.08

# People who are shorter than this in the network's input are at the edge of what it finds.
SMALLEST_PERSON_PX = 20


class PeopleNetwork:
    """Detects whole people. Those who score over `threshold` are counted."""

    def __init__(self, graph: bytes, threshold: float) -> None:
        self._session, self.threshold = open_session(graph), threshold
        try:
            self.candidates(np.zeros((STRIDE_PX, STRIDE_PX, 3), np.uint8), 1)
        except Exception as error:  # The runtime's errors share no narrower class.
            raise ValueError("its network does not run") from error

    def __call__(self, rgb: Bytes) -> Detections:
        scale = working_scale(rgb)
        boxes, scores = suppress(*self.candidates(rgb, scale))
        counted = scores > self.threshold
        sizes_px = scale * boxes[counted, 2:].max(axis=1)
        too_small = bool(counted.any() and np.median(sizes_px) < SMALLEST_PERSON_PX)
        return Detections(boxes, scores, people=int(counted.sum()), too_small=too_small)

    def candidates(self, rgb: Bytes, scale: float) -> tuple[Floats, Floats]:
        """Returns the boxes and scores found at one scale, in `rgb`'s pixels, before suppression."""
        seen = scaled(rgb, scale)
        height, width = (side + -side % STRIDE_PX for side in seen.shape[:2])
        [rows] = self._session.run(None, {"rgb": padded_batch(seen, width, height)})
        rows = rows[rows[:, 4] > LEAST_SCORE]
        to_given = np.tile(np.divide(rgb.shape[1::-1], seen.shape[1::-1]), 2)
        return boxes_within(rows[:, :4] * to_given, rgb.shape[1::-1]), rows[:, 4]


def working_scale(rgb: Bytes) -> float:
    """Returns the scale at which the network sees a picture."""
    return min(math.sqrt(WORKING_PIXELS / (rgb.shape[0] * rgb.shape[1])), MOST_ENLARGEMENT)
