"""What follows the network is fitted here: the rescorer, and the blend of peaks and density."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from headcount.camera.frame import ENOUGH_PIXELS
from headcount.camera.heads.bodies import fit_to_bodies, sureness_of
from headcount.camera.heads.detector import Look, Looker
from headcount.camera.heads.maps import NEIGHBOURHOOD_CELLS, Blend, HeadMaps
from headcount.camera.heads.rescoring import Rescorer
from headcount.camera.heads.training.ranges import source_weight
from headcount.camera.health import checked_photo
from headcount.camera.marked import MarkedPhoto
from headcount.camera.poor_cameras import as_another_camera
from headcount.core.arrays import Booleans, Floats
from headcount.core.boxes import from_centres, overlaps

# The rescorer is fitted on this many peaks, drawn in proportion to their weights.
PEAKS = 150_000

# The perceptron's size, the strength of its regularisation, and the length of its fit.
HIDDEN_UNITS = 48
L2_PENALTY = 50
LBFGS_STEPS = 150

# The rescorer is the mean of this many such perceptrons. One alone varies so much with its seed
# that thresholds which were set with others do not suit it.
PERCEPTRONS = 4

# A peak matches a true head within this share of the head's size, or within this many cells.
REACH_HEADS = 0.6
LEAST_REACH_CELLS = 0.75

# A peak does not match a true head that is more than this many times its size.
MOST_SIZE_RATIO = 2.5

# A peak's own body matches a true one that it overlaps by this IoU.
MATCHING_IOU = 0.4

# A copy of a photo for another camera has at least this share of its resolution.
MOST_SHRINKING = 2.5

# From about this many heads per cell, a peak's weight as an example falls from 1 to the second
# value for each person whom it stands for, since in a crowd the density gives the count.
RESCORER_CROWDED = 0.03
CROWD_PEAK_WEIGHT = 0.05

# The values of `Blend.threshold` that are tried. For poor cameras, many resamples choose under 0.3.
THRESHOLDS = np.arange(0.2, 0.61, 0.02)

# The values of `Blend.crowded`. Any lower, and even a lone head would be counted by its density.
CROWDED = (0.02, 0.03, 0.05, 0.07, 0.1)

# The values of `Blend.density_gain` and of `Blend.packing_gain`.
GAINS = np.arange(0.85, 1.21, 0.025)
PACKING_GAINS = (0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8)

# The blend is chosen on this many resamples of the held-out photos.
RESAMPLES = 200

# A photo's error is measured in units of this many people plus this share of its true count.
ERROR_SCALE_PEOPLE = 2
ERROR_SCALE_SHARE = 0.2


class Example(NamedTuple):
    """Holds a look at a labelled photo, and whether each of its peaks is a person."""

    look: Look
    are_people: Booleans
    truth: int
    source: str


def example_of(
    photo: MarkedPhoto,
    look_at: Looker,
    *,
    marks_bodies: bool = False,
    camera: np.random.Generator | None = None,
) -> Example:
    """Looks at a photo as counting does. With `camera`, a poorer one is drawn to have taken it."""
    frame = photo.read(ENOUGH_PIXELS)
    if camera:
        frame = replace(frame, rgb=as_another_camera(frame.rgb, MOST_SHRINKING, camera))
    look = look_at(rgb := checked_photo(frame).brightened_rgb())
    truths = photo.marks * rgb.shape[1] / frame.size[0]
    costs = _body_costs(look, from_centres(truths)) if marks_bodies else _head_costs(look, truths)
    are_people = _matched(costs, sureness_of(look.maps, look.bodies, look.owners))
    return Example(look, are_people, len(truths), photo.scene)


def _head_costs(look: Look, truths: Floats) -> Floats:
    """Returns (peaks, truths), which is under 1 where the peak may be that head."""
    x, y, size, _ = look.maps.centre_boxes[look.maps.peaks].T[..., None]
    true_sizes = np.sqrt(truths[:, 2] * truths[:, 3])
    sizes = np.where(np.isnan(true_sizes), size, true_sizes)
    reaches = np.maximum(REACH_HEADS * sizes, LEAST_REACH_CELLS * look.maps.cell_px[0])
    costs = np.hypot(truths[:, 0] - x, truths[:, 1] - y) / reaches
    costs[sizes > MOST_SIZE_RATIO * size] = np.inf
    # Where a body stands in for its head, the place of that head is a guess.
    for peak in np.flatnonzero(look.owners >= 0):
        heads = np.column_stack([truths[:, :2], sizes[peak]])
        [fit] = fit_to_bodies(heads, look.bodies.boxes[[look.owners[peak]]])
        costs[peak] = np.minimum(costs[peak], np.where(fit > 0, 1 - fit / 10, np.inf))
    return costs


def _body_costs(look: Look, truths: Floats) -> Floats:
    """Returns (peaks, truths), which is under 1 where the peak may be that whole person's."""
    fit = fit_to_bodies(look.maps.centre_boxes[look.maps.peaks], truths).T / 3
    iou = np.vstack([overlaps(look.bodies.boxes, truths), np.zeros(len(truths))])[look.owners]
    return 1 - np.maximum(fit, iou * (iou > MATCHING_IOU))


def _matched(costs: Floats, sureness: Floats) -> Booleans:
    """Tells which peaks are true people. The surest takes its cheapest truth first."""
    matched, free = np.zeros(len(costs), bool), np.ones(costs.shape[1], bool)
    for peak in np.argsort(-sureness) if len(free) else ():
        if (left := np.where(free, costs[peak], np.inf)).min() < 1:
            matched[peak], free[left.argmin()] = True, False
    return matched


def fit_rescorer(examples: Sequence[Example], shares: Mapping[str, float]) -> Rescorer:
    """Returns a rescorer that has learnt which peaks are people. `shares` weighs each source."""
    photos = Counter(each.source for each in examples)
    weights = [_peak_weights(e) * shares[e.source] / photos[e.source] for e in examples]
    bounds = np.cumsum(np.concatenate(weights), dtype=float)
    drawn = bounds.searchsorted((np.arange(PEAKS) + 0.5) / PEAKS * bounds[-1])
    rows = np.concatenate([each.look.rows for each in examples])[drawn]
    are_people = np.concatenate([each.are_people for each in examples])[drawn]
    fits = (_fitted(rows, are_people, seed) for seed in range(PERCEPTRONS))
    hidden, outputs = zip(*fits, strict=True)
    # Their logits' mean is that of one perceptron with all their hidden units.
    means = np.array(outputs) / PERCEPTRONS
    return Rescorer(np.hstack(hidden), np.append(means[:, :-1], means[:, -1].sum()))


def _peak_weights(example: Example) -> Floats:
    """Returns what each peak matters: less in a full photo, and little where density counts.

    In the tightest crowds, true or false, a few peaks decide whether many people are believed.
    """
    maps = example.look.maps
    sparse = 1 - maps.crowding(Blend(crowded=RESCORER_CROWDED))[maps.peaks]
    nearby_peaks = cv2.GaussianBlur(maps.peaks.astype(np.float32), (0, 0), NEIGHBOURHOOD_CELLS)
    people_each = np.maximum(maps.nearby_density[maps.peaks] / nearby_peaks[maps.peaks], 1)
    return (CROWD_PEAK_WEIGHT * people_each + sparse) / np.sqrt(_error_scale(example.truth))


def _error_scale(truth: int) -> float:
    return ERROR_SCALE_PEOPLE + ERROR_SCALE_SHARE * truth


def _fitted(rows: Floats, are_people: Booleans, seed: int) -> Rescorer:
    """Returns the fitted perceptron, with the standardisation folded into its first layer."""
    rows = rows.astype(np.float32)
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    perceptron = MLPClassifier(
        HIDDEN_UNITS, solver="lbfgs", alpha=L2_PENALTY, max_iter=LBFGS_STEPS, random_state=seed
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # more steps only fit the noise
        perceptron.fit((rows - mean) / spread, are_people)
    (first, last), (first_bias, last_bias) = perceptron.coefs_, perceptron.intercepts_
    hidden = np.vstack([first / spread[:, None], first_bias - (mean / spread) @ first])
    return Rescorer(hidden, np.append(last, last_bias))


def best_blend(
    rescored: Iterable[tuple[Example, HeadMaps]],
    *,
    bias_weight: float = 0,
    packing_gains: Sequence[float] = PACKING_GAINS,
) -> Blend:
    """Returns the blend with the least error on held-out photos, with sources weighed nearly alike.

    The logarithm of each error is taken, so that a few wild photos do not decide. Their mean with
    its sign, the bias, is added times `bias_weight`. Many blends are nearly as good as the best, so
    this is the mean of the best for several resamples of the photos (Breiman, 1996).
    """
    by_source = defaultdict(list)
    for example, maps in rescored:
        error = (_all_counts(maps, packing_gains) - example.truth) / _error_scale(example.truth)
        by_source[example.source].append((np.sign(error) * np.log1p(np.abs(error))).ravel())
    rng, options = np.random.default_rng(0), [*product(THRESHOLDS, CROWDED, GAINS, packing_gains)]
    losses, biases = np.zeros((2, RESAMPLES, len(options)))
    for errors in map(np.array, by_source.values()):
        shares = rng.dirichlet(np.ones(len(errors)), RESAMPLES) * source_weight(len(errors))
        losses += shares @ np.abs(errors)
        biases += shares @ errors
    best = np.argmin(losses + bias_weight * np.abs(biases), axis=1)
    return Blend(*np.array(options)[best].mean(axis=0).round(3).tolist())


def _all_counts(maps: HeadMaps, packing_gains: Sequence[float]) -> Floats:
    """Returns the count under every blend, of shape (THRESHOLDS, CROWDED, GAINS, packing_gains).

    A count is linear in the gains, so they need no loops.
    """
    found = maps._replace(
        density=maps.density[maps.peaks],
        probability=maps.probability[maps.peaks],
        nearby_density=maps.nearby_density[maps.peaks],
        peaks=maps.peaks[maps.peaks],
    )
    sparse = [[found.people(Blend(t, crowded, 0)) for crowded in CROWDED] for t in THRESHOLDS]
    crowdings = [maps.crowding(Blend(crowded=crowded)) for crowded in CROWDED]
    dense, packed = (
        np.outer([maps.in_crowds(unit, crowding) for crowding in crowdings], gains)
        for unit, gains in (
            (Blend(density_gain=1), GAINS),
            (Blend(density_gain=0, packing_gain=1), packing_gains),
        )
    )
    return np.rint(np.array(sparse)[..., None, None] + dense[..., None] + packed[:, None])
