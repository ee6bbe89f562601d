"""What the picture tells a tracker beyond the boxes: colours, optical flow and stillness."""

import cv2
import numpy as np

from headcount.core.arrays import Booleans, Bytes, Floats

# A person's colours are those of this many bands down their middle.
BANDS = 4

# The colours of one person, a moment apart, differ by about this much.
USUAL_COLOUR_CHANGE = 0.12

# Flow is measured on a grid of this many points each way, over the middle of a box.
FLOW_POINTS = 4
FLOW_WINDOW_PX = 11

# Most of its cost is a pyramid of each picture, so it sees only this far around its points.
FLOW_MARGIN_PX = 64

# A point is trusted if following it back lands this near its start.
ROUND_TRIP_PX = 1.0

# A box has moved as one if this share of its points are trusted.
LEAST_TRUSTED_SHARE = 0.4

# A box's contents are compared on a patch of this (width, height). They are unchanged if its grey
# levels differ by less than this share of their own spread.
PATCH_PX = (8, 16)
UNCHANGED_SHARE = 0.25


def colours(rgb: Bytes, boxes: Floats) -> Floats:
    """Returns the colour of each band down each box's middle, from the chest to the shins."""
    described = np.zeros((len(boxes), BANDS, 3))
    for row, (left, top, width, height) in zip(described, boxes.tolist(), strict=True):
        x0, x1 = max(round(left + 0.3 * width), 0), max(round(left + 0.7 * width) + 1, 0)
        y0, y1 = max(round(top + 0.15 * height), 0), max(round(top + 0.85 * height) + 1, 0)
        if (part := rgb[y0:y1, x0:x1]).size:
            row[:] = cv2.resize(part, (1, BANDS), interpolation=cv2.INTER_AREA)[:, 0]
    # Brightness swings with the light and with the background between the legs, and hue less so.
    logs = np.log(described + 25)
    brightness = logs.mean(axis=2, keepdims=True)
    return (brightness + 3 * (logs - brightness)).reshape(len(boxes), 3 * BANDS)


def colour_distances(first: Floats, second: Floats) -> Floats:
    """Returns distances of shape (first, second), which are about 1 for the same person."""
    return np.abs(first[:, None] - second).mean(axis=2) / USUAL_COLOUR_CHANGE


def flow_of(boxes: Floats, before: Bytes, now: Bytes) -> tuple[Floats, Booleans]:
    """Returns how far each box's contents moved between two grey pictures, and if that is sure.

    This is median flow (Kalal, Mikolajczyk and Matas, 2010).
    """
    steps = np.linspace(0.25, 0.75, FLOW_POINTS)
    grid = np.stack(np.meshgrid(steps, steps - 0.05), axis=-1).reshape(-1, 2)
    starts = (boxes[:, None, :2] + grid * boxes[:, None, 2:]).reshape(-1, 1, 2).astype(np.float32)
    before, now, starts = _cropped_around(starts, before, now)
    ends, went = _followed(before, now, starts)
    returns, came_back = _followed(now, before, ends)
    trusted = went & came_back & (np.abs(returns - starts).max(axis=(1, 2)) < ROUND_TRIP_PX)
    trusted, moves = trusted.reshape(len(boxes), -1), (ends - starts).reshape(len(boxes), -1, 2)
    is_sure, shifts = trusted.mean(axis=1) >= LEAST_TRUSTED_SHARE, np.zeros((len(boxes), 2))
    for index in np.flatnonzero(is_sure):
        shifts[index] = np.median(moves[index, trusted[index]], axis=0)
    return shifts, is_sure


def patch_of(grey: Bytes, box: Floats) -> Floats:
    """Returns a tiny copy of what a box holds, less its mean."""
    left, top, right, bottom = np.maximum(np.r_[box[:2], box[:2] + box[2:]], 0).round().astype(int)
    if (part := grey[top:bottom, left:right]).size == 0:
        return np.zeros(PATCH_PX[::-1])
    patch = cv2.resize(part, PATCH_PX, interpolation=cv2.INTER_AREA).astype(float)
    return patch - patch.mean()


def is_unchanged(patch: Floats, now: Floats) -> bool:
    """Tells whether two patches of one place show the same thing."""
    return bool(np.abs(now - patch).mean() < UNCHANGED_SHARE * np.abs(patch).mean())


def _cropped_around(points: Floats, before: Bytes, now: Bytes) -> tuple[Bytes, Bytes, Floats]:
    """Returns the parts of two pictures around the points, and the points in those parts."""
    size = np.array(before.shape[::-1])
    inside = points.reshape(-1, 2).clip(0, size).astype(int)
    left, top = np.maximum(inside.min(axis=0) - FLOW_MARGIN_PX, 0)
    right, bottom = inside.max(axis=0) + FLOW_MARGIN_PX
    part = np.s_[top:bottom, left:right]
    return before[part], now[part], points - np.array([left, top], np.float32)


def _followed(before: Bytes, now: Bytes, points: Floats) -> tuple[Floats, Booleans]:
    window = FLOW_WINDOW_PX, FLOW_WINDOW_PX
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, now, points, points.copy(), winSize=window)
    return np.asarray(moved, np.float32), found.ravel() == 1
