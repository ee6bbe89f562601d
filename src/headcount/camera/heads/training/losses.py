"""These losses say how far the network's maps are from a crop's targets."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from headcount.camera.heads.maps import MOST_LOG_DENSITY, Map
from headcount.camera.heads.training.network import Network

# Counts are compared in square blocks. This gives the loss's weight for each side in cells.
BLOCK_WEIGHTS = {1: 0.5, 4: 0.5, 16: 0.5}

# The weight of the L1 loss on size and offsets, where the focal loss weighs 1.
SHAPE_WEIGHT = 0.4

# Gradients are clipped to this norm, so that one bad batch cannot throw the weights far.
MOST_GRADIENT_NORM = 40.0


class Objective(nn.Module):
    """Gives a network's loss on a batch, which has the fields of `Crop`."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor, *targets: Tensor) -> Tensor:
        # On a CPU, bfloat16 is faster only where there are instructions for it.
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            maps, _ = self.network(rgb)
        *wanted, weights = targets
        return (crop_losses(maps, *wanted) * weights).mean()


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
    total = truth.new_zeros(len(truth))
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
