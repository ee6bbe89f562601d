"""The `people` network: a MobileNetV4 trunk, a feature pyramid, and a box for each cell."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

# The pyramid has a level at each of these strides, each with this many channels.
STRIDES_PX = (8, 16, 32)
PYRAMID_CHANNELS = 64
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)

# Nearly every cell is background, so an untrained cell starts at a score of 1% (Lin et al., 2017).
FIRST_SCORE = 0.01

# An untrained cell's box reaches this many strides to each side.
FIRST_REACH_STRIDES = 2.5


class Predictions(NamedTuple):
    """One box for each cell of each level of the pyramid, in pixels of the network's input."""

    logits: Tensor
    """The score before its sigmoid, of shape (pictures, cells)."""
    corners: Tensor
    """Left, top, right and bottom, of shape (pictures, cells, 4)."""
    centres: Tensor
    """The x and y of each cell, of shape (cells, 2)."""
    strides: Tensor
    """The side of each cell, of shape (cells,)."""


class ConvNorm(nn.Module):
    """A convolution with batch normalisation, named as in timm so that its weights load."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, *, stride: int = 1, groups: int = 1
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, 1, groups, bias=False)
        self.bn: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        return self.bn(self.conv(features))


class ConvNormRelu(ConvNorm):
    """A convolution with batch normalisation, followed by a ReLU."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features).relu_()


class InvertedBottleneck(nn.Module):
    """MobileNetV4's universal block (Qin et al., 2024). A kernel of 0 leaves that layer out."""

    def __init__(
        self, inputs: int, outputs: int, first_kernel: int, middle_kernel: int, expansion: int
    ) -> None:
        super().__init__()
        wide, self._is_residual = inputs * expansion, inputs == outputs
        self.dw_start: nn.Module = nn.Identity()
        if first_kernel:
            self.dw_start = ConvNorm(inputs, inputs, first_kernel, groups=inputs)
        self.pw_exp = ConvNormRelu(inputs, wide)
        self.dw_mid: nn.Module = nn.Identity()
        if middle_kernel:
            stride = 1 if self._is_residual else 2
            self.dw_mid = ConvNormRelu(wide, wide, middle_kernel, stride=stride, groups=wide)
        self.pw_proj = ConvNorm(wide, outputs)

    def forward(self, features: Tensor) -> Tensor:
        change = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(features))))
        return features + change if self._is_residual else change


class Trunk(nn.Module):
    """MobileNetV4-Conv-Small without its classifier, giving features at each of `STRIDES_PX`."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = ConvNormRelu(3, 32, 3, stride=2)
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(ConvNormRelu(32, 32, 3, stride=2), ConvNormRelu(32, 32)),
                nn.Sequential(ConvNormRelu(32, 96, 3, stride=2), ConvNormRelu(96, 64)),
                nn.Sequential(
                    InvertedBottleneck(64, 96, 5, 5, 3),
                    *(InvertedBottleneck(96, 96, 0, 3, 2) for _ in range(4)),
                    InvertedBottleneck(96, 96, 3, 0, 4),
                ),
                nn.Sequential(
                    InvertedBottleneck(96, 128, 3, 3, 6),
                    InvertedBottleneck(128, 128, 5, 5, 4),
                    InvertedBottleneck(128, 128, 0, 5, 4),
                    InvertedBottleneck(128, 128, 0, 5, 3),
                    *(InvertedBottleneck(128, 128, 0, 3, 4) for _ in range(2)),
                ),
            ]
        )
        # The first layers are the dearest to train, and their filters are general.
        self.stem.requires_grad_(False)
        self.blocks[0].requires_grad_(False)

    def load_timm_weights(self, weights: dict[str, Tensor]) -> None:
        """Loads the weights of timm's `mobilenetv4_conv_small`."""
        renamed = {}
        for name, value in weights.items():
            name = "stem." + name if name.startswith(("conv_stem", "bn1")) else name
            renamed[name.replace("conv_stem", "conv").replace("bn1", "bn")] = value
        self.load_state_dict({name: renamed[name] for name in self.state_dict()})

    def forward(self, pixels: Tensor) -> list[Tensor]:
        levels = [self.blocks[0](self.stem(pixels))]
        for stage in self.blocks[1:]:
            levels.append(stage(levels[-1]))
        return levels[1:]


class Network(nn.Module):
    """Maps RGB from 0 to 255, with sides that are multiples of 32, to `Predictions`."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1), persistent=False)
        width = PYRAMID_CHANNELS
        self.trunk = Trunk()
        self.laterals = nn.ModuleList(
            [
                ConvNorm(64, width),
                ConvNorm(96, width),
                nn.Sequential(ConvNormRelu(128, 512), ConvNorm(512, width)),
            ]
        )
        self.top_down = nn.ModuleList(ConvNormRelu(width, width, 3) for _ in STRIDES_PX)
        self.bottom_up = nn.ModuleList(ConvNorm(width, width, 3, stride=2) for _ in STRIDES_PX[1:])
        self.towers = nn.ModuleList(
            nn.Sequential(*(ConvNormRelu(width, width, 3) for _ in range(depth)))
            for depth in (0, 2, 2)
        )
        self.outputs = nn.ModuleList(_output_layer() for _ in STRIDES_PX)

    def forward(self, rgb: Tensor) -> Predictions:
        levels = self.levels(rgb)
        centres, strides = [], []
        for level, stride in zip(levels, STRIDES_PX, strict=True):
            rows, columns = (torch.arange(n, device=rgb.device) + 0.5 for n in level.shape[2:])
            grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
            centres.append(grid.flatten(0, 1) * stride)
            strides.append(torch.full_like(centres[-1][:, 0], stride))
        cells = torch.cat([level.flatten(2) for level in levels], dim=2).transpose(1, 2)
        centre, stride_px = torch.cat(centres), torch.cat(strides)
        reach = cells[..., 1:].clamp(max=5).exp() * stride_px[:, None]
        corners = torch.cat([centre - reach[..., :2], centre + reach[..., 2:]], dim=-1)
        return Predictions(cells[..., 0], corners, centre, stride_px)

    def levels(self, rgb: Tensor) -> list[Tensor]:
        """Returns, for each stride, maps of the logit and of the log distance to each side."""
        features = self.trunk((rgb - self.mean) / self.std)
        pyramid: list[Tensor] = []
        for level in reversed(range(len(STRIDES_PX))):
            merged = self.laterals[level](features[level])
            if pyramid:
                merged = merged + functional.interpolate(pyramid[0], scale_factor=2.0)
            pyramid.insert(0, self.top_down[level](merged))
        for level, shrink in enumerate(self.bottom_up, 1):
            pyramid[level] = pyramid[level] + shrink(pyramid[level - 1])
        tops = [tower(level) for tower, level in zip(self.towers, pyramid, strict=True)]
        # Half precision would move a box's sides by a hundredth of its size.
        with torch.autocast(rgb.device.type, enabled=False):
            return [output(top.float()) for output, top in zip(self.outputs, tops, strict=True)]


def _output_layer() -> nn.Conv2d:
    layer = nn.Conv2d(PYRAMID_CHANNELS, 5, 1)
    nn.init.normal_(layer.weight, std=0.01)
    first_logit = math.log(FIRST_SCORE / (1 - FIRST_SCORE))
    layer.bias = nn.Parameter(torch.tensor([first_logit, *[math.log(FIRST_REACH_STRIDES)] * 4]))
    return layer
