"""`crowd` tells where a picture's crowd is and how dense it is, and gives words for the photo."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from headcount.camera.crowd import annotation, segmentation, svm
from headcount.camera.crowd.describer import Describer, analyse
from headcount.camera.crowd.layout import CLASSES, photo_class
from headcount.camera.crowd.scores import Prediction, crowd_evaluation
from headcount.camera.crowd.training import fit_model, frame_of, photo_labels
from headcount.camera.frame import ENOUGH_PHOTO_PIXELS
from headcount.camera.health import checked_photo
from headcount.camera.method import FrameMethod, FrameOptions
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label
from headcount.core.method import Quantity
from headcount.core.model import Model, arrays_of, check_shapes, new_model, shipped_model, under
from headcount.core.progress import progress
from headcount.core.scores import Evaluation, card_figures
from headcount.core.splits import make_folds

# The model that `describe` uses unless it is given one.
SHIPPED_PATH = Path(__file__).with_name("crowd.model")

# The figures on a trained model's card come from one fold in this many.
HELD_OUT_EVERY = 4

# The prefix of each SVM's arrays in a model file, and the number of features that it takes.
MACHINES = {
    "crowd/": segmentation.FEATURES,
    "packing/": segmentation.FEATURES,
    "photo/": annotation.FEATURES,
}


@dataclass(frozen=True, kw_only=True)
class CrowdOptions(FrameOptions):
    """With `texture`, the paper's Gabor filters and SVMs are used in place of the network."""

    texture: bool = False


class Crowd(FrameMethod[CrowdOptions]):
    """This method describes pictures, and learns from keywords, counts or head points."""

    name = "crowd"
    options = CrowdOptions
    gives = frozenset({Quantity.REGIONS})
    measurements = ("density", "crowd_share", "keywords")

    def start(self, model: Model, options: CrowdOptions) -> Describer:
        return Describer(model, texture=options.texture)

    def enough_pixels(self, model: Model) -> int:
        return ENOUGH_PHOTO_PIXELS

    def default_model(self) -> Model:
        return shipped_model(SHIPPED_PATH)

    def train(self, labels: Sequence[Label]) -> Model:
        photos = photo_labels(labels)
        model = fit_model(photos, self.default_model())
        training, test = (
            [photos[index] for index in side]
            for side in make_folds(photos, "group", HELD_OUT_EVERY)[0]
        )
        try:
            unseen = fit_model(training, self.default_model()) if training else None
            predictions = list(self.score(test, unseen, CrowdOptions())) if unseen else []
        except HeadcountError:  # too little is left to learn from
            predictions = []
        held_out = card_figures(crowd_evaluation(predictions, method="", split="group"))
        return new_model(arrays=arrays_of(model), **model.card, held_out=held_out)

    def check(self, model: Model) -> None:
        arrays, words = arrays_of(model), [word.lower() for word in model.card["keywords"]]
        for name, length in MACHINES.items():
            check_shapes(machine := under(name, arrays), svm.SHAPES, features=length)
            if not np.isin(machine["classes"], range(len(CLASSES))).all():
                raise ValueError("it has unknown classes")
            svm.classify(machine, np.zeros((1, length)))
        check_shapes(
            under("words/", arrays),
            annotation.KEYWORD_SHAPES,
            features=annotation.FEATURES,
            words=len(words),
        )
        annotation.keyword_votes(
            under("words/", arrays), np.zeros(annotation.FEATURES), photo_class(0)
        )

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        return photo_labels(labels)

    def score(
        self, labels: Sequence[Label], model: Model, options: CrowdOptions
    ) -> Iterator[Prediction]:
        for photo in progress(photo_labels(labels), "Scoring"):
            found = analyse(model, checked_photo(frame_of(photo)), texture=options.texture)
            yield Prediction(photo, found.layout.density, tuple(found.words))

    def evaluation(self, scored: Sequence[Prediction], /, *, split: str | None) -> Evaluation:
        return crowd_evaluation(scored, method=self.name, split=split)


METHOD = Crowd()
