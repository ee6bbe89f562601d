"""The ranges of `heads` are fitted here, and measured on sources that each fit left out."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from headcount.camera.heads.doubt import (
    ADDED_PEOPLE,
    CROWD_FEATURES,
    DOUBT_FEATURES,
    LEAST_DOUBTED,
    Doubt,
    Evidence,
    range_ends,
)
from headcount.core.arrays import Booleans, Floats
from headcount.core.ranges import COVERAGE, WIDEST_TAIL

# Of familiar held-out photos, these shares may be taken for novel, and for a poor camera's.
NOVEL_SHARE = 0.005
POOR_SHARE = 0.015

# This share of them may be taken for a distant view.
DISTANT_SHARE = 0.005

# That share is measured in this many folds. Each takes runs of this many trials, since neighbours
# may be copies of one photo.
DISTANT_FOLDS = 5
TRIALS_IN_A_RUN = 20

# A view is surely distant at these log odds above that limit.
SURE_DISTANT_LOGIT = 4.0

# A scene is of a crowd from the first number of people, and of none up to the second. This share
# of the crowds that the density counts may be taken for none, when their source is left out.
FEWEST_IN_A_CROWD = 20
MOST_IN_NO_CROWD = 3
MISTAKEN_CROWD_SHARE = 0.02

# A scene vouches for none of its density at even odds of a crowd, and for all at these log odds.
SURE_CROWD_LOGIT = 4.0

# The inverse strength of the penalty on the classifiers of poor cameras and of crowds, and on that
# of distant views, which finds fewer of them with more.
CLASSIFIER_C = 0.02
DISTANT_C = 0.1

# The strength of the penalty on the weights of standardised features. With more, the ranges must
# all be wider to hold dense crowds that are left out.
L2_PENALTY = 1e-3

# The pinball loss's corner is rounded over this much log error. At a sharp one the optimiser stops
# early, and a small change of data then doubles some ranges.
CORNER_WIDTH = 0.01

# The factors on the margins that are tried.
GAINS = np.geomspace(0.7, 3, 60)

# A source with this many photos weighs half as much as a large one.
FEW_PHOTOS = 20

# A new source is one draw from many, so the ranges aim this far above their coverage.
SPARE_COVERAGE = 0.045

# Each end of a range may miss this share of counts, on average over the sources that are left out.
MEAN_TAIL = (1 - COVERAGE - SPARE_COVERAGE) / 2

# It may miss these shares at any one source, of familiar pictures and of others. Most of those
# others are simulated, of a kind that the networks trained on, so they are held to more.
SOURCE_TAILS = (WIDEST_TAIL, MEAN_TAIL)


class Trial(NamedTuple):
    """Holds the evidence of a photo with its true count, and whether a poor camera took it."""

    evidence: Evidence
    truth: int
    source: str
    is_poor: bool


class DistantView(NamedTuple):
    """Holds how a picture of tiny people looks, how many they are, and the video that it is of."""

    appearance: Floats
    truth: int
    video: str


def source_weight(photos: int) -> float:
    """Returns what a source weighs in a fit. One with a handful of photos must not decide."""
    return photos / (photos + FEW_PHOTOS)


def fit_familiarity(trials: Sequence[Trial], are_familiar: Booleans) -> Doubt:
    """Returns a model that has no ranges yet. `are_familiar` marks the photos that set its limits.

    Each of those is judged by a fit that did not see it, and by the classifiers with none of its
    source.
    """
    looks = np.array([each.evidence.appearance for each in trials])
    truths, sources, are_poor = (np.array([each[field] for each in trials]) for field in (1, 2, 3))
    mean, spread = looks.mean(axis=0), looks.std(axis=0) + 1e-3
    standard, novelty = (looks - mean) / spread, np.empty(len(trials))
    for fold in range(5):
        own = np.arange(len(trials)) % 5 == fold
        novelty[own] = (
            LedoitWolf().fit(standard[~own & ~are_poor]).mahalanobis(standard[own]) ** 0.5
        )
    gaussian = LedoitWolf().fit(standard[~are_poor])
    limit = np.quantile(novelty[are_familiar], 1 - NOVEL_SHARE)
    whitening = np.linalg.cholesky(gaussian.precision_) / spread[:, None] / limit

    poor_camera, poorness = _fit_classifier(looks, are_poor, sources)
    poor_camera[-1] -= np.quantile(poorness[are_familiar], 1 - POOR_SHARE)
    are_crowds = truths >= FEWEST_IN_A_CROWD
    clear = are_crowds | (truths <= MOST_IN_NO_CROWD)
    crowd_scene, crowdness = _fit_classifier(looks[clear], are_crowds[clear], sources[clear])
    sure_crowd = crowd_scene / SURE_CROWD_LOGIT
    by_density = are_crowds & [each.evidence.in_crowds > LEAST_DOUBTED for each in trials]
    crowd_scene[-1] -= np.quantile(crowdness[by_density[clear]], MISTAKEN_CROWD_SHARE)
    return Doubt(
        mean + spread * gaussian.location_,
        whitening.astype(np.float32),
        poor_camera,
        crowd_scene,
        sure_crowd,
        np.zeros((2, DOUBT_FEATURES, 2)),
    )


def fit_distance(
    doubt: Doubt, trials: Sequence[Trial], are_familiar: Booleans, views: Sequence[DistantView]
) -> Doubt:
    """Returns a model that tells these views from the trials, and knows how many they may hide."""
    looks = [each.evidence.appearance for each in trials] + [each.appearance for each in views]
    # Few sources have open landscapes. With those left out, the limit would miss most such views.
    folds = [f"fold {i // TRIALS_IN_A_RUN % DISTANT_FOLDS}" for i in range(len(trials))]
    groups = folds + [each.video for each in views]
    are_distant = np.arange(len(looks)) >= len(trials)
    distant_view, left_out = _fit_classifier(np.array(looks), are_distant, groups, DISTANT_C)
    distant_view[-1] -= np.quantile(left_out[~are_distant][are_familiar], 1 - DISTANT_SHARE)
    hidden_people = np.array(np.quantile([each.truth for each in views], COVERAGE))
    return doubt._replace(
        distant_view=distant_view / SURE_DISTANT_LOGIT, hidden_people=hidden_people
    )


def _fit_classifier(
    looks: Floats, labels: Booleans, sources: ArrayLike, c: float = CLASSIFIER_C
) -> tuple[Floats, Floats]:
    """Returns weights that end with a bias, and each look's sum when its source was left out."""
    mean, spread = looks.mean(axis=0), looks.std(axis=0) + 1e-3
    standard, classifier = (looks - mean) / spread, LogisticRegression(C=c, max_iter=500)
    folds = LeaveOneGroupOut().split(looks, groups=sources)
    left_out = cross_val_predict(classifier, standard, labels, cv=folds, method="decision_function")
    slopes = classifier.fit(standard, labels).coef_[0] / spread
    return np.r_[slopes, classifier.intercept_[0] - mean @ slopes], left_out


def fit_ranges(doubt: Doubt, trials: Sequence[Trial]) -> tuple[Doubt, Floats]:
    """Returns the whole model, and each trial's (low, high) when its source was left out."""
    unfamiliar = np.array([doubt.is_unfamiliar(each.evidence) for each in trials])
    weights, ranges = np.empty_like(doubt.weights), np.empty((len(trials), 2))
    for kind, own in enumerate((~unfamiliar, unfamiliar)):
        weights[kind], ranges[own] = _fit_one_kind(
            doubt, [*compress(trials, own)], SOURCE_TAILS[kind]
        )
    widened = [each.evidence.widened(*ends) for each, ends in zip(trials, ranges, strict=True)]
    return doubt._replace(weights=weights), np.rint(widened)


def _fit_one_kind(
    doubt: Doubt, trials: Sequence[Trial], source_tail: float
) -> tuple[Floats, Floats]:
    """Returns weights that are scaled until left-out sources are covered, and their ranges."""
    features = np.array([doubt.features(each.evidence) for each in trials])
    people = np.array([each.evidence.people for each in trials])
    truths, sources = (np.array([each[field] for each in trials]) for field in (1, 2))
    photos = Counter(sources.tolist())
    shares = np.array([source_weight(photos[source]) / photos[source] for source in sources])
    errors = np.log((truths + ADDED_PEOPLE) / (people + ADDED_PEOPLE))
    margins = np.empty((len(trials), 2))
    for source in photos:
        rest = sources != source
        fitted = _fit_margins(features[rest], errors[rest], shares[rest])
        margins[~rest] = np.exp(features[~rest] @ fitted)
    ranges = np.rint(range_ends(people, GAINS[:, None, None] * margins))
    lows, highs = ranges[..., 0], ranges[..., 1]
    # A new source is far more often undercounted than overcounted, so each end has its own gain.
    low, high = (
        _least_gain(misses, sources, shares, source_tail)
        for misses in (truths < lows, truths > highs)
    )
    weights = _fit_margins(features, errors, shares)
    weights[0] += np.log(GAINS[[low, high]])
    return weights, np.column_stack([lows[low], highs[high]])


def _least_gain(
    misses: Booleans, sources: NDArray[np.str_], shares: Floats, source_tail: float
) -> int:
    """Returns the index of the least gain that serves, given one end's misses as (gains, photos).

    A crowd that is blurred out of sight is beyond every range, so it counts in the average alone.
    """
    is_enough = misses @ shares <= MEAN_TAIL * shares.sum()
    for source, photos in Counter(sources.tolist()).items():
        if photos >= FEW_PHOTOS:
            missed = misses[:, sources == source].sum(axis=1)
            is_enough &= missed - missed[-1] <= source_tail * photos
    return int(is_enough.argmax()) if is_enough.any() else -1


def _fit_margins(features: Floats, errors: Floats, weights: Floats) -> Floats:
    """Returns (features, 2), by quantile regression of the errors below and above the count."""
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    mean[0], spread[0] = 0, 1
    standard, shares = (features - mean) / spread, weights / weights.sum()

    def pinball(coefficients: Floats, beyond: Floats) -> tuple[float, Floats]:
        margin = np.exp((standard @ coefficients).clip(-9, 9))
        excess = (beyond - margin) / CORNER_WIDTH
        slope = shares * (WIDEST_TAIL - expit(excess))
        penalised = np.r_[0, coefficients[1:]]
        losses = WIDEST_TAIL * margin + CORNER_WIDTH * np.logaddexp(0, excess)
        loss = shares @ losses + L2_PENALTY * penalised @ penalised
        return loss, (slope * margin) @ standard + 2 * L2_PENALTY * penalised

    start = -np.eye(features.shape[1])[0]
    # Few held-out photos are of large crowds, too few to show that those are counted more surely.
    bounds = [(0 if i in CROWD_FEATURES else None, None) for i in range(len(start))]
    sides = [minimize(pinball, start, (s * errors,), jac=True, bounds=bounds).x for s in (-1, 1)]
    fitted = np.transpose(sides) / spread[:, None]
    fitted[0] -= mean @ fitted
    return fitted
