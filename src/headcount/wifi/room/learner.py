"""Two linear discriminants, on movement and on the room's pattern, and their filter over time."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from headcount.core.arrays import Arrays, Floats
from headcount.core.discriminant import SHAPES, fit_discriminant, log_likelihoods, softmax
from headcount.core.model import check_shapes, under
from headcount.wifi.learning.learner import Example, WindowFeatures
from headcount.wifi.learning.patterns import TERMS, by_links, trained_links
from headcount.wifi.room.movement import FEATURES, GAUGES, LEVELS, movement_features
from headcount.wifi.windowing import Window

# How far the covariance of the movement features is shrunk, since windows are few.
MOVEMENT_SHRINKAGE = 0.03

# How far the covariance of the room's pattern is shrunk.
PATTERN_SHRINKAGE = 0.03

# The pattern is trusted fully up to the first distance from one that was learnt, and not at all
# from the second. A window of the training recordings lies at about 1.
PATTERN_DISTANCES = (1.4, 2.2)

# One window's pattern takes at most this from a log likelihood, so plain movement overrules it.
MOST_PATTERN_EVIDENCE = 3.0

# The hidden Markov model's chance that the class is drawn anew between two windows.
CHANGE_CHANCE = 0.02

# In another room, the level of movement is the mean of up to this many windows.
LEVEL_WINDOWS = 6

# A log level this far from the recent mean is a real change, and starts the mean anew.
LEVEL_JUMP = 1.0

# A class whose log level is below this is a still room, which is alike everywhere.
STILL_LEVEL = -6.2

# The degrees of freedom of the Student's t by which a level is scored. Fewer give heavier tails.
DEGREES_OF_FREEDOM = 8

# What clear movement takes from the log likelihood of a still class, which rules it out.
TOO_STILL_PENALTY = 30

# How much the same people's log level of movement differs between rooms, for each level.
ROOM_SPREADS = (0.2, 0.45)


def student_t_scores(errors: Floats, variance: float | Floats) -> Floats:
    """Returns log likelihoods. With heavy tails, a level that fits no class spreads the belief."""
    return -(DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(errors**2 / (DEGREES_OF_FREEDOM * variance))


class RoomFilter:
    """Builds up a belief over a source's windows, from the past alone."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        classes = len(arrays["biases"])
        self._belief = np.full(classes, 1 / classes)
        self._levels: deque[Floats] = deque(maxlen=LEVEL_WINDOWS)

    def belief(self, features: WindowFeatures) -> Floats:
        """Returns the belief after one step of a hidden Markov model's forward filter."""
        evidence = self._arrays["movement_trust"] * log_likelihoods(self._arrays, features.values)
        if pattern := under(f"links{len(features.profile)}/", self._arrays):
            static = log_likelihoods(pattern, features.profile.ravel())
            nearness = np.interp(features.distance, PATTERN_DISTANCES, (1, 0))
            against = self._arrays["pattern_trust"] * (static.max() - static)
            evidence -= nearness * np.minimum(against, MOST_PATTERN_EVIDENCE)
        prior = (1 - CHANGE_CHANCE) * self._belief + CHANGE_CHANCE / len(self._belief)
        self._belief = softmax(np.log(prior) + evidence)
        return self._belief

    def belief_elsewhere(self, features: WindowFeatures) -> Floats:
        """Returns the belief from the level of movement, which alone carries between rooms."""
        levels = features.values[LEVELS]
        if self._levels and abs(levels[0] - np.mean(self._levels, axis=0)[0]) > LEVEL_JUMP:
            self._levels.clear()
        self._levels.append(levels)
        # A gain set over all links is comparable only between radios with as many links.
        which = 0 if f"links{len(features.profile)}/biases" in self._arrays else 1
        means, scatter = self._arrays["levels"][:, which], self._arrays["level_scatter"][which]
        if "level_shift" in self._arrays:
            means = means + (means > STILL_LEVEL) * self._arrays["level_shift"][:, which]
        level = np.mean(self._levels, axis=0)[which]
        variance = ROOM_SPREADS[which] ** 2 + scatter**2 / len(self._levels)
        scores = student_t_scores(level - means, variance)
        # Stillness is alike in every room, so clear movement rules it out however weak it is.
        too_still = (means < STILL_LEVEL) & (level > np.maximum(means + LEVEL_JUMP, STILL_LEVEL))
        return softmax(np.where(too_still, scores - TOO_STILL_PENALTY, scores))


class RoomLearner:
    """The learner of `wifi`, which fits both discriminants and each class's level of movement."""

    # Windows are not independent, nor features Gaussian, so evidence counts for less than it says.
    settings = tuple(
        {"movement_trust": movement, "pattern_trust": pattern}
        for pattern in (0.25, 0.1, 0.0)
        for movement in (0.5, 0.25)
    )

    @property
    def unproven(self) -> dict[str, float]:
        # With one recording for each count, a pattern may mark that recording and not its people.
        return {"pattern_trust": 0.0}

    def features(self, window: Window, rate_hz: float) -> Floats:
        return movement_features(window)

    def fit(self, examples: Sequence[Example], class_count: int) -> Arrays:
        """Returns the arrays of both discriminants, and each class's median levels."""
        features = np.stack([example.features.values for example in examples])
        classes = np.array([example.class_index for example in examples])
        arrays = fit_discriminant(
            features, classes, class_count=class_count, shrinkage=MOVEMENT_SHRINKAGE
        )
        for links, group in by_links(examples).items():
            profiles = np.stack([example.features.profile.ravel() for example in group])
            fitted = fit_discriminant(
                profiles,
                np.array([example.class_index for example in group]),
                class_count=class_count,
                shrinkage=PATTERN_SHRINKAGE,
            )
            arrays |= {f"links{links}/{name}": array for name, array in fitted.items()}

        medians = np.zeros((class_count, FEATURES))
        for class_index in np.unique(classes):
            medians[class_index] = np.median(features[classes == class_index], axis=0)
        scatter = (features - medians[classes])[:, LEVELS].std(axis=0)
        levels, gauges = medians[:, LEVELS], medians[:, GAUGES]
        return arrays | {"levels": levels, "level_scatter": scatter, "gauges": gauges}

    def check(self, arrays: Arrays, class_count: int) -> None:
        shapes = SHAPES | {"levels": "classes levels", "level_scatter": "levels"}
        check_shapes(arrays, shapes, classes=class_count, features=FEATURES, levels=2)
        for links in trained_links(arrays):
            pattern = under(f"links{links}/", arrays)
            check_shapes(pattern, SHAPES, classes=class_count, features=links * TERMS)

    def count_filter(self, arrays: Arrays) -> RoomFilter:
        return RoomFilter(arrays)
