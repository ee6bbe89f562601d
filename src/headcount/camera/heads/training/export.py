"""Between the PyTorch network and the 8-bit ONNX graph that counts."""

import logging
import warnings
from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnxruntime import quantization
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from headcount.camera.heads.maps import network_input
from headcount.camera.heads.training.crops import random_crop
from headcount.camera.heads.training.network import Block, Network
from headcount.camera.heads.training.rounding import round_weights
from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Arrays, Floats

CALIBRATION_CROPS, ROUNDING_CROPS = 96, 32
WHOLE_INPUT_RANGE = {"/Div_output_0": [{"rmin": np.float32(-2.12), "rmax": np.float32(2.64)}]}
"""From black to white. The usual range would clip the darkest and brightest pixels."""


class _Crops(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, crops: Sequence[Floats]) -> None:
        self._inputs = ({"rgb": crop} for crop in crops)

    def get_next(self) -> Arrays | None:
        return next(self._inputs, None)


def folded(network: Network) -> Network:
    """A copy with each batch normalisation folded into the convolution before it."""
    copy = deepcopy(network).eval()
    for parent in list(copy.modules()):
        for (name, first), (next_name, second) in pairwise(list(parent.named_children())):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(first, second))
                setattr(parent, next_name, nn.Identity())
    return copy


@torch.no_grad()
def _round_first_block(network: Network, crops: Sequence[Floats]) -> None:
    """Rounded to the nearest, its weights would cause most of the 8-bit graph's error."""
    block = network.layer1[0]
    assert isinstance(block, Block)
    edges = torch.cat([network.stem(torch.from_numpy(crop)) for crop in crops])
    round_weights(block.conv1, edges)
    round_weights(block.conv2, block.conv1(edges).relu_())


def to_onnx(network: Network, photos: Sequence[MarkedPhoto]) -> bytes:
    """`photos` show the range of each layer's values."""
    rng = np.random.default_rng(0)
    chosen = rng.integers(len(photos), size=CALIBRATION_CROPS)
    crops = [network_input(random_crop(photos[index], rng).rgb) for index in chosen]
    network = folded(network).to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    _round_first_block(network, crops[:ROUNDING_CROPS])
    with TemporaryDirectory() as name, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exact, small = Path(name, "exact.onnx"), Path(name, "small.onnx")
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, 64, 64),),
            exact,
            input_names=["rgb"],
            dynamic_axes={"rgb": {2: "height", 3: "width"}},
            opset_version=17,
            dynamo=False,
        )
        logging.disable(logging.WARNING)  # it advises steps that this graph does not need
        try:
            quantization.quantize_static(
                exact,
                small,
                _Crops(crops),
                op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool", "Resize"],
                nodes_to_exclude=["/maps/Conv"],
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                # Weights of 7 bits cannot overflow the 16-bit sums of x86 CPUs without VNNI.
                reduce_range=True,
                extra_options={
                    "CalibMovingAverage": True,
                    "TensorQuantOverrides": WHOLE_INPUT_RANGE,
                },
            )
        finally:
            logging.disable(logging.NOTSET)
        return small.read_bytes()


def from_onnx(graph: bytes) -> Network:
    stored = {
        t.name: numpy_helper.to_array(t) for t in onnx.load_from_string(graph).graph.initializer
    }
    network = folded(Network())
    for name, parameter in network.named_parameters():
        values = stored.get(name)
        if values is None:
            scale = stored.get(f"{name}_scale", stored.get(f"{name}_quantized_scale"))
            values = (stored[f"{name}_quantized"].T * scale).T
        parameter.data = torch.tensor(values, dtype=torch.float32)
    return network
