"""The paper's features of a whole photo: Haralick's and Tamura's textures, fused with shapes."""

import cv2
import numpy as np

from headcount.camera.frame import grey_of
from headcount.core.arrays import Bytes, Floats
from headcount.texture.cooccurrence import cooccurrence, haralick
from headcount.texture.tamura import tamura

SIDE_PX, LEVELS = 128, 16
DISTANCES_PX = (1, 2, 4)
FAMILIES = {"haralick": slice(0, 24), "tamura": slice(24, 33), "shape": slice(33, 51)}
FEATURES = 51


def small_grey(rgb: Bytes) -> Bytes:
    return np.asarray(cv2.resize(grey_of(rgb), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA))


def canny(grey: Bytes) -> Bytes:
    return np.asarray(cv2.Canny(grey, 80, 200, L2gradient=True), np.uint8)


def photo_features(rgb: Bytes) -> Floats:
    grey = small_grey(rgb)
    # Crowds recede, so the top and the bottom of a picture differ in grain.
    parts = grey, grey[: SIDE_PX // 2], grey[SIDE_PX // 2 :]
    return np.concatenate([_haralick(grey), *map(tamura, parts), _shapes(grey)])


def _haralick(grey: Bytes) -> Floats:
    """At each distance, the mean and the range over four directions."""
    levels, found = grey // np.uint8(256 // LEVELS), []
    for d in DISTANCES_PX:
        offsets = (d, 0), (d, d), (0, d), (-d, d)
        each = np.array([haralick(cooccurrence(levels, LEVELS, offset)) for offset in offsets])
        each[:, ::2] = np.log(each[:, ::2] + 1e-3)  # energy and contrast span decades
        found += [each.mean(axis=0), np.ptp(each, axis=0)]
    return np.concatenate(found)


def _shapes(grey: Bytes) -> Floats:
    """Of the blobs that two thresholds make, and of the edges."""
    masks = (
        cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1],
        cv2.adaptiveThreshold(grey, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 7, 12),
        canny(grey),
    )
    found = []
    for mask in masks:
        blobs = cv2.connectedComponentsWithStats(mask)[2][1:, 2:].astype(float)
        width, height, area = (blobs if len(blobs) else np.ones((1, 3))).T
        found += [mask.mean() / 255, np.log1p(len(blobs)), np.log(area).mean()]
        found += [np.log(height / width).mean(), np.abs(np.log(height / width)).mean()]
        found += [(area / (width * height)).mean()]
    return np.array(found)
