"""From a picture to a box for each person, by the `people` network."""

import math

import numpy as np

from headcount.camera.detector import DetectFunction, PictureDetector
from headcount.camera.frame import scaled
from headcount.camera.health import CheckedFrame
from headcount.camera.networks import boxes_within, open_session, padded_batch, suppress
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Booleans, Bytes, Floats
from headcount.core.boxes import areas, intersections
from headcount.core.results import Detections

# The network sees a picture at about this area, and a small one at most this much enlarged.
WORKING_PIXELS = 416 * 312
MOST_ENLARGEMENT = 1.25

# The sides of its input are multiples of its coarsest stride.
STRIDE_PX = 32

# Weaker boxes than this are dropped before any others are compared.
LEAST_SCORE = 0.08

# People who are shorter than this in the network's input are at the edge of what it finds.
SMALLEST_PERSON_PX = 20

# A box that scores less than this share of the threshold is not even given to the tracker.
WEAK_SHARE = 0.5

# A box is rescued if it scores this share of the threshold, this share of its pixels moved, and it
# shares less than this with any box that is already believed.
RESCUED_SHARE = 0.8
RESCUED_MOVING_SHARE = 0.15
RESCUED_OVERLAP = 0.3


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
        """Returns all the boxes and scores that are found at one scale, in `rgb`'s pixels."""
        seen = scaled(rgb, scale)
        height, width = (side + -side % STRIDE_PX for side in seen.shape[:2])
        [rows] = self._session.run(None, {"rgb": padded_batch(seen, width, height)})
        rows = rows[rows[:, 4] > LEAST_SCORE]
        to_given = np.tile(np.divide(rgb.shape[1::-1], seen.shape[1::-1]), 2)
        return boxes_within(rows[:, :4] * to_given, rgb.shape[1::-1]), rows[:, 4]


class FixedCameraDetector(PictureDetector):
    """Detects for a tracker, and believes a weaker box where something of a person's size moves."""

    def __init__(self, function: DetectFunction, threshold: float) -> None:
        super().__init__(function)
        self._threshold = threshold

    def detect(self, checked: CheckedFrame, steady: SteadyFrame, expected: Floats) -> Detections:
        changed = self._changed(steady)
        return self.rescued(super().detect(checked, steady, expected), changed, steady)

    def rescued(self, found: Detections, changed: Booleans, steady: SteadyFrame) -> Detections:
        """Returns the detections with the rescued ones among those that are counted."""
        strong = np.arange(len(found)) < found.count
        weak = np.flatnonzero(~strong & (found.scores > RESCUED_SHARE * self._threshold))
        boxes = steady.from_frame(found.boxes)
        for index in weak:
            left, top, width, height = np.maximum(boxes[index], 0).round().astype(int)
            moving = changed[top : top + height + 1, left : left + width + 1]
            shared = intersections(boxes[[index]], boxes[strong])[0]
            smaller = np.minimum(areas(boxes[strong]), width * height)
            is_apart = not (shared > RESCUED_OVERLAP * smaller).any()
            strong[index] = is_apart and moving.size and moving.mean() > RESCUED_MOVING_SHARE
        order = np.argsort(~strong, kind="stable")
        order = order[found.scores[order] > WEAK_SHARE * self._threshold]
        return Detections(found.boxes[order], found.scores[order], people=int(strong.sum()))


def working_scale(rgb: Bytes) -> float:
    """Returns the scale at which the network sees a picture."""
    return min(math.sqrt(WORKING_PIXELS / (rgb.shape[0] * rgb.shape[1])), MOST_ENLARGEMENT)
