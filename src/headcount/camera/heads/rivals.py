"""In a blurred or dark picture, one person can give several peaks, which are each other's rivals.

Stored rescorers depend on the value and the order of every feature, and so on these constants.
"""

import cv2
import numpy as np

from headcount.core.arrays import Floats

# A peak is compared with this many of the nearest.
RIVALS = 6

# A rival's strength falls to 1/e at each of these distances, in sizes of the larger head.
REACHES_HEADS = np.array([0.3, 0.7, 1.5])

# The number of columns that `rival_features` gives.
RIVAL_FEATURES = 2 * len(REACHES_HEADS)


def rival_features(centre_boxes: Floats, sureness: Floats) -> Floats:
    """Returns (peaks, RIVAL_FEATURES): each peak's strongest rival at each reach.

    The first half of the columns is of rivals that are surer than it, and the second of the others.
    """
    if len(centre_boxes) < 2:
        return np.zeros((len(centre_boxes), RIVAL_FEATURES))
    centres, sizes = centre_boxes[:, :2].astype(np.float32), centre_boxes[:, 2]
    found = cv2.batchDistance(centres, centres, cv2.CV_32F, K=RIVALS + 1)
    apart_px, nearest = np.asarray(found[0]), np.asarray(found[1], int)
    apart_heads = apart_px / np.maximum(sizes[nearest], sizes[:, None])
    is_other = nearest != np.arange(len(centres))[:, None]
    closeness = np.exp(-((apart_heads / REACHES_HEADS[:, None, None]) ** 2))
    strengths = closeness * sureness[nearest] * is_other
    is_surer = sureness[nearest] > sureness[:, None]
    return np.vstack([(strengths * kind).max(axis=2) for kind in (is_surer, ~is_surer)]).T
