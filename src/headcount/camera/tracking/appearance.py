"""What someone wears, to tell people apart when their paths cross."""

import cv2
import numpy as np

from headcount.core.arrays import Bytes, Floats

BANDS = 4


def looks(rgb: Bytes, boxes: Floats) -> Floats:
    """For each box, the colour of each band down its middle, from the chest to the shins."""
    described = np.zeros((len(boxes), BANDS, 3))
    for row, (left, top, width, height) in zip(described, boxes, strict=True):
        x0, x1 = max(round(left + 0.3 * width), 0), max(round(left + 0.7 * width) + 1, 0)
        y0, y1 = max(round(top + 0.15 * height), 0), max(round(top + 0.85 * height) + 1, 0)
        if (part := rgb[y0:y1, x0:x1]).size:
            row[:] = cv2.resize(part, (1, BANDS), interpolation=cv2.INTER_AREA)[:, 0]
    # Brightness swings with the light and with the background between the legs, and hue less so.
    logs = np.log(described + 25)
    brightness = logs.mean(axis=2, keepdims=True)
    return (brightness + 3 * (logs - brightness)).reshape(len(boxes), 3 * BANDS)


def unlikeness(look: Floats, others: Floats) -> Floats:
    """About 1 for the same person a moment later."""
    return np.abs(others - look).mean(axis=1) / 0.12
