"""Whole people vouch for their heads, and stand in for those that do not show.

Stored rescorers depend on the value and the order of every feature, and so on these constants.
"""

from typing import NamedTuple

import numpy as np

from headcount.camera.heads.maps import HeadMaps
from headcount.camera.heads.rescoring import cell_of
from headcount.core.arrays import Floats, Integers
from headcount.core.boxes import areas, intersections

# The number of columns that `body_features` gives.
BODY_FEATURES = 12

# Only this many of the best boxes are used, and none whose mean score is below this.
MOST_BODIES = 150
LEAST_SCORE = 0.07

# A body of this mean score is one that `people` would count.
CONFIDENT_SCORE = 0.35

# A box this many times as tall as it is wide holds someone who stands. They are this many heads
# tall, and their head is in this top share of it.
STANDING_ASPECT = 1.5
HEADS_TALL = 6.5
TOP_SHARE = 0.4

# A head is at least this share of its body's longer side, and at most this of the shorter.
LEAST_HEAD_SHARE = 1 / 16
MOST_HEAD_SHARE = 1.5


class Bodies(NamedTuple):
    """Holds boxes, the best first, and each one's score in two looks, as (boxes, 2)."""

    boxes: Floats
    scores: Floats

    @property
    def confident(self) -> int:
        """The number of bodies that would be counted by themselves."""
        return int((self.scores.mean(axis=1) > CONFIDENT_SCORE).sum())


def best_bodies(boxes: Floats, scores: Floats) -> Bodies:
    """Returns the boxes that are worth pairing with heads."""
    means = scores.mean(axis=1)
    best = np.argsort(-means, kind="stable")[: min((means > LEAST_SCORE).sum(), MOST_BODIES)]
    return Bodies(boxes[best], scores[best])


def with_bodies(maps: HeadMaps, bodies: Bodies) -> tuple[HeadMaps, Integers]:
    """Gives each body a peak: the likeliest in its box, or else a new one where its head should be.

    It also returns each peak's body, in raster order, with -1 for none.
    """
    peaks, centre_boxes = maps.peaks.copy(), maps.centre_boxes.copy()
    owners, cells = np.full(peaks.shape, -1), np.argwhere(peaks)
    odds = fit_to_bodies(centre_boxes[peaks], bodies.boxes) * maps.probability[peaks]
    for body, (left, top, width, height) in enumerate(bodies.boxes.tolist()):
        if odds[body].any():
            owners[tuple(cells[best := odds[body].argmax()])], odds[:, best] = body, 0
            continue
        head_px = max(width, height) / HEADS_TALL
        head = np.array([left + width / 2, top + min(head_px, height) / 2, head_px, head_px])
        if not peaks[cell := tuple(cell_of(head[:2], maps))]:
            peaks[cell], centre_boxes[cell], owners[cell] = True, head, body
    merged = maps._replace(probability=maps.probability.copy(), peaks=peaks)
    return merged._replace(centre_boxes=centre_boxes), owners[peaks]


def sureness_of(maps: HeadMaps, bodies: Bodies, owners: Integers) -> Floats:
    """Returns each peak's probability plus the mean score of its own body, if it has one."""
    return maps.probability[maps.peaks] + np.append(bodies.scores.mean(axis=1), 0)[owners]


def body_features(maps: HeadMaps, bodies: Bodies, owners: Integers) -> Floats:
    """Returns (peaks, BODY_FEATURES), for the maps and owners that `with_bodies` gave.

    The columns describe a peak's own body (9, all 0 if it has none), the best other body that it
    lies in (1), and all bodies (2).
    """
    rows, heads = np.zeros((len(owners), BODY_FEATURES)), maps.centre_boxes[maps.peaks]
    boxes, means = bodies.boxes, bodies.scores.mean(axis=1)
    shared = intersections(boxes, boxes) / np.minimum(areas(boxes), areas(boxes)[:, None])
    has_body, own = owners >= 0, owners[owners >= 0]
    (_, top, width, height), (_, y, head_px, _) = boxes[own].T, heads[has_body].T
    rows[has_body, :9] = np.column_stack(
        [
            np.ones(len(own)),
            bodies.scores[own],
            bodies.scores[own].min(axis=1),
            np.log(np.maximum(width, height) / head_px),
            np.log(height / width),
            (y - top) / height,
            np.tril(shared, -1).max(axis=1, initial=0)[own],
            np.tril(shared * means, -1).max(axis=1, initial=0)[own],
        ]
    )
    in_other = _depths(heads, boxes)[1] & (np.arange(len(boxes))[:, None] != owners)
    rows[:, 9] = (in_other * means[:, None]).max(axis=0, initial=0)
    rows[:, 10:] = np.log1p(bodies.confident), means.max(initial=0)
    return rows


def _depths(heads: Floats, boxes: Floats) -> tuple[Floats, Floats]:
    """Returns how far down each box each head is, and whether it is inside, as (boxes, heads)."""
    across, down = ((heads[:, :2] - boxes[:, None, :2]) / boxes[:, None, 2:]).transpose(2, 0, 1)
    return down, (np.abs(across - 0.5) < 0.5) & (np.abs(down - 0.45) < 0.55)


def fit_to_bodies(heads: Floats, boxes: Floats) -> Floats:
    """Returns how well each head suits each body, from 0 to 1, as (boxes, heads)."""
    down, inside = _depths(heads, boxes)
    sides, head_px = boxes[:, None, 2:], heads[:, 2]
    stands = sides[..., 1] > STANDING_ASPECT * sides[..., 0]
    suits = (head_px > LEAST_HEAD_SHARE * sides.max(axis=2)) & ~(stands & (down > TOP_SHARE))
    return (inside & suits & (head_px < MOST_HEAD_SHARE * sides.min(axis=2))) * (1 - 0.8 * down)
