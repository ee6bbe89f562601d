"""`wifi-texture`: TF-LPMCC, texture features of one link's images, classified by LDA."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from headcount.core.arrays import Arrays, Floats
from headcount.core.discriminant import SHAPES, fit_discriminant, log_likelihoods, softmax
from headcount.core.model import check_shapes
from headcount.wifi.learning.learner import Example, WindowFeatures
from headcount.wifi.learning.method import LearntMethod
from headcount.wifi.textures.features import NAMES, even_amplitude, window_features
from headcount.wifi.windowing import Window

# The link is chosen from this many, which is all of an Intel 5300's 3 × 3.
MOST_LINKS = 9

# This is only enough to invert: a mean and a deviation over two offsets are often collinear.
SHRINKAGE = 1e-4


@dataclass(frozen=True)
class TextureClassifier:
    """Classifies each window alone, as in the paper, from the chosen link's features."""

    arrays: Arrays

    def belief(self, features: WindowFeatures) -> Floats:
        link = int(self.arrays["link"]) % len(self.arrays["biases"])
        fitted = {name: self.arrays[name][link] for name in SHAPES}
        return softmax(log_likelihoods(fitted, features.values[link % len(features.values)]))

    def belief_elsewhere(self, features: WindowFeatures) -> None:
        return None


class TextureLearner:
    """The learner of `wifi-texture`, which fits a linear discriminant to each link."""

    # The method uses one link. Links differ greatly, so held-out windows choose it.
    settings = tuple({"link": float(link)} for link in range(MOST_LINKS))

    @property
    def unproven(self) -> dict[str, float]:
        return {}

    def features(self, window: Window, rate_hz: float) -> Floats:
        links = even_amplitude(window, rate_hz)
        return np.stack([window_features(link, rate_hz=rate_hz) for link in links])

    def fit(self, examples: Sequence[Example], class_count: int) -> Arrays:
        """Returns the arrays of each link's discriminant, stacked along a first axis."""
        links = min(len(example.features.values) for example in examples)
        features = np.stack([example.features.values[:links] for example in examples], axis=1)
        classes = np.array([example.class_index for example in examples])
        fits = [
            fit_discriminant(link, classes, class_count=class_count, shrinkage=SHRINKAGE)
            for link in features
        ]
        return {name: np.stack([fitted[name] for fitted in fits]) for name in SHAPES}

    def check(self, arrays: Arrays, class_count: int) -> None:
        shapes = {name: f"links {axes}" for name, axes in SHAPES.items()}
        check_shapes(arrays, shapes, classes=class_count, features=len(NAMES))

    def count_filter(self, arrays: Arrays) -> TextureClassifier:
        return TextureClassifier(arrays)


METHOD = LearntMethod("wifi-texture", TextureLearner())
