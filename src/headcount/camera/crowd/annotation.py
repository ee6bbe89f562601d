"""The paper annotates a whole photo by its textures and shapes.

Haralick's and Tamura's textures are fused with shape features. By semantic keyword transfer, a
photo then takes words from the nearest labelled photos of its class.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from headcount.camera.frame import grey_of
from headcount.core.arrays import Arrays, Bytes, Floats, Integers
from headcount.texture.cooccurrence import cooccurrence, haralick
from headcount.texture.tamura import tamura

# Features are taken from a grey copy of this width and height.
SIDE_PX = 128

# Co-occurrence matrices have this many grey levels, and are taken at these distances.
LEVELS = 16
DISTANCES_PX = (1, 2, 4)

# The lower and the upper gradient of Canny's hysteresis.
CANNY_THRESHOLDS = (80, 200)

# The adaptive threshold picks pixels that are this much darker than the mean of such a block.
ADAPTIVE_BLOCK_PX = 7
ADAPTIVE_OFFSET_GREY = 12

# Where each family lies among a photo's features. Stored models depend on this order.
FAMILIES = {"haralick": slice(0, 24), "tamura": slice(24, 33), "shape": slice(33, 51)}
FEATURES = 51

# This many photos vote on a photo's words, and a word is given from this share of their weight.
NEIGHBOURS = 7
LEAST_VOTE = 0.5

# A model knows at most this many words, which bounds its size.
MOST_WORDS = 1000

# This keeps logarithms and quotients finite.
EPSILON = 1e-3

# The arrays under `words/` in a model file, each with the names of its axes.
KEYWORD_SHAPES = {
    "photos": "photos features",
    "spread": "features",
    "classes": "photos",
    "tags": "photos words",
}


def small_grey(rgb: Bytes) -> Bytes:
    """Returns the picture in grey, squeezed to `SIDE_PX` each way."""
    return np.asarray(cv2.resize(grey_of(rgb), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA))


def canny(grey: Bytes) -> Bytes:
    """Returns a picture with 255 on each edge, and 0 elsewhere."""
    return np.asarray(cv2.Canny(grey, *CANNY_THRESHOLDS, L2gradient=True), np.uint8)


def photo_features(rgb: Bytes) -> Floats:
    """Returns the features of an RGB picture, of shape (FEATURES,)."""
    grey = small_grey(rgb)
    # Crowds recede, so the top and the bottom of a picture differ in grain.
    parts = grey, grey[: SIDE_PX // 2], grey[SIDE_PX // 2 :]
    return np.concatenate([_haralick(grey), *map(tamura, parts), _shapes(grey)])


def _haralick(grey: Bytes) -> Floats:
    """Returns the mean and the range of Haralick's features over four directions, by distance."""
    levels, found = grey // np.uint8(256 // LEVELS), []
    for d in DISTANCES_PX:
        offsets = (d, 0), (d, d), (0, d), (-d, d)
        each = np.array([haralick(cooccurrence(levels, LEVELS, offset)) for offset in offsets])
        each[:, ::2] = np.log(each[:, ::2] + EPSILON)  # energy and contrast span decades
        found += [each.mean(axis=0), np.ptp(each, axis=0)]
    return np.concatenate(found)


def _shapes(grey: Bytes) -> Floats:
    """Returns six statistics of the blobs in each of three masks: two thresholds, and the edges."""
    masks = (
        cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1],
        cv2.adaptiveThreshold(
            grey,
            255,
            cv2.ADAPTIVE_THRESH_MEAN_C,
            cv2.THRESH_BINARY_INV,
            ADAPTIVE_BLOCK_PX,
            ADAPTIVE_OFFSET_GREY,
        ),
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


def fit_keywords(
    features: Floats, classes: Integers, words: Sequence[Sequence[str]]
) -> tuple[Arrays, list[str]]:
    """Returns the arrays that keyword transfer needs, and the words in the order of their tags.

    `features` is (photos, FEATURES), and `classes` and `words` have an item for each photo.
    """
    known, spread = (
        sorted({word for each in words for word in each}),
        features.std(axis=0) + EPSILON,
    )
    tags = np.array([[word in each for word in known] for each in words], bool)
    photos = (features / spread).astype(np.float32)
    return {"photos": photos, "spread": spread, "classes": classes, "tags": tags}, known


def keyword_votes(arrays: Arrays, features: Floats, density: int) -> Floats:
    """Returns a vote from 0 to 1 for each word, given a photo's features and class.

    With no labelled photo of that class, the nearest class serves.
    """
    apart = np.abs(arrays["classes"] - density)
    alike = np.flatnonzero(apart == apart.min())
    distances = ((arrays["photos"][alike] - features / arrays["spread"]) ** 2).mean(axis=1)
    nearest = np.argsort(distances, kind="stable")[:NEIGHBOURS]
    weights = 1 / (distances[nearest] + EPSILON) ** 2
    return weights @ arrays["tags"][alike[nearest]] / weights.sum()
