"""`faces`: histograms of oriented gradients, and support vector machines."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from headcount.camera.detector import DetectFunction
from headcount.camera.faces import training, verifier
from headcount.camera.faces.finder import FaceFinder
from headcount.camera.faces.scanning import Templates
from headcount.camera.faces.verifier import Verifier
from headcount.camera.faces.window import SQUARE
from headcount.camera.marked import MarkedPhoto
from headcount.camera.method import DetectorMethod
from headcount.core.arrays import Arrays
from headcount.core.method import Quantity
from headcount.core.model import check_shapes

SHAPES = {
    "weights": "poses values",
    "biases": "poses",
    "centre": "verified",
    "projection": "verified directions",
    "basis": "basis directions",
    "coefficients": "basis",
    "threshold": "",
}


def as_arrays(finder: FaceFinder) -> Arrays:
    assert finder.verifier is not None
    _, weights, biases = finder.templates
    arrays = finder.verifier._asdict() | {"weights": weights, "biases": biases}
    halved = {name: arrays[name].astype(np.float16) for name in ("projection", "basis")}
    return arrays | halved | {"threshold": np.array(finder.threshold)}


class Faces(DetectorMethod):
    name = "faces"
    gives = frozenset({Quantity.COUNT, Quantity.BOXES})
    shipped_path = Path(__file__).with_name("faces.model")
    body_heights = 8.0

    def load(self, arrays: Arrays) -> DetectFunction:
        check_shapes(arrays, SHAPES, values=SQUARE.values, verified=verifier.WINDOW.values)
        templates = Templates(SQUARE, arrays["weights"], arrays["biases"])
        second = Verifier(*(arrays[name].astype(np.float32) for name in Verifier._fields))
        return FaceFinder(templates, second, float(arrays["threshold"])).detect

    def fit(self, photos: Sequence[MarkedPhoto], held_out: Sequence[MarkedPhoto], /) -> Arrays:
        templates = training.train_templates(photos, SQUARE)
        finder = FaceFinder(templates, training.train_verifier(photos, templates))
        return as_arrays(training.with_best_threshold(finder, held_out))


METHOD = Faces()
new_detector = METHOD.new_detector
