"""A second opinion on each peak, from what surrounds it. It sees the maps, and no pixels."""

from typing import NamedTuple

import numpy as np

from headcount.camera.heads.cells import Cells
from headcount.camera.heads.clues import CLUES, clues, with_large_heads
from headcount.core.arrays import Arrays, Floats
from headcount.core.model import check_shapes


class Judge(NamedTuple):
    """A perceptron with one hidden layer. Its last row and its last weight are the biases."""

    hidden: Floats
    weights: Floats

    def chances(self, rows: Floats) -> Floats:
        hidden = np.maximum(rows @ self.hidden[:-1] + self.hidden[-1], 0)
        return (1 + np.tanh((hidden @ self.weights[:-1] + self.weights[-1]) / 2)) / 2

    def judged(self, cells: Cells, glance: Cells) -> Cells:
        merged = with_large_heads(cells, glance)
        merged.chance[merged.peaks] = self.chances(clues(merged, cells, glance))
        return merged._replace(judged=True)


def judge_of(arrays: Arrays) -> Judge | None:
    """A model may have none."""
    if not arrays:
        return None
    check_shapes(arrays, {"hidden": "inputs units", "weights": "outputs"}, inputs=CLUES + 1)
    judge = Judge(arrays["hidden"], arrays["weights"])
    if len(judge.weights) != judge.hidden.shape[1] + 1:
        raise ValueError("its judge's layers do not fit each other")
    return judge
