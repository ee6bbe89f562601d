"""Two discriminants: one on movement, and one on the room's own pattern."""

from collections.abc import Sequence

import numpy as np

from headcount.core.arrays import Arrays, Floats
from headcount.core.discriminant import SHAPES, fit_discriminant
from headcount.core.model import check_shapes, under
from headcount.wifi.learning.examples import Example
from headcount.wifi.learning.patterns import TERMS, by_links, trained_links
from headcount.wifi.room.follower import RoomFollower
from headcount.wifi.room.movement import FEATURES, LEVELS, movement_features
from headcount.wifi.windowing import Window

MOVEMENT_SHRINKAGE, PATTERN_SHRINKAGE = 0.03, 0.03


class RoomLearner:
    # Windows are not independent, nor features Gaussian, so evidence counts for less than it says.
    settings = tuple(
        {"movement_trust": movement, "pattern_trust": pattern}
        for pattern in (0.25, 0.1, 0.0)
        for movement in (0.5, 0.25)
    )

    def features(self, window: Window, rate_hz: float) -> Floats:
        return movement_features(window)

    def fit(self, examples: Sequence[Example], kinds: int) -> Arrays:
        features = np.stack([example.clues.features for example in examples])
        classes = np.array([example.kind for example in examples])
        arrays = fit_discriminant(
            features, classes, class_count=kinds, shrinkage=MOVEMENT_SHRINKAGE
        )
        for links, alike in by_links(examples).items():
            profiles = np.stack([example.clues.profile.ravel() for example in alike])
            fitted = fit_discriminant(
                profiles,
                np.array([example.kind for example in alike]),
                class_count=kinds,
                shrinkage=PATTERN_SHRINKAGE,
            )
            arrays |= {f"links{links}/{name}": array for name, array in fitted.items()}

        levels = np.zeros((kinds, 2))
        for kind in np.unique(classes):
            levels[kind] = np.median(features[classes == kind, LEVELS], axis=0)
        scatter = (features[:, LEVELS] - levels[classes]).std(axis=0)
        return arrays | {"levels": levels, "level_scatter": scatter}

    def check(self, arrays: Arrays, kinds: int) -> None:
        shapes = SHAPES | {"levels": "classes levels", "level_scatter": "levels"}
        check_shapes(arrays, shapes, classes=kinds, features=FEATURES, levels=2)
        for links in trained_links(arrays):
            pattern = under(f"links{links}/", arrays)
            check_shapes(pattern, SHAPES, classes=kinds, features=links * TERMS)

    def follower(self, arrays: Arrays) -> RoomFollower:
        return RoomFollower(arrays)
