"""Each picture gets its own range, from how clearly its people showed and how familiar it is."""

from typing import NamedTuple

import numpy as np

from headcount.camera.heads.evidence import (
    ADDED_PEOPLE,
    APPEARANCE,
    DOUBT_FEATURES,
    LEAST_DOUBTED,
    TERMS,
    Evidence,
)
from headcount.core.arrays import Arrays, Floats
from headcount.core.model import check_shapes

# About 3% of everyday validation photos have a lower mean grey level than this, once brightened,
# and none of a street or a classroom. A few lamps keep a night scene from being brightened more.
DARKEST_FAMILIAR = 50

# The logarithm of the ratio between a count and an end of its range is at most this, however
# strange the picture.
WIDEST_MARGIN = 2.0


class Doubt(NamedTuple):
    """Holds what held-out errors taught. Model files store the arrays under these names.

    `whitening` maps a picture's appearance, less the `usual` one, to a vector whose length is over
    1 if it is novel. `poor_camera` weighs its appearance, and ends with a bias, to a sum that is
    over 0 if it seems taken in the dark, in infrared or coarsely. `crowd_scene` likewise gives a
    sum over 0 if the scene may be of a crowd, and `sure_crowd` one that passes from 0 to 1 as that
    becomes certain.

    `term_weights` is (TERMS, 2), for the margins below and above. `weights` is
    (2, DOUBT_FEATURES, 2), for their logarithms. Its second half is for unfamiliar pictures, and
    its first is for the others, in a model that stores no `term_weights`.
    """

    usual: Floats
    whitening: Floats
    poor_camera: Floats
    crowd_scene: Floats
    sure_crowd: Floats
    weights: Floats
    term_weights: Floats = np.zeros((TERMS, 2))

    def novelty(self, evidence: Evidence) -> float:
        """Returns how far a picture is from those that the model was checked on."""
        whitened = np.einsum("i,ij->j", evidence.appearance - self.usual, self.whitening)
        return float(np.sqrt((whitened**2).sum()))

    def poorness(self, evidence: Evidence) -> float:
        """Returns how much a picture is like those of poor cameras."""
        return float(np.r_[evidence.appearance, 1] @ self.poor_camera)

    def features(self, evidence: Evidence) -> Floats:
        """Returns the values that `weights` weighs."""
        return evidence.features(self.novelty(evidence), self.poorness(evidence))

    def looks_poor(self, evidence: Evidence) -> bool:
        """Tells whether the picture is dim, or like those of poor cameras, whatever its count."""
        return evidence.light < DARKEST_FAMILIAR or self.poorness(evidence) > 0

    def trust_in_density(self, appearance: Floats) -> float:
        """Returns the share of the density that the scene vouches for, whatever its peaks show.

        The peaks of a blurred crowd are as faint as those of gravel, but the scenes differ.
        """
        return float(np.clip(np.r_[appearance, 1] @ self.sure_crowd, 0, 1))

    def may_be_a_pattern(self, evidence: Evidence) -> bool:
        """Tells whether the density sees a crowd where no body shows, and the scene suits none.

        From close by, a fabric or a carpet is very like a distant crowd.
        """
        if evidence.in_crowds <= LEAST_DOUBTED or evidence.bodies:
            return False
        return bool(np.r_[evidence.appearance, 1] @ self.crowd_scene < 0)

    def is_unfamiliar(self, evidence: Evidence) -> bool:
        """Tells whether the picture is novel or poor, or the networks disagree on it."""
        return self.novelty(evidence) > 1 or self.looks_poor(evidence) or evidence.is_disputed

    def bounds(self, evidence: Evidence, *, is_unfamiliar: bool) -> tuple[float, float]:
        """Returns the 90% range of the count, before rounding.

        In an unfamiliar picture the networks can miss people with no sign of doubt, so its range
        also grows with how strange it looks.
        """
        margins = evidence.terms() @ self.term_weights
        if is_unfamiliar or not self.term_weights.any():
            by_features = np.exp(self.features(evidence) @ self.weights[int(is_unfamiliar)])
            margins = np.maximum(margins, by_features)
        return evidence.widened(*range_ends(np.array(evidence.people), margins).tolist())


def range_ends(people: Floats, margins: Floats) -> Floats:
    """Returns lows and highs as (..., 2), given margins that are logarithms of ratios."""
    ratios = np.exp(np.minimum(margins, WIDEST_MARGIN) * [-1, 1])
    return ((people[..., None] + ADDED_PEOPLE) * ratios - ADDED_PEOPLE).clip(0)


def doubt_of(arrays: Arrays) -> Doubt | None:
    """Returns what these arrays store, or None for a model whose ranges go by the count alone."""
    if not arrays:
        return None
    if "crowd_scene" not in arrays:
        arrays = _with_no_doubt_of_density(arrays)
    # In a model that does not store it, no scene vouches for density.
    arrays = {"sure_crowd": np.zeros(APPEARANCE + 1), **Doubt._field_defaults, **arrays}
    shapes = {
        "usual": "n",
        "whitening": "n n",
        "weights": "two features two",
        "term_weights": "terms two",
    }
    shapes |= dict.fromkeys(("poor_camera", "crowd_scene", "sure_crowd"), "biased")
    sizes = {"n": APPEARANCE, "biased": APPEARANCE + 1, "features": DOUBT_FEATURES, "terms": TERMS}
    check_shapes(arrays, shapes, two=2, **sizes)
    if arrays["term_weights"].min() < 0:
        raise ValueError("its ranges have a margin below 0")
    return Doubt(*(arrays[name] for name in Doubt._fields))


def _with_no_doubt_of_density(arrays: Arrays) -> Arrays:
    """Fills in a model that has no classifier of crowds and no last feature, to the same effect."""
    check_shapes(arrays, {"weights": "two features two"}, features=DOUBT_FEATURES - 1, two=2)
    weights = np.pad(arrays["weights"], ((0, 0), (0, 1), (0, 0)))
    return {**arrays, "weights": weights, "crowd_scene": np.r_[np.zeros(APPEARANCE), 1]}
