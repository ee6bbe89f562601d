"""What follows the network is fitted here: the rescorer, and the blend of peaks and density."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from headcount.camera.frame import ENOUGH_PIXELS
from headcount.camera.heads.detector import HeadDetector
from headcount.camera.heads.maps import Blend, HeadMaps
from headcount.camera.heads.rescoring import Rescorer, peak_features, with_large_heads
from headcount.camera.health import checked_photo
from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Booleans, Bytes, Floats
from headcount.core.progress import progress

# The rescorer is fitted on this many peaks, drawn in proportion to their weights.
EXAMPLES = 200_000

# The perceptron's size, the strength of its regularisation, and the length of its fit.
HIDDEN_UNITS = 48
L2_PENALTY = 50
LBFGS_STEPS = 200

# A peak matches a true head within this share of the head's size, or within this many cells.
REACH_HEADS = 0.6
LEAST_REACH_CELLS = 0.75

# A peak does not match a true head that is more than this many times its size.
MOST_SIZE_RATIO = 2.5

# From about this many heads per cell, a peak's weight as an example falls from 1 to the second
# value, since in a crowd the density gives the count.
RESCORER_CROWDED = 0.03
CROWD_PEAK_WEIGHT = 0.05

# The values of `Blend.threshold` that the grid search tries.
THRESHOLDS = np.arange(0.24, 0.51, 0.02)

# The values of `Blend.crowded`. Any lower, and even a lone head would be counted by its density.
CROWDED = (0.02, 0.03, 0.05, 0.07, 0.1)

# The values of `Blend.density_gain`.
GAINS = np.arange(0.85, 1.21, 0.025)

# A photo's error is measured in units of this many people plus this share of its true count.
ERROR_SCALE_PEOPLE = 2
ERROR_SCALE_SHARE = 0.2


def fit_rescorer(
    network: bytes, photos: Sequence[MarkedPhoto], weights: Mapping[str, float]
) -> Rescorer:
    """Returns a rescorer that has learnt which of this network's peaks are heads.

    `weights` says how much one peak of each scene matters.
    """
    detector = HeadDetector(network, Blend(), None)
    examples = [_examples(detector, p, weights[p.scene]) for p in progress(photos, "Finding peaks")]
    rows, are_heads, shares = map(np.concatenate, zip(*examples, strict=True))
    bounds = np.cumsum(shares, dtype=float)
    drawn = bounds.searchsorted((np.arange(EXAMPLES) + 0.5) / EXAMPLES * bounds[-1])
    return _fitted(rows[drawn], are_heads[drawn])


def _examples(
    detector: HeadDetector, photo: MarkedPhoto, weight: float
) -> tuple[Floats, Booleans, Floats]:
    """Returns the features of a photo's peaks, whether each is a head, and each one's weight."""
    rgb, scale = pixels_of(photo)
    fine, coarse = detector.passes(rgb)
    merged = with_large_heads(fine, coarse)
    centre_boxes, probability = merged.centre_boxes[merged.peaks], merged.probability[merged.peaks]
    are_heads = _matched(
        centre_boxes, probability, scale * photo.marks, LEAST_REACH_CELLS * fine.cell_px[0]
    )
    # In a crowd the density counts, and the peaks only say where to draw.
    sparse = 1 - merged.crowding(Blend(crowded=RESCORER_CROWDED))[merged.peaks]
    return peak_features(merged, fine, coarse), are_heads, weight * (CROWD_PEAK_WEIGHT + sparse)


def _matched(
    centre_boxes: Floats, probability: Floats, truths: Floats, least_reach_px: float
) -> Booleans:
    """Tells which peaks are true heads. The most probable takes the nearest one first."""
    matched, free = np.zeros(len(centre_boxes), bool), np.ones(len(truths), bool)
    true_sizes = np.sqrt(truths[:, 2] * truths[:, 3])
    for index in np.argsort(-probability) if len(truths) else ():
        x, y, size, _ = centre_boxes[index]
        sizes = np.nan_to_num(true_sizes, nan=size)
        reaches = np.maximum(REACH_HEADS * sizes, least_reach_px)
        apart = np.hypot(truths[:, 0] - x, truths[:, 1] - y) / reaches
        apart[~free | (sizes > MOST_SIZE_RATIO * size)] = np.inf
        if apart.min() < 1:
            matched[index], free[apart.argmin()] = True, False
    return matched


def _fitted(rows: Floats, are_heads: Booleans) -> Rescorer:
    """Returns the fitted perceptron, with the standardisation folded into its first layer."""
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    perceptron = MLPClassifier(
        HIDDEN_UNITS, solver="lbfgs", alpha=L2_PENALTY, max_iter=LBFGS_STEPS, random_state=0
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # more steps only fit the noise
        perceptron.fit((rows - mean) / spread, are_heads)
    (first, last), (first_bias, last_bias) = perceptron.coefs_, perceptron.intercepts_
    hidden = np.vstack([first / spread[:, None], first_bias - (mean / spread) @ first])
    return Rescorer(hidden, np.append(last, last_bias))


def pixels_of(photo: MarkedPhoto) -> tuple[Bytes, float]:
    """Returns the photo as counting sees it, and its width as a share of the full photo's."""
    checked = checked_photo(photo.read(ENOUGH_PIXELS))
    return checked.brightened_rgb(), checked.rgb.shape[1] / checked.frame.size[0]


def best_blend(network: bytes, rescorer: Rescorer | None, photos: Sequence[MarkedPhoto]) -> Blend:
    """Returns the blend with the least error on held-out photos, with all scenes weighed alike.

    The logarithm of each error is taken, so that a few wild photos do not decide.
    """
    detector, errors = HeadDetector(network, Blend(), rescorer), defaultdict(list)
    for photo in progress(photos, "Setting thresholds"):
        maps = detector.rescored(*detector.passes(pixels_of(photo)[0]))
        error = np.abs(_all_counts(maps) - len(photo.marks))
        errors[photo.scene].append(
            np.log1p(error / (ERROR_SCALE_PEOPLE + ERROR_SCALE_SHARE * len(photo.marks)))
        )
    losses = [np.mean(each, axis=0) for each in errors.values()]
    options = list(product(THRESHOLDS, CROWDED, GAINS))
    return Blend(*map(partial(round, ndigits=3), options[int(np.argmin(np.sum(losses, axis=0)))]))


def _all_counts(maps: HeadMaps) -> Floats:
    """Returns the count under every blend, of shape (THRESHOLDS, CROWDED, GAINS).

    A count is linear in the gain, so that needs no third loop.
    """
    found = maps._replace(
        density=maps.density[maps.peaks],
        probability=maps.probability[maps.peaks],
        nearby_density=maps.nearby_density[maps.peaks],
        peaks=maps.peaks[maps.peaks],
    )
    sparse = [[found.people(Blend(t, crowded, 0)) for crowded in CROWDED] for t in THRESHOLDS]
    dense = [(maps.crowding(Blend(crowded=crowded)) * maps.density).sum() for crowded in CROWDED]
    return np.rint(np.array(sparse)[:, :, None] + np.outer(dense, GAINS))
