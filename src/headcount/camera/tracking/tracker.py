"""From each frame's detections to people with identities."""

import math
from itertools import compress
from typing import NamedTuple

import numpy as np

from headcount.camera.frame import grey_of
from headcount.camera.photos import frame_in_memory
from headcount.camera.tracking import kalman
from headcount.camera.tracking.cues import flow_of, is_unchanged, patch_of
from headcount.camera.tracking.matching import RECENT_S, Candidates, candidates, match
from headcount.camera.tracking.past import Past
from headcount.camera.tracking.state import TrackState, as_box, boxes_of, set_states, states_of
from headcount.core.arrays import Booleans, Bytes, Floats
from headcount.core.boxes import covered_shares, intersections
from headcount.core.errors import UsageError
from headcount.core.records import Track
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
SHOWN_HIDDEN_S = 0.5
SHOWN_CARRIED_S = 1.0

# They are behind others once the shares of their box that those cover add up to the first of
# these, and out of sight from the second.
HIDDEN_SHARE = 0.4
OUT_OF_SIGHT_SHARE = 0.8

# They get their identity back if they are detected again within this long.
REMEMBERED_S = 3.0

# Flow carries on only those who move at least this many of their sizes a second. What is slower
# may be the background that they left.
CARRIED_SIZES_PER_S = 0.15

# A box this many times as wide as it is tall holds someone who is close, or is seen from above.
# Their boxes jump about and their flow is exact, so it always leads them. Others have it when
# missed.
WIDE_ASPECT = 0.6

# Behind someone else, the flow is that other person's. So it carries nobody who is covered by more
# than the first share, or the second if their box is wide, and so mostly floor at its corners.
MOST_COVERED_SHARES = (0.3, 0.7)

# About the 99% point of chi-squared with 2 degrees of freedom: an odder flow is someone else's.
FLOW_GATE = 9.0

# Flow is tried on those who were followed within this long.
FLOW_WITHIN_S = 0.3

# Someone who is missed has left once the picture holds less than this share of what it last showed
# of them. Whoever comes in there next is someone else.
LEFT_SHARE = 0.5

# A weak detection is taken to be this much as exact as a strong one.
WEAK_TRUST = 0.6

# Between detections, a track is moved on at its speed for at most this long.
MOST_AHEAD_S = 0.2

# A track's colours are a mean over about this long.
COLOUR_MEMORY_S = 2.0

# No track starts on a box that lies this much inside one that was just matched.
DUPLICATE_SHARE = 0.6


class _Flowed(NamedTuple):
    """Holds a track's state without the flow that moved it, and whether that was a walk."""

    predicted: Floats
    walks: bool


class _Step(NamedTuple):
    """Holds two frames in a row, and the states in the first of those who were lately followed."""

    followed: dict[TrackState, Floats]
    step_s: float
    grey_before: Bytes | None
    grey: Bytes | None

    def move_by_flow(self, tracks: list[TrackState]) -> dict[TrackState, _Flowed]:
        """Corrects the predicted tracks whose flow is sure and likely, and returns those."""
        first, second = self.grey_before, self.grey
        if first is None or second is None or first.shape != second.shape:
            return {}
        if not tracks or self.step_s == 0:
            return {}
        before = np.array([self.followed[each] for each in tracks])
        shifts, is_sure = flow_of(boxes := kalman.boxes_of(before), first, second)
        moved, distances = kalman.shifted(before, states_of(tracks), shifts, self.step_s)
        walks = np.hypot(*shifts.T) > CARRIED_SIZES_PER_S * self.step_s * boxes[:, 2:].max(axis=1)
        flowed = {}
        for index in np.flatnonzero(is_sure & (distances < FLOW_GATE)):
            flowed[tracks[index]] = _Flowed(tracks[index].state, bool(walks[index]))
            tracks[index].state = moved[index]
        return flowed


class Tracker:
    """Follows people from frame to frame, at any frame rate.

    Each has a Kalman filter. Strong detections are assigned first, by place and by the colours of
    clothes, and weak ones only carry tracks on. Optical flow bridges missed detections, and follows
    a newcomer back to where they came from.

    Args:
        new_track_score: A detection must score this much to start a track. If `Detections` says
            how many `people` there are, that many of the first are strong instead.
        body_heights: How many times as tall as a box a whole person is, such as 7 for heads.
        longest_rest_s: For how long someone who keeps to one spot is held there, though no longer
            detected. By default there is no limit.
        out_of_sight_s: For how long someone who is wholly behind others is still reported, up to 3.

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
        out_of_sight_s: float = SHOWN_HIDDEN_S,
    ) -> None:
        if not 0 <= out_of_sight_s <= REMEMBERED_S:
            raise UsageError(
                f"out_of_sight_s must be from 0 to {REMEMBERED_S:g} s, not {out_of_sight_s}."
            )
        self._longest_rest_s, self._out_of_sight_s = longest_rest_s, out_of_sight_s
        self._new_track_score, self._body_heights = new_track_score, body_heights
        self._tracks: list[TrackState] = []
        self._shown: list[TrackState] = []
        self._time_s, self._last_id = -math.inf, 0
        self._grey: Bytes | None = None
        self._past = Past()

    def update(
        self, detections: Detections, time_s: float, rgb: Bytes | None = None
    ) -> tuple[Track, ...]:
        """Takes a frame's detections, and returns who is there.

        `rgb` is the frame, in the pixels of the boxes. Without it, only the boxes are used.
        Grey copies of the last 2.5 s are kept, so shrink large frames first.
        """
        if not isinstance(detections, Detections):
            raise UsageError(f"Give Detections(boxes, scores), not a {type(detections).__name__}.")
        rgb = None if rgb is None else frame_in_memory(rgb).rgb
        if not self._time_s <= time_s < math.inf:
            raise UsageError(f"Times must rise, but {time_s} s came after {self._time_s} s.")
        is_first, before_s = self._time_s == -math.inf, self._time_s
        grey = None if rgb is None else grey_of(rgb)
        step = self._predict(time_s, grey)
        is_wide = _are_wide(boxes_of([*step.followed]))
        led = step.move_by_flow([*compress(step.followed, is_wide)])
        seen = candidates(detections, self._new_track_score, rgb)
        matched = match(self._tracks, seen, time_s, time_s - before_s)
        self._correct(matched, seen)
        if grey is not None:
            self._hold_still({t: seen.boxes[i] for t, i in matched.items() if seen.strong[i]}, grey)
        missed = [
            t
            for t in compress(step.followed, ~is_wide)
            if t.id and t.seen_s < time_s and t.carried_s == before_s
        ]
        self._carry(led | step.move_by_flow(missed))
        self._drop_those_who_are_gone()
        self._begin(seen, taken=[*matched.values()])
        self._confirm(at_once=is_first)
        self._shown = self._present()
        if grey is not None:
            self._past.add(time_s, grey, boxes_of(self._shown))
        return self.tracks_at(time_s)

    def tracks_at(self, time_s: float) -> tuple[Track, ...]:
        """Returns those of the last update, moved on to a later frame that has no detections."""
        boxes = boxes_of(self._shown, min(time_s - self._time_s, MOST_AHEAD_S))
        return tuple(
            Track(each.id, as_box(box), float(each.score), each.first_box)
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
        return boxes_of(recent, time_s - self._time_s if recent else 0)

    def _predict(self, time_s: float, grey: Bytes | None) -> _Step:
        """Forgets those who are long gone, and moves the others on at their speeds."""
        before_s, grey_before = self._time_s, self._grey
        self._time_s, self._grey = time_s, grey
        # However far apart the frames are, those of the last one are still looked for.
        since_s = min(time_s - REMEMBERED_S, before_s)
        self._tracks = tracks = [each for each in self._tracks if each.seen_s >= since_s]
        followed = {t: t.state for t in tracks if before_s - t.carried_s <= FLOW_WITHIN_S}
        if tracks:
            moved = kalman.predicted(states_of(tracks), time_s - before_s, self._body_heights)
            set_states(tracks, moved)
        return _Step(followed, time_s - before_s, grey_before, grey)

    def _correct(self, matched: dict[TrackState, int], seen: Candidates) -> None:
        boxes, scores, strong, alone, seen_colours = seen
        tracks, indices, now_s = [*matched], [*matched.values()], self._time_s
        trust = np.where(strong[indices], 1, WEAK_TRUST)
        set_states(tracks, kalman.updated(states_of(tracks), boxes[indices], trust))
        for each, index in matched.items():
            if seen_colours is not None and each.colours is not None and alone[index]:
                share = max(min((now_s - each.seen_s) / COLOUR_MEMORY_S, 0.2), 1 / (each.hits + 1))
                each.colours = each.colours + share * (seen_colours[index] - each.colours)
            each.seen_s = each.carried_s = now_s
            each.sure_s = now_s if strong[index] else each.sure_s
            each.score, each.hits = scores[index], each.hits + int(strong[index])
            each.note_place(as_box(boxes[index]), now_s)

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

    def _carry(self, flowed: dict[TrackState, _Flowed]) -> None:
        """Keeps the flow of those who were not detected, if they walk on in plain view."""
        if not (missed := [each for each in flowed if each.seen_s < self._time_s]):
            return
        boxes = boxes_of(missed)
        detected = boxes_of([each for each in self._tracks if each.seen_s == self._time_s])
        in_view = covered_shares(boxes, detected) < np.take(MOST_COVERED_SHARES, _are_wide(boxes))
        for each, is_in_view in zip(missed, in_view, strict=True):
            if is_in_view and flowed[each].walks:
                each.carried_s = self._time_s
            else:
                each.state = flowed[each].predicted

    def _drop_those_who_are_gone(self) -> None:
        """Drops those who are missed, if they have left the picture or were never confirmed."""
        in_view = self._shares_in_view(self._tracks) > LEFT_SHARE
        self._tracks = [
            each
            for each, is_in_view in zip(self._tracks, in_view, strict=True)
            if (is_in_view or each.seen_s == self._time_s)
            and (each.id or self._time_s - each.seen_s <= TENTATIVE_S)
        ]

    def _shares_in_view(self, tracks: list[TrackState]) -> Floats:
        """Returns the share of each box in the picture, over that of its last detection."""
        if self._grey is None:
            return np.ones(len(tracks))
        picture = np.array([[0, 0, *self._grey.shape[::-1]]], float)
        seen = covered_shares(np.reshape([each.seen_box for each in tracks], (-1, 4)), picture)
        return covered_shares(boxes_of(tracks), picture) / np.maximum(seen, 1e-9)

    def _begin(self, seen: Candidates, taken: list[int]) -> None:
        """Starts a track on each strong detection that is no part of one that is `taken`."""
        for index in (i for i in np.flatnonzero(seen.strong).tolist() if i not in taken):
            box = seen.boxes[index]
            inside = intersections(box[None], seen.boxes[taken]).max(initial=0)
            if inside < DUPLICATE_SHARE * box[2] * box[3]:
                state = kalman.first_state(box, self._body_heights)
                own_colours = None if seen.colours is None else seen.colours[index]
                self._tracks.append(
                    TrackState(state, own_colours, as_box(box), self._time_s, seen.scores[index])
                )

    def _confirm(self, *, at_once: bool) -> None:
        """Gives identities. Those who are there in a video's first frame need not wait."""
        for each in (each for each in self._tracks if not each.id):
            age_s = each.seen_s - each.first_s
            is_proven = each.hits >= (2 if age_s >= SLOW_CONFIRM_S else CONFIRM_HITS)
            if at_once or (is_proven and age_s >= CONFIRM_S):
                each.id = self._last_id = self._last_id + 1
                self._trace_back(each)

    def _trace_back(self, track: TrackState) -> None:
        """Moves a track's first box to where flow shows it came from, if that is farther back."""
        if self._grey is not None:
            [box] = boxes_of([track])
            origin = self._past.origin_of(box, self._time_s, self._grey)
            if math.dist(origin[:2], box[:2]) > math.dist(track.first_box[:2], box[:2]):
                track.first_box = as_box(origin)

    def _present(self) -> list[TrackState]:
        """Returns those just detected, and for a while those who should still be in view."""
        known = [each for each in self._tracks if each.id]
        if all(each.seen_s == self._time_s for each in known):
            return known
        boxes, unseen_s = boxes_of(known), np.array([self._time_s - t.seen_s for t in known])
        covered = covered_shares(boxes, boxes[unseen_s == 0])
        carried = np.array([each.carried_s == self._time_s for each in known], bool)
        patience_s = np.select(
            [carried, covered > OUT_OF_SIGHT_SHARE, covered > HIDDEN_SHARE],
            [SHOWN_CARRIED_S, self._out_of_sight_s, SHOWN_HIDDEN_S],
            SHOWN_UNSEEN_S,
        )
        # Those who were seen only briefly may have been a mistake, and are soon dropped.
        patience_s = np.minimum(patience_s, [each.seen_s - each.first_s for each in known])
        patience_s *= self._shares_in_view(known) > 0.9
        return [each for each, shown in zip(known, unseen_s <= patience_s, strict=True) if shown]


def _are_wide(boxes: Floats) -> Booleans:
    return boxes[:, 2] > WIDE_ASPECT * boxes[:, 3]
