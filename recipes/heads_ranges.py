"""Fits what follows the networks of `heads`: the rescorer, the blend and the ranges.

Every count that sets a range comes from a rescorer that saw nothing of that photo's source.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from os import cpu_count
from typing import Any, NamedTuple

import numpy as np

from headcount.camera.counting import fit_margins
from headcount.camera.heads import POOR_BLEND, as_arrays, looker
from headcount.camera.heads.doubt import Doubt
from headcount.camera.heads.maps import Blend
from headcount.camera.heads.rescoring import Rescorer
from headcount.camera.heads.training.familiarity import fit_familiarity
from headcount.camera.heads.training.postprocessing import (
    Example,
    best_blend,
    example_of,
    fit_rescorer,
)
from headcount.camera.heads.training.ranges import Trial, fit_ranges
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.core.arrays import Arrays, Booleans, Floats
from headcount.core.sources import InMemory
from recipes.decoys import DECOYS, PATCHES
from recipes.people_sets import seeded_choice


class Use(NamedTuple):
    """Says how many of a source's photos are used, and what it weighs in fitting the rescorer.

    The networks trained on the `seen` ones, so those set no range. Sources of one `fold` are left
    out of the rescorer together.
    """

    held_out: int
    seen: int
    share: float
    fold: int


USES = {
    # Crowds look so varied that with fewer, many an ordinary one would be taken for novel.
    "dense": Use(60, 200, 0.4, 0),
    "street": Use(60, 60, 1, 1),
    "hall": Use(100, 0, 0.5, 2),
    "classroom": Use(200, 100, 2, 3),
    "groups": Use(200, 0, 1, 0),
    "empty": Use(40, 120, 2, 1),
    "scenes": Use(100, 100, 1, 2),
    # With more weight, more of the dense crowds that a poor camera blurs are taken for gravel.
    DECOYS: Use(0, 300, 0.5, 1),
    PATCHES: Use(0, 150, 1, 1),
    "voc bodies": Use(250, 200, 4, 2),
    "web bodies": Use(200, 0, 1.5, 3),
    "thermal bodies": Use(100, 0, 1, 0),
    "dim bodies": Use(50, 0, 0.3, 1),
    "fallen bodies": Use(50, 0, 0.3, 1),
    "classroom bodies": Use(60, 0, 0.5, 3),
    "crowds bodies": Use(120, 0, 1, 1),
    "aerial bodies": Use(60, 0, 0.2, 0),
}

# Each photo is also shown as a poorer camera would have taken it. With a third of them, the
# threshold for such cameras depends on which third.
POORER = ", poorer"

# The least error undercounts poor cameras' pictures, so their blend is also held to little bias.
BIAS_WEIGHT = 0.5

# Photos like these should seldom be called unfamiliar.
FAMILIAR = ("dense", "street", "hall", "classroom", "groups", "empty", "voc bodies")

# These are a poor camera's as they are.
POOR = ("thermal bodies", "dim bodies")

# These sets' labels are no true counts, so they set no blend or range. WIDER FACE marks no backs of
# heads, the web set marks statues, CrowdHuman leaves distant crowds unmarked, and most of the
# people who are marked from the air cannot be seen.
MISCOUNTED = ("groups", "web bodies", "crowds bodies", "aerial bodies")

# Few crowds are held out, so four parts of each also set ranges. A part has this share of a side.
CROWDS = ("dense", "street")
PART_SHARE = 0.6


class Job(NamedTuple):
    """Names one look at one photo."""

    photo: MarkedPhoto
    is_held_out: bool
    poorer_seed: int | None = None


def jobs_for(photos: Iterable[MarkedPhoto | BoxedPhoto], *, is_held_out: bool) -> Iterator[Job]:
    """Yields a seeded choice of each source's photos."""

    def number_from(source: str) -> int:
        return USES[source].held_out if is_held_out else USES[source].seen

    for index, photo in seeded_choice(photos, number_from):
        yield Job(photo, is_held_out)
        yield Job(photo, is_held_out, poorer_seed=index)


def parts_of(jobs: Iterable[Job]) -> Iterator[Job]:
    """Yields a look at each corner of the held-out crowds."""
    for photo, is_held_out, poorer_seed in jobs:
        if is_held_out and poorer_seed is None and photo.scene in CROWDS:
            rgb = photo.read().rgb
            size = (PART_SHARE * np.array(rgb.shape[1::-1])).astype(int)
            for left, top in product(*((0, spare) for spare in rgb.shape[1::-1] - size)):
                marks = photo.marks - [left, top, 0, 0]
                inside = ((marks[:, :2] >= 0) & (marks[:, :2] < size)).all(axis=1)
                part = InMemory("part", "photo", rgb[top : top + size[1], left : left + size[0]])
                yield Job(MarkedPhoto(photo.path, marks[inside], photo.scene, part), is_held_out)


def examples_of(jobs: Sequence[Job], network: bytes, bodies: bytes) -> list[Example]:
    """Runs both networks on each job's photo."""
    look = looker(network, bodies)

    def example(job: Job) -> Example:
        camera = None if job.poorer_seed is None else np.random.default_rng(job.poorer_seed)
        marks_bodies = job.photo.scene.endswith("bodies")
        return example_of(job.photo, look, marks_bodies=marks_bodies, camera=camera)

    with ThreadPoolExecutor(cpu_count()) as pool:
        return list(pool.map(example, jobs))


def fitted(
    jobs: Sequence[Job],
    examples: Sequence[Example],
    parts: Iterable[Example],
    network: bytes,
    bodies: bytes,
) -> tuple[Arrays, dict[str, Any]]:
    """Returns a model's arrays, and the figures of its ranges on each source that was left out."""
    shares = {source: use.share for source, use in USES.items()}
    without = [
        fit_rescorer([each for each in examples if USES[each.source].fold != fold], shares)
        for fold in sorted({use.fold for use in USES.values()})
    ]
    rescorers = [without[USES[each.source].fold] for each in examples]
    sources = np.array([each.source for each in examples])
    are_plain = np.array([job.poorer_seed is None for job in jobs])
    are_held_out = np.array([job.is_held_out for job in jobs])
    measured = np.flatnonzero(are_held_out & ~np.isin(sources, MISCOUNTED))
    are_poor = ~are_plain | np.isin(sources, POOR)
    # The blend depends on what is believed, so a default one tells what is a crowd until then.
    trials = [
        Trial(each.look.believed(rescorer, None, Blend())[1], each.truth, each.source, is_poor)
        for each, rescorer, is_poor in zip(examples, rescorers, are_poor, strict=True)
    ]
    are_familiar = are_plain & np.isin(sources, FAMILIAR)
    doubt = fit_familiarity(trials, are_familiar)
    maps = {i: examples[i].look.believed(rescorers[i], doubt, Blend())[0] for i in measured}
    blend = best_blend((examples[i], maps[i]) for i in measured)
    look_poor = [i for i in measured if doubt.looks_poor(trials[i].evidence)]
    # Few of these are tight crowds, and a gain for those makes most other sources a little worse.
    poor_looks = ((examples[i], maps[i]) for i in look_poor)
    poor_blend = best_blend(poor_looks, bias_weight=BIAS_WEIGHT, packing_gains=[0])
    for i in measured:
        evidence = examples[i].look.evidence(maps[i], poor_blend if i in look_poor else blend)
        trials[i] = trials[i]._replace(evidence=evidence)
    in_parts = (_of_part(each, without, doubt, blend) for each in parts)
    # Enlarging makes some parts look poor, but they tell nothing of poor cameras.
    familiar_parts = [each for each in in_parts if not doubt.is_unfamiliar(each.evidence)]
    doubt, ranges = fit_ranges(doubt, [*(trials[i] for i in measured), *familiar_parts])
    counts, truths = np.rint([(trials[i].evidence.people, trials[i].truth) for i in measured]).T
    arrays = as_arrays(network, bodies, blend, fit_rescorer(examples, shares), doubt)
    arrays[POOR_BLEND] = np.array(poor_blend)
    names = [f"{sources[i]}{'' if are_plain[i] else POORER}" for i in measured]
    return (
        arrays | {"margins": fit_margins(counts, truths, np.ones(len(counts)))},
        _figures(names, counts, truths, ranges[: len(measured)]),
    )


def _of_part(example: Example, without: Sequence[Rescorer], doubt: Doubt, blend: Blend) -> Trial:
    """Counts a part by the rescorer that was fitted without the example's source."""
    _, evidence = example.look.believed(without[USES[example.source].fold], doubt, blend)
    return Trial(evidence, example.truth, example.source, is_poor=False, is_part=True)


def _figures(
    names: Collection[str], counts: Floats, truths: Floats, ranges: Floats
) -> dict[str, Any]:
    """Returns the figures of all photos together, and of each source."""
    columns = {
        "mean_count": truths,
        "mae": np.abs(counts - truths),
        "exact": counts == truths,
        "coverage": (ranges[:, 0] <= truths) & (truths <= ranges[:, 1]),
        "mean_width": np.ptp(ranges, axis=1),
    }

    def of(own: Booleans) -> dict[str, float]:
        means = {key: float(np.mean(values[own])) for key, values in columns.items()}
        means["rmse"] = float(np.sqrt(np.mean(columns["mae"][own] ** 2)))
        return {"samples": int(own.sum())} | {key: round(mean, 2) for key, mean in means.items()}

    by_source = {name: of(np.equal([*names], name)) for name in sorted(set(names))}
    return of(np.ones(len(names), bool)) | {"by_source": by_source}
