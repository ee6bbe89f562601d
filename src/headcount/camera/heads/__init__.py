"""`heads`, the default for pictures: one small network that finds heads from any side."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from headcount.camera.heads.blending import best_blend
from headcount.camera.heads.cells import Blend
from headcount.camera.heads.finder import HeadFinder
from headcount.camera.heads.judge import Judge, judge_of
from headcount.camera.marked import MarkedPhoto
from headcount.camera.method import DetectorMethod
from headcount.core.arrays import Arrays
from headcount.core.errors import HeadcountError
from headcount.core.method import Quantity
from headcount.core.model import arrays_of, check_shapes, under

FEWEST_TO_SET_BLEND = 20


def as_arrays(network: bytes, blend: Blend, judge: Judge | None = None) -> Arrays:
    layers = {f"judge/{name}": layer for name, layer in judge._asdict().items()} if judge else {}
    return {"network": np.frombuffer(network, np.uint8), "blend": np.array(blend)} | layers


class Heads(DetectorMethod):
    name = "heads"
    gives = frozenset({Quantity.COUNT, Quantity.POINTS})
    shipped_path = Path(__file__).with_name("heads.model")
    body_heights = 7.0

    def load(self, arrays: Arrays) -> HeadFinder:
        check_shapes(arrays, {"network": "bytes", "blend": "settings"}, settings=len(Blend._fields))
        if arrays["blend"].min() <= 0:
            raise ValueError("its thresholds are not above 0")
        blend, judge = Blend(*arrays["blend"].tolist()), judge_of(under("judge/", arrays))
        return HeadFinder(arrays["network"].tobytes(), blend, judge)

    def fit(self, training: Sequence[MarkedPhoto], held_out: Sequence[MarkedPhoto]) -> Arrays:
        if not all(map(find_spec, ("torch", "onnx", "safetensors"))):
            raise HeadcountError(
                "Training heads needs the train extra: pip install 'headcount[train]'"
            )
        from headcount.camera.heads.training.tuning import tuned

        shipped = arrays_of(self.default_model())
        network = tuned(shipped["network"].tobytes(), training)
        judge = judge_of(under("judge/", shipped))
        if len(held_out) < FEWEST_TO_SET_BLEND:
            return as_arrays(network, Blend(*shipped["blend"]), judge)
        return as_arrays(network, best_blend(network, judge, held_out), judge)


METHOD = Heads()
new_detector = METHOD.new_detector
