"""The network is the first three stages of a thinned ResNet-18, merged at a stride of 8 pixels.

Its attributes name the layers of the shipped ONNX graph, so they change only with that graph.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from headcount.camera.heads.maps import Map

# ResNet-18 has a first kernel of 7 pixels, and 64, 128 and 256 channels inside each stage's blocks.
FIRST_KERNEL_PX = 5
INNER_CHANNELS = (32, 64, 160)

# Under batch normalisation, a filter's size sets only how fast it learns. ImageNet's start at this.
FILTER_RMS = 0.1

# The width of the layers that merge the second and third stages.
MERGED_CHANNELS = 96

# ImageNet's mean and standard deviation of red, green and blue, which the trunk's weights expect.
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_SPREAD = (58.395, 57.12, 57.375)

# The maps start at about 0.01 heads per cell, a probability of 0.02, heads of 20 pixels and no
# offset, since most cells are empty.
FIRST_BIASES = (-4.5, -4.0, 3.0, 0.0, 0.0)


def _normalised(
    channels_in: int, channels: int, size: int, *, stride: int = 1, dilation: int = 1
) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    """Returns a convolution with a kernel of `size`, and the batch normalisation after it."""
    padding = dilation * (size // 2)
    convolution = nn.Conv2d(channels_in, channels, size, stride, padding, dilation, bias=False)
    return convolution, nn.BatchNorm2d(channels)


def _column_norms(filters: Tensor) -> Tensor:
    """Returns how strongly a convolution reads each of its input channels."""
    return filters.square().sum(dim=(0, 2, 3)).sqrt()


class Block(nn.Module):
    """This is ResNet's basic block, with `inner` channels between its two convolutions."""

    def __init__(self, channels_in: int, channels: int, inner: int) -> None:
        super().__init__()
        stride = channels // channels_in
        self.conv1, self.bn1 = _normalised(channels_in, inner, 3, stride=stride)
        self.conv2, self.bn2 = _normalised(inner, channels, 3)
        shortcut = _normalised(channels_in, channels, 1, stride=stride) if stride > 1 else ()
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, features: Tensor) -> Tensor:
        inner = self.bn1(self.conv1(features)).relu_()
        return (self.bn2(self.conv2(inner)) + self.downsample(features)).relu_()


class Network(nn.Module):
    """Maps RGB of shape (n, 3, height, width) to (n, len(Map), height / 8, width / 8).

    The input runs from 0 to 255, and its sides are multiples of 16. It also returns the mean of the
    deepest features, of shape (n, 256), which tells how familiar a picture is.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("spread", torch.tensor(IMAGENET_SPREAD).view(3, 1, 1), False)
        self.conv1, self.bn1 = _normalised(3, 64, FIRST_KERNEL_PX, stride=2)
        first, second, third = INNER_CHANNELS
        self.layer1 = nn.Sequential(Block(64, 64, first))
        self.layer2 = nn.Sequential(Block(64, 128, second), Block(128, 128, second))
        self.layer3 = nn.Sequential(Block(128, 256, third), Block(256, 256, third))
        # The first layers are the dearest, and their filters are general, so tuning leaves them.
        for layer in (self.conv1, self.bn1, self.layer1):
            layer.requires_grad_(False)
        self.context = nn.Sequential(
            *_normalised(256, MERGED_CHANNELS, 1),
            nn.ReLU(inplace=True),
            *_normalised(MERGED_CHANNELS, MERGED_CHANNELS, 3, dilation=2),
        )
        self.coarse = nn.Sequential(*_normalised(256, MERGED_CHANNELS, 1))
        self.fine = nn.Sequential(*_normalised(128, MERGED_CHANNELS, 1))
        self.merge = nn.Sequential(*_normalised(MERGED_CHANNELS, MERGED_CHANNELS, 3))
        self.maps = nn.Conv2d(MERGED_CHANNELS, len(Map), 1)
        nn.init.normal_(self.maps.weight, std=0.01)
        self.maps.bias = nn.Parameter(torch.tensor(FIRST_BIASES))

    def load_resnet_weights(self, published: Mapping[str, Tensor]) -> None:
        """Loads what fits of timm's `resnet18`, keeping the inner channels that matter most."""
        weights, rim = dict(published), (7 - FIRST_KERNEL_PX) // 2
        weights["conv1.weight"] = functional.pad(weights["conv1.weight"], [-rim] * 4)
        for name, block in self.named_modules():
            if isinstance(block, Block):
                gains, biases = weights[f"{name}.bn1.weight"], weights[f"{name}.bn1.bias"]
                second = weights[f"{name}.conv2.weight"]
                usefulness = (gains.abs() + biases.clamp(max=0) / 2) * _column_norms(second)
                kept = usefulness.topk(block.conv1.out_channels).indices
                weights[f"{name}.conv2.weight"] = second[:, kept]
                for inner in ("conv1.weight", "bn1.weight", "bn1.bias"):
                    weights[f"{name}.{inner}"] = weights[f"{name}.{inner}"][kept]
        for name, parameter in self.named_parameters():
            if (values := weights.get(name)) is not None:
                gain = FILTER_RMS / values.square().mean().sqrt() if values.ndim > 1 else 1
                parameter.data = gain * values

    def stem(self, rgb: Tensor) -> Tensor:
        """Returns the features of the first convolution, pooled to a stride of 4 pixels."""
        edges = self.bn1(self.conv1((rgb - self.mean) / self.spread)).relu_()
        return functional.max_pool2d(edges, 3, 2, 1)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.layer2(self.layer1(self.stem(rgb)))
        deep = self.layer3(fine)
        coarse = functional.interpolate(self.coarse(deep) + self.context(deep), scale_factor=2.0)
        merged = self.merge((self.fine(fine) + coarse).relu_()).relu_()
        with torch.autocast(rgb.device.type, enabled=False):
            return self.maps(merged.float()), deep.mean(dim=(2, 3))
