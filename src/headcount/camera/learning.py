"""The training loop of both networks. It is seeded by step, so a resumed run equals a whole one."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from headcount.camera.checkpoints import load_checkpoint, save_checkpoint, without_denormals
from headcount.core.progress import progress

# A batch's first tensor is its crops, as RGB bytes of shape (crops, height, width, 3).
Batch = tuple[Tensor, ...]

# A broken run loses at most this many steps.
CHECKPOINT_EVERY_STEPS = 100

# These are usual settings for fine-tuning with AdamW, and were not tuned.
WARM_UP_STEPS = 300
WEIGHT_DECAY = 0.04

# Layers under `trunk` already know what things look like, so they learn more slowly than new ones.
TRUNK_RATE_SHARE = 0.25

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Pace:
    """How long and how fast to train.

    The learning rate holds at `peak_rate`, and falls to 0 over the last `decay_steps`. So a run
    can be made longer at any time before the fall begins.
    """

    steps: int
    decay_steps: int
    peak_rate: float
    most_gradient_norm: float = 10.0

    def rate_at(self, step: int) -> float:
        rising = (step + 1) / min(WARM_UP_STEPS, self.steps / 10)
        falling = (self.steps - step) / self.decay_steps
        return self.peak_rate * min(rising, 1, falling)


@dataclass(frozen=True)
class Machine:
    """Where to train: on a PyTorch device, with so many processes that make batches for it."""

    device: str = "cpu"
    workers: int = 0


ONE_PROCESS = Machine()


class Learner:
    """Lowers the loss that `objective` returns, given a batch with its crops as channels first."""

    def __init__(self, objective: nn.Module, pace: Pace, device: str) -> None:
        self.objective, self.pace, self._device = objective, pace, torch.device(device)
        objective.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        # Frozen layers keep their statistics. The others need live ones, or their units die.
        for layer in objective.modules():
            if isinstance(layer, nn.BatchNorm2d) and not layer.weight.requires_grad:
                layer.eval()
        self.optimiser = _optimiser(objective)

    def step(self, step: int, batch: Batch) -> Tensor:
        """Learns from one batch, and returns its loss."""
        rgb, *targets = (each.to(self._device, non_blocking=True) for each in batch)
        with torch.autocast(self._device.type, torch.bfloat16, self._device.type == "cuda"):
            loss = self.objective(rgb.permute(0, 3, 1, 2).float(), *targets)
        for group in self.optimiser.param_groups:
            group["lr"] = self.pace.rate_at(step) * group["rate_share"]
        self.optimiser.zero_grad()
        loss.backward()
        trained = (each for group in self.optimiser.param_groups for each in group["params"])
        nn.utils.clip_grad_norm_(trained, self.pace.most_gradient_norm)
        self.optimiser.step()
        return loss.detach()


@without_denormals()
def learn(
    objective: nn.Module,
    batch_at: Callable[[int], Batch],
    pace: Pace,
    checkpoint: Path | None = None,
    machine: Machine = ONE_PROCESS,
) -> None:
    """Trains `objective` in place. With a `checkpoint`, it saves there and resumes from there."""
    learner, losses = Learner(objective, pace, machine.device), []
    first = load_checkpoint(checkpoint, objective, learner.optimiser) if checkpoint else 0
    steps = range(first, pace.steps)
    for step, batch in zip(
        progress(steps, "Training"), batches(batch_at, steps, machine), strict=True
    ):
        losses.append(learner.step(step, batch))
        if checkpoint and (step + 1) % CHECKPOINT_EVERY_STEPS == 0:
            save_checkpoint(checkpoint, step + 1, objective, learner.optimiser)
            log.info("step %d of %d: loss %.3f", step + 1, pace.steps, torch.stack(losses).mean())
            losses.clear()
    objective.cpu().eval()


def batches(batch_at: Callable[[int], Batch], steps: range, machine: Machine) -> Iterator[Batch]:
    """Yields the batch of each step, made ahead by the machine's workers."""
    yield from DataLoader(
        _ByStep(batch_at),
        batch_size=None,
        sampler=steps,
        num_workers=machine.workers,
        pin_memory=machine.device != "cpu",
        worker_init_fn=_with_one_thread,
    )


@dataclass
class _ByStep(Dataset[Batch]):
    batch_at: Callable[[int], Batch]

    def __getitem__(self, index: int) -> Batch:
        return self.batch_at(index)


def _with_one_thread(_: int) -> None:
    cv2.setNumThreads(0)


def _optimiser(objective: nn.Module) -> torch.optim.Optimizer:
    groups: list[dict[str, Any]] = [
        {
            "params": [
                parameter
                for name, parameter in objective.named_parameters()
                if (".trunk." in name) == in_trunk and (parameter.ndim > 1) == is_filter
            ],
            "rate_share": TRUNK_RATE_SHARE if in_trunk else 1,
            "weight_decay": WEIGHT_DECAY if is_filter else 0,
        }
        for in_trunk in (True, False)
        for is_filter in (True, False)
    ]
    return torch.optim.AdamW(groups, fused=True)
