"""`people`: a small network that boxes whole people, and the default detector of `watch`."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from headcount.camera.method import DetectorMethod
from headcount.camera.people.detector import PeopleNetwork
from headcount.camera.people.fixed_camera import FixedCameraDetector
from headcount.core.arrays import Arrays
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label
from headcount.core.method import Quantity
from headcount.core.model import Model, check_shapes


def as_arrays(graph: bytes, threshold: float) -> Arrays:
    """Returns a network and its threshold as a model stores them."""
    return {"network": np.frombuffer(graph, np.uint8), "threshold": np.array(threshold)}


class People(DetectorMethod):
    """The method. It is tuned on boxes, or on footage that it labels itself."""

    name = "people"
    gives = frozenset({Quantity.COUNT, Quantity.BOXES})
    shipped_path = Path(__file__).with_name("people.model")

    def load(self, arrays: Arrays) -> PeopleNetwork:
        check_shapes(arrays, {"network": "bytes", "threshold": ""})
        if not 0 < arrays["threshold"] < 1:
            raise ValueError("its threshold is not between 0 and 1")
        return PeopleNetwork(arrays["network"].tobytes(), float(arrays["threshold"]))

    def new_detector(self, model: Model | None) -> FixedCameraDetector:
        network = self.detect_function(model or self.default_model())
        assert isinstance(network, PeopleNetwork)
        return FixedCameraDetector(network.for_one_camera(), network.threshold)

    def train(self, labels: Sequence[Label]) -> Model:
        if not all(map(find_spec, ("torch", "onnx", "safetensors"))):
            raise HeadcountError(
                "Training people needs the train extra: pip install 'headcount[train]'"
            )
        from headcount.camera.people.training.tuning import tuned_model

        return tuned_model(labels, self.default_model())


METHOD = People()
new_detector = METHOD.new_detector
