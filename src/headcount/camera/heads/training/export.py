"""The PyTorch network is quantised to the 8-bit ONNX graph that counts, and read back from it."""

from collections.abc import Sequence

import numpy as np
import torch

from headcount.camera.heads.maps import network_input
from headcount.camera.heads.training.crops import random_crop
from headcount.camera.heads.training.network import Block, Network
from headcount.camera.marked import MarkedPhoto
from headcount.camera.quantising import (
    CALIBRATION_CROPS,
    ROUNDING_CROPS,
    float_graph,
    folded,
    load_weights,
    quantised,
    round_weights,
)
from headcount.core.arrays import Floats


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
    return quantised(float_graph(network), crops, float_from="/maps/Conv")


def from_onnx(graph: bytes) -> Network:
    """Returns a trainable network with a graph's weights, and batch normalisation folded in."""
    load_weights(network := folded(Network()), graph)
    return network
