"""Which of a frame's detections belongs to which track."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from headcount.camera.tracking import kalman
from headcount.camera.tracking.cues import colour_distances, colours
from headcount.camera.tracking.state import TrackState, boxes_of, states_of
from headcount.core.arrays import Booleans, Bytes, Floats
from headcount.core.boxes import areas, cheapest_pairs, covered_shares, intersections, overlaps
from headcount.core.results import Detections

# For this long after they were last followed, their box still says where they are.
RECENT_S = 1.0

# Someone who never walked is looked for only in their own place, once they are lost for this long.
# Otherwise a false box would lend its identity to a person across a line.
MAY_SET_OFF_S = 0.5

# About the 99.9% point of chi-squared with 4 degrees of freedom: a farther box is someone else.
MAHALANOBIS_GATE = 18.0
COLOUR_WEIGHT = 2.0
MOST_COLOUR_DISTANCE = 6.0
MOST_COST = 21.0

# A box that fails that gate is still the same person if it overlaps them by this IoU, as when
# their legs come into view. A weak detection must always overlap so.
LEAST_IOU = 0.35

# Weak detections carry on someone who walks alone for any time, someone at rest for the first
# time, and someone who shares this much of their box with a surer track for the second.
WEAK_AT_REST_S = 2.0
WEAK_IN_A_GROUP_S = 1.0
APART_SHARE = 0.5

# A detection is alone if other strong ones cover less than this share of it.
ALONE_SHARE = 0.25


class Candidates(NamedTuple):
    """A frame's detections that have a size. `colours` is None where there is no picture."""

    boxes: Floats
    scores: Floats
    strong: Booleans
    alone: Booleans
    colours: Floats | None


def candidates(detections: Detections, new_track_score: float, rgb: Bytes | None) -> Candidates:
    """Returns the detections, with all that their matching needs to know of them."""
    strong = detections.scores >= new_track_score
    if detections.people is not None:
        strong = np.arange(len(detections)) < detections.count
    kept = areas(detections.boxes) > 0
    boxes, scores, strong = detections.boxes[kept], detections.scores[kept], strong[kept]
    alone = covered_shares(boxes, boxes[strong]) - strong < ALONE_SHARE
    return Candidates(boxes, scores, strong, alone, None if rgb is None else colours(rgb, boxes))


def match(
    tracks: Sequence[TrackState], seen: Candidates, now_s: float, step_s: float
) -> dict[TrackState, int]:
    """Returns the index of each track's detection, if it has one, in a frame after `step_s`."""
    if not tracks or len(seen.boxes) == 0:
        return {}
    by_filter, by_overlap = _costs_of_place(tracks, seen.boxes, now_s, step_s)
    unlike = _costs_of_colour(tracks, seen)
    known, strong = np.array([bool(each.id) for each in tracks]), seen.strong
    pairs: dict[int, int] = {}
    # A new track must not take a box from someone who is known, nor a weak box a strong one's.
    for takers, offered, costs in (
        (known, strong, by_filter),
        (known, strong, by_overlap),
        (known if strong.all() else known & _may_be_weak(tracks, now_s), ~strong, by_overlap),
        (~known, strong, np.minimum(by_filter, by_overlap + MAHALANOBIS_GATE / 2)),
        (~known, ~strong, by_overlap),
    ):
        rows = [row for row in takers.nonzero()[0].tolist() if row not in pairs]
        taken = set(pairs.values())
        columns = [column for column in offered.nonzero()[0].tolist() if column not in taken]
        if rows and columns:
            found = cheapest_pairs((costs + unlike)[rows][:, columns], limit=MOST_COST)
            pairs |= {rows[row]: columns[column] for row, column in zip(*found, strict=True)}
    return {tracks[row]: column for row, column in pairs.items()}


def _costs_of_place(
    tracks: Sequence[TrackState], boxes: Floats, now_s: float, step_s: float
) -> tuple[Floats, Floats]:
    """Returns each pair's cost by the Kalman filter and by overlap, or infinity if barred."""
    states = states_of(tracks)
    distances, log_det = kalman.mahalanobis_sq(states, boxes)
    iou = overlaps(kalman.boxes_of(states), boxes)
    lost_s = np.array([[now_s - each.carried_s] for each in tracks])
    # However far apart the frames are, someone who was in the last one is not lost.
    may_have_moved = lost_s <= max(MAY_SET_OFF_S, step_s)
    may_have_moved |= np.array([[each.has_walked] for each in tracks])
    is_near = (distances < MAHALANOBIS_GATE) & (may_have_moved | (iou >= LEAST_IOU))
    return (
        np.where(is_near, distances + log_det[:, None], np.inf),
        np.where((iou >= LEAST_IOU) & (lost_s <= RECENT_S), 10 * (1 - iou), np.inf),
    )


def _costs_of_colour(tracks: Sequence[TrackState], seen: Candidates) -> Floats:
    if seen.colours is None or any(each.colours is None for each in tracks):
        return np.zeros((1, 1))
    distances = colour_distances(np.array([each.colours for each in tracks]), seen.colours)
    return COLOUR_WEIGHT * np.minimum(distances, MOST_COLOUR_DISTANCE)


def _may_be_weak(tracks: Sequence[TrackState], now_s: float) -> Booleans:
    """Tells which tracks a weak detection may carry on, since a false one could for ever."""
    boxes = boxes_of(tracks)
    unsure_s, rest_s = np.array([(now_s - t.sure_s, now_s - t.rest_s) for t in tracks]).T
    # A weak box beside a surer track is most likely a part of that other person.
    shared = intersections(boxes, boxes) / np.minimum(areas(boxes), areas(boxes)[:, None])
    is_apart = ~((shared > APART_SHARE) & (unsure_s < unsure_s[:, None])).any(axis=1)
    is_likely = (unsure_s <= WEAK_AT_REST_S) | (rest_s <= WEAK_AT_REST_S / 2)
    return (is_apart & is_likely) | (unsure_s <= WEAK_IN_A_GROUP_S)
