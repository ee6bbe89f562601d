"""Finds the real rocks, surf and patterns in which a network sees people, for it to learn from.

A random crop of nobody seldom fools a network, so thousands of photos are searched for the parts
that do (Sung and Poggio, 1998). Many of those do show people, whom the labels left out. A probe
tells the two apart, so the parts are model-labelled.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from headcount.camera.frame import scaled
from headcount.camera.heads.maps import CELL_PX, Map, NetworkRunner
from headcount.camera.heads.scaling import fine_scale
from headcount.camera.heads.training.batches import Batches, stacked
from headcount.camera.heads.training.crops import crop_of_nobody
from headcount.camera.health import checked_photo
from headcount.camera.learning import Batch
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.core.arrays import Bytes, Floats
from headcount.core.boxes import from_centres, intersections
from headcount.core.files import replacing
from headcount.core.progress import progress
from recipes.people_sets import seeded_choice

# Each photo of a source is searched so many times, at between these multiples of its usual scale.
SEARCHES = {"voc bodies": 1, "web bodies": 1, "aerial bodies": 3, "empty": 4, "scenes": 1}
SCALES = (0.55, 1.3)

# No more than this many photos of one source are searched.
MOST_PHOTOS = 3250

# A part is a square that leaves a crop some room to move. A search gives at most so many, which are
# this far apart, and in which the network sees at least this many people.
PART_CELLS = 36
PART_PX = PART_CELLS * CELL_PX
PARTS_PER_SEARCH = 2
LEAST_GAP_CELLS = 24
FEWEST_PEOPLE = 1.5

# A part shows nobody if the probe's log odds are under the first, and somebody if they are over the
# second. Both were set by viewing parts of training photos.
NOBODY_LOGIT = 2
SOMEBODY_LOGIT = 6

# A part is drawn in proportion to the root of the people who are seen in it, up to this many.
MOST_PEOPLE_WEIGHED = 30

# Each step has so many crops of parts.
PARTS_PER_STEP = 4


class Part(NamedTuple):
    """Holds a square in which nobody is marked, and how many `people` the network sees there."""

    rgb: Bytes
    people: float


class Found(NamedTuple):
    """Holds the parts that show nobody, and the paths of the photos that show unmarked people."""

    parts: list[Part]
    mislabelled: set[Path]


def to_be_searched(marked: Iterable[MarkedPhoto], boxed: Iterable[BoxedPhoto]) -> list[MarkedPhoto]:
    """Returns a seeded choice of the photos of nobody and of whole people."""
    chosen = seeded_choice([*marked, *boxed], lambda source: MOST_PHOTOS * (source in SEARCHES))
    return [photo for _, photo in chosen]


def search(graph: bytes, photos: Sequence[MarkedPhoto], probe: Callable[[Bytes], float]) -> Found:
    """Finds where the graph sees unmarked people. `probe` gives the log odds that it is right."""
    runner, rng, found = NetworkRunner(graph), np.random.default_rng(0), Found([], set())
    for photo in progress(photos, "Searching"):
        rgb = checked_photo(photo.read()).brightened_rgb()
        zooms = np.exp(rng.uniform(*np.log(SCALES), SEARCHES[photo.scene]))
        for scale in zooms * fine_scale(rgb.shape[1], len(rgb), None):
            for part in _fullest_parts(runner, scaled(rgb, scale), scale * photo.marks):
                if (logit := probe(part.rgb)) < NOBODY_LOGIT:
                    found.parts.append(part)
                elif logit > SOMEBODY_LOGIT:
                    found.mislabelled.add(photo.path)
    return found


def search_once(
    graph: bytes, photos: Sequence[MarkedPhoto], probe: Callable[[Bytes], float], stored: Path
) -> Found:
    """Returns what a search found, which is `stored` so that a resumed run learns the same."""
    if not stored.exists():
        parts, mislabelled = search(graph, photos, probe)
        rgb, people = [part.rgb for part in parts], [part.people for part in parts]
        with replacing(stored) as file:
            np.savez(file, rgb=rgb, people=people, mislabelled=sorted(map(str, mislabelled)))
    with np.load(stored) as arrays:
        parts = list(map(Part, arrays["rgb"], arrays["people"].tolist()))
        return Found(parts, set(map(Path, arrays["mislabelled"].tolist())))


def _fullest_parts(runner: NetworkRunner, rgb: Bytes, marks: Floats) -> Iterator[Part]:
    """Yields the squares with the most density, of those that meet no marked person."""
    rows, columns = np.array(rgb.shape[:2]) // CELL_PX
    if min(rows, columns) < PART_CELLS:
        return
    density = np.exp(runner.maps(rgb)[Map.LOG_DENSITY, :rows, :columns])
    people = sliding_window_view(density, (PART_CELLS, PART_CELLS)).sum(axis=(2, 3))
    corners, people = np.dstack(np.indices(people.shape)[::-1]).reshape(-1, 2), people.ravel()
    squares = np.hstack([corners, np.full_like(corners, PART_CELLS)])
    people[intersections(squares, from_centres(marks / CELL_PX)).any(axis=1)] = 0
    for _ in range(PARTS_PER_SEARCH):
        if people.max() < FEWEST_PEOPLE:
            return
        left, top = CELL_PX * (corner := corners[people.argmax()])
        yield Part(rgb[top : top + PART_PX, left : left + PART_PX].copy(), float(people.max()))
        people[(np.abs(corners - corner) < LEAST_GAP_CELLS).all(axis=1)] = 0


def added_to(
    known: Sequence[Batches], parts: Sequence[Part], weight: float
) -> Callable[[int], Batch]:
    """Returns what gives each step's known crops, and then crops of the parts at this weight."""
    odds = np.sqrt(np.minimum([part.people for part in parts], MOST_PEOPLE_WEIGHED))

    def with_parts(step: int) -> Batch:
        rng = np.random.default_rng([PART_PX, step])
        chosen = rng.choice(len(parts), PARTS_PER_STEP, p=odds / odds.sum())
        crops = stacked([crop_of_nobody(parts[i].rgb, weight, rng) for i in chosen])
        return tuple(map(torch.cat, zip(*(each.at(step) for each in known), crops, strict=True)))

    return with_parts
