"""Trains a network in cycles, in each of which the learning rate rises and falls once."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, update_bn

from headcount.camera.learning import Batch, Machine, Pace, learn

Cycle = tuple[Callable[[int], Batch], Pace]

# So many crops of the first cycle, which has no staged scenes, measure the statistics of batch
# normalisation anew.
NORMALISING_CROPS = 640


def trained(
    network: nn.Module,
    objective: nn.Module,
    cycles: Sequence[Cycle],
    stem: Path,
    machine: Machine,
    *,
    first_averaged: int = 1,
) -> nn.Module:
    """Returns the mean of the network at the cycles' ends (Izmailov et al., 2018).

    On validation photos it undercounts crowds less than the last cycle's network does. Cycles are
    numbered from 1, and each resumes from a checkpoint whose name begins with `stem`.
    """
    mean = AveragedModel(network)
    for number, (batch_at, pace) in enumerate(cycles, 1):
        learn(objective, batch_at, pace, Path(f"{stem}-{number}.safetensors"), machine)
        if number >= first_averaged:
            mean.update_parameters(network)
    batch_at, _ = cycles[0]
    steps = -(-NORMALISING_CROPS // len(batch_at(0)[0]))
    with torch.no_grad():
        update_bn((batch_at(step)[0].permute(0, 3, 1, 2).float() for step in range(steps)), mean)
    return mean.module.eval()
