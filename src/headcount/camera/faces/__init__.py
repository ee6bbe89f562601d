"""`faces` finds faces by histograms of oriented gradients (HOG) and support vector machines."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from headcount.camera.detector import DetectFunction
from headcount.camera.faces import training, verifier
from headcount.camera.faces.detector import FaceDetector, Templates
from headcount.camera.faces.hog import SQUARE
from headcount.camera.faces.verifier import Verifier
from headcount.camera.marked import MarkedPhoto
from headcount.camera.method import DetectorMethod
from headcount.core.arrays import Arrays
from headcount.core.method import Quantity
from headcount.core.model import check_shapes

# The tracker takes a whole person to be this many times as tall as their face.
BODY_HEIGHTS = 8.0

# The arrays of a model file, each with the names of its axes.
SHAPES = {
    "weights": "poses values",
    "biases": "poses",
    "centre": "verified",
    "projection": "verified directions",
    "basis": "basis directions",
    "coefficients": "basis",
    "threshold": "",
}


def as_arrays(detector: FaceDetector) -> Arrays:
    """Returns the arrays of a model file, with the two largest at half precision."""
    assert detector.verifier is not None
    _, weights, biases = detector.templates
    arrays = detector.verifier._asdict() | {"weights": weights, "biases": biases}
    halved = {name: arrays[name].astype(np.float16) for name in ("projection", "basis")}
    return arrays | halved | {"threshold": np.array(detector.threshold)}


class Faces(DetectorMethod):
    """This method counts faces, and trains from scratch on photos with a box on each face."""

    name = "faces"
    gives = frozenset({Quantity.COUNT, Quantity.BOXES})
    shipped_path = Path(__file__).with_name("faces.model")
    body_heights = BODY_HEIGHTS

    def load(self, arrays: Arrays) -> DetectFunction:
        check_shapes(arrays, SHAPES, values=SQUARE.values, verified=verifier.WINDOW.values)
        templates = Templates(SQUARE, arrays["weights"], arrays["biases"])
        second = Verifier(*(arrays[name].astype(np.float32) for name in Verifier._fields))
        return FaceDetector(templates, second, float(arrays["threshold"])).detect

    def fit(self, photos: Sequence[MarkedPhoto], held_out: Sequence[MarkedPhoto], /) -> Arrays:
        templates = training.train_templates(photos, SQUARE)
        detector = FaceDetector(templates, training.train_verifier(photos, templates))
        return as_arrays(training.with_best_threshold(detector, held_out))


METHOD = Faces()
new_detector = METHOD.new_detector
