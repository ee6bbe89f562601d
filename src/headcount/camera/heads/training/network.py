"""The first three stages of a ResNet-18, merged at a stride of 8 pixels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from headcount.camera.heads.geometry import Map

MERGED_CHANNELS = 96
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_SPREAD = (58.395, 57.12, 57.375)


def _normalised(
    channels_in: int, channels: int, size: int, *, stride: int = 1, dilation: int = 1
) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    padding = dilation * (size // 2)
    convolution = nn.Conv2d(channels_in, channels, size, stride, padding, dilation, bias=False)
    return convolution, nn.BatchNorm2d(channels)


class Block(nn.Module):
    """Its parts are named as in torchvision and timm, so that their weights load."""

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
    """RGB from 0 to 255, with sides that are multiples of 16, to one of each `Map` per cell."""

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
        self.maps.bias = nn.Parameter(torch.tensor([-4.5, -4.0, 3.0, 0.0, 0.0]))

    @torch.no_grad()
    def stem(self, rgb: Tensor) -> Tensor:
        edges = self.bn1.eval()(self.conv1((rgb - self.mean) / self.spread)).relu_()
        return functional.max_pool2d(edges, 3, 2, 1)

    def forward(self, rgb: Tensor) -> Tensor:
        fine = self.layer2(self.layer1.eval()(self.stem(rgb)))
        deep = self.layer3(fine)
        coarse = functional.interpolate(self.coarse(deep) + self.context(deep), scale_factor=2.0)
        merged = self.merge((self.fine(fine) + coarse).relu_()).relu_()
        with torch.autocast("cpu", enabled=False):
            return self.maps(merged.float())
