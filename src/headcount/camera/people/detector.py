"""From a picture to a box for each person, by the `people` network."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import cycle
from statistics import median

import cv2
import numpy as np

from headcount.camera.frame import resized
from headcount.camera.networks import boxes_within, open_session, padded_batch, suppress
from headcount.core.arrays import Bytes, Floats
from headcount.core.boxes import overlaps
from headcount.core.results import Detections

# The network sees a picture at about this area, and a small one at most this much enlarged.
WORKING_PIXELS = 416 * 312
MOST_ENLARGEMENT = 1.25

# Where the typical person would be smaller than this, it zooms in, by this factor at most.
WANTED_PERSON_PX = 64
MOST_ZOOM = 1.5

# The sides of its input are multiples of its coarsest stride.
STRIDE_PX = 32

# Weaker boxes than this are dropped before any others are compared.
LEAST_SCORE = 0.08

# People who are shorter than this in the network's input are at the edge of what it finds.
SMALLEST_PERSON_PX = 30

# More boxes than this that are too faint to count suggest a crowd, whose people it cannot tell
# apart. Each of those gives a few such boxes.
FAINT_IN_A_CROWD = 100
FAINT_PER_PERSON = 3

# A dense crowd's faint boxes merge into few, so in a photo's second look they are counted before
# that. More than the first number, at the working scale's area, come in 5% of validation photos of
# under eight people. Each person gives about the second.
FAINT_CANDIDATES_IN_A_CROWD = 330
FAINT_CANDIDATES_PER_PERSON = 10

# A box is the mean of all the candidates that overlap it by this IoU, which steadies its edges.
VOTING_IOU = 0.65

# Most boxes are fainter than this. They are never counted, so their edges are left as they are.
LEAST_VOTED_SCORE = 0.15

# A photo gets a second look, mirrored and this much larger. A box's score is its mean over both
# looks, in each of which it has that of the best box that overlaps it by this IoU.
SECOND_LOOK_ZOOM = 1.3
AGREEING_IOU = 0.6


class PeopleNetwork:
    """Detects whole people. Those who score over `threshold` are counted."""

    def __init__(self, graph: bytes, threshold: float) -> None:
        self._session, self.threshold = open_session(graph), threshold
        try:
            self.candidates(np.zeros((STRIDE_PX, STRIDE_PX, 3), np.uint8), 1)
        except Exception as error:  # The runtime's errors share no narrower class.
            raise ValueError("its network does not run") from error

    def __call__(self, rgb: Bytes) -> Detections:
        """Detects in one photo, more closely if its people are small, and then in its mirror."""
        look = self.candidates(rgb, working_scale(rgb))
        first = self._found(look, rgb, 1)
        if (zoom := best_zoom(sizes_px_of(first.boxes[: first.count], rgb))) > 1:
            look = self.candidates(rgb, zoom * working_scale(rgb))
            first = self._found(look, rgb, zoom)
        zoom *= SECOND_LOOK_ZOOM
        boxes, scores = self.candidates(rgb, zoom * working_scale(rgb), mirrored=True)
        faint = int((scores < self.threshold).sum())
        is_crowd = faint > FAINT_CANDIDATES_IN_A_CROWD * zoom**2
        return replace(
            _agreed([look, (boxes, scores)], self.threshold),
            too_small=first.too_small,
            too_faint=max(first.too_faint, is_crowd * faint // FAINT_CANDIDATES_PER_PERSON),
        )

    def in_two_looks(self, rgb: Bytes, zoom: float, mirrored_zoom: float) -> tuple[Floats, Floats]:
        """Returns a box for each person, and its score in each look, as (boxes, 2)."""
        plain = self.candidates(rgb, zoom * working_scale(rgb))
        mirrored = self.candidates(rgb, mirrored_zoom * working_scale(rgb), mirrored=True)
        boxes, scores = _merged([plain, mirrored])
        return boxes, scores.T

    def for_one_camera(self) -> Callable[[Bytes, float], Detections]:
        """Returns what detects in one look, given a frame and a zoom on the working scale.

        It sees every other frame mirrored. The network then makes other mistakes, which a tracker
        evens out at no cost.
        """
        turns = cycle((False, True))

        def zoomed(rgb: Bytes, zoom: float) -> Detections:
            look = self.candidates(rgb, zoom * working_scale(rgb), mirrored=next(turns))
            return self._found(look, rgb, zoom)

        return zoomed

    def _found(self, look: tuple[Floats, Floats], rgb: Bytes, zoom: float) -> Detections:
        boxes, scores = _voted(*look)
        found = Detections(boxes, scores, people=int((scores > self.threshold).sum()))
        sizes_px = sizes_px_of(boxes[: found.count], rgb)
        too_small = found.count > 0 and bool(zoom * median(sizes_px) < SMALLEST_PERSON_PX)
        faint = len(found) - found.count
        is_crowd = found.count > 0 and faint > FAINT_IN_A_CROWD
        return replace(found, too_small=too_small, too_faint=is_crowd * faint // FAINT_PER_PERSON)

    def candidates(
        self, rgb: Bytes, scale: float, *, mirrored: bool = False
    ) -> tuple[Floats, Floats]:
        """Returns all the boxes and scores that are found at one scale, in `rgb`'s pixels."""
        seen = resized(rgb, scale)
        seen = np.asarray(cv2.flip(seen, 1)) if mirrored else seen
        height, width = (side + -side % STRIDE_PX for side in seen.shape[:2])
        [rows] = self._session.run(None, {"rgb": padded_batch(seen, width, height)})
        rows = rows[rows[:, 4] > LEAST_SCORE]
        if mirrored:
            rows[:, [0, 2]] = seen.shape[1] - rows[:, [2, 0]]
        to_given = np.tile(np.divide(rgb.shape[1::-1], seen.shape[1::-1]), 2)
        return boxes_within(rows[:, :4] * to_given, rgb.shape[1::-1]), rows[:, 4]


def best_zoom(sizes_px: Collection[float]) -> float:
    """Returns the zoom for people of these sizes at the working scale, in steps of a tenth."""
    if len(sizes_px) == 0:
        return 1
    return min(max(round(WANTED_PERSON_PX / float(median(sizes_px)), 1), 1), MOST_ZOOM)


def _voted(candidates: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Returns one box for each person, with its score (Gidaris and Komodakis, 2015)."""
    boxes, best_scores = suppress(candidates, scores)
    voted = boxes[: (best_scores > LEAST_VOTED_SCORE).sum()]
    box, voter = np.nonzero(overlaps(voted.astype("f4"), candidates.astype("f4")) > VOTING_IOU)
    votes = scores[voter, None] ** 2 * np.column_stack([candidates[voter], np.ones(len(voter))])
    np.add.at(sums := np.zeros((len(voted), 5)), box, votes)
    np.divide(sums[:, :4], sums[:, 4:], out=voted, where=sums[:, 4:] > 0)
    return boxes, best_scores


def _merged(looks: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """Returns one box for each person in several looks, and its scores as (looks, boxes)."""
    boxes, best = _voted(*map(np.concatenate, zip(*looks, strict=True)))
    nearby = [
        ((overlaps(boxes, candidates) > AGREEING_IOU) * scores).max(axis=1, initial=0)
        for candidates, scores in looks
    ]
    # A weak box beside a strong one must not borrow its score.
    return boxes, np.minimum(nearby, best)


def _agreed(looks: Sequence[tuple[Floats, Floats]], threshold: float) -> Detections:
    """Merges several looks' candidates. Only a box that passes in every look is counted."""
    boxes, in_each = _merged(looks)
    scores, is_counted = in_each.mean(axis=0), in_each.min(axis=0) > threshold
    order = np.lexsort((-scores, ~is_counted))
    return Detections(boxes[order], scores[order], people=int(is_counted.sum()))


def sizes_px_of(boxes: Floats, rgb: Bytes) -> Floats:
    """Returns the longer side of each box in a picture, at the working scale."""
    return working_scale(rgb) * boxes[:, 2:].max(axis=1)


def working_scale(rgb: Bytes) -> float:
    """Returns the scale at which the network sees a picture."""
    return min(math.sqrt(WORKING_PIXELS / (rgb.shape[0] * rgb.shape[1])), MOST_ENLARGEMENT)
