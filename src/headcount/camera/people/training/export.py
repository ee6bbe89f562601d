"""Between the PyTorch network and the 8-bit ONNX graph that detects."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from headcount.camera.people.training.batches import Batches, Mix
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.people.training.network import ConvNorm, Network
from headcount.camera.quantising import (
    CALIBRATION_CROPS,
    ROUNDING_CROPS,
    float_graph,
    folded,
    load_weights,
    quantised,
    round_weights,
)

# The crops that it is calibrated on are about as large as what it sees of a picture.
CALIBRATION_SIDE_PX = 320

# No channel that leaves a stage of the trunk may reach further than this many times the median one.
MOST_REACH_OVER_MEDIAN = 2.0


class _Rows(nn.Module):
    """Gives one picture's cells as rows of left, top, right, bottom and score."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor) -> Tensor:
        predictions = self.network(rgb)
        return torch.cat([predictions.corners[0], predictions.logits[0, :, None].sigmoid()], dim=1)


def to_onnx(network: Network, photos: Sequence[BoxedPhoto], mix: Mix) -> bytes:
    """Returns the network as an 8-bit ONNX graph, calibrated on this mix of crops of `photos`."""
    mix = replace(mix, crops_per_step=CALIBRATION_CROPS, crop_sides_px=(CALIBRATION_SIDE_PX,))
    crops = Batches(photos, mix).at(0).rgb.permute(0, 3, 1, 2).float().contiguous()
    _even_out_channels(network := folded(network), crops[:ROUNDING_CROPS])
    _round_in_turn(network, crops[:ROUNDING_CROPS])
    graph = float_graph(_Rows(network))
    return quantised(graph, crops[:, None].numpy(), float_from="/network/outputs.0/Conv")


def from_onnx(graph: bytes) -> Network:
    """Returns the network of a graph, with its batch normalisation folded in, for tuning."""
    load_weights(_Rows(network := folded(Network())), graph)
    return network


@torch.no_grad()
def _even_out_channels(network: Network, crops: Tensor) -> None:
    """Shrinks the largest channels of each residual stage, and enlarges the weights that read them.

    The output stays the same (Nagel et al., 2019). All of a layer's channels share its 256 levels,
    and a few reach 15 times as far as the rest. Faint people, as seen from above, would be lost.
    """
    features = network.trunk((crops - network.mean) / network.std)
    stages = [list(stage.children()) for stage in network.trunk.blocks[1:]]
    for level in (1, 2):
        reach = features[level].abs().amax(dim=(2, 3)).mean(dim=0)
        scale = (MOST_REACH_OVER_MEDIAN * reach.median() / reach).clamp(max=1)
        for block in stages[level]:
            writer = _convolutions(block)[-1]
            writer.weight.mul_(scale.view(-1, 1, 1, 1))
            writer.get_parameter("bias").mul_(scale)
        next_blocks = [stage[0] for stage in stages[level + 1 :]]
        for block in [*stages[level][1:], *next_blocks, network.laterals[level]]:
            reader = _convolutions(block)[0]
            reader.weight.div_(
                scale.view(-1, 1, 1, 1) if reader.groups > 1 else scale.view(-1, 1, 1)
            )


def _convolutions(block: nn.Module) -> list[nn.Conv2d]:
    return [layer for layer in block.modules() if isinstance(layer, nn.Conv2d)]


@torch.no_grad()
def _round_in_turn(network: Network, crops: Tensor) -> None:
    """Rounds each layer in place, for the inputs that the rounded layers before it give.

    A depthwise filter has too few weights for their errors to cancel, so it is left to the nearest.
    """
    hooks = [
        layer.conv.register_forward_pre_hook(lambda conv, inputs: round_weights(conv, *inputs))
        for layer in network.modules()
        if isinstance(layer, ConvNorm) and layer.conv.groups == 1
    ]
    network(crops)
    for hook in hooks:
        hook.remove()
