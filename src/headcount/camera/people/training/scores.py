"""How a detector's boxes compare with labelled ones, as Pascal VOC scores them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from headcount.camera.detector import DetectFunction
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.core.arrays import Booleans, Floats
from headcount.core.boxes import overlaps

# A box is right if it overlaps a labelled one by this much, as in Pascal VOC.
MATCHING_IOU = 0.5


class Ranking(NamedTuple):
    """Detections from the best down, whether each found someone new, and how many there were."""

    scores: Floats
    are_right: Booleans
    people: int

    def average_precision(self) -> float:
        """Returns the area under the curve of interpolated precision against recall."""
        precision = self.are_right.cumsum() / np.arange(1, len(self.scores) + 1)
        best_later = np.maximum.accumulate(precision[::-1])[::-1]
        return float(best_later[self.are_right].sum() / max(self.people, 1))

    def f1(self, threshold: float) -> float:
        kept = self.scores > threshold
        return float(2 * self.are_right[kept].sum() / max(kept.sum() + self.people, 1))

    def best_threshold(self) -> float:
        """Returns the threshold with the highest F1, in hundredths."""
        return float(max(np.arange(0.15, 0.7, 0.01).round(2), key=self.f1))


def ranking(detect: DetectFunction, photos: Iterable[BoxedPhoto]) -> Ranking:
    """Ranks a detector's boxes. One on someone marked difficult is neither right nor wrong."""
    rows, people = [], 0
    for photo in photos:
        found = detect(rgb := photo.read())
        starts, ends = np.hsplit(photo.corners_px(rgb), 2)
        taken, people = set(), people + int((~photo.difficult).sum())
        ious = overlaps(found.boxes, np.hstack([starts, ends - starts]))
        for iou, score in zip(ious, found.scores, strict=True):
            if iou.max(initial=0) < MATCHING_IOU:
                rows.append((score, False))
            elif not photo.difficult[nearest := iou.argmax()]:
                rows.append((score, nearest not in taken))
                taken.add(nearest)
    scores, are_right = np.reshape(sorted(rows, key=lambda row: -row[0]), (-1, 2)).T
    return Ranking(scores, are_right.astype(bool), people)
