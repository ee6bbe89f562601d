"""`heads`, the default for pictures, is one small network that finds heads from any side.

A photo's path to its count is in `detector`, which runs the network through `maps` and corrects its
peaks through `rescoring`.
"""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from headcount.camera.heads.detector import HeadDetector
from headcount.camera.heads.maps import Blend
from headcount.camera.heads.rescoring import Rescorer, rescorer_of
from headcount.camera.marked import MarkedPhoto
from headcount.camera.method import DetectorMethod
from headcount.core.arrays import Arrays
from headcount.core.errors import HeadcountError
from headcount.core.method import Quantity
from headcount.core.model import arrays_of, check_shapes, under

# With fewer held-out photos than this, a tuned model keeps the shipped model's blend.
FEWEST_TO_SET_BLEND = 20

# Model files store the rescorer's arrays under this prefix, so it cannot change.
RESCORER_PREFIX = "judge/"

# The tracker takes a whole person to be this many times as tall as their head.
BODY_HEIGHTS = 7.0


def as_arrays(network: bytes, blend: Blend, rescorer: Rescorer | None = None) -> Arrays:
    """Returns the arrays of a model file, given an ONNX graph and what follows it."""
    named = rescorer._asdict() if rescorer else {}
    layers = {RESCORER_PREFIX + name: layer for name, layer in named.items()}
    return {"network": np.frombuffer(network, np.uint8), "blend": np.array(blend)} | layers


class Heads(DetectorMethod):
    """This method counts heads, and trains by fine-tuning the shipped network."""

    name = "heads"
    gives = frozenset({Quantity.COUNT, Quantity.POINTS})
    shipped_path = Path(__file__).with_name("heads.model")
    body_heights = BODY_HEIGHTS

    def load(self, arrays: Arrays) -> HeadDetector:
        check_shapes(arrays, {"network": "bytes", "blend": "settings"}, settings=len(Blend._fields))
        if arrays["blend"].min() <= 0:
            raise ValueError("its thresholds are not above 0")
        blend = Blend(*arrays["blend"].tolist())
        rescorer = rescorer_of(under(RESCORER_PREFIX, arrays))
        return HeadDetector(arrays["network"].tobytes(), blend, rescorer)

    def fit(self, training: Sequence[MarkedPhoto], held_out: Sequence[MarkedPhoto]) -> Arrays:
        if not all(map(find_spec, ("torch", "onnx", "safetensors"))):
            raise HeadcountError(
                "Training heads needs the train extra: pip install 'headcount[train]'"
            )
        from headcount.camera.heads.training.fitting import tuned
        from headcount.camera.heads.training.postprocessing import best_blend

        shipped = arrays_of(self.default_model())
        network = tuned(shipped["network"].tobytes(), training)
        rescorer = rescorer_of(under(RESCORER_PREFIX, shipped))
        if len(held_out) < FEWEST_TO_SET_BLEND:
            return as_arrays(network, Blend(*shipped["blend"]), rescorer)
        return as_arrays(network, best_blend(network, rescorer, held_out), rescorer)


METHOD = Heads()
new_detector = METHOD.new_detector
