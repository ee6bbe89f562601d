"""While a network trains, it also learns to give DINOv2's features (Oquab et al., 2023).

The labelled sets are small, and a long run learns them by heart. Those features say much more of
each crop than its labels do. Nothing of DINOv2, or of the layers that predict it, is shipped.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Model

from headcount.camera.people.training.network import IMAGENET_MEAN, IMAGENET_STD

GUIDE = "facebook/dinov2-small"
GUIDE_CHANNELS = 384
PATCH_PX = 14

# A crop is shrunk so that each of the guide's patches covers this side of it.
STRIDE_PX = 16

HIDDEN_CHANNELS = 512

Guide = Callable[[Tensor], Tensor]


def load_features(device: str) -> Guide:
    """Returns what maps square crops to the guide's features, at `STRIDE_PX`."""
    precision = torch.float32 if device == "cpu" else torch.bfloat16
    model = Dinov2Model.from_pretrained(GUIDE).to(device, precision).eval()
    mean, spread = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=device)[..., None, None]

    @torch.no_grad()
    def features(rgb: Tensor) -> Tensor:
        cells = rgb.shape[-1] // STRIDE_PX
        seen = functional.interpolate((rgb - mean) / spread, cells * PATCH_PX, mode="bilinear")
        with torch.autocast(rgb.device.type, enabled=False):
            patches = model(seen.to(precision)).last_hidden_state[:, 1:]
        return patches.unflatten(1, (cells, cells)).permute(0, 3, 1, 2)

    return features


def load_guide(device: str) -> Guide:
    """Returns what maps crops to those features, less their mean over the batch."""
    features = load_features(device)

    def guide(rgb: Tensor) -> Tensor:
        return (found := features(rgb)) - found.mean(dim=(0, 2, 3), keepdim=True)

    return guide


class Guided(nn.Module):
    """Adds to an objective's loss the cosine distance from the guide's features, times `weight`.

    They are predicted from the outputs of `layers`, which have so many `channels` in all.
    """

    def __init__(
        self,
        objective: nn.Module,
        guide: Guide,
        layers: Sequence[nn.Module],
        channels: int,
        weight: float,
    ) -> None:
        super().__init__()
        self.objective, self._guide, self._weight = objective, guide, weight
        self._layers = tuple(layers)
        self.predictor = nn.Sequential(
            nn.Conv2d(channels, HIDDEN_CHANNELS, 1, bias=False),
            nn.BatchNorm2d(HIDDEN_CHANNELS),
            nn.ReLU(inplace=True),
            nn.Conv2d(HIDDEN_CHANNELS, GUIDE_CHANNELS, 1),
        )

    def forward(self, rgb: Tensor, *targets: Tensor) -> Tensor:
        outputs: list[Tensor] = []
        hooks = [
            layer.register_forward_hook(lambda _layer, _inputs, output: outputs.append(output))
            for layer in self._layers
        ]
        loss = self.objective(rgb, *targets)
        for hook in hooks:
            hook.remove()
        wanted = self._guide(rgb)
        features = torch.cat([functional.interpolate(o, wanted.shape[2:]) for o in outputs], dim=1)
        # On a CPU, the objective may have run in bfloat16 by itself.
        likeness = functional.cosine_similarity(self.predictor(features.float()), wanted)
        return loss + self._weight * (1 - likeness.mean())
