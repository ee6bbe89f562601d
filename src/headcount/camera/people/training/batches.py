"""Which photos the network is shown at each step of its training."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headcount.camera.people.training.crops import BoxedPhoto, random_crop
from headcount.core.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class Mix:
    """What to train on. `shares` gives each source's part of the crops.

    The other two shares are those of `random_crop`.
    """

    shares: Mapping[str, float]
    crops_per_step: int
    poor_camera_share: float = 0
    close_up_share: float = 0
    crop_sides_px: tuple[int, ...] = (256, 224, 256, 320)
    seed: int = 0


class Batch(NamedTuple):
    """Crops as (crops, side, side, 3), with the people to find and those to ignore.

    Each of those is a row: the index of its crop, and its four corners.
    """

    rgb: Tensor
    people: Tensor
    ignored: Tensor


class Batches:
    """The crops of each step, which depend on nothing but the mix's seed."""

    def __init__(self, photos: Sequence[BoxedPhoto], mix: Mix) -> None:
        self._photos, self._mix = photos, mix
        self._chances = _chances(photos, mix.shares)

    def at(self, step: int) -> Batch:
        photos, mix = self._photos, self._mix
        rng = np.random.default_rng([mix.seed, step])
        side_px = mix.crop_sides_px[step % len(mix.crop_sides_px)]
        pairs = rng.choice(len(photos), (mix.crops_per_step, 2), p=self._chances)
        changes = mix.poor_camera_share, mix.close_up_share
        crops = [random_crop(photos[a], photos[b], side_px, rng, *changes) for a, b in pairs]
        rgb, people, ignored = zip(*crops, strict=True)
        return Batch(torch.from_numpy(np.stack(rgb)), _numbered(people), _numbered(ignored))


def _numbered(corners: Sequence[Floats]) -> Tensor:
    crops = np.repeat(np.arange(len(corners)), [len(each) for each in corners])
    return torch.from_numpy(np.column_stack([crops, np.vstack(corners)])).float()


def _chances(photos: Sequence[BoxedPhoto], shares: Mapping[str, float]) -> Floats:
    """Returns each photo's chance of being drawn. Copies of one photo share one chance."""
    copies = Counter((photo.source, photo.group) for photo in photos)
    groups = Counter(source for source, _ in copies)
    chances = np.array(
        [shares[p.source] / groups[p.source] / copies[p.source, p.group] for p in photos]
    )
    return chances / chances.sum()
