"""From a picture to its faces."""

from typing import NamedTuple

import numpy as np

from headcount.camera.faces.scanning import SMALLEST_FACE_PX, Hits, Templates, scan, suppress
from headcount.camera.faces.verifier import Verifier
from headcount.camera.frame import grey_of
from headcount.core.arrays import Bytes
from headcount.core.boxes import from_centres, overlaps
from headcount.core.results import Detections

LEAST_SCORE = -0.6
SUPPORT_OVERLAP, SUPPORT_WEIGHT = 0.4, 0.3
NEARLY = 0.5


class FaceFinder(NamedTuple):
    """Without a `verifier` it is the paper's pipeline alone."""

    templates: Templates
    verifier: Verifier | None
    threshold: float = 0.0

    def detect(self, rgb: Bytes) -> Detections:
        hits = self.hits(grey_of(rgb))
        heights = hits.marks[hits.scores > self.threshold, 3]
        too_small = len(heights) > 0 and np.median(heights) < 1.25 * SMALLEST_FACE_PX
        kept = hits.only(hits.scores > self.threshold - NEARLY)
        # A margin has no scale of its own. This one is a half at the threshold.
        scores = (1 + np.tanh((kept.scores - self.threshold) / NEARLY)) / 2
        boxes = from_centres(kept.marks)
        return Detections(boxes, scores, people=len(heights), too_small=bool(too_small))

    def hits(self, grey: Bytes) -> Hits:
        """One for each possible face, the best first."""
        hits = scan(grey, self.templates, least_score=LEAST_SCORE)
        if self.verifier is None:
            return suppress(hits)
        hits = Hits(hits.marks, (hits.scores + self.verifier.scores(grey, hits)) / 2)
        best = suppress(hits.only(hits.scores > LEAST_SCORE))
        # A face is found at several sizes, and a chance pattern at one.
        near = overlaps(from_centres(best.marks), from_centres(hits.marks)) > SUPPORT_OVERLAP
        support = np.log1p(near @ np.maximum(hits.scores - LEAST_SCORE / 2, 0))
        scores = best.scores + SUPPORT_WEIGHT * (support - 1)
        return Hits(best.marks, scores).only(np.argsort(-scores, kind="stable"))
