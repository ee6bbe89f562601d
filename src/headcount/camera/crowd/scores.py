"""These figures compare predicted densities and keywords with their labels."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from headcount.camera.crowd.layout import photo_class
from headcount.core.arrays import Booleans
from headcount.core.labels import Label
from headcount.core.scores import Evaluation


class Prediction(NamedTuple):
    """Holds a photo's label, with the class of density and the keywords that it was given."""

    label: Label
    density: int
    keywords: tuple[str, ...] = ()


def precision_recall_f(truths: Booleans, predicted: Booleans) -> tuple[float, float, float]:
    """Returns the precision, recall and F1 of one mask against another of the same shape."""
    true_positives = (truths & predicted).sum()
    precision, recall = (
        true_positives / max(predicted.sum(), 1),
        true_positives / max(truths.sum(), 1),
    )
    return (
        float(precision),
        float(recall),
        float(2 * true_positives / max(truths.sum() + predicted.sum(), 1)),
    )


def class_pairs(predictions: Sequence[Prediction]) -> list[tuple[int, int]]:
    """Returns the true and the predicted class of each photo whose label has a count."""
    return [
        (photo_class(g.label.count), g.density) for g in predictions if g.label.count is not None
    ]


def crowd_evaluation(
    predictions: Sequence[Prediction], *, method: str, split: str | None
) -> Evaluation:
    """Returns precision, recall and F1 as means over the true classes, and the keywords' F1."""
    figures = {}
    if pairs := class_pairs(predictions):
        truths, found = np.array(pairs).T
        each = [precision_recall_f(truths == kind, found == kind) for kind in np.unique(truths)]
        figures = dict(zip(("precision", "recall", "f1"), np.mean(each, 0).tolist(), strict=True))
        figures["accuracy"] = fmean(truths == found)
    words = sorted({word for prediction in predictions for word in prediction.label.keywords})
    if words:
        said = np.array([[w in g.label.keywords for w in words] for g in predictions])
        given = np.array([[w in g.keywords for w in words] for g in predictions])
        figures["keyword_f1"] = precision_recall_f(said, given)[2]
    return Evaluation(method=method, split=split, samples=len(predictions), unknown=0, **figures)
