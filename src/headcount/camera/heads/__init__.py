"""`heads`, the default for pictures, finds heads from any side, and bodies where no head shows.

A photo's path to its count is in `detector`.
"""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from headcount.camera.detector import DetectFunction
from headcount.camera.heads.bodies import BODY_FEATURES
from headcount.camera.heads.detector import HeadDetector, Looker
from headcount.camera.heads.distant import DistantCounter
from headcount.camera.heads.doubt import Doubt, doubt_of
from headcount.camera.heads.heads_alone import HeadsAloneDetector
from headcount.camera.heads.maps import Blend, NetworkRunner
from headcount.camera.heads.rescoring import PEAK_FEATURES, Rescorer, rescorer_of
from headcount.camera.heads.rivals import RIVAL_FEATURES
from headcount.camera.heads.scaling import Scaling
from headcount.camera.marked import MarkedPhoto
from headcount.camera.method import DetectorMethod
from headcount.camera.people.detector import PeopleNetwork
from headcount.core.arrays import Arrays
from headcount.core.errors import HeadcountError
from headcount.core.method import Quantity
from headcount.core.model import arrays_of, check_shapes, under
from headcount.core.progress import progress

# With fewer held-out photos than this, a tuned model keeps the shipped model's blend.
FEWEST_TO_SET_BLEND = 20

# Model files store the arrays of the rescorer and of the ranges under these, so neither can change.
RESCORER_PREFIX = "judge/"
DOUBT_PREFIX = "doubt/"

# A model may store what counts distant views under this.
DISTANT_PREFIX = "distant/"

# A model may store a second blend under this name, for poor cameras, tiles and sectors.
POOR_BLEND = "poor_blend"

# A new model stores these. Validation photos set the size, at which streets cost as much on average
# as with no zoom.
SCALING = Scaling(most_head_cells=3.0, wanted_head_px=25.0)

# The rescorer is given this many features of each peak.
FEATURES = PEAK_FEATURES + BODY_FEATURES + RIVAL_FEATURES

# The tracker takes a whole person to be this many times as tall as their head.
BODY_HEIGHTS = 7.0


def as_arrays(
    network: bytes, bodies: bytes, blend: Blend, rescorer: Rescorer, doubt: Doubt | None = None
) -> Arrays:
    """Returns the arrays of a model file, given both ONNX graphs and what follows them."""
    arrays = {
        "network": np.frombuffer(network, np.uint8),
        "bodies": np.frombuffer(bodies, np.uint8),
    }
    arrays |= {RESCORER_PREFIX + name: layer for name, layer in rescorer._asdict().items()}
    if doubt:
        arrays |= {DOUBT_PREFIX + name: array for name, array in doubt._asdict().items()}
    arrays |= {name: np.array(setting) for name, setting in SCALING._asdict().items()}
    return arrays | {"blend": np.array(blend)}


def looker(network: bytes, bodies: bytes, scaling: Scaling = SCALING) -> Looker:
    """Returns what runs both graphs. The rescorer, and no threshold, decides on each body."""
    return Looker(NetworkRunner(network), PeopleNetwork(bodies, threshold=1), scaling)


def _blend_of(arrays: Arrays, name: str) -> Blend:
    check_shapes(arrays, {name: "settings"})
    if len(arrays[name]) not in (3, 4):
        raise ValueError(f"its {name} has {len(arrays[name])} settings")
    if arrays[name][:3].min() <= 0:
        raise ValueError("its thresholds are not above 0")
    if arrays[name][-1] < 0:
        raise ValueError("its gain in tight crowds is below 0")
    return Blend(*arrays[name].tolist())


def _rescorer_of(layers: Arrays) -> Rescorer:
    """Returns a stored rescorer. One that was fitted with no rivals gives them no weight."""
    check_shapes(layers, {"hidden": "inputs units"})
    if len(layers["hidden"]) == FEATURES - RIVAL_FEATURES + 1:
        layers = {**layers, "hidden": np.insert(layers["hidden"], [-1] * RIVAL_FEATURES, 0, axis=0)}
    return rescorer_of(layers, FEATURES)


def _scaling_of(arrays: Arrays) -> Scaling:
    stored = [name for name in Scaling._fields if name in arrays]
    check_shapes(arrays, dict.fromkeys(stored, ""))
    for name in stored:
        if arrays[name] < 1:
            raise ValueError(f"its {name} is under 1")
    return Scaling(**{name: float(arrays[name]) for name in stored})


class Heads(DetectorMethod):
    """This method counts heads, and trains by fine-tuning the shipped network."""

    name = "heads"
    gives = frozenset({Quantity.COUNT, Quantity.POINTS})
    shipped_path = Path(__file__).with_name("heads.model")
    body_heights = BODY_HEIGHTS

    def load(self, arrays: Arrays) -> DetectFunction:
        check_shapes(arrays, {"network": "bytes"})
        network, blend = arrays["network"].tobytes(), _blend_of(arrays, "blend")
        layers = under(RESCORER_PREFIX, arrays)
        if "bodies" not in arrays:
            rescorer = rescorer_of(layers, PEAK_FEATURES) if layers else None
            return HeadsAloneDetector(network, blend, rescorer)
        look = looker(network, arrays["bodies"].tobytes(), _scaling_of(arrays))
        doubt = under(DOUBT_PREFIX, arrays)
        poor_blend = _blend_of(arrays, POOR_BLEND) if POOR_BLEND in arrays else blend
        distant = DistantCounter(far) if (far := under(DISTANT_PREFIX, arrays)) else None
        return HeadDetector(look, _rescorer_of(layers), doubt_of(doubt), blend, poor_blend, distant)

    def fit(self, training: Sequence[MarkedPhoto], held_out: Sequence[MarkedPhoto]) -> Arrays:
        if not all(map(find_spec, ("torch", "onnx", "safetensors"))):
            raise HeadcountError(
                "Training heads needs the train extra: pip install 'headcount[train]'"
            )
        from headcount.camera.heads.training.postprocessing import best_blend, example_of
        from headcount.camera.heads.training.tuning import tuned

        shipped = arrays_of(self.default_model())
        network, bodies = tuned(shipped["network"].tobytes(), training), shipped["bodies"].tobytes()
        rescorer = _rescorer_of(under(RESCORER_PREFIX, shipped))
        blend = Blend(*shipped["blend"])
        if len(held_out) >= FEWEST_TO_SET_BLEND:
            look = looker(network, bodies)
            examples = (example_of(p, look) for p in progress(held_out, "Setting thresholds"))
            blend = best_blend((each, each.look.rescored(rescorer)) for each in examples)
        # The shipped ranges are of other cameras, so this model's come from its own photos.
        return as_arrays(network, bodies, blend, rescorer)


METHOD = Heads()
new_detector = METHOD.new_detector
