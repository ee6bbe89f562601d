"""This decides which photos the network is shown at each step of its training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from headcount.camera.heads.training.crops import Changes, Crop, random_crop
from headcount.camera.marked import MarkedPhoto

# A fuller photo has more to teach: it is drawn in proportion to its heads plus the first value, to
# the power of the second.
SAMPLING_HEADS = 4
SAMPLING_POWER = 0.35


@dataclass(frozen=True, kw_only=True)
class Mix(Changes):
    """Describes what to train on. `shares` gives each scene's share of the crops."""

    shares: Mapping[str, float]
    crops_per_step: int
    seed: int = 0


class Batches:
    """Gives the crops of each step, which depend on nothing but the mix's seed."""

    def __init__(self, photos: Sequence[MarkedPhoto], mix: Mix) -> None:
        self._photos, self._mix = sorted(photos, key=lambda photo: photo.scene), mix
        scenes = np.array([photo.scene for photo in self._photos])
        weights = np.array([SAMPLING_HEADS + len(p.marks) for p in self._photos]) ** SAMPLING_POWER
        for scene in np.unique(scenes):
            weights[scenes == scene] *= mix.shares[scene] / weights[scenes == scene].sum()
        self._bounds = np.cumsum(weights) / weights.sum()

    def at(self, step: int) -> tuple[Tensor, ...]:
        """Returns the fields of `Crop`, each stacked over the step's crops."""
        mix, rng = self._mix, np.random.default_rng([self._mix.seed, step])
        # Evenly spaced draws give every step the same mix of scenes, which steadies batch norm.
        draws = np.arange(mix.crops_per_step) + rng.random(mix.crops_per_step)
        chosen = np.searchsorted(self._bounds[:-1], draws / len(draws))
        return stacked([random_crop(self._photos[i], rng, mix) for i in chosen])


def stacked(crops: Sequence[Crop]) -> tuple[Tensor, ...]:
    """Returns the crops as one batch."""
    return tuple(torch.from_numpy(np.stack(field)) for field in zip(*crops, strict=True))
