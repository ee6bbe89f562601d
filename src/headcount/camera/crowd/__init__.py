"""`crowd`: where the crowd is, how dense it is, and words for the photo."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from headcount.camera.crowd import cells, features, keywords, svm
from headcount.camera.crowd.density import CLASSES, photo_class
from headcount.camera.crowd.describer import study
from headcount.camera.crowd.scores import Guess, crowd_evaluation
from headcount.camera.crowd.training import fit_model, frame_of, photo_labels
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label
from headcount.core.model import Model, arrays_of, check_shapes, new_model, shipped_model, under
from headcount.core.progress import track
from headcount.core.scores import card_figures
from headcount.core.splits import make_folds

SHIPPED_PATH = Path(__file__).with_name("crowd.model")
HELD_OUT_EVERY = 4
MACHINES = {"crowd/": cells.FEATURES, "packing/": cells.FEATURES, "photo/": features.FEATURES}


class Crowd:
    evaluation = staticmethod(crowd_evaluation)

    def shipped(self) -> Model:
        return shipped_model(SHIPPED_PATH)

    def train(self, labels: Sequence[Label]) -> Model:
        photos = photo_labels(labels)
        model = fit_model(photos, self.shipped())
        training, test = (
            [photos[index] for index in side]
            for side in make_folds(photos, "group", HELD_OUT_EVERY)[0]
        )
        try:
            guesses = (
                list(self.score(test, fit_model(training, self.shipped()))) if training else []
            )
        except HeadcountError:  # too little is left to learn from
            guesses = []
        held_out = card_figures(crowd_evaluation(guesses, method="", split="group"))
        return new_model(arrays=arrays_of(model), **model.card, held_out=held_out)

    def check(self, model: Model) -> None:
        arrays, words = arrays_of(model), [word.lower() for word in model.card["keywords"]]
        for name, length in MACHINES.items():
            check_shapes(machine := under(name, arrays), svm.SHAPES, features=length)
            if not np.isin(machine["classes"], range(len(CLASSES))).all():
                raise ValueError("it has unknown classes")
            svm.classify(machine, np.zeros((1, length)))
        check_shapes(
            under("words/", arrays), keywords.SHAPES, features=features.FEATURES, words=len(words)
        )
        keywords.votes(under("words/", arrays), np.zeros(features.FEATURES), photo_class(0))

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        return photo_labels(labels)

    def score(self, labels: Sequence[Label], model: Model) -> Iterator[Guess]:
        for photo in track(photo_labels(labels), "Scoring"):
            found = study(model, frame_of(photo))
            yield Guess(photo, found.layout.density, tuple(found.words))


METHOD = Crowd()
