"""The training loop. It is seeded by step, so a resumed run equals an unbroken one."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from headcount.camera.heads.training.crops import random_crop
from headcount.camera.heads.training.losses import crop_losses
from headcount.camera.marked import MarkedPhoto
from headcount.core.files import replacing
from headcount.core.progress import progress

CHECKPOINT_EVERY_STEPS = 100
WARM_UP_SHARE = 0.04

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """`shares` gives each scene's part of the crops.

    Of empty ones, `clutter_share` are busy. Of all, `coarse_share` look like low-resolution video.
    """

    steps: int
    peak_rate: float
    shares: Mapping[str, float]
    clutter_share: float = 0
    coarse_share: float = 0
    crops_per_step: int = 16
    seed: int = 0

    def rate_at(self, step: int) -> float:
        done = (step + 1) / (self.steps + 1)
        return self.peak_rate * min(done / WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2)


@contextmanager
def _without_denormals() -> Iterator[None]:
    """They slow the CPU many times over. The setting is the whole thread's, so it is put back."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_denormals()
def fit(
    network: nn.Module,
    photos: Sequence[MarkedPhoto],
    schedule: Schedule,
    checkpoint: Path | None = None,
) -> None:
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    # How much of an empty photo was last taken for heads. Those that fool it are shown more.
    fooled = torch.ones(len(photos))
    first = _resume(checkpoint, network, optimiser, fooled) if checkpoint else 0
    recent = []
    for step in progress(range(first, schedule.steps), "Training"):
        rng = np.random.default_rng([schedule.seed, step])
        chosen = _choose(photos, fooled, schedule, rng)
        changed = schedule.clutter_share, schedule.coarse_share
        crops = [random_crop(photos[index], rng, *changed) for index in chosen]
        rgb, *targets, weights = (torch.from_numpy(np.stack(x)) for x in zip(*crops, strict=True))
        # bfloat16 is faster only where the CPU has instructions for it.
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            maps = network(rgb.permute(0, 3, 1, 2).float())
        losses = crop_losses(maps, *targets)
        loss = (losses * weights).mean()
        optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 40.0)
        optimiser.step()

        for index, each in zip(chosen, losses.tolist(), strict=True):
            if len(photos[index].marks) == 0:
                fooled[index] = min(0.1 + each, 3.0)
        recent.append(loss.item())
        if checkpoint and (step + 1) % CHECKPOINT_EVERY_STEPS == 0:
            _save(checkpoint, step + 1, network, optimiser, fooled)
            log.info("step %d of %d: loss %.2f", step + 1, schedule.steps, np.mean(recent))
            recent.clear()
    network.eval()


def _choose(
    photos: Sequence[MarkedPhoto], fooled: Tensor, schedule: Schedule, rng: np.random.Generator
) -> list[int]:
    # A fuller photo has more to teach.
    odds = fooled.double().numpy() * np.array([(4 + len(photo.marks)) ** 0.35 for photo in photos])
    scenes = np.array([photo.scene for photo in photos])
    chances = np.zeros(len(photos))
    for scene, share in schedule.shares.items():
        chances[scenes == scene] = share * odds[scenes == scene] / odds[scenes == scene].sum()
    # Evenly spaced draws give every step the same mix of scenes, which steadies batch norm.
    order = np.argsort(scenes, kind="stable")
    draws = np.arange(schedule.crops_per_step) + rng.random(schedule.crops_per_step)
    bounds = np.cumsum(chances[order])
    return order[np.searchsorted(bounds, draws / len(draws) * bounds[-1])].tolist()


def _save(
    path: Path, step: int, network: nn.Module, optimiser: torch.optim.Optimizer, fooled: Tensor
) -> None:
    tensors = {"step": torch.tensor(step), "fooled": fooled}
    tensors |= {f"network.{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in state.items()}
    with replacing(path) as file:
        file.write(safetensors.torch.save({k: v.contiguous() for k, v in tensors.items()}))


def _resume(
    path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, fooled: Tensor
) -> int:
    if not path.exists():
        return 0
    tensors = safetensors.torch.load_file(path)
    network.load_state_dict(_under("network.", tensors))
    for index, parameter in enumerate(network.parameters()):
        if state := _under(f"optimiser.{index}.", tensors):
            # The fused optimiser needs its moments laid out in memory like their parameter.
            optimiser.state[parameter] = {
                name: torch.empty_like(parameter).copy_(value) if value.ndim else value
                for name, value in state.items()
            }
    fooled.copy_(tensors["fooled"])
    return int(tensors["step"])


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
