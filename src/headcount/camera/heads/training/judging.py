"""Teaching the judge which of a network's peaks are heads."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from headcount.camera.heads.blending import pixels_of
from headcount.camera.heads.cells import Blend
from headcount.camera.heads.clues import clues, with_large_heads
from headcount.camera.heads.finder import HeadFinder
from headcount.camera.heads.judge import Judge
from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Booleans, Floats
from headcount.core.progress import progress

EXAMPLES, UNITS, PENALTY, STEPS = 200_000, 48, 50, 200
REACH_HEADS, LEAST_REACH_CELLS, MOST_SIZE_RATIO = 0.6, 0.75, 2.5
CROWDED, WEIGHT_IN_A_CROWD = 0.03, 0.05


def fit_judge(network: bytes, photos: Sequence[MarkedPhoto], weights: Mapping[str, float]) -> Judge:
    """`weights` says how much one peak of each scene matters."""
    finder = HeadFinder(network, Blend(), None)
    examples = [_examples(finder, p, weights[p.scene]) for p in progress(photos, "Finding peaks")]
    rows, are_heads, shares = map(np.concatenate, zip(*examples, strict=True))
    bounds = np.cumsum(shares, dtype=float)
    drawn = bounds.searchsorted((np.arange(EXAMPLES) + 0.5) / EXAMPLES * bounds[-1])
    return _fitted(rows[drawn], are_heads[drawn])


def _examples(
    finder: HeadFinder, photo: MarkedPhoto, weight: float
) -> tuple[Floats, Booleans, Floats]:
    rgb, scale = pixels_of(photo)
    close, glance = finder.looks(rgb)
    merged = with_large_heads(close, glance)
    marks, chance = merged.marks[merged.peaks], merged.chance[merged.peaks]
    are_heads = _matched(marks, chance, scale * photo.marks, LEAST_REACH_CELLS * close.cell_px[0])
    # In a crowd the density counts, and the peaks only say where to draw.
    sparse = 1 - merged.crowding(Blend(crowded=CROWDED))[merged.peaks]
    return clues(merged, close, glance), are_heads, weight * (WEIGHT_IN_A_CROWD + sparse)


def _matched(marks: Floats, chance: Floats, truths: Floats, least_reach_px: float) -> Booleans:
    """The surest peak takes the nearest true head, then the next, until none is in reach."""
    matched, free = np.zeros(len(marks), bool), np.ones(len(truths), bool)
    true_sizes = np.sqrt(truths[:, 2] * truths[:, 3])
    for index in np.argsort(-chance) if len(truths) else ():
        x, y, size, _ = marks[index]
        sizes = np.nan_to_num(true_sizes, nan=size)
        reaches = np.maximum(REACH_HEADS * sizes, least_reach_px)
        apart = np.hypot(truths[:, 0] - x, truths[:, 1] - y) / reaches
        apart[~free | (sizes > MOST_SIZE_RATIO * size)] = np.inf
        if apart.min() < 1:
            matched[index], free[apart.argmin()] = True, False
    return matched


def _fitted(rows: Floats, are_heads: Booleans) -> Judge:
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    perceptron = MLPClassifier(UNITS, solver="lbfgs", alpha=PENALTY, max_iter=STEPS, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # more steps only fit the noise
        perceptron.fit((rows - mean) / spread, are_heads)
    (first, last), (first_bias, last_bias) = perceptron.coefs_, perceptron.intercepts_
    hidden = np.vstack([first / spread[:, None], first_bias - (mean / spread) @ first])
    return Judge(hidden, np.append(last, last_bias))
