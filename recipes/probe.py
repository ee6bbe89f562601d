"""A linear probe on DINOv2's patches tells whether a picture shows anybody.

It is too slow to count with, so it only checks the parts in which `heads` sees unmarked people.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional

from headcount.camera.heads.maps import CELL_PX
from headcount.camera.heads.training.batches import Batches, Mix
from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Bytes, Floats
from headcount.core.progress import progress
from recipes.guidance import GUIDE_CHANNELS, STRIDE_PX, load_features

# It is fitted to so many batches of each kind, with this inverse strength of its penalty.
STEPS = 25
CROPS_PER_STEP = 32
PROBE_C = 0.01

# Every patch of a crop of nobody could teach it, but one in this many is enough.
EMPTY_PATCH_EVERY = 4


def fit_probe(photos: Sequence[MarkedPhoto], mix: Mix, device: str) -> Callable[[Bytes], float]:
    """Returns what gives the log odds of the likeliest person in a square picture.

    It learns from the patches that hold a mark, and from those of the photos that have none.
    """
    features, mix = load_features(device), replace(mix, crops_per_step=CROPS_PER_STEP)

    def patches(rgb: Tensor) -> Floats:
        found = features(rgb.permute(0, 3, 1, 2).to(device).float())
        return found.permute(0, 2, 3, 1).reshape(-1, GUIDE_CHANNELS).float().cpu().numpy()

    peopled = Batches([photo for photo in photos if len(photo.marks)], mix)
    empty = Batches([photo for photo in photos if len(photo.marks) == 0], mix)
    marked, unmarked = [], []
    for step in progress(range(STEPS), "Fitting the probe"):
        rgb, _, centres, *_ = peopled.at(step)
        holds_a_mark = functional.max_pool2d(centres, STRIDE_PX // CELL_PX).ravel() == 1
        marked.extend(patches(rgb)[holds_a_mark.numpy()])
        unmarked.extend(patches(empty.at(step)[0])[step % EMPTY_PATCH_EVERY :: EMPTY_PATCH_EVERY])
    labels = np.repeat([True, False], [len(marked), len(unmarked)])
    fitted = LogisticRegression(C=PROBE_C, max_iter=300).fit(np.array(marked + unmarked), labels)
    return lambda rgb: float(fitted.decision_function(patches(torch.from_numpy(rgb)[None])).max())
