"""Teaches a copy of the head network to find whole people who are a few pixels tall.

The real views are nearly all of coasts, so most crops are of other ground, shrunk or staged.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from headcount.camera.frame import scaled
from headcount.camera.heads.training.batches import Batches, Mix
from headcount.camera.heads.training.export import from_onnx, to_onnx
from headcount.camera.heads.training.losses import MOST_GRADIENT_NORM, Objective
from headcount.camera.learning import Machine, Pace, learn
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.core.progress import progress
from recipes import false_alarms, people_sets
from recipes.cut_outs import cut_outs, standing_people
from recipes.people_sets import as_marked
from recipes.photo_sets import NOT_EMPTY
from recipes.probe import fit_probe
from recipes.specks import SPECKS, specked
from recipes.staged import DISTANT_HEIGHTS_PX, Props, staged

# The model's card says this.
CARD = (
    "a copy of the head network, tuned on projectaeroaiml/human_rpi, on the empty scenes, on "
    "shrunk photos of whole people, on staged scenes, on drawn specks, and on parts of photos that "
    "fooled it, model-labelled as empty"
)

MIX = Mix(
    shares={
        **{"aerial bodies": 0.36, "shrunk": 0.22, "staged": 0.14, "prints": 0.02},
        **{"voc bodies": 0.12, "empty": 0.08, "scenes": 0.06, "thermal bodies": 0, SPECKS: 0},
    },
    clutter_share=0.1,
    rubble_share=0.5,
    low_resolution_share=0.25,
    other_camera_share=0.15,
    crops_per_step=16,
)
PACE = Pace(steps=8000, decay_steps=6000, peak_rate=2e-4, most_gradient_norm=MOST_GRADIENT_NORM)

# The second cycle adds whole thermal pictures and specked ground, in which the first sees people.
LATER_SHARES = {
    **{"aerial bodies": 0.28, "shrunk": 0.15, "staged": 0.09, "empty": 0.06, "scenes": 0.04},
    **{"thermal bodies": 0.07, SPECKS: 0.17},
}
CYCLES = [
    (MIX, PACE),
    (
        replace(MIX, shares={**MIX.shares, **LATER_SHARES}, seed=1),
        replace(PACE, steps=4000, decay_steps=3500, peak_rate=1.2e-4),
    ),
]

# Last, crops of its own false alarms fill a quarter of each step.
LAST_MIX = replace(CYCLES[-1][0], crops_per_step=12, seed=2)
LAST_PACE = replace(PACE, steps=4500, decay_steps=4050, peak_rate=1e-4)

# A false peak's loss is small, so those crops need this weight.
PART_WEIGHT = 3

# Scenes and sheets are squares of about the fine pass's area.
SIDE_PX = 896
STAGED_SCENES = 1200
MOST_STAGED_PEOPLE = 200
SHEETS = 900
SPECKED_GROUNDS = 1500

# A photo is shrunk onto a sheet if its typical person is under this share of its longer side.
MOST_PERSON_SHARE = 0.2

# One in this many photos of things is enough for cut-outs that end up so small.
THINGS_EVERY = 5


def shown(
    distant: Sequence[BoxedPhoto],
    whole: Sequence[BoxedPhoto],
    marked: Sequence[MarkedPhoto],
    sets: Path,
    cache: Path,
    device: str,
) -> list[MarkedPhoto]:
    """Returns all that it trains on, given distant views and the other training photos."""
    cache.mkdir(parents=True, exist_ok=True)
    empty = [p for p in marked if p.scene in ("empty", "scenes") and p.path.name not in NOT_EMPTY]
    whole = [photo for photo in whole if photo.path and photo.path.name not in NOT_EMPTY]
    voc = [photo for photo in whole if photo.source == "voc"]
    of_nobody = [photo for photo in voc if len(photo.corners) == 0]
    things = people_sets.things(sets, whole)[::THINGS_EVERY]
    props = Props(
        _grounds(whole, marked),
        standing_people(voc, cache / "cut-out-people.npz", device),
        cut_outs(things, cache / "cut-out-things.npz", device),
    )
    scenes = staged(props, cache, STAGED_SCENES, SIDE_PX, MOST_STAGED_PEOPLE, from_afar=True)
    return [
        *map(as_marked, [*distant, *of_nobody, *(p for p in whole if p.source == "thermal")]),
        *empty,
        *(as_marked(scene.boxed(), scene.source) for scene in scenes),
        *sheets(whole, cache / "shrunk"),
        *specked_grounds(whole, marked, cache),
    ]


def specked_grounds(
    whole: Sequence[BoxedPhoto], marked: Sequence[MarkedPhoto], cache: Path
) -> list[MarkedPhoto]:
    """Returns pictures of nobody with specks drawn on them, given the training photos."""
    return [*specked(_grounds(whole, marked), cache / "specks", SPECKED_GROUNDS)]


def _grounds(whole: Sequence[BoxedPhoto], marked: Sequence[MarkedPhoto]) -> list[BoxedPhoto]:
    """Returns VOC's photos of nobody, and the empty scenes."""
    photos = [photo for photo in whole if photo.source == "voc" and len(photo.corners) == 0]
    photos += [people_sets.of_nobody(photo) for photo in marked if photo.scene == "empty"]
    return [photo for photo in photos if photo.path and photo.path.name not in NOT_EMPTY]


def sheets(photos: Sequence[BoxedPhoto], folder: Path) -> Iterator[MarkedPhoto]:
    """Yields sheets that are covered with photos of one source, shrunk until people are tiny."""
    folder.mkdir(exist_ok=True)
    suits = [p for p in photos if len(p.corners) and _person_share(p) < MOST_PERSON_SHARE]
    by_source = [[p for p in suits if p.source == s] for s in ("web", "web", "thermal", "voc")]
    for seed in progress(range(SHEETS), "Shrinking"):
        rng = np.random.default_rng(seed)
        yield _sheet(by_source[seed % len(by_source)], folder / f"{seed}.jpg", rng)


def _person_share(photo: BoxedPhoto) -> float:
    return float(np.median((photo.corners[:, 2:] - photo.corners[:, :2]).max(axis=1)))


def _sheet(photos: Sequence[BoxedPhoto], path: Path, rng: np.random.Generator) -> MarkedPhoto:
    """Lays photos in rows, each of which is as tall as the least of its photos."""
    sheet, marks = np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8), []
    person_px, top = np.exp(rng.uniform(*np.log(DISTANT_HEIGHTS_PX))), 0
    while top < SIDE_PX:
        left, bottom, row = 0, SIDE_PX, []
        while left < SIDE_PX:
            rgb = (photo := photos[rng.integers(len(photos))]).read()
            rgb = scaled(rgb, min(person_px / _person_share(photo) / max(rgb.shape), 2))
            window = sheet[top : top + len(rgb), left : left + rgb.shape[1]]
            window[:] = rgb[: len(window), : window.shape[1]]
            row.append(people_sets.marks_of(photo.corners_px(rgb)) + np.array([left, top, 0, 0]))
            left, bottom = left + rgb.shape[1], min(bottom, top + len(rgb))
        placed, top = np.concatenate(row), bottom
        marks.append(placed[(placed[:, :2] < (SIDE_PX, bottom)).all(axis=1)])
    Image.fromarray(sheet).save(path, quality=90)
    return MarkedPhoto(path, np.concatenate(marks), "shrunk")


def trained_graph(
    heads: bytes,
    photos: Sequence[MarkedPhoto],
    searched: Sequence[MarkedPhoto],
    checkpoints: Path,
    machine: Machine,
) -> bytes:
    """Returns the ONNX graph of the head network, after it has learnt from the photos.

    Its false alarms are looked for in the `searched` ones.
    """
    # Its first layers learn too, since such small people are little more than edges.
    network = from_onnx(heads).requires_grad_(True)
    for number, (mix, pace) in enumerate(CYCLES, 1):
        checkpoint = checkpoints / f"network-{number}.safetensors"
        learn(Objective(network), Batches(photos, mix).at, pace, checkpoint, machine)
    probe = fit_probe(photos, MIX, machine.device)
    stored = checkpoints / "false-alarms.npz"
    parts = false_alarms.search_once(to_onnx(network, photos), searched, probe, stored).parts
    batch_at = false_alarms.added_to([Batches(photos, LAST_MIX)], parts, PART_WEIGHT)
    learn(Objective(network), batch_at, LAST_PACE, checkpoints / "network-3.safetensors", machine)
    return to_onnx(network, photos)
