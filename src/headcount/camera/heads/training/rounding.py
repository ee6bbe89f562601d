"""Rounding a convolution's weights so that its output hardly moves (GPTQ: Frantar et al., 2022)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS_EACH_SIDE = 64
"""As ONNX Runtime rounds to 7 bits: each filter's largest weight is the last level."""
DAMPING = 1e-3


@torch.no_grad()
def round_weights(convolution: nn.Conv2d, inputs: Tensor) -> None:
    """Weight by weight, with those that are left making up for its error on `inputs`."""
    moments = torch.stack([_moments(convolution, each) for each in inputs]).sum(dim=0)
    moments += DAMPING * moments.diag().mean() * torch.eye(len(moments))
    shares = torch.linalg.cholesky(torch.linalg.inv(moments), upper=True)

    exact = convolution.weight.flatten(1).double()
    largest, largest_at = exact.abs().max(dim=1)
    step = largest.clamp(min=1e-30) / LEVELS_EACH_SIDE
    weights = exact.clone()
    for at in range(len(moments)):
        levels = (weights[:, at] / step).round().clamp(-LEVELS_EACH_SIDE, LEVELS_EACH_SIDE)
        rounded = torch.where(largest_at == at, exact[:, at], levels * step)
        weights[:, at:] -= torch.outer(weights[:, at] - rounded, shares[at, at:] / shares[at, at])
    convolution.weight.copy_(weights.view_as(convolution.weight))


def _moments(convolution: nn.Conv2d, features: Tensor) -> Tensor:
    patches = functional.unfold(features, convolution.kernel_size)
    return (patches @ patches.T).double()
