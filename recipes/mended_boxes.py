"""The teacher mends the sets of whole people, whose boxes are loose and leave many people out.

Those left out are mostly distant or half hidden, so a network would learn that they are nobody.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from headcount.camera.people.training.crops import BoxedPhoto
from headcount.core.arrays import Floats
from headcount.core.boxes import areas, intersections, overlaps
from recipes.teacher import teacher_boxes

# The teacher's boxes replace the labels of the first sources, and only add to those of the second.
LOOSELY_BOXED = ("web", "dim", "fallen")
CAREFULLY_BOXED = ("voc", "scenes")

# From the first score a box of the teacher's may be someone, and from the second it is.
DOUBTFUL_SCORE = 0.5
SURE_SCORE = 0.92

# A label and a box of the teacher's are one person from this IoU.
MATCHING_IOU = 0.4

# A box with this share of it in another is inside it. A loose label that the teacher does not
# confirm, and that has someone inside, is most likely of a group.
INSIDE_SHARE = 0.85


def with_mended_boxes(photos: Sequence[BoxedPhoto], stored: Path, device: str) -> list[BoxedPhoto]:
    """Returns all the photos. The teacher sees only those of the sources that it suits."""
    suited = [photo for photo in photos if photo.source in LOOSELY_BOXED + CAREFULLY_BOXED]
    found = dict(zip(suited, teacher_boxes(suited, stored, device), strict=True))
    return [_mended(photo, found[photo]) if photo in found else photo for photo in photos]


def _mended(photo: BoxedPhoto, found: Floats) -> BoxedPhoto:
    found = found[np.argsort(-found[:, 4])[: (found[:, 4] > DOUBTFUL_SCORE).sum()]]
    corners, is_sure = photo.corners.copy(), found[:, 4] > SURE_SCORE
    iou = overlaps(_as_boxes(corners), _as_boxes(found))
    label, box = linear_sum_assignment((iou > MATCHING_IOU) * (iou + found[:, 4]), maximize=True)
    label, box = (each[iou[label, box] > MATCHING_IOU] for each in (label, box))
    if photo.source in LOOSELY_BOXED:
        corners[label[is_sure[box]]] = found[box[is_sure[box]], :4]

    difficult, unconfirmed = [*photo.difficult], np.setdiff1d(np.arange(len(corners)), label)
    for new in np.setdiff1d(np.arange(len(found)), box):
        own, others = _as_boxes(found[[new]]), _as_boxes(corners)
        if overlaps(own, others).max(initial=0) < MATCHING_IOU:
            [shared] = intersections(own, others)
            # A part that was labelled as a person cannot be told from someone in front of them.
            holds_another = (shared > INSIDE_SHARE * areas(others)).any()
            difficult.append(not is_sure[new] or holds_another)
            if not difficult[-1] and photo.source in LOOSELY_BOXED:
                for group in unconfirmed[shared[unconfirmed] > INSIDE_SHARE * areas(own)]:
                    difficult[group] = True
            corners = np.vstack([corners, found[new, :4]])
    return replace(photo, corners=corners, difficult=np.array(difficult, bool))


def _as_boxes(corners: Floats) -> Floats:
    return np.hstack([corners[:, :2], corners[:, 2:4] - corners[:, :2]])
