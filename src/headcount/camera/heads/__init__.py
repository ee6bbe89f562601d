"""`heads`, the default for pictures: one small network that finds heads from any side."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from headcount.camera.heads.blending import best_blend
from headcount.camera.heads.finder import Blend, HeadFinder
from headcount.camera.marked import MarkedPhoto
from headcount.camera.method import PictureMethod
from headcount.core.arrays import Arrays
from headcount.core.errors import HeadcountError
from headcount.core.model import arrays_of, check_shapes

FEWEST_TO_SET_BLEND = 20


def as_arrays(network: bytes, blend: Blend) -> Arrays:
    return {"network": np.frombuffer(network, np.uint8), "blend": np.array(blend)}


class HeadDetector:
    gives_boxes = False

    def finder(self, arrays: Arrays) -> HeadFinder:
        check_shapes(arrays, {"network": "bytes", "blend": "settings"}, settings=len(Blend._fields))
        if arrays["blend"].min() <= 0:
            raise ValueError("its thresholds are not above 0")
        return HeadFinder(arrays["network"].tobytes(), Blend(*arrays["blend"].tolist()))

    def fit(self, training: Sequence[MarkedPhoto], held_out: Sequence[MarkedPhoto]) -> Arrays:
        if not all(map(find_spec, ("torch", "onnx", "safetensors"))):
            raise HeadcountError(
                "Training heads needs the train extra: pip install 'headcount[train]'"
            )
        from headcount.camera.heads.training.tuning import tuned

        shipped = arrays_of(METHOD.shipped())
        network = tuned(shipped["network"].tobytes(), training)
        if len(held_out) < FEWEST_TO_SET_BLEND:
            return as_arrays(network, Blend(*shipped["blend"]))
        return as_arrays(network, best_blend(network, held_out))


METHOD: PictureMethod = PictureMethod(
    "heads", HeadDetector(), Path(__file__).with_name("heads.model")
)
