"""Which of the network's boxes to believe, given what a fixed camera has seen before."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.detector import CHANGED_GREY, PictureDetector, marked_shares, parts_in
from headcount.camera.health import CheckedFrame
from headcount.camera.people.detector import SMALLEST_PERSON_PX, best_zoom, sizes_px_of
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Booleans, Bytes, Floats
from headcount.core.boxes import areas, intersections
from headcount.core.results import Detections

# The zoom suits the median of a camera's last so many people.
REMEMBERED_SIZES = 200

# A video gives a false box many chances, so there a box must score this many times the threshold.
SURE_IN_VIDEO = 1.1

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

# A box that is not believed may stand for this many people, times the square of its score over the
# threshold. Once anyone has moved, it must also differ from the usual scene in this share.
MISSED_PER_FAINT_BOX = 1.5
STIRRED_SHARE = 0.1

# The view is poor if, in the mean over so long, more people may be missed than this, and than are
# believed.
AVERAGED_S = 4.0
MOST_MISSED_IN_A_CLEAR_VIEW = 12


class _Look(NamedTuple):
    time_s: float
    people: int
    missed: float


class FixedCameraDetector(PictureDetector):
    """Detects for a tracker, at the zoom that suits this camera's people.

    Where something moves, it also believes a weaker or a tiny box.
    `zoomed` is what `PeopleNetwork.for_one_camera` returns.
    """

    # It boxes a half-hidden person whole, so their track goes out of sight at its true speed.
    out_of_sight_s = 1.5

    def __init__(self, zoomed: Callable[[Bytes, float], Detections], threshold: float) -> None:
        super().__init__(self._at_best_zoom)
        self._zoomed, self._threshold = zoomed, threshold
        self._sizes_px: deque[float] = deque(maxlen=REMEMBERED_SIZES)
        self._looks: list[_Look] = []
        self._changed_s: Floats = np.empty(0)
        self._undisturbed: Bytes = np.empty(0, np.uint8)
        self._has_seen_movement = False

    def _at_best_zoom(self, rgb: Bytes) -> Detections:
        return self._zoomed(rgb, best_zoom(self._sizes_px))

    def detect(self, checked: CheckedFrame, steady: SteadyFrame, expected: Floats) -> Detections:
        changed = self._changed(steady)
        found = super().detect(checked, steady, expected)
        sizes_px = sizes_px_of(
            found.boxes * checked.rgb.shape[1] / checked.frame.size[0], checked.rgb
        )
        believed = self._believed(found, sizes_px, changed, steady)
        self._sizes_px.extend(sizes_px[believed])
        order = np.argsort(~believed, kind="stable")
        order = order[found.scores[order] > WEAK_SHARE * self._threshold]
        people, self.suspects = int(believed.sum()), self._suspects(found, believed, steady)
        mean_people, missed = self._lately(_Look(steady.time_s, people, self._missed_now()))
        is_poor_view = missed > max(MOST_MISSED_IN_A_CLEAR_VIEW, mean_people)
        return replace(
            found,
            boxes=found.boxes[order],
            scores=found.scores[order],
            people=people,
            bounds=(people, people + missed),
            too_faint=max(found.too_faint, is_poor_view * missed),
        )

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

    def _suspects(self, found: Detections, believed: Booleans, steady: SteadyFrame) -> Detections:
        """Returns the boxes that are not believed, but among which there may be people."""
        is_counted_in_a_photo = found.scores > self._threshold
        # Cars and shadows give faint boxes too, so those alone are no sign of anyone.
        is_suspect = ~believed & is_counted_in_a_photo.any()
        if self._has_seen_movement and is_suspect.any():
            differs = cv2.absdiff(steady.grey, self._undisturbed) > CHANGED_GREY
            has_stirred = marked_shares(differs, steady.from_frame(found.boxes)) > STIRRED_SHARE
            is_suspect &= has_stirred | is_counted_in_a_photo
        return Detections(found.boxes[is_suspect], found.scores[is_suspect])

    def _missed_now(self) -> float:
        """Returns a high estimate of the people among the suspects."""
        ratios = np.minimum(self.suspects.scores / self._threshold, SURE_IN_VIDEO)
        return MISSED_PER_FAINT_BOX * float(ratios @ ratios)

    def _lately(self, look: _Look) -> tuple[int, int]:
        """Takes a look, and returns the mean people believed and missed in the last ones."""
        self._looks = [old for old in self._looks if old.time_s > look.time_s - AVERAGED_S] + [look]
        _, people, missed = np.mean(self._looks, axis=0)
        return round(people), round(missed)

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
