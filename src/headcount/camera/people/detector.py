"""From a picture to a box for each person, by the `people` network."""

import math
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import cycle
from statistics import median

import cv2
import numpy as np

from headcount.camera.detector import PictureDetector, marked_shares, parts_in
from headcount.camera.frame import resized
from headcount.camera.health import CheckedFrame
from headcount.camera.networks import boxes_within, open_session, padded_batch, suppress
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Booleans, Bytes, Floats
from headcount.core.boxes import areas, intersections, overlaps
from headcount.core.results import Detections

# The network sees a picture at about this area, and a small one at most this much enlarged.
WORKING_PIXELS = 416 * 312
MOST_ENLARGEMENT = 1.25

# Where the typical person would be smaller than this, it zooms in, by this factor at most. A
# camera's typical person is the median of its last so many.
WANTED_PERSON_PX = 64
MOST_ZOOM = 1.5
REMEMBERED_SIZES = 200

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

# A video gives a false box many chances, so there a box must score this many times the threshold.
SURE_IN_VIDEO = 1.25

# People stir, and things do not. So once anyone has been seen to move, a box must score this many
# times the threshold if it correlates this well with how it looked before the changes of the last
# so long. A thing that someone only walked past does.
SURE_IF_LIFELESS = 1.6
LIFELESS_CORRELATION = 0.95
STIRRED_WITHIN_S = 60.0

# A box that scores less than this share of the threshold is not even given to the tracker.
WEAK_SHARE = 0.6

# Any other box over the threshold is rescued if this share of its pixels moved, and it shares less
# than this with any box that is already believed.
RESCUED_MOVING_SHARE = 0.15
RESCUED_OVERLAP = 0.5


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
        if (zoom := best_zoom(_sizes_px(first.boxes[: first.count], rgb))) > 1:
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
        sizes_px = _sizes_px(boxes[: found.count], rgb)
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


class FixedCameraDetector(PictureDetector):
    """Detects for a tracker, at the zoom that suits this camera's people.

    Where something moves, it also believes a weaker or a tiny box.
    `zoomed` is what `PeopleNetwork.for_one_camera` returns.
    """

    # In validation photos of three or more it finds only half, and tracks recover some of the rest.
    hidden_share = 0.4

    def __init__(self, zoomed: Callable[[Bytes, float], Detections], threshold: float) -> None:
        super().__init__(self._at_best_zoom)
        self._zoomed, self._threshold = zoomed, threshold
        self._sizes_px: deque[float] = deque(maxlen=REMEMBERED_SIZES)
        self._changed_s: Floats = np.empty(0)
        self._undisturbed: Bytes = np.empty(0, np.uint8)
        self._has_seen_movement = False

    def _at_best_zoom(self, rgb: Bytes) -> Detections:
        return self._zoomed(rgb, best_zoom(self._sizes_px))

    def detect(self, checked: CheckedFrame, steady: SteadyFrame, expected: Floats) -> Detections:
        changed = self._changed(steady)
        found = super().detect(checked, steady, expected)
        sizes_px = _sizes_px(
            found.boxes * checked.rgb.shape[1] / checked.frame.size[0], checked.rgb
        )
        believed = self._believed(found, sizes_px, changed, steady)
        self._sizes_px.extend(sizes_px[believed])
        order = np.argsort(~believed, kind="stable")
        order = order[found.scores[order] > WEAK_SHARE * self._threshold]
        boxes, scores = found.boxes[order], found.scores[order]
        # Whoever a photo would count may be there, though they keep too still to be believed.
        bounds = int(believed.sum()), int((scores > self._threshold).sum())
        return replace(found, boxes=boxes, scores=scores, people=bounds[0], bounds=bounds)

    def _believed(
        self, found: Detections, sizes_px: Floats, changed: Booleans, steady: SteadyFrame
    ) -> Booleans:
        """Tells which boxes are people. A faint or tiny one may be a speck, unless it moves."""
        boxes = steady.from_frame(found.boxes)
        candidates = np.flatnonzero(found.scores > self._threshold)
        moves, is_lifeless = np.zeros((2, len(boxes)), bool)
        moves[candidates] = marked_shares(changed, boxes[candidates]) > RESCUED_MOVING_SHARE
        self._has_seen_movement |= bool(moves.any())
        self._note_changes(changed, steady)
        if self._has_seen_movement:
            likeness = _correlations(steady.grey, self._undisturbed, boxes[candidates])
            is_lifeless[candidates] = likeness > LIFELESS_CORRELATION
        least = self._threshold * np.where(is_lifeless, SURE_IF_LIFELESS, SURE_IN_VIDEO)
        believed = (found.scores > least) & (sizes_px >= SMALLEST_PERSON_PX)
        for index in np.flatnonzero(~believed & moves):
            shared = intersections(boxes[[index]], boxes[believed])[0]
            smaller = np.minimum(areas(boxes[believed]), areas(boxes[[index]]))
            believed[index] = not (shared > RESCUED_OVERLAP * smaller).any()
        return believed

    def _note_changes(self, changed: Booleans, steady: SteadyFrame) -> None:
        """Keeps a picture in which each pixel is as it was before its latest changes."""
        if self._changed_s.shape != changed.shape:
            self._changed_s, self._undisturbed = np.full(changed.shape, -np.inf), steady.grey
        self._changed_s[changed] = steady.time_s
        is_recent = self._changed_s > steady.time_s - STIRRED_WITHIN_S
        self._undisturbed = np.where(is_recent, self._undisturbed, steady.grey)


def _correlations(first: Bytes, second: Bytes, boxes: Floats) -> Floats:
    """Returns how alike two grey pictures are in each box, whatever their exposure, up to 1."""
    pairs = zip(parts_in(first, boxes), parts_in(second, boxes), strict=True)
    return np.array(
        [cv2.matchTemplate(a, b, cv2.TM_CCOEFF_NORMED).item() if a.size else 1 for a, b in pairs]
    )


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


def _sizes_px(boxes: Floats, rgb: Bytes) -> Floats:
    """Returns the longer side of each box in a picture, at the working scale."""
    return working_scale(rgb) * boxes[:, 2:].max(axis=1)


def working_scale(rgb: Bytes) -> float:
    """Returns the scale at which the network sees a picture."""
    return min(math.sqrt(WORKING_PIXELS / (rgb.shape[0] * rgb.shape[1])), MOST_ENLARGEMENT)
