"""This is the training loop, and the fine-tuning that `train heads` runs with it.

The loop is seeded by step, so a resumed run equals an unbroken one.
"""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from headcount.camera.checkpoints import load_checkpoint, save_checkpoint, without_denormals
from headcount.camera.heads.training.crops import random_crop
from headcount.camera.heads.training.export import from_onnx, to_onnx
from headcount.camera.heads.training.network import crop_losses
from headcount.camera.marked import MarkedPhoto
from headcount.core.progress import progress

# A broken run loses at most this many steps.
CHECKPOINT_EVERY_STEPS = 100

# The learning rate rises linearly over this share of the steps.
WARM_UP_SHARE = 0.04

# AdamW's decoupled weight decay.
WEIGHT_DECAY = 0.02

# Gradients are clipped to this norm, so that one bad batch cannot throw the weights far.
MOST_GRADIENT_NORM = 40.0

# An empty photo is drawn in proportion to its last loss plus the first value, up to the second.
LEAST_HARDNESS = 0.1
MOST_HARDNESS = 3.0

# A fuller photo has more to teach: it is drawn in proportion to its heads plus the first value, to
# the power of the second.
SAMPLING_HEADS = 4
SAMPLING_POWER = 0.35

# Fine-tuning takes this many steps for each photo, within these bounds.
STEPS_PER_PHOTO = 5
FEWEST_STEPS = 20
MOST_STEPS = 1500

# Fine-tuning's peak learning rate is low, so that the network keeps what it knows.
PEAK_RATE = 3e-5

# Fine-tuning's batch size.
TUNING_CROPS_PER_STEP = 8

# This share of fine-tuning's crops come from empty photos, if there are any.
EMPTY_SHARE = 0.15


log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Describes one cycle of training. `shares` gives each scene's share of the crops.

    Of the empty crops, `clutter_share` are replaced by synthetic clutter, and `rubble_share` of its
    heaps are of stones. Of all crops, `low_resolution_share` are degraded like small video frames,
    and `other_camera_share` are shown as a poor or tilted camera would show them.
    """

    steps: int
    peak_rate: float
    shares: Mapping[str, float]
    clutter_share: float = 0
    rubble_share: float = 0
    low_resolution_share: float = 0
    other_camera_share: float = 0
    crops_per_step: int = 16
    seed: int = 0

    def rate_at(self, step: int) -> float:
        """Returns a step's learning rate, which warms up linearly and decays as a cosine."""
        done = (step + 1) / (self.steps + 1)
        return self.peak_rate * min(done / WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2)


@without_denormals()
def fit(
    network: nn.Module,
    photos: Sequence[MarkedPhoto],
    schedule: Schedule,
    checkpoint: Path | None = None,
) -> None:
    """Trains `network` in place. With a `checkpoint`, it saves there and resumes from there."""
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    # Hard negative mining: an empty photo in which the network last saw heads is shown more.
    hardness = torch.ones(len(photos))
    state = nn.ModuleDict({"network": network})
    state.register_buffer("hardness", hardness)
    first = load_checkpoint(checkpoint, state, optimiser) if checkpoint else 0
    recent = []
    for step in progress(range(first, schedule.steps), "Training"):
        rng = np.random.default_rng([schedule.seed, step])
        chosen = _choose(photos, hardness, schedule, rng)
        shares = schedule.clutter_share, schedule.low_resolution_share, schedule.other_camera_share
        crops = [random_crop(photos[i], rng, *shares, schedule.rubble_share) for i in chosen]
        rgb, *targets, weights = (torch.from_numpy(np.stack(x)) for x in zip(*crops, strict=True))
        # bfloat16 is faster only where the CPU has instructions for it.
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            maps, _ = network(rgb.permute(0, 3, 1, 2).float())
        losses = crop_losses(maps, *targets)
        loss = (losses * weights).mean()
        optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), MOST_GRADIENT_NORM)
        optimiser.step()

        for index, each in zip(chosen, losses.tolist(), strict=True):
            if len(photos[index].marks) == 0:
                hardness[index] = min(LEAST_HARDNESS + each, MOST_HARDNESS)
        recent.append(loss.item())
        if checkpoint and (step + 1) % CHECKPOINT_EVERY_STEPS == 0:
            save_checkpoint(checkpoint, step + 1, state, optimiser)
            log.info("step %d of %d: loss %.2f", step + 1, schedule.steps, np.mean(recent))
            recent.clear()
    network.eval()


def _choose(
    photos: Sequence[MarkedPhoto], hardness: Tensor, schedule: Schedule, rng: np.random.Generator
) -> list[int]:
    """Returns the index of the photo for each of one step's crops."""
    fullness = [(SAMPLING_HEADS + len(photo.marks)) ** SAMPLING_POWER for photo in photos]
    weights = hardness.double().numpy() * np.array(fullness)
    scenes = np.array([photo.scene for photo in photos])
    probabilities = np.zeros(len(photos))
    for scene, share in schedule.shares.items():
        probabilities[scenes == scene] = (
            share * weights[scenes == scene] / weights[scenes == scene].sum()
        )
    # Evenly spaced draws give every step the same mix of scenes, which steadies batch norm.
    order = np.argsort(scenes, kind="stable")
    draws = np.arange(schedule.crops_per_step) + rng.random(schedule.crops_per_step)
    bounds = np.cumsum(probabilities[order])
    return order[np.searchsorted(bounds, draws / len(draws) * bounds[-1])].tolist()


def tuned(network: bytes, photos: Sequence[MarkedPhoto]) -> bytes:
    """Returns an ONNX graph after gentle fine-tuning on a user's photos."""
    shares = {"people": 1 - EMPTY_SHARE, "empty": EMPTY_SHARE}
    schedule = Schedule(
        steps=min(max(STEPS_PER_PHOTO * len(photos), FEWEST_STEPS), MOST_STEPS),
        peak_rate=PEAK_RATE,
        shares={photo.scene: shares[photo.scene] for photo in photos},
        crops_per_step=TUNING_CROPS_PER_STEP,
    )
    trainable = from_onnx(network)
    fit(trainable, photos, schedule)
    return to_onnx(trainable, photos)
