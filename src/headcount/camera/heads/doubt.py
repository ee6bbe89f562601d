"""Each picture gets its own range, from how clearly its people showed and how familiar it is.

Stored models depend on the value and the order of every feature.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from headcount.camera.frame import at_most, grey_of
from headcount.core.arrays import Arrays, Bytes, Floats
from headcount.core.model import check_shapes

# The number of values that `Evidence.features` gives.
DOUBT_FEATURES = 13

# These two of them grow with the density's part of the count.
CROWD_FEATURES = (5, 6)

# The number in `Evidence.appearance`: the network's 256 deepest channels, and two more.
APPEARANCE = 258

# Light and sharpness are measured on a copy of this area.
QUALITY_PIXELS = 320 * 240

# About 3% of everyday validation photos have a lower mean grey level than this, once brightened,
# and none of a street or a classroom. A few lamps keep a night scene from being brightened more.
DARKEST_FAMILIAR = 50

# The networks disagree if `people` finds this many, and `heads` less than this share of them.
FEWEST_TO_DISAGREE = 2
DISAGREEING_SHARE = 0.5

# They also do if more of the density is doubted than is counted, and at least this much.
LEAST_DOUBTED = 10

# A range's ends are the count times and over a factor, once this many people are added to all.
ADDED_PEOPLE = 3.0

# The logarithm of that factor is at most this, however strange the picture.
WIDEST_MARGIN = 2.0


class Evidence(NamedTuple):
    """Holds what bears on a count's error. The first eight are in people, and add up over views.

    `variance` is that of the peaks, were they independent, and `faint` is the sum of those too
    weak to count. `doubted` is the density that was not believed, and `in_crowds` is the part of
    the count that the density gave. `heads`, `bodies` and `density` are what each network, and
    the density, would count alone. `head_cells` is the typical head's width, or 0. `vouched` is the
    part of the count that only the scene bears out.
    """

    people: float
    variance: float
    faint: float
    doubted: float
    in_crowds: float
    heads: float
    bodies: float
    density: float
    head_cells: float
    light: float
    sharpness: float
    summary: Floats
    vouched: float = 0

    @property
    def sums(self) -> dict[str, Any]:
        """The fields that add up over views."""
        return dict(zip(self._fields, self[:8], strict=False))

    def plus(self, other: "Evidence") -> "Evidence":
        """Returns the evidence of two views of one picture."""
        return self._replace(**{name: self.sums[name] + more for name, more in other.sums.items()})

    @property
    def appearance(self) -> Floats:
        """How the picture looks to the network, with its light and sharpness."""
        return appearance_of(self.summary, self.light, self.sharpness)

    def features(self, novelty: float, poorness: float) -> Floats:
        """Returns the values in which the logarithms of a range's two margins are linear."""
        size, heads, bodies = np.log1p([self.people, self.heads, self.bodies])
        return np.array(
            [
                1,
                min(size, 4.5),
                np.log((self.variance + 0.05) / (self.people + 1 - self.in_crowds)),
                np.log((self.faint + 0.02) / (self.people + 1 - self.in_crowds)),
                np.log1p(self.doubted / (self.people + 3)),
                self.in_crowds / (self.people + 1),
                np.log1p(self.in_crowds / 200),
                abs(size - heads),
                max(bodies - heads, 0),
                1 / max(self.head_cells, 0.7) if self.head_cells else 0,
                min(novelty, 2),
                np.clip(poorness, -2, 3),
                abs(np.log((self.density + ADDED_PEOPLE) / (self.people + ADDED_PEOPLE))),
            ]
        )

    @property
    def is_mostly_doubted(self) -> bool:
        """Whether the peaks speak against most of what the density shows."""
        return self.doubted + self.vouched > max(self.people - self.vouched, LEAST_DOUBTED)

    @property
    def is_disputed(self) -> bool:
        """Whether `heads` and `people` disagree."""
        if self.bodies >= FEWEST_TO_DISAGREE and self.heads < DISAGREEING_SHARE * self.bodies:
            return True
        return self.is_mostly_doubted

    def widened(self, low: float, high: float) -> tuple[float, float]:
        """Returns a range that holds the count both with a doubted crowd and without it.

        What is rejected as gravel may be a blurred crowd, and what is vouched for may be gravel.
        """
        without = max(self.people - self.is_mostly_doubted * self.vouched, 0)
        return min(low, without), max(high, self.people + self.is_mostly_doubted * self.doubted)


def appearance_of(summary: Floats, light: float, sharpness: float) -> Floats:
    """Returns the APPEARANCE values that the classifiers of pictures weigh."""
    return np.r_[np.sqrt(summary), np.log([light + 1, sharpness + 0.01])]


def picture_quality(rgb: Bytes) -> tuple[float, float]:
    """Returns a picture's mean grey level, and its finest detail as a share of its contrast."""
    step = max(int((rgb.size / 3 / QUALITY_PIXELS) ** 0.5), 1)
    grey = at_most(grey_of(np.ascontiguousarray(rgb[::step, ::step])), QUALITY_PIXELS)
    (mean,), (spread,) = (each[0] for each in cv2.meanStdDev(grey))
    return float(mean), float(np.abs(cv2.Laplacian(grey, cv2.CV_16S)).mean() / (spread + 1))


class Doubt(NamedTuple):
    """Holds what held-out errors taught. Model files store the arrays under these names.

    `whitening` maps a picture's appearance, less the `usual` one, to a vector whose length is over
    1 if it is novel. `poor_camera` weighs its appearance, and ends with a bias, to a sum that is
    over 0 if it seems taken in the dark, in infrared or coarsely. `crowd_scene` likewise gives a
    sum over 0 if the scene may be of a crowd, and `sure_crowd` one that passes from 0 to 1 as that
    becomes certain. `weights` is (2, DOUBT_FEATURES, 2): for a familiar picture and another, and
    for the margins below and above. `distant_view` gives a sum that passes from 0 to 1 as it
    becomes certain that up to `hidden_people` are too far off to show. By default none are.
    """

    usual: Floats
    whitening: Floats
    poor_camera: Floats
    crowd_scene: Floats
    sure_crowd: Floats
    weights: Floats
    distant_view: Floats = np.zeros(APPEARANCE + 1)
    hidden_people: Floats = np.zeros(())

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

    def out_of_sight(self, evidence: Evidence) -> float:
        """Returns how many people may be too far off to be found, or 0 if the view is not distant.

        A room can look a little like such a view, so the number starts from one.
        """
        sureness = float(np.r_[evidence.appearance, 1] @ self.distant_view)
        return float(self.hidden_people) ** min(sureness, 1) if sureness > 0 else 0

    def is_unfamiliar(self, evidence: Evidence) -> bool:
        """Tells whether the picture is novel, poor or distant, or the networks disagree on it."""
        if self.out_of_sight(evidence):
            return True
        return self.novelty(evidence) > 1 or self.looks_poor(evidence) or evidence.is_disputed

    def bounds(self, evidence: Evidence, *, is_unfamiliar: bool) -> tuple[float, float]:
        """Returns the 90% range of the count, before rounding."""
        margins = np.exp(self.features(evidence) @ self.weights[int(is_unfamiliar)])
        low, high = evidence.widened(*range_ends(np.array(evidence.people), margins).tolist())
        return low, max(high, evidence.people + self.out_of_sight(evidence))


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
    shapes = {"usual": "n", "whitening": "n n", "weights": "two features two", "hidden_people": ""}
    shapes |= dict.fromkeys(("poor_camera", "crowd_scene", "sure_crowd", "distant_view"), "biased")
    check_shapes(
        arrays, shapes, n=APPEARANCE, biased=APPEARANCE + 1, features=DOUBT_FEATURES, two=2
    )
    if arrays["hidden_people"] < 0:
        raise ValueError("its number of hidden people is below 0")
    return Doubt(*(arrays[name] for name in Doubt._fields))


def _with_no_doubt_of_density(arrays: Arrays) -> Arrays:
    """Fills in a model that has no classifier of crowds and no last feature, to the same effect."""
    check_shapes(arrays, {"weights": "two features two"}, features=DOUBT_FEATURES - 1, two=2)
    weights = np.pad(arrays["weights"], ((0, 0), (0, 1), (0, 0)))
    return {**arrays, "weights": weights, "crowd_scene": np.r_[np.zeros(APPEARANCE), 1]}
