"""Saving and resuming a PyTorch training run, with no pickle."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from headcount.core.files import replacing


@contextmanager
def without_denormals() -> Iterator[None]:
    """Flushes denormal floats, which slow a CPU many times over, to zero in this thread."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def save_checkpoint(
    path: Path, step: int, state: nn.Module, optimiser: torch.optim.Optimizer
) -> None:
    """Writes the step, the parameters and buffers of `state`, and the optimiser's moments."""
    tensors = {"step": torch.tensor(step)}
    tensors |= {f"state.{name}": value for name, value in state.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in moments.items()}
    with replacing(path) as file:
        file.write(safetensors.torch.save({k: v.cpu().contiguous() for k, v in tensors.items()}))


def load_checkpoint(path: Path, state: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Restores what `save_checkpoint` wrote and returns its step, or 0 if there is no file."""
    if not path.exists():
        return 0
    tensors = safetensors.torch.load_file(path)
    state.load_state_dict(_under("state.", tensors))
    parameters = (each for group in optimiser.param_groups for each in group["params"])
    for index, parameter in enumerate(parameters):
        if moments := _under(f"optimiser.{index}.", tensors):
            # The fused optimiser needs its moments laid out in memory like their parameter.
            optimiser.state[parameter] = {
                name: torch.empty_like(parameter).copy_(value)
                if value.ndim
                else value.to(parameter.device)
                for name, value in moments.items()
            }
    return int(tensors["step"])


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
