"""How far the network's maps are from a crop's."""

import torch
from torch import Tensor
from torch.nn import functional

from headcount.camera.heads.geometry import Map

BLOCK_WEIGHTS = {1: 0.5, 4: 0.5, 16: 0.5}
SHAPE_WEIGHT = 0.4


def crop_losses(
    maps: Tensor, density: Tensor, centres: Tensor, shapes: Tensor, trust: Tensor
) -> Tensor:
    """One loss for each crop."""
    shape_errors = (maps[:, Map.LOG_SIZE :] - shapes).abs() * trust
    return (
        _poisson(maps[:, Map.LOG_DENSITY], density)
        + _focal(maps[:, Map.CENTRE_LOGIT], centres)
        + SHAPE_WEIGHT * shape_errors.sum(dim=(1, 2, 3))
    )


def _poisson(log_density: Tensor, truth: Tensor) -> Tensor:
    """Least at the mean count, where an L1 loss is least at the median, and undercounts."""
    pair = torch.stack([log_density.clamp(max=5).exp(), truth], dim=1)
    total = torch.zeros(len(truth))
    for cells, weight in BLOCK_WEIGHTS.items():
        expected, seen = (functional.avg_pool2d(pair, cells) * cells**2).unbind(dim=1)
        deviance = expected - seen + torch.xlogy(seen, seen) - seen * (expected + 1e-8).log()
        total = total + weight * deviance.sum(dim=(1, 2))
    return total


def _focal(logits: Tensor, centres: Tensor) -> Tensor:
    """CenterNet's loss: easy cells count for little, and near misses are forgiven."""
    chance = logits.sigmoid()
    missed = (1 - chance) ** 2 * functional.softplus(-logits)
    false = (1 - centres) ** 4 * chance**2 * functional.softplus(logits)
    return torch.where(centres == 1, missed, false).sum(dim=(1, 2))
