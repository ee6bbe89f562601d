"""DETR boxes the people of ShanghaiTech B, whose own labels are only heads.

No set of whole people looks down a street as a CCTV camera does. The boxes are model-labelled, and
each is kept only if one of the set's heads is at its top.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import theilslopes

from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import LEAST_VISIBLE_SHARE, BoxedPhoto
from headcount.core.arrays import Booleans, Bytes, Floats
from recipes.teacher import teacher_boxes

# DETR boxes only some twenty people in one view, so fuller photos than this are passed over.
MOST_HEADS = 170
LEAST_SCORE = 0.7

# Boxes from two windows are one person from this IoU.
SAME_PERSON_IOU = 0.6

# A box within this share of a window's side from its edge is cut off there.
EDGE_SHARE = 0.01

# A head is expected this far down its box, and no further than this from there, in box heights.
HEAD_DEPTH = 0.08
MOST_HEAD_OFFSET = 0.15

# A photo needs this many boxes to tell how tall its other people are.
FEWEST_BOXES = 6
BODY_ASPECT = 2.4

# DETR and training see a photo in these windows. Each is corners, as shares of the photo's sides.
WINDOWS = np.array(
    [
        (x, y, x + side, y + side)
        for side, across in ((1, 1), (0.7, 2), (0.45, 3))
        for x, y in product(np.linspace(0, 1 - side, across), repeat=2)
    ]
)

# A window with fewer sure boxes than this has too little to teach.
FEWEST_IN_A_WINDOW = 2


def street_photos(photos: Sequence[MarkedPhoto], stored: Path, device: str) -> Iterator[BoxedPhoto]:
    """Yields windows of the photos. Someone whom DETR missed gets a box that training ignores."""
    photos = [photo for photo in photos if len(photo.marks) <= MOST_HEADS]
    nobody = np.empty((0, 4)), np.empty(0, bool)
    views = [_window(photo, *nobody, each) for photo in photos for each in WINDOWS]
    found = teacher_boxes(views, stored, device).reshape(len(photos), len(WINDOWS), -1, 5)
    for photo, in_windows in zip(photos, found, strict=True):
        size = np.tile(photo.read().size, 2)
        corners, in_doubt = _checked_by_heads(_joined(in_windows, size), photo.marks[:, :2])
        for each in WINDOWS:
            window = _window(photo, corners / size, in_doubt, each)
            if (~window.difficult).sum() >= FEWEST_IN_A_WINDOW:
                yield window


def _joined(found: Floats, size: Floats) -> Floats:
    """Returns the centre, size and score of each person in all of a photo's windows, in pixels."""
    windows = WINDOWS[:, None]
    is_at_edge = np.abs(found[..., :4] - (0, 0, 1, 1)) < EDGE_SHARE
    is_cut = (is_at_edge & ~np.isclose(windows, (0, 0, 1, 1))).any(axis=2)
    starts, sides = windows[..., :2], windows[..., 2:] - windows[..., :2]
    corners = (np.tile(starts, 2) + found[..., :4] * np.tile(sides, 2))[~is_cut] * size
    sizes, scores = corners[:, 2:] - corners[:, :2], found[~is_cut, 4]
    boxes = np.hstack([corners[:, :2], sizes]).tolist()
    kept = list(cv2.dnn.NMSBoxes(boxes, scores.tolist(), LEAST_SCORE, SAME_PERSON_IOU))
    return np.column_stack([corners[:, :2] + sizes / 2, sizes, scores])[kept]


def _checked_by_heads(boxes: Floats, heads: Floats) -> tuple[Floats, Booleans]:
    """Returns corners, and which are in doubt, as those guessed from the perspective are."""
    x, y, width, height, score = boxes.T
    across = (heads[:, :1] - x) / np.maximum(height, BODY_ASPECT * width)
    offsets = np.hypot(across, (heads[:, 1:] - y) / height + 0.5 - HEAD_DEPTH)
    is_near = offsets < MOST_HEAD_OFFSET
    head, box = linear_sum_assignment(is_near * (score - offsets), maximize=True)
    head, box = head[is_near[head, box]], box[is_near[head, box]]
    if len(box) < FEWEST_BOXES:
        return np.empty((0, 4)), np.empty(0, bool)
    slope, intercept, *_ = theilslopes(height[box], heads[head, 1])
    tall = np.maximum(slope * heads[:, 1] + intercept, height[box].min())
    centres = heads + np.outer(tall, (0, 0.5 - HEAD_DEPTH))
    sizes = np.outer(tall, (1 / BODY_ASPECT, 1))
    centres[head], sizes[head] = boxes[box, :2], boxes[box, 2:4]
    # A box that has no head may be someone whose head is out of the picture.
    headless = np.delete(boxes, box, axis=0)
    centres, sizes = np.vstack([centres, headless[:, :2]]), np.vstack([sizes, headless[:, 2:4]])
    in_doubt = ~np.isin(np.arange(len(centres)), head)
    return np.hstack([centres - sizes / 2, centres + sizes / 2]), in_doubt


def _window(photo: MarkedPhoto, corners: Floats, in_doubt: Booleans, window: Floats) -> BoxedPhoto:
    start, size = window[:2], window[2:] - window[:2]
    whole = (corners - np.tile(start, 2)) / np.tile(size, 2)
    inside = whole.clip(0, 1)
    visible = (inside[:, 2:] - inside[:, :2]).prod(axis=1)
    is_cut = visible < LEAST_VISIBLE_SHARE * (whole[:, 2:] - whole[:, :2]).prod(axis=1)
    read, shows = partial(_read_window, photo, window), visible > 0
    return BoxedPhoto(read, inside[shows], (in_doubt | is_cut)[shows], "street", photo.path.stem)


def _read_window(photo: MarkedPhoto, window: Floats) -> Bytes:
    rgb = photo.read().rgb
    left, top, right, bottom = np.rint(window * np.tile(rgb.shape[1::-1], 2)).astype(int)
    return rgb[top:bottom, left:right]
