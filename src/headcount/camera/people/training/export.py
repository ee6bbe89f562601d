"""Between the PyTorch network and the ONNX graph that detects."""

import warnings
from copy import deepcopy
from io import BytesIO

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from headcount.camera.people.training.network import ConvNorm, Network


class _Rows(nn.Module):
    """Gives one picture's cells as rows of left, top, right, bottom and score."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor) -> Tensor:
        predictions = self.network(rgb)
        return torch.cat([predictions.corners[0], predictions.logits[0, :, None].sigmoid()], dim=1)


def to_onnx(network: Network) -> bytes:
    """Returns the graph of a network, for pictures of any size."""
    rows = _Rows(_folded(network)).to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            rows.eval(),
            (torch.zeros(1, 3, 64, 64),),
            graph := BytesIO(),  # type: ignore[arg-type]
            input_names=["rgb"],
            output_names=["rows"],
            dynamic_axes={"rgb": {2: "height", 3: "width"}, "rows": {0: "cells"}},
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()


def from_onnx(graph: bytes) -> Network:
    """Returns the network of a graph, with its batch normalisation folded in, for tuning."""
    stored = {each.name: each for each in onnx.load_from_string(graph).graph.initializer}
    network = _folded(Network())
    for name, parameter in network.named_parameters():
        parameter.data = torch.tensor(numpy_helper.to_array(stored[f"network.{name}"]))
    return network


def _folded(network: Network) -> Network:
    copy = deepcopy(network).eval()
    for layer in copy.modules():
        if isinstance(layer, ConvNorm) and isinstance(layer.bn, nn.BatchNorm2d):
            layer.conv, layer.bn = fuse_conv_bn_eval(layer.conv, layer.bn), nn.Identity()
    return copy
