"""From each frame's detections to people with identities."""

import math
from dataclasses import dataclass
from operator import sub
from typing import NamedTuple

import numpy as np

from headcount.camera.frame import grey_of
from headcount.camera.photos import frame_in_memory
from headcount.camera.tracking import kalman
from headcount.camera.tracking.cues import (
    colour_distances,
    colours,
    flow_of,
    is_unchanged,
    patch_of,
)
from headcount.core.arrays import Booleans, Bytes, Floats
from headcount.core.boxes import areas, cheapest_pairs, intersections, overlaps
from headcount.core.errors import UsageError
from headcount.core.records import Box, Track
from headcount.core.results import Detections

# A track is confirmed by this many strong detections over this long. At a low frame rate, two do.
CONFIRM_HITS = 3
CONFIRM_S = 0.07
SLOW_CONFIRM_S = 0.3

# Until then, it is dropped if it goes undetected for longer than this.
TENTATIVE_S = 0.15

# Someone who is no longer detected is still reported for the first time, or for the second while
# behind another person, or for the third while optical flow sees them walk on.
SHOWN_UNSEEN_S = 0.3
SHOWN_HIDDEN_S = 0.7
SHOWN_CARRIED_S = 1.0

# They get their identity back if they are detected again within this long.
REMEMBERED_S = 2.0

# For this long after they were last followed, their box still says where they are.
RECENT_S = 1.0

# Flow carries on only those who move at least this many of their sizes a second. What is slower
# may be the background that they left.
CARRIED_SIZES_PER_S = 0.25

# A weak detection, or a move by flow, is taken to be this much as exact as a strong detection.
WEAK_TRUST = 0.6

# Someone has walked once they are this many of their box's sizes from where they began.
WALKED_SIZES = 1.0

# Between detections, a track is moved on at its speed for at most this long.
MOST_AHEAD_S = 0.2

# A track's colours are a mean over about this long.
COLOUR_MEMORY_S = 2.0

# About the 99.9% point of chi-squared with 4 degrees of freedom: a farther box is someone else.
MAHALANOBIS_GATE = 18.0
COLOUR_WEIGHT = 2.0
MOST_COST = 26.0

# A box that fails that gate is still the same person if it overlaps them by this IoU, as when
# their legs come into view. A weak detection must always overlap so.
LEAST_IOU = 0.35

# Weak detections carry on someone who walks alone for any time, someone at rest for the first
# time, and someone who shares this much of their box with a surer track for the second.
WEAK_AT_REST_S = 2.0
WEAK_IN_A_GROUP_S = 1.0
APART_SHARE = 0.5

# No track starts on a box that lies this much inside one that was just matched.
DUPLICATE_SHARE = 0.6

# A detection is alone if other strong ones cover less than this share of it.
ALONE_SHARE = 0.25

# Someone is at rest while their box moves by less than this share of its height.
REST_HEIGHTS = 0.1


class _Candidates(NamedTuple):
    """A frame's detections that have a size. `colours` is None where there is no picture."""

    boxes: Floats
    scores: Floats
    strong: Booleans
    alone: Booleans
    colours: Floats | None


@dataclass(eq=False)
class TrackState:
    """All that is known of one person. `id` is 0 until the track is confirmed."""

    state: Floats
    colours: Floats | None
    first_box: Box
    first_s: float
    score: float
    hits: int = 1
    id: int = 0

    def __post_init__(self) -> None:
        self.seen_s = self.sure_s = self.carried_s = self.rest_s = self.first_s
        self.rest_box = self.first_box
        self.has_walked = False
        self.last_picture: tuple[Floats, Bytes] | None = None

    def note_place(self, box: Box, time_s: float) -> None:
        """Notes whether a detection shows them to have left their place of rest."""
        left, top, width, height = box
        if max(map(abs, map(sub, box, self.rest_box))) > REST_HEIGHTS * height:
            self.rest_box, self.rest_s = box, time_s
            across, down = abs(left - self.first_box[0]), abs(top - self.first_box[1])
            self.has_walked |= max(across / width, down / height) > WALKED_SIZES


class Tracker:
    """Follows people from frame to frame, at any frame rate.

    Each has a Kalman filter. Strong detections are assigned first, by place and by the colours of
    clothes, and weak ones only carry tracks on. Optical flow bridges missed detections.

    Args:
        new_track_score: A detection must score this much to start a track. If `Detections` says
            how many `people` there are, that many of the first are strong instead.
        body_heights: How many times as tall as a box a whole person is, such as 7 for heads.
        longest_rest_s: For how long someone who keeps to one spot is held there, though no longer
            detected. By default there is no limit.

    Example:
        >>> tracker = headcount.Tracker()
        >>> for step in range(5):
        ...     found = headcount.Detections([[10 * step, 20, 30, 80]], [0.9])
        ...     tracks = tracker.update(found, time_s=step / 5)
        >>> [track.id for track in tracks]
        [1]
    """

    def __init__(
        self,
        *,
        new_track_score: float = 0.35,
        body_heights: float = 1.0,
        longest_rest_s: float = math.inf,
    ) -> None:
        self._longest_rest_s = longest_rest_s
        self._new_track_score, self._body_heights = new_track_score, body_heights
        self._tracks: list[TrackState] = []
        self._shown: list[TrackState] = []
        self._time_s, self._last_id = -math.inf, 0
        self._grey: Bytes | None = None

    def update(
        self, detections: Detections, time_s: float, rgb: Bytes | None = None
    ) -> tuple[Track, ...]:
        """Takes a frame's detections, and returns who is there.

        `rgb` is the frame, in the pixels of the boxes. Without it, only the boxes are used.
        """
        if not isinstance(detections, Detections):
            raise UsageError(f"Give Detections(boxes, scores), not a {type(detections).__name__}.")
        rgb = None if rgb is None else frame_in_memory(rgb).rgb
        if not self._time_s <= time_s < math.inf:
            raise UsageError(f"Times must rise, but {time_s} s came after {self._time_s} s.")
        is_first, before_s = self._time_s == -math.inf, self._time_s
        # However far apart the frames are, those of the last one are still looked for.
        since_s = min(time_s - REMEMBERED_S, before_s)
        self._tracks = [each for each in self._tracks if each.seen_s >= since_s]
        states = _states(self._tracks)
        boxes_before = kalman.boxes_of(states)
        if self._tracks:
            moved = kalman.predicted(states, time_s - before_s, self._body_heights)
            _set_states(self._tracks, moved)
        self._time_s = time_s
        seen = self._candidates(detections, rgb)
        matched = self._match(seen)
        self._correct(matched, seen)
        if rgb is not None:
            grey = grey_of(rgb)
            self._hold_still({t: seen.boxes[i] for t, i in matched.items() if seen.strong[i]}, grey)
            self._carry(boxes_before, before_s, grey)
        self._tracks = [t for t in self._tracks if t.id or time_s - t.seen_s <= TENTATIVE_S]
        self._begin(seen, taken=[*matched.values()])
        self._confirm(at_once=is_first)
        self._shown = self._present(rgb)
        return self.tracks_at(time_s)

    def tracks_at(self, time_s: float) -> tuple[Track, ...]:
        """Returns those of the last update, moved on to a later frame that has no detections."""
        boxes = kalman.boxes_of(_states(self._shown), min(time_s - self._time_s, MOST_AHEAD_S))
        return tuple(
            Track(each.id, _box(box), float(each.score), each.first_box)
            for each, box in zip(self._shown, boxes, strict=True)
        )

    def expected_at(self, time_s: float) -> Floats:
        """Returns the boxes in which people who were lately seen should be by `time_s`."""
        recent = [
            each
            for each in self._tracks
            if each.id
            and self._time_s - each.seen_s <= RECENT_S
            and time_s - each.rest_s <= self._longest_rest_s
        ]
        return kalman.boxes_of(_states(recent), time_s - self._time_s if recent else 0)

    def _candidates(self, detections: Detections, rgb: Bytes | None) -> _Candidates:
        strong = detections.scores >= self._new_track_score
        if detections.people is not None:
            strong = np.arange(len(detections)) < detections.count
        kept = areas(detections.boxes) > 0
        boxes, scores, strong = detections.boxes[kept], detections.scores[kept], strong[kept]
        alone = _covered_share(boxes, boxes[strong]) - strong < ALONE_SHARE
        return _Candidates(
            boxes, scores, strong, alone, None if rgb is None else colours(rgb, boxes)
        )

    def _match(self, seen: _Candidates) -> dict[TrackState, int]:
        """Returns the index of each track's detection, for those that have one."""
        boxes, strong = seen.boxes, seen.strong
        if not self._tracks or len(boxes) == 0:
            return {}
        states = _states(self._tracks)
        distances, log_det = kalman.mahalanobis_sq(states, boxes)
        unlike = self._colour_costs(seen)
        by_filter = np.where(distances < MAHALANOBIS_GATE, distances + log_det[:, None], np.inf)
        iou = overlaps(kalman.boxes_of(states), boxes)
        recent = np.array([self._time_s - t.carried_s <= RECENT_S for t in self._tracks])
        by_overlap = np.where((iou >= LEAST_IOU) & recent[:, None], 10 * (1 - iou), np.inf)
        known = np.array([bool(each.id) for each in self._tracks])
        pairs: dict[int, int] = {}
        # A new track must not take a box from someone who is known, nor a weak box a strong one's.
        for tracks, detections, costs in (
            (known, strong, by_filter),
            (known, strong, by_overlap),
            (known if strong.all() else known & self._may_be_weak(), ~strong, by_overlap),
            (~known, strong, np.minimum(by_filter, by_overlap + MAHALANOBIS_GATE / 2)),
            (~known, ~strong, by_overlap),
        ):
            rows = [row for row in tracks.nonzero()[0].tolist() if row not in pairs]
            taken = set(pairs.values())
            columns = [column for column in detections.nonzero()[0].tolist() if column not in taken]
            if rows and columns:
                found = cheapest_pairs((costs + unlike)[rows][:, columns], limit=MOST_COST)
                pairs |= {rows[row]: columns[column] for row, column in zip(*found, strict=True)}
        return {self._tracks[row]: column for row, column in pairs.items()}

    def _may_be_weak(self) -> Booleans:
        """Tells which tracks a weak detection may carry on, since a false one could for ever."""
        boxes, now_s = _boxes(self._tracks), self._time_s
        unsure_s, rest_s = np.array([(now_s - t.sure_s, now_s - t.rest_s) for t in self._tracks]).T
        # A weak box beside a surer track is most likely a part of that other person.
        shared = intersections(boxes, boxes) / np.minimum(areas(boxes), areas(boxes)[:, None])
        is_apart = ~((shared > APART_SHARE) & (unsure_s < unsure_s[:, None])).any(axis=1)
        is_likely = (unsure_s <= WEAK_AT_REST_S) | (rest_s <= WEAK_AT_REST_S / 2)
        return (is_apart & is_likely) | (unsure_s <= WEAK_IN_A_GROUP_S)

    def _colour_costs(self, seen: _Candidates) -> Floats:
        if seen.colours is None or any(each.colours is None for each in self._tracks):
            return np.zeros((1, 1))
        distances = colour_distances(np.array([t.colours for t in self._tracks]), seen.colours)
        # Where people overlap, a box shows some of both, and its colours say less.
        return COLOUR_WEIGHT * np.minimum(distances, np.where(seen.alone, 6, 3))

    def _correct(self, matched: dict[TrackState, int], seen: _Candidates) -> None:
        boxes, scores, strong, alone, seen_colours = seen
        tracks, indices, now_s = [*matched], [*matched.values()], self._time_s
        trust = np.where(strong[indices], 1, WEAK_TRUST)
        _set_states(tracks, kalman.updated(_states(tracks), boxes[indices], trust))
        for each, index in matched.items():
            if seen_colours is not None and each.colours is not None and alone[index]:
                share = max(min((now_s - each.seen_s) / COLOUR_MEMORY_S, 0.2), 1 / (each.hits + 1))
                each.colours = each.colours + share * (seen_colours[index] - each.colours)
            each.seen_s = each.carried_s = now_s
            each.sure_s = now_s if strong[index] else each.sure_s
            each.score, each.hits = scores[index], each.hits + int(strong[index])
            each.note_place(_box(boxes[index]), now_s)

    def _hold_still(self, detected: dict[TrackState, Floats], grey: Bytes) -> None:
        """Keeps those who walked in and are missed now, while their place looks just the same."""
        for each in (each for each in self._tracks if each.has_walked and each.id):
            if (box := detected.get(each)) is not None:
                each.last_picture = box, grey
            elif each.seen_s < self._time_s and each.last_picture:
                box, before = each.last_picture
                may_rest = self._time_s - each.rest_s <= self._longest_rest_s
                if may_rest and is_unchanged(patch_of(before, box), patch_of(grey, box)):
                    each.state = kalman.first_state(box, self._body_heights)
                    each.seen_s = each.carried_s = self._time_s

    def _carry(self, boxes_before: Floats, before_s: float, grey: Bytes) -> None:
        """Moves on, by optical flow, those who were followed in the last frame and missed now."""
        before, self._grey = self._grey, grey
        missed = [i for i, t in enumerate(self._tracks) if t.id and t.carried_s == before_s]
        if not missed or before is None or before.shape != grey.shape or before_s == self._time_s:
            return
        boxes, tracks = boxes_before[missed], [self._tracks[index] for index in missed]
        shifts, is_sure = flow_of(boxes, before, grey)
        least_px = CARRIED_SIZES_PER_S * (self._time_s - before_s) * boxes[:, 2:].max(axis=1)
        # Behind someone else, the flow is that other person's.
        detected = _boxes([each for each in self._tracks if each.seen_s == self._time_s])
        in_front = _covered_share(boxes, detected) < 0.3
        walks = is_sure & in_front & (np.hypot(*shifts.T) > least_px)
        carried = [each for each, has_walked in zip(tracks, walks, strict=True) if has_walked]
        moved = boxes[walks] + np.pad(shifts[walks], ((0, 0), (0, 2)))
        _set_states(
            carried, kalman.updated(_states(carried), moved, np.full(len(moved), WEAK_TRUST))
        )
        for each in carried:
            each.carried_s = self._time_s

    def _begin(self, seen: _Candidates, taken: list[int]) -> None:
        """Starts a track on each strong detection that is no part of one that is `taken`."""
        for index in (i for i in np.flatnonzero(seen.strong).tolist() if i not in taken):
            box = seen.boxes[index]
            inside = intersections(box[None], seen.boxes[taken]).max(initial=0)
            if inside < DUPLICATE_SHARE * box[2] * box[3]:
                state = kalman.first_state(box, self._body_heights)
                own_colours = None if seen.colours is None else seen.colours[index]
                self._tracks.append(
                    TrackState(state, own_colours, _box(box), self._time_s, seen.scores[index])
                )

    def _confirm(self, *, at_once: bool) -> None:
        """Gives identities. Those who are there in a video's first frame need not wait."""
        for each in (each for each in self._tracks if not each.id):
            age_s = each.seen_s - each.first_s
            is_proven = each.hits >= (2 if age_s >= SLOW_CONFIRM_S else CONFIRM_HITS)
            if at_once or (is_proven and age_s >= CONFIRM_S):
                each.id = self._last_id = self._last_id + 1

    def _present(self, rgb: Bytes | None) -> list[TrackState]:
        """Returns those just detected, and for a while those who should still be in view."""
        known = [each for each in self._tracks if each.id]
        if all(each.seen_s == self._time_s for each in known):
            return known
        boxes, unseen_s = _boxes(known), np.array([self._time_s - t.seen_s for t in known])
        hidden = _covered_share(boxes, boxes[unseen_s == 0]) > 0.4
        carried = np.array([each.carried_s == self._time_s for each in known], bool)
        patience_s = np.select([carried, hidden], [SHOWN_CARRIED_S, SHOWN_HIDDEN_S], SHOWN_UNSEEN_S)
        # Those who were seen only briefly may have been a mistake, and are soon dropped.
        patience_s = np.minimum(patience_s, [each.seen_s - each.first_s for each in known])
        if rgb is not None:
            picture = np.array([[0, 0, rgb.shape[1], rgb.shape[0]]], float)
            patience_s *= _covered_share(boxes, picture) > 0.9
        return [each for each, shown in zip(known, unseen_s <= patience_s, strict=True) if shown]


def _states(tracks: list[TrackState]) -> Floats:
    return np.array([each.state for each in tracks]).reshape(-1, 4, 5)


def _set_states(tracks: list[TrackState], states: Floats) -> None:
    for each, state in zip(tracks, states, strict=True):
        each.state = state


def _boxes(tracks: list[TrackState]) -> Floats:
    return kalman.boxes_of(_states(tracks))


def _box(box: Floats) -> Box:
    left, top, width, height = box.tolist()
    return left, top, width, height


def _covered_share(boxes: Floats, by: Floats) -> Floats:
    return intersections(boxes, by).sum(axis=1) / areas(boxes)
