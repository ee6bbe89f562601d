"""This fits when `heads` takes a view for distant, and how far it then trusts its count."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from headcount.camera.heads.distant import Distance
from headcount.camera.heads.evidence import ADDED_PEOPLE, Evidence
from headcount.camera.heads.maps import Blend, HeadMaps
from headcount.camera.heads.training.familiarity import fit_classifier
from headcount.camera.heads.training.ranges import MEAN_TAIL
from headcount.core.arrays import Floats

# Of familiar held-out photos, these shares may look distant, and be flagged as such.
LOOKED_AT_SHARE = 0.1
FLAGGED_SHARE = 0.005

# The third network's count stands only at these log odds beyond the worst of those photos, since a
# new camera can do worse than any. With more, the error on held-out distant views rises fast.
SPARE_LOGIT = 3.0

# The inverse strength of the penalty on the classifier of scenes. A stronger one finds fewer.
SCENE_C = 0.1

# The thresholds that are tried.
THRESHOLDS = np.arange(0.2, 0.56, 0.025)


class Sighting(NamedTuple):
    """Holds what all three networks saw in a held-out picture that was worth a look."""

    evidence: Evidence
    maps: HeadMaps
    truth: int


def fit_scene(distant: Floats, near: Floats, held_out: Floats) -> Distance:
    """Returns a model that has only its `scene`, given appearances. `held_out` ones are near."""
    are_distant = np.arange(len(distant) + len(near)) < len(distant)
    scene = fit_classifier(np.r_[distant, near], are_distant, SCENE_C)
    scene[-1] -= np.quantile(held_out @ scene[:-1] + scene[-1], 1 - LOOKED_AT_SHARE)
    return Distance(scene, np.zeros(3), np.ones(()), np.zeros(2))


def fit_distance(
    distance: Distance, distant: Sequence[Sighting], near: Sequence[Sighting], near_photos: int
) -> Distance:
    """Returns the whole model. `near` are those of so many `near_photos` that were worth a look."""
    counts = np.array([[each.maps.people(Blend(t)) for each in distant] for t in THRESHOLDS])
    truths = np.array([each.truth for each in distant])
    errors = np.log((truths + ADDED_PEOPLE) / (counts + ADDED_PEOPLE))
    best = np.abs(errors).mean(axis=1).argmin()
    margins = np.quantile([-errors[best], errors[best]], 1 - MEAN_TAIL, axis=1).clip(0)
    distance = distance._replace(threshold=np.array(THRESHOLDS[best]), margins=margins)

    signs = np.array([distance.signs(s.evidence, s.maps) for s in (*near, *distant)])
    are_distant = np.arange(len(signs)) >= len(near)
    # The more people a view hides, the worse it is to miss.
    weights = np.r_[np.ones(len(near)), np.log1p(truths)]
    slopes = LogisticRegression().fit(signs[:, :-1], are_distant, weights).coef_[0]
    logits = signs[~are_distant, :-1] @ slopes
    flagged = np.quantile(logits, 1 - FLAGGED_SHARE * near_photos / len(near))
    counted = logits.max() + SPARE_LOGIT
    return distance._replace(sureness=np.r_[slopes, -flagged] / (counted - flagged))
