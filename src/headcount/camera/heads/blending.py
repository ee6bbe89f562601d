"""Choosing, on held-out photos, how the network's maps become a count."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from headcount.camera.frame import ENOUGH_PIXELS
from headcount.camera.heads.cells import Blend, Cells
from headcount.camera.heads.finder import HeadFinder
from headcount.camera.heads.judge import Judge
from headcount.camera.health import checked_photo
from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Bytes, Floats
from headcount.core.progress import progress

THRESHOLDS = np.arange(0.24, 0.51, 0.02)
CROWDED = (0.02, 0.03, 0.05, 0.07, 0.1)
"""Any lower, and even a lone head would be counted by its density."""
GAINS = np.arange(0.85, 1.21, 0.025)


def pixels_of(photo: MarkedPhoto) -> tuple[Bytes, float]:
    """The photo as counting sees it, and its scale."""
    checked = checked_photo(photo.read(ENOUGH_PIXELS))
    return checked.brightened_rgb(), checked.rgb.shape[1] / checked.frame.size[0]


def best_blend(network: bytes, judge: Judge | None, photos: Sequence[MarkedPhoto]) -> Blend:
    """The least error, with all scenes alike. Logarithms keep a few wild photos from deciding."""
    finder, errors = HeadFinder(network, Blend(), judge), defaultdict(list)
    for photo in progress(photos, "Setting thresholds"):
        cells = finder.verdict(*finder.looks(pixels_of(photo)[0]))
        error = np.abs(_all_counts(cells) - len(photo.marks))
        errors[photo.scene].append(np.log1p(error / (2 + 0.2 * len(photo.marks))))
    losses = [np.mean(each, axis=0) for each in errors.values()]
    options = list(product(THRESHOLDS, CROWDED, GAINS))
    return Blend(*map(partial(round, ndigits=3), options[int(np.argmin(np.sum(losses, axis=0)))]))


def _all_counts(cells: Cells) -> Floats:
    """(thresholds, crowded, gains). A count is linear in the gain, so it needs no third loop."""
    found = cells._replace(
        density=cells.density[cells.peaks],
        chance=cells.chance[cells.peaks],
        nearby_density=cells.nearby_density[cells.peaks],
        peaks=cells.peaks[cells.peaks],
    )
    sparse = [[found.people(Blend(t, crowded, 0)) for crowded in CROWDED] for t in THRESHOLDS]
    dense = [(cells.crowding(Blend(crowded=crowded)) * cells.density).sum() for crowded in CROWDED]
    return np.rint(np.array(sparse)[:, :, None] + np.outer(dense, GAINS))
