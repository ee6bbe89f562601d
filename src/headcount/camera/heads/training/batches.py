"""This decides which photos the network is shown at each step of its training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from headcount.camera.heads.training.crops import Crop, random_crop
from headcount.camera.marked import MarkedPhoto

# A fuller photo has more to teach: it is drawn in proportion to its heads plus the first value, to
# the power of the second.
SAMPLING_HEADS = 4
SAMPLING_POWER = 0.35


@dataclass(frozen=True, kw_only=True)
class Mix:
    """Describes what to train on. `shares` gives each scene's share of the crops.

    Of the empty crops, `clutter_share` are replaced by synthetic clutter, and `rubble_share` of its
    heaps are of stones. Of all crops, `low_resolution_share` are degraded like small video frames,
    and `other_camera_share` are shown as a poor or tilted camera would show them.
    """

    shares: Mapping[str, float]
    crops_per_step: int
    clutter_share: float = 0
    rubble_share: float = 0
    low_resolution_share: float = 0
    other_camera_share: float = 0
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
        shares = mix.clutter_share, mix.low_resolution_share, mix.other_camera_share
        crops = [random_crop(self._photos[i], rng, *shares, mix.rubble_share) for i in chosen]
        return stacked(crops)


def stacked(crops: Sequence[Crop]) -> tuple[Tensor, ...]:
    """Returns the crops as one batch."""
    return tuple(torch.from_numpy(np.stack(field)) for field in zip(*crops, strict=True))
