"""What the networks saw in a picture is summed up here, as evidence of how wrong its count may be.

Stored models depend on the value and the order of every term and feature.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from headcount.camera.frame import at_most, grey_of
from headcount.core.arrays import Bytes, Floats

# The number of values that `Evidence.terms` gives.
TERMS = 10

# These two of them are 0 unless the density counts a crowd.
CROWD_TERMS = (8, 9)

# Each body that shows bears out this many people of a crowd, and the second number need none. The
# rest are too hidden or too far off for `people`, and are counted far less surely.
PEOPLE_PER_BODY = 4
SMALL_CROWD = 100

# The number of values that `Evidence.features` gives.
DOUBT_FEATURES = 13

# These two of them grow with the density's part of the count.
CROWD_FEATURES = (5, 6)

# The number in `Evidence.appearance`: the network's 256 deepest channels, and two more.
APPEARANCE = 258

# Light and sharpness are measured on a copy of this area.
QUALITY_PIXELS = 320 * 240

# The networks disagree if `people` finds this many, and `heads` less than this share of them.
FEWEST_TO_DISAGREE = 2
DISAGREEING_SHARE = 0.5

# They also do if more of the density is doubted than is counted, and at least this much.
LEAST_DOUBTED = 10

# An error is measured as a ratio, once this many people are added to the count and to the truth.
ADDED_PEOPLE = 3.0


class Evidence(NamedTuple):
    """Holds what bears on a count's error. The first eight and the last two are in people.

    `variance` is that of the peaks, were they independent, and `faint` is the sum of those too
    weak to count. `doubted` is the density that was not believed, and `in_crowds` is the part of
    the count that the density gave. `heads`, `bodies` and `density` are what each network, and
    the density, would count alone. `head_cells` is the typical head's width, or 0. `vouched` is the
    part of the count that only the scene bears out, and `unresolved` is the part of a crowd's
    density in which no single head stands out.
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
    unresolved: float = 0

    @property
    def sums(self) -> dict[str, Any]:
        """The fields that add up over views."""
        return dict(zip(self._fields, self[:8], strict=False)) | {"unresolved": self.unresolved}

    def plus(self, other: "Evidence") -> "Evidence":
        """Returns the evidence of two views of one picture."""
        return self._replace(**{name: self.sums[name] + more for name, more in other.sums.items()})

    @property
    def appearance(self) -> Floats:
        """How the picture looks to the network, with its light and sharpness."""
        return appearance_of(self.summary, self.light, self.sharpness)

    def terms(self) -> Floats:
        """Returns the shares of the count that may be wrong, each for its own reason."""
        disputed = np.subtract([self.heads, self.density], self.people), self.people - self.heads
        by_chance = np.sqrt([self.variance, self.people])
        borne_out = PEOPLE_PER_BODY * self.bodies + SMALL_CROWD
        bodiless = self.in_crowds * (self.in_crowds / (self.in_crowds + borne_out)) ** 2
        in_doubt = self.faint, self.doubted, *disputed, self.unresolved, bodiless
        return np.hstack([1, by_chance, *in_doubt]).clip(0) / (self.people + ADDED_PEOPLE)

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

        What is rejected as gravel may be a blurred crowd, and what is still counted may be gravel.
        """
        without = max(self.people - self.is_mostly_doubted * self.in_crowds, 0)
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
