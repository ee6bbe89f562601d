"""The PyTorch network is quantised to the 8-bit ONNX graph that counts, and read back from it."""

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
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from headcount.camera.heads.maps import network_input
from headcount.camera.heads.training.crops import random_crop
from headcount.camera.heads.training.network import Block, Network
from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Arrays, Floats

# This many crops show the quantiser the range of each layer's values.
CALIBRATION_CROPS = 96

# The first block's rounding errors are made to cancel on this many of them.
ROUNDING_CROPS = 32

# The normalised input from black to white. The usual range would clip the darkest and brightest
# pixels.
WHOLE_INPUT_RANGE = {"/Div_output_0": [{"rmin": np.float32(-2.12), "rmax": np.float32(2.64)}]}

# As ONNX Runtime rounds to 7 bits: each filter's largest weight is the last level.
LEVELS_EACH_SIDE = 64

# This share of its mean diagonal is added to the inputs' second moments, so that they invert.
DAMPING = 1e-3


class _Crops(quantization.CalibrationDataReader):  # type: ignore[misc]
    """Feeds crops to ONNX Runtime's calibration, one at a time."""

    def __init__(self, crops: Sequence[Floats]) -> None:
        self._inputs = ({"rgb": crop} for crop in crops)

    def get_next(self) -> Arrays | None:
        return next(self._inputs, None)


def folded(network: Network) -> Network:
    """Returns a copy with each batch normalisation folded into the convolution before it."""
    copy = deepcopy(network).eval()
    for parent in list(copy.modules()):
        for (name, first), (next_name, second) in pairwise(list(parent.named_children())):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(first, second))
                setattr(parent, next_name, nn.Identity())
    return copy


@torch.no_grad()
def _round_first_block(network: Network, crops: Sequence[Floats]) -> None:
    """Rounds the first block in place. Rounding to the nearest would cause most of the error."""
    block = network.layer1[0]
    assert isinstance(block, Block)
    edges = torch.cat([network.stem(torch.from_numpy(crop)) for crop in crops])
    round_weights(block.conv1, edges)
    round_weights(block.conv2, block.conv1(edges).relu_())


def to_onnx(network: Network, photos: Sequence[MarkedPhoto]) -> bytes:
    """Returns the network as an 8-bit ONNX graph, calibrated on crops of `photos`."""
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
    """Returns a trainable network with a graph's weights, and batch normalisation folded in."""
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


@torch.no_grad()
def round_weights(convolution: nn.Conv2d, inputs: Tensor) -> None:
    """Rounds weights in place so that the output hardly moves (GPTQ: Frantar et al., 2022).

    They are rounded one by one, and those that are left make up for each one's error on `inputs`,
    which is (n, channels, height, width).
    """
    moments = torch.stack([_moments(convolution, each) for each in inputs]).sum(dim=0)
    moments += DAMPING * moments.diag().mean() * torch.eye(len(moments))
    shares = torch.linalg.cholesky(torch.linalg.inv(moments), upper=True)

    exact = convolution.weight.flatten(1).double()
    largest, largest_at = exact.abs().max(dim=1)
    step = largest.clamp(min=1e-30) / LEVELS_EACH_SIDE
    weights = exact.clone()
    for at in range(len(moments)):
        levels = (weights[:, at] / step).round().clamp(-LEVELS_EACH_SIDE, LEVELS_EACH_SIDE)
        rounded = torch.where(largest_at == at, exact[:, at], levels * step)
        weights[:, at:] -= torch.outer(weights[:, at] - rounded, shares[at, at:] / shares[at, at])
    convolution.weight.copy_(weights.view_as(convolution.weight))


def _moments(convolution: nn.Conv2d, features: Tensor) -> Tensor:
    """Returns the matrix of second moments of the patches that the convolution sees."""
    patches = functional.unfold(features, convolution.kernel_size)
    return (patches @ patches.T).double()
