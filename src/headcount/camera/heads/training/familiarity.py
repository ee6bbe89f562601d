"""The classifiers that tell `heads` what kind of picture it sees are fitted here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from headcount.camera.heads.doubt import Doubt
from headcount.camera.heads.evidence import DOUBT_FEATURES, LEAST_DOUBTED
from headcount.camera.heads.training.ranges import Trial
from headcount.core.arrays import Booleans, Floats
from headcount.core.ranges import COVERAGE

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


class DistantView(NamedTuple):
    """Holds how a picture of tiny people looks, how many they are, and the video that it is of."""

    appearance: Floats
    truth: int
    video: str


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
    looks: Floats, labels: Booleans, groups: ArrayLike, c: float = CLASSIFIER_C
) -> tuple[Floats, Floats]:
    """Returns weights that end with a bias, and each look's sum when its group was left out."""
    mean, spread = looks.mean(axis=0), looks.std(axis=0) + 1e-3
    standard, classifier = (looks - mean) / spread, LogisticRegression(C=c, max_iter=500)
    folds = LeaveOneGroupOut().split(looks, groups=groups)
    left_out = cross_val_predict(classifier, standard, labels, cv=folds, method="decision_function")
    slopes = classifier.fit(standard, labels).coef_[0] / spread
    return np.r_[slopes, classifier.intercept_[0] - mean @ slopes], left_out
