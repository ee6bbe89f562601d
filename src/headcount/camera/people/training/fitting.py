"""The training loop. It is seeded by step, so a resumed run equals an unbroken one."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from headcount.camera.checkpoints import load_checkpoint, save_checkpoint, without_denormals
from headcount.camera.people.training.crops import BoxedPhoto, random_crop
from headcount.camera.people.training.losses import detection_loss
from headcount.camera.people.training.network import Network
from headcount.core.arrays import Floats
from headcount.core.progress import progress

CHECKPOINT_EVERY_STEPS = 100

# These are usual settings for fine-tuning with AdamW, and were not tuned.
WARM_UP_STEPS = 150
WEIGHT_DECAY = 0.03
MOST_GRADIENT_NORM = 10.0

# The trunk already knows what things look like, so it learns more slowly than the new layers.
TRUNK_RATE_SHARE = 0.2

# The result is a running mean of the weights, over about this many steps.
AVERAGED_STEPS = 300

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long to train and on what. `shares` gives each source's part of the crops.

    The learning rate holds at `peak_rate`, and falls to 0 over the last `decay_steps`. So a run
    can be made longer at any time before the fall begins.
    """

    steps: int
    decay_steps: int
    peak_rate: float
    shares: Mapping[str, float]
    poor_camera_share: float = 0
    close_up_share: float = 0
    crop_sides_px: tuple[int, ...] = (256, 224, 256, 320)
    crops_per_step: int = 16
    seed: int = 0

    def rate_at(self, step: int) -> float:
        rising = (step + 1) / min(WARM_UP_STEPS, self.steps / 10)
        falling = (self.steps - step) / self.decay_steps
        return self.peak_rate * min(rising, 1, falling)


class Batch(NamedTuple):
    """Crops as (crops, 3, side, side), with each one's corners to find and to ignore."""

    rgb: Tensor
    people: list[Tensor]
    ignored: list[Tensor]


class Batches:
    """The crops of each step of a schedule."""

    def __init__(self, photos: Sequence[BoxedPhoto], schedule: Schedule) -> None:
        self._photos, self._schedule = photos, schedule
        self._chances = _chances(photos, schedule.shares)

    def at(self, step: int) -> Batch:
        photos, schedule = self._photos, self._schedule
        rng = np.random.default_rng([schedule.seed, step])
        side_px = schedule.crop_sides_px[step % len(schedule.crop_sides_px)]
        pairs = rng.choice(len(photos), (schedule.crops_per_step, 2), p=self._chances)
        changes = schedule.poor_camera_share, schedule.close_up_share
        crops = [random_crop(photos[a], photos[b], side_px, rng, *changes) for a, b in pairs]
        return Batch(
            torch.from_numpy(np.stack([crop.rgb for crop in crops])).permute(0, 3, 1, 2).float(),
            [torch.from_numpy(crop.people) for crop in crops],
            [torch.from_numpy(crop.ignored) for crop in crops],
        )


@without_denormals()
def fit(
    network: Network,
    photos: Sequence[BoxedPhoto],
    schedule: Schedule,
    checkpoint: Path | None = None,
) -> Network:
    """Trains `network`, resuming from `checkpoint`, and returns the running mean of its weights."""
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    averaged = deepcopy(network).eval()
    state = nn.ModuleDict({"network": network, "averaged": averaged})
    optimiser = _optimiser(network)
    first = load_checkpoint(checkpoint, state, optimiser) if checkpoint else 0
    batches, losses = Batches(photos, schedule), []
    for step in progress(range(first, schedule.steps), "Training"):
        batch = batches.at(step)
        loss = detection_loss(network(batch.rgb), batch.people, batch.ignored)
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate_at(step) * group["rate_share"]
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), MOST_GRADIENT_NORM)
        optimiser.step()
        _move_towards(averaged, network, share=1 / min(1 + step / 10, AVERAGED_STEPS))

        losses.append(loss.item())
        if checkpoint and (step + 1) % CHECKPOINT_EVERY_STEPS == 0:
            save_checkpoint(checkpoint, step + 1, state, optimiser)
            log.info("step %d of %d: loss %.3f", step + 1, schedule.steps, np.mean(losses))
            losses.clear()
    return averaged


def _optimiser(network: Network) -> torch.optim.Optimizer:
    groups = [
        {
            "params": [
                parameter
                for name, parameter in network.named_parameters()
                if name.startswith("trunk.") == in_trunk and (parameter.ndim > 1) == is_filter
            ],
            "rate_share": TRUNK_RATE_SHARE if in_trunk else 1,
            "weight_decay": WEIGHT_DECAY if is_filter else 0,
        }
        for in_trunk in (True, False)
        for is_filter in (True, False)
    ]
    return torch.optim.AdamW(groups, fused=True)


def _chances(photos: Sequence[BoxedPhoto], shares: Mapping[str, float]) -> Floats:
    """Returns each photo's chance of being drawn. Copies of one photo share one chance."""
    copies = Counter((photo.source, photo.group) for photo in photos)
    groups = Counter(source for source, _ in copies)
    chances = np.array(
        [shares[p.source] / groups[p.source] / copies[p.source, p.group] for p in photos]
    )
    return chances / chances.sum()


@torch.no_grad()
def _move_towards(averaged: Network, network: Network, *, share: float) -> None:
    pairs = zip(averaged.state_dict().values(), network.state_dict().values(), strict=True)
    for mean, latest in pairs:
        if mean.is_floating_point():
            mean.lerp_(latest, share)
