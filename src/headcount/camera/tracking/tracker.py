"""From each frame's boxes to people with identities."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from headcount.camera.tracking.appearance import looks, unlikeness
from headcount.camera.tracking.kalman import BoxFilter
from headcount.core.arrays import Booleans, Bytes, Floats
from headcount.core.boxes import areas, intersections
from headcount.core.records import Track
from headcount.core.results import Detections

CONFIRM_S, CONFIRM_HITS = 0.2, 3
SHOWN_UNSEEN_S, SHOWN_HIDDEN_S, REMEMBERED_S = 0.3, 1.0, 3.0
LOOK_MEMORY_S = 2.0
LONGEST_REST_S, REST_HEIGHTS = 600.0, 0.1
"""What keeps to one spot for longer is let fade into the background: it may be a suitcase."""

LEAST_NEW_SCORE = 0.6
GATE, MOST_COST, LOOK_WEIGHT = 18.0, 26.0, 3.0


@dataclass(eq=False)
class Followed:
    """`id` is 0 until the track is confirmed. `first_box` is where it began.

    Since `rest_s` it has stayed near `rest_box`.
    """

    filter: BoxFilter
    look: Floats
    first_box: Floats
    first_s: float
    seen_s: float
    score: float
    hits: int = 1
    id: int = 0

    def __post_init__(self) -> None:
        self.rest_box, self.rest_s = self.first_box, self.first_s


class Tracker:
    def __init__(self) -> None:
        self.followed: list[Followed] = []
        self._time_s = 0.0
        self._last_id = 0

    def advance(self, time_s: float) -> Floats:
        """Moves everyone on to `time_s`, and gives the boxes where people are expected."""
        self.followed = [f for f in self.followed if time_s - f.seen_s <= REMEMBERED_S]
        for each in self.followed:
            each.filter.predict(time_s - self._time_s)
        recent = [f for f in self.followed if f.id and self._time_s - f.seen_s <= SHOWN_HIDDEN_S]
        self._time_s = time_s
        return _boxes([f for f in recent if time_s - f.rest_s <= LONGEST_REST_S])

    def update(self, found: Detections, time_s: float, rgb: Bytes) -> tuple[Track, ...]:
        if time_s != self._time_s:
            self.advance(time_s)
        seen_looks = looks(rgb, found.boxes)
        alone = _covered_share(found.boxes, found.boxes) < 1.25  # each covers itself once
        free = list(range(len(found.boxes)))
        # A new track must not take a box from someone who is known.
        for confirmed in (True, False):
            tracks = [each for each in self.followed if bool(each.id) == confirmed]
            pairs = _assign(tracks, found.boxes[free], seen_looks[free], alone[free])
            for each, index in [(tracks[row], free[column]) for row, column in pairs]:
                look = seen_looks[index] if alone[index] else each.look
                self._see(each, found.boxes[index], float(found.scores[index]), look)
                free.remove(index)
        now_s = self._time_s
        self.followed = [f for f in self.followed if f.id or now_s - f.seen_s <= CONFIRM_S / 2]
        for index in free:
            box, score = found.boxes[index], float(found.scores[index])
            if score >= LEAST_NEW_SCORE:
                new = Followed(BoxFilter(box), seen_looks[index], box, now_s, now_s, score)
                self.followed.append(new)
        return tuple(
            Track(f.id, tuple(f.filter.box), f.score, tuple(f.first_box))
            for f in self._present(rgb.shape[1], rgb.shape[0])
        )

    def _see(self, each: Followed, box: Floats, score: float, look: Floats) -> None:
        each.filter.update(box, trust=max(score, 0.3))
        share = max(min((self._time_s - each.seen_s) / LOOK_MEMORY_S, 0.2), 1 / (each.hits + 1))
        each.look = each.look + share * (look - each.look)
        each.seen_s, each.score, each.hits = self._time_s, score, each.hits + 1
        if np.abs(box - each.rest_box).max() > REST_HEIGHTS * box[3]:
            each.rest_box, each.rest_s = box, self._time_s
        if not each.id and each.hits >= CONFIRM_HITS and each.seen_s - each.first_s >= CONFIRM_S:
            each.id = self._last_id = self._last_id + 1

    def _present(self, width: int, height: int) -> list[Followed]:
        """Those just seen, and for a moment those unseen in view; longer if behind someone."""
        known = [each for each in self.followed if each.id]
        boxes, unseen_s = _boxes(known), np.array([self._time_s - f.seen_s for f in known])
        in_view = _covered_share(boxes, np.array([[0, 0, width, height]], float)) > 0.9
        hidden = _covered_share(boxes, boxes[unseen_s == 0]) > 0.4
        patience_s = in_view * np.where(hidden, SHOWN_HIDDEN_S, SHOWN_UNSEEN_S)
        return [each for each, shown in zip(known, unseen_s <= patience_s, strict=True) if shown]


def _boxes(followed: list[Followed]) -> Floats:
    return np.reshape([each.filter.box for each in followed], (-1, 4))


def _covered_share(boxes: Floats, by: Floats) -> Floats:
    return intersections(boxes, by).sum(axis=1) / areas(boxes)


def _assign(
    tracks: list[Followed], boxes: Floats, seen_looks: Floats, alone: Booleans
) -> list[tuple[int, int]]:
    """The pairs of track and box with the least cost in all, leaving out any that cost too much."""
    costs = np.empty((len(tracks), len(boxes)))
    for row, each in zip(costs, tracks, strict=True):
        distances, vagueness = each.filter.surprise(boxes)
        strangeness = np.minimum(unlikeness(each.look, seen_looks), np.where(alone, 6, 3))
        row[:] = np.where(
            distances < GATE, distances + vagueness + LOOK_WEIGHT * strangeness, np.inf
        )
    rows, columns = linear_sum_assignment(np.minimum(costs, MOST_COST))
    return [(r, c) for r, c in zip(rows, columns, strict=True) if costs[r, c] < MOST_COST]
