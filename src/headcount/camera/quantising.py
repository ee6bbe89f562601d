"""A PyTorch network is rounded to an 8-bit ONNX graph, and its weights are read back from one."""

import logging
import warnings
from collections.abc import Iterable
from copy import deepcopy
from functools import reduce
from io import BytesIO
from itertools import pairwise, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnxruntime import quantization
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from headcount.core.arrays import Arrays, Floats

# This many crops show the quantiser the range of each layer's values.
CALIBRATION_CROPS = 96

# Rounding errors are made to cancel on this many of them.
ROUNDING_CROPS = 32

ROUNDED_OPERATIONS = ["Conv", "Add", "Relu", "MaxPool", "Resize"]

# The normalised input from black to white. The usual range would clip the darkest and brightest
# pixels.
WHOLE_INPUT_RANGE = {"rmin": np.float32(-2.12), "rmax": np.float32(2.64)}

# As ONNX Runtime rounds to 7 bits: each filter's largest weight is the last level.
LEVELS_EACH_SIDE = 64

# This share of its mean diagonal is added to the inputs' second moments, so that they invert.
DAMPING = 1e-3

AnyNetwork = TypeVar("AnyNetwork", bound=nn.Module)


class _Crops(quantization.CalibrationDataReader):  # type: ignore[misc]
    """Feeds crops to ONNX Runtime's calibration, one at a time."""

    def __init__(self, crops: Iterable[Floats]) -> None:
        self._inputs = ({"rgb": crop} for crop in crops)

    def get_next(self) -> Arrays | None:
        return next(self._inputs, None)


def folded(network: AnyNetwork) -> AnyNetwork:
    """Returns a copy with each batch normalisation folded into the convolution before it."""
    copy = deepcopy(network).eval()
    for parent in list(copy.modules()):
        for (name, first), (next_name, second) in pairwise(list(parent.named_children())):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(first, second))
                setattr(parent, next_name, nn.Identity())
    return copy


def float_graph(network: nn.Module) -> bytes:
    """Returns the ONNX graph of a network in floats. Its input, `rgb`, may be of any size."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.to(memory_format=torch.contiguous_format).eval(),  # type: ignore[call-overload]
            (torch.zeros(1, 3, 64, 64),),
            graph := BytesIO(),  # type: ignore[arg-type]
            input_names=["rgb"],
            dynamic_axes={"rgb": {2: "height", 3: "width"}},
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()


def quantised(graph: bytes, crops: Iterable[Floats], *, float_from: str) -> bytes:
    """Returns a graph in 8 bits, up to the node that is named `float_from`.

    Each of `crops` is of shape (1, 3, height, width), and their values set each layer's range.
    """
    model = onnx.load_from_string(graph)
    rounded = list(takewhile(lambda node: node.name != float_from, model.graph.node))
    normalised = next(node.input[0] for node in rounded if node.op_type == "Conv")
    # A depthwise filter's products are summed in 32 bits, so it can have all 8.
    depthwise = {
        weights.name: [{"axis": 0, "reduce_range": False}]
        for weights in model.graph.initializer
        if len(weights.dims) == 4 and weights.dims[1] == 1
    }
    with TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (exact := Path(folder, "exact.onnx")).write_bytes(graph)
        logging.disable(logging.WARNING)  # it advises steps that these graphs do not need
        try:
            quantization.quantize_static(
                exact,
                small := Path(folder, "small.onnx"),
                _Crops(crops),
                op_types_to_quantize=ROUNDED_OPERATIONS,
                nodes_to_quantize=[node.name for node in rounded],
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                # Weights of 7 bits cannot overflow the 16-bit sums of x86 CPUs without VNNI.
                reduce_range=True,
                extra_options={
                    "CalibMovingAverage": True,
                    "TensorQuantOverrides": {normalised: [WHOLE_INPUT_RANGE], **depthwise},
                },
            )
        finally:
            logging.disable(logging.NOTSET)
        return small.read_bytes()


def load_weights(network: nn.Module, graph: bytes) -> None:
    """Gives a network the weights of its graph, whether those are in floats or in 8 bits."""
    stored = {
        each.name: numpy_helper.to_array(each)
        for each in onnx.load_from_string(graph).graph.initializer
    }
    for name, parameter in network.named_parameters():
        values = stored.get(name)
        if values is None:
            scale = stored.get(f"{name}_scale", stored.get(f"{name}_quantized_scale"))
            values = (stored[f"{name}_quantized"].T * scale).T
        parameter.data = torch.tensor(values, dtype=torch.float32)


@torch.no_grad()
def round_weights(convolution: nn.Conv2d, inputs: Tensor) -> None:
    """Rounds weights in place so that the output hardly moves (GPTQ: Frantar et al., 2022).

    They are rounded one by one, and those that are left make up for each one's error on `inputs`,
    which is (n, channels, height, width).
    """
    moments = reduce(torch.add, (_moments(convolution, each) for each in inputs))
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
    patches = functional.unfold(features, convolution.kernel_size, stride=convolution.stride)
    return (patches @ patches.T).double()
