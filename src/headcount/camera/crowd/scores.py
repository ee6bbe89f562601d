"""How descriptions compare with the truth."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from headcount.camera.crowd.density import photo_class
from headcount.core.arrays import Booleans
from headcount.core.labels import Label
from headcount.core.scores import Evaluation


class Guess(NamedTuple):
    label: Label
    density: int
    keywords: tuple[str, ...] = ()


def precision_recall_f(truths: Booleans, guesses: Booleans) -> tuple[float, float, float]:
    hits = (truths & guesses).sum()
    precision, recall = hits / max(guesses.sum(), 1), hits / max(truths.sum(), 1)
    return float(precision), float(recall), float(2 * hits / max(truths.sum() + guesses.sum(), 1))


def class_pairs(guesses: Sequence[Guess]) -> list[tuple[int, int]]:
    return [(photo_class(g.label.count), g.density) for g in guesses if g.label.count is not None]


def crowd_evaluation(guesses: Sequence[Guess], *, method: str, split: str | None) -> Evaluation:
    figures = {}
    if pairs := class_pairs(guesses):
        truths, found = np.array(pairs).T
        each = [precision_recall_f(truths == kind, found == kind) for kind in np.unique(truths)]
        figures = dict(zip(("precision", "recall", "f1"), np.mean(each, 0).tolist(), strict=True))
        figures["accuracy"] = fmean(truths == found)
    words = sorted({word for guess in guesses for word in guess.label.keywords})
    if words:
        said = np.array([[w in g.label.keywords for w in words] for g in guesses])
        given = np.array([[w in g.keywords for w in words] for g in guesses])
        figures["keyword_f1"] = precision_recall_f(said, given)[2]
    return Evaluation(method=method, split=split, samples=len(guesses), unknown=0, **figures)
