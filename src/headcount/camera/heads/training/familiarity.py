"""The classifiers that tell `heads` what kind of picture it sees are fitted here."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import LogisticRegression

from headcount.camera.heads.doubt import Doubt
from headcount.camera.heads.evidence import DOUBT_FEATURES, LEAST_DOUBTED
from headcount.camera.heads.training.ranges import Trial
from headcount.core.arrays import Booleans, Floats

# Of familiar held-out photos, these shares may be taken for novel, and for a poor camera's.
NOVEL_SHARE = 0.005
POOR_SHARE = 0.015

# A scene is of a crowd from the first number of people, and of none up to the second. This share
# of the crowds that the density counts may be taken for none, when their source is left out.
FEWEST_IN_A_CROWD = 20
MOST_IN_NO_CROWD = 3
MISTAKEN_CROWD_SHARE = 0.02

# A scene vouches for none of its density at even odds of a crowd, and for all at these log odds.
SURE_CROWD_LOGIT = 4.0

# The inverse strength of the penalty on the classifiers of poor cameras and of crowds.
CLASSIFIER_C = 0.02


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

    poor_camera, poorness = _fit_and_leave_out(looks, are_poor, sources)
    poor_camera[-1] -= np.quantile(poorness[are_familiar], 1 - POOR_SHARE)
    are_crowds = truths >= FEWEST_IN_A_CROWD
    clear = are_crowds | (truths <= MOST_IN_NO_CROWD)
    crowd_scene, crowdness = _fit_and_leave_out(looks[clear], are_crowds[clear], sources[clear])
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


def fit_classifier(looks: Floats, labels: Booleans, c: float = CLASSIFIER_C) -> Floats:
    """Returns the weights of a logistic regression on appearances, which end with a bias."""
    mean, spread = looks.mean(axis=0), looks.std(axis=0) + 1e-3
    fitted = LogisticRegression(C=c, max_iter=500).fit((looks - mean) / spread, labels)
    slopes = fitted.coef_[0] / spread
    return np.r_[slopes, fitted.intercept_[0] - mean @ slopes]


def _fit_and_leave_out(
    looks: Floats, labels: Booleans, sources: NDArray[np.str_]
) -> tuple[Floats, Floats]:
    """Returns a classifier's weights, and each look's sum when its source was left out."""
    sums = np.empty(len(looks))
    for source in np.unique(sources):
        weights = fit_classifier(looks[rest := sources != source], labels[rest])
        sums[~rest] = looks[~rest] @ weights[:-1] + weights[-1]
    return fit_classifier(looks, labels), sums
