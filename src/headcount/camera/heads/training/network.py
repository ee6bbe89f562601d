"""The network is the first three stages of a ResNet-18, merged at a stride of 8 pixels.

Its loss is here too. Its attributes name the layers of stored ONNX graphs, so they cannot change.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from headcount.camera.heads.maps import MOST_LOG_DENSITY, Map

# The width of the layers that merge the second and third stages.
MERGED_CHANNELS = 96

# ImageNet's mean and standard deviation of red, green and blue, which the trunk's weights expect.
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_SPREAD = (58.395, 57.12, 57.375)

# The maps start at about 0.01 heads per cell, a probability of 0.02, heads of 20 pixels and no
# offset, since most cells are empty.
FIRST_BIASES = (-4.5, -4.0, 3.0, 0.0, 0.0)

# Counts are compared in square blocks. This gives the loss's weight for each side in cells.
BLOCK_WEIGHTS = {1: 0.5, 4: 0.5, 16: 0.5}

# The weight of the L1 loss on size and offsets, where the focal loss weighs 1.
SHAPE_WEIGHT = 0.4


def _normalised(
    channels_in: int, channels: int, size: int, *, stride: int = 1, dilation: int = 1
) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    """Returns a convolution with a kernel of `size`, and the batch normalisation after it."""
    padding = dilation * (size // 2)
    convolution = nn.Conv2d(channels_in, channels, size, stride, padding, dilation, bias=False)
    return convolution, nn.BatchNorm2d(channels)


class Block(nn.Module):
    """This is ResNet's basic block, named as in torchvision and timm so that their weights load."""

    def __init__(self, channels_in: int, channels: int) -> None:
        super().__init__()
        stride = channels // channels_in
        self.conv1, self.bn1 = _normalised(channels_in, channels, 3, stride=stride)
        self.conv2, self.bn2 = _normalised(channels, channels, 3)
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
        self.conv1, self.bn1 = _normalised(3, 64, 7, stride=2)
        # The first layers are the dearest, and their filters are general, so they start frozen.
        self.layer1 = nn.Sequential(Block(64, 64)).requires_grad_(False)
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256), Block(256, 256))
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

    @torch.no_grad()
    def stem(self, rgb: Tensor) -> Tensor:
        """Returns the features of the frozen first convolution, pooled to a stride of 4 pixels."""
        edges = self.bn1.eval()(self.conv1((rgb - self.mean) / self.spread)).relu_()
        return functional.max_pool2d(edges, 3, 2, 1)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.layer2(self.layer1.eval()(self.stem(rgb)))
        deep = self.layer3(fine)
        coarse = functional.interpolate(self.coarse(deep) + self.context(deep), scale_factor=2.0)
        merged = self.merge((self.fine(fine) + coarse).relu_()).relu_()
        with torch.autocast("cpu", enabled=False):
            return self.maps(merged.float()), deep.mean(dim=(2, 3))


def crop_losses(
    maps: Tensor, density: Tensor, centres: Tensor, shapes: Tensor, shape_weights: Tensor
) -> Tensor:
    """Returns each crop's loss, of shape (n,), given a batch of maps and of `Crop` targets."""
    shape_errors = (maps[:, Map.LOG_SIZE :] - shapes).abs() * shape_weights
    return (
        _poisson(maps[:, Map.LOG_DENSITY], density)
        + _focal(maps[:, Map.CENTRE_LOGIT], centres)
        + SHAPE_WEIGHT * shape_errors.sum(dim=(1, 2, 3))
    )


def _poisson(log_density: Tensor, truth: Tensor) -> Tensor:
    """Returns each crop's Poisson deviance, summed over blocks of several sizes.

    It is least at the mean count, where an L1 loss is least at the median, and undercounts.
    """
    pair = torch.stack([log_density.clamp(max=MOST_LOG_DENSITY).exp(), truth], dim=1)
    total = torch.zeros(len(truth))
    for cells, weight in BLOCK_WEIGHTS.items():
        expected, seen = (functional.avg_pool2d(pair, cells) * cells**2).unbind(dim=1)
        deviance = expected - seen + torch.xlogy(seen, seen) - seen * (expected + 1e-8).log()
        total = total + weight * deviance.sum(dim=(1, 2))
    return total


def _focal(logits: Tensor, centres: Tensor) -> Tensor:
    """Returns CenterNet's focal loss, which discounts easy cells and forgives near misses."""
    probability = logits.sigmoid()
    missed = (1 - probability) ** 2 * functional.softplus(-logits)
    false = (1 - centres) ** 4 * probability**2 * functional.softplus(logits)
    return torch.where(centres == 1, missed, false).sum(dim=(1, 2))
