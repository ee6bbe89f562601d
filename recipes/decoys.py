"""Decoys are pictures of gravel, foliage or patterns in which the head network sees a crowd.

Few photos of nobody fool it, so many pictures are made of them, and only the worst are kept. This
is hard negative mining (Sung and Poggio, 1998).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from headcount.camera.frame import scaled
from headcount.camera.heads.maps import NetworkRunner
from headcount.camera.heads.scaling import FINE_PIXELS, fine_scale
from headcount.camera.heads.training.clutter import clutter, random_square
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.photos import read_rgb
from headcount.core.arrays import Bytes, Floats
from headcount.core.sources import InMemory

# These are the sources of the two kinds of decoy. Their marks are of whole people.
DECOYS = "decoy bodies"
PATCHES = "patch bodies"

# This many pictures are made for each that is kept.
CANDIDATES_EACH = 16

# Each of PATCHES is an ordinary photo with a patch of clutter, which is shrunk by between these
# factors. Only such fine clutter passes for the tightest crowds.
PATCH_SHRINKING = (1.2, 2.2)

# A patch's sides are between these.
LEAST_PATCH_PX = 128
PATCH_PX = 320

# This share of DECOYS are drawn heaps and tilings, and the rest are turned parts of a photo.
CLUTTER_SHARE = 0.7
CLUTTER_PX = 400
RUBBLE_SHARE = 0.5

# Someone is pasted on this share of the decoys. The rescorer has features of the whole picture, and
# must not learn from them that one person in view makes a crowd of the rest.
PEOPLED_SHARE = 0.6

# A pasted person's longer side is between these shares of the picture's shorter one.
PERSON_SHARES = (0.12, 0.6)

# Only someone whose box covers this share of their own photo is sharp enough to paste.
LEAST_BOX_SHARE = 0.1


class _Kind(NamedTuple):
    """Says how candidates are made of a photo, how badly each fools the network, and how it shows.

    `shown` is given the candidate and its photo.
    """

    made: Callable[[Bytes, np.random.Generator], Bytes]
    badness: Callable[[NetworkRunner, Bytes], float]
    shown: Callable[[Bytes, Bytes, np.random.Generator], Bytes]


def decoys(
    marked: Sequence[MarkedPhoto],
    boxed: Sequence[BoxedPhoto],
    network: bytes,
    number_of: Callable[[str], int],
) -> Iterator[MarkedPhoto]:
    """Yields so many decoys of each source. Each has the path of the photo that it is made of."""
    # Of the sets of whole people, only VOC boxes everyone and has varied photos of nobody.
    voc = [photo for photo in boxed if photo.source == "voc"]
    grounds = [photo.path for photo in marked if photo.scene in ("empty", "scenes")]
    grounds += [photo.path for photo in voc if photo.path and len(photo.corners) == 0]
    runner, people = NetworkRunner(network), [*filter(_shows_one_clearly, voc)]
    kinds = {
        DECOYS: _Kind(_whole, _people_seen, lambda square, _photo, _rng: square),
        PATCHES: _Kind(_patch, _tightness, _set_into),
    }
    for source, kind in kinds.items():
        for seed in _worst_seeds(kind, grounds, runner, number_of(source)):
            photo, rng = read_rgb(path := grounds[seed % len(grounds)]), np.random.default_rng(seed)
            rgb, marks = kind.shown(kind.made(photo, rng), photo, rng), np.empty((0, 4))
            if rng.random() < PEOPLED_SHARE:
                rgb, marks = _with_someone(rgb, people[rng.integers(len(people))], rng)
            yield MarkedPhoto(path, marks, source, InMemory("decoy", "photo", rgb))


def _worst_seeds(
    kind: _Kind, grounds: Sequence[Path], runner: NetworkRunner, number: int
) -> list[int]:
    """Returns the seeds of so many candidates, the worst first."""

    def badness(seed: int) -> float:
        photo = read_rgb(grounds[seed % len(grounds)])
        return kind.badness(runner, kind.made(photo, np.random.default_rng(seed)))

    with ThreadPoolExecutor(cpu_count()) as pool:
        found = np.array([*pool.map(badness, range(number * CANDIDATES_EACH))])
    return [int(seed) for seed in np.argsort(-found, kind="stable")[:number]]


def _shows_one_clearly(photo: BoxedPhoto) -> bool:
    """Tells whether a photo has one person alone, so that nobody else is inside their box."""
    sides = photo.corners[:, 2:] - photo.corners[:, :2]
    return len(sides) == 1 and not photo.difficult.any() and sides.prod() >= LEAST_BOX_SHARE


def _whole(photo: Bytes, rng: np.random.Generator) -> Bytes:
    """Returns a square picture with nobody in it."""
    if rng.random() < CLUTTER_SHARE:
        return clutter(photo, CLUTTER_PX, rng, RUBBLE_SHARE)
    return np.ascontiguousarray(np.rot90(random_square(photo, 0.4, rng), int(rng.integers(4))))


def _people_seen(runner: NetworkRunner, square: Bytes) -> float:
    return float(runner.pass_at(square, fine_scale(len(square), len(square), None)).density.sum())


def _patch(photo: Bytes, rng: np.random.Generator) -> Bytes:
    """Returns a square of fine clutter, at the scale of the fine pass."""
    side_px = round(PATCH_PX * rng.uniform(*PATCH_SHRINKING))
    return scaled(clutter(photo, side_px, rng, rubble_share=1), PATCH_PX / side_px)


def _tightness(runner: NetworkRunner, patch: Bytes) -> float:
    """Returns the heads per cell where the network sees the tightest crowd."""
    return float(runner.pass_at(patch, 1).nearby_density.max())


def _set_into(patch: Bytes, photo: Bytes, rng: np.random.Generator) -> Bytes:
    """Returns the photo at the area of the fine pass, with a part of the patch somewhere on it."""
    height, width = rng.integers(LEAST_PATCH_PX, PATCH_PX + 1, 2)
    ground = scaled(photo, math.sqrt(FINE_PIXELS / photo[..., 0].size))
    return _pasted(patch[: min(height, len(ground)), : min(width, ground.shape[1])], ground, rng)[0]


def _with_someone(rgb: Bytes, photo: BoxedPhoto, rng: np.random.Generator) -> tuple[Bytes, Floats]:
    """Returns a copy with the photo's one person pasted on it, and their centre and size."""
    whole = photo.read()
    left, top, right, bottom = photo.corners_px(whole)[0].astype(int)
    person = whole[top:bottom, left:right]
    side_px = min(rgb.shape[:2]) * np.exp(rng.uniform(*np.log(PERSON_SHARES)))
    return _pasted(scaled(person, side_px / max(person.shape)), rgb, rng)


def _pasted(piece: Bytes, rgb: Bytes, rng: np.random.Generator) -> tuple[Bytes, Floats]:
    """Returns a copy with the piece somewhere on it, and that piece's centre and size."""
    height, width, _ = piece.shape
    top, left = rng.integers(0, np.subtract(rgb.shape[:2], (height, width)) + 1)
    pasted = rgb.copy()
    pasted[top : top + height, left : left + width] = piece
    return pasted, np.array([[left + width / 2, top + height / 2, width, height]])
