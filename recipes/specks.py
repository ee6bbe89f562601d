"""Litter, drops and chips of stone are much like distant people, so they are drawn on empty ground.

The ranges of the random draws only vary appearance.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from headcount.camera.heads.training.clutter import random_square
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.core.arrays import Bytes

SPECKS = "specks"
SIDE_PX = 768
MOST_SPECKS = 600

# This share of the grounds are four photos side by side. Those are as sharp as a distant view,
# where one enlarged photo is not.
TILED_SHARE = 0.4


def specked(grounds: Sequence[BoxedPhoto], folder: Path, number: int) -> Iterator[MarkedPhoto]:
    """Yields so many pictures of nobody, which are stored in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(number):
        rng = np.random.default_rng(seed)
        rgb = _with_specks(_ground(grounds, rng), rng)
        Image.fromarray(rgb).save(path := folder / f"{seed}.jpg", quality=85)
        yield MarkedPhoto(path, np.empty((0, 4)), SPECKS)


def _ground(photos: Sequence[BoxedPhoto], rng: np.random.Generator) -> Bytes:
    """Returns parts of photos. A small part is often a plain surface."""
    across, least_share = (2, 0.7) if rng.random() < TILED_SHARE else (1, 0.05)

    def square() -> Bytes:
        part = random_square(photos[rng.integers(len(photos))].read(), least_share, rng)
        part = random_square(part, least_share**0.5, rng)
        return np.asarray(cv2.resize(part, (SIDE_PX // across,) * 2), np.uint8)

    return np.vstack([np.hstack([square() for _ in range(across)]) for _ in range(across)])


def _with_specks(ground: Bytes, rng: np.random.Generator) -> Bytes:
    change = np.zeros(ground.shape, np.float32)
    radius_px, contrast = np.exp(rng.uniform(np.log([0.6, 12]), np.log([3, 110])))
    light_share, colour = rng.random(), rng.uniform(0, 0.4)
    for x, y in rng.integers(SIDE_PX, size=(round(MOST_SPECKS ** rng.uniform(0.3, 1)), 2)).tolist():
        radii = np.rint(radius_px * rng.lognormal(0, 0.4, 2)).astype(int).tolist()
        sign = 1 if rng.random() < light_share else -1
        levels = sign * contrast * rng.lognormal(0, 0.5) * rng.normal(1, colour, 3)
        cv2.ellipse(change, (x, y), radii, rng.uniform(0, 180), 0, 360, levels.tolist(), -1)
    change += rng.uniform(0, 8) * rng.standard_normal((SIDE_PX, SIDE_PX, 1), np.float32)
    blurred = cv2.GaussianBlur(change, (0, 0), rng.uniform(0.5, 1.3))
    return np.clip(ground + blurred, 0, 255).astype(np.uint8)
