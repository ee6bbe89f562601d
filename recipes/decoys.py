"""Decoys are pictures of gravel, foliage or patterns in which the head network sees a crowd.

Few photos of nobody fool it, so many pictures are made of them, and only the worst are kept. This
is hard negative mining (Sung and Poggio, 1998).
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

import numpy as np

from headcount.camera.frame import scaled
from headcount.camera.heads.maps import NetworkRunner
from headcount.camera.heads.scaling import fine_scale
from headcount.camera.heads.training.clutter import clutter, random_square
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.photos import read_rgb
from headcount.core.arrays import Bytes, Floats
from headcount.core.sources import InMemory

# The source of every decoy. Its marks are of whole people.
DECOYS = "decoy bodies"

# This many pictures are made for each that is kept.
CANDIDATES_EACH = 16

# This share of them are drawn heaps and tilings, and the rest are turned parts of a photo.
CLUTTER_SHARE = 0.7
CLUTTER_PX = 400
RUBBLE_SHARE = 0.5

# Someone is pasted on this share of the decoys. The rescorer has features of the whole picture, and
# must not learn from them that one person in view makes a crowd of the rest.
PEOPLED_SHARE = 0.6

# A pasted person's longer side is between these shares of the picture's.
PERSON_SHARES = (0.12, 0.6)

# Only someone whose box covers this share of their own photo is sharp enough to paste.
LEAST_BOX_SHARE = 0.1


def decoys(
    marked: Sequence[MarkedPhoto], boxed: Sequence[BoxedPhoto], network: bytes, number: int
) -> Iterator[MarkedPhoto]:
    """Yields so many decoys, the worst first. Each has the path of the photo that it is made of."""
    # Of the sets of whole people, only VOC boxes everyone and has varied photos of nobody.
    voc = [photo for photo in boxed if photo.source == "voc"]
    grounds = [photo.path for photo in marked if photo.scene in ("empty", "scenes")]
    grounds += [photo.path for photo in voc if photo.path and len(photo.corners) == 0]
    runner, people = NetworkRunner(network), [*filter(_shows_one_clearly, voc)]

    def ground_of(seed: int) -> Path:
        return grounds[seed % len(grounds)]

    def density_of(seed: int) -> float:
        rgb = _candidate(ground_of(seed), np.random.default_rng(seed))
        return float(runner.pass_at(rgb, fine_scale(len(rgb), len(rgb), None)).density.sum())

    with ThreadPoolExecutor(cpu_count()) as pool:
        densities = np.array([*pool.map(density_of, range(number * CANDIDATES_EACH))])
    for seed in np.argsort(-densities, kind="stable")[:number].tolist():
        rgb = _candidate(ground_of(seed), rng := np.random.default_rng(seed))
        marks = np.empty((0, 4))
        if rng.random() < PEOPLED_SHARE:
            rgb, marks = _with_someone(rgb, people[rng.integers(len(people))], rng)
        yield MarkedPhoto(ground_of(seed), marks, DECOYS, InMemory("decoy", "photo", rgb))


def _shows_one_clearly(photo: BoxedPhoto) -> bool:
    """Tells whether a photo has one person alone, so that nobody else is inside their box."""
    sides = photo.corners[:, 2:] - photo.corners[:, :2]
    return len(sides) == 1 and not photo.difficult.any() and sides.prod() >= LEAST_BOX_SHARE


def _candidate(ground: Path, rng: np.random.Generator) -> Bytes:
    """Returns a square picture with nobody in it."""
    if rng.random() < CLUTTER_SHARE:
        return clutter(read_rgb(ground), CLUTTER_PX, rng, RUBBLE_SHARE)
    part = random_square(read_rgb(ground), 0.4, rng)
    return np.ascontiguousarray(np.rot90(part, int(rng.integers(4))))


def _with_someone(rgb: Bytes, photo: BoxedPhoto, rng: np.random.Generator) -> tuple[Bytes, Floats]:
    """Returns a copy with the photo's one person pasted on it, and their centre and size."""
    whole = photo.read()
    left, top, right, bottom = photo.corners_px(whole)[0].astype(int)
    person = whole[top:bottom, left:right]
    side_px = len(rgb) * np.exp(rng.uniform(*np.log(PERSON_SHARES)))
    person = scaled(person, side_px / max(person.shape))
    height, width, _ = person.shape
    top, left = rng.integers(0, len(rgb) - np.array([height, width]) + 1)
    peopled = rgb.copy()
    peopled[top : top + height, left : left + width] = person
    return peopled, np.array([[left + width / 2, top + height / 2, width, height]])
