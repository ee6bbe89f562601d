"""This scores `heads` on familiar and on other cameras, and `faces` beside YuNet and dlib."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks import peers
from benchmarks.common import percent, print_table, sets_folder
from headcount import Reading, count
from headcount.camera import faces, heads
from headcount.camera.heads.training.postprocessing import MOST_SHRINKING
from headcount.camera.marked import MarkedPhoto
from headcount.camera.method import DetectorMethod
from headcount.camera.photos import read_rgb
from headcount.camera.poor_cameras import as_another_camera
from headcount.core.labels import read_labels
from headcount.core.scores import Evaluation, Outcome, evaluation
from recipes import people_sets
from recipes.common import SAMPLES
from recipes.people_sets import as_marked
from recipes.photo_sets import SOURCES, load_splits

NAMES = {scene: source.name for scene, source in SOURCES.items()} | {"meeting": "Meetings"}


def ours(method: DetectorMethod, photos: list[MarkedPhoto]) -> list[Outcome]:
    """Returns the outcome of a method's shipped model on each photo."""
    # ShanghaiTech marks a few heads twice in one place, and its official counts include both.
    labels = [p.label() if p.scene == "meeting" else replace(p.label(), marks=()) for p in photos]
    return list(method.score(labels, method.default_model(), method.chosen_options()))


def theirs(detect: peers.Boxes, photos: list[MarkedPhoto]) -> list[Outcome]:
    """Returns the outcome of a peer's boxes on each photo, with no range."""
    outcomes = []
    for photo in photos:
        boxes = detect(read_rgb(photo.path))
        numbers = {"count": len(boxes), "low": None, "high": None, "boxes": boxes.tolist()}
        outcomes.append(Outcome(photo.label(), Reading(source="", time_s=0, method="", **numbers)))
    return outcomes


def scores(outcomes: list[Outcome]) -> Evaluation:
    return evaluation(outcomes, method="", split=None)


def head_row(name: str, outcomes: list[Outcome]) -> list[object]:
    """Returns the figures of `heads` on one set."""
    found, people = scores(outcomes), fmean(outcome.truth for outcome in outcomes)
    bias = fmean((o.reading.count or 0) - o.truth for o in outcomes)
    unfamiliar = fmean("unfamiliar" in o.reading.flags for o in outcomes)
    sure_of_nobody = [o.reading.high == 0 and not o.reading.flags for o in outcomes if o.truth]
    missed = [o for o in outcomes if not (o.reading.low or 0) <= o.truth <= (o.reading.high or 0)]
    return [
        *(name, len(outcomes), people, found.mae, percent(found.mae / people if people else None)),
        *(bias, percent(found.coverage), found.mean_width, percent(unfamiliar)),
        percent(fmean(sure_of_nobody) if sure_of_nobody else None),
        sum(not o.reading.flags for o in missed),
    ]


def familiar_rows(scenes: dict[str, list[MarkedPhoto]], sets: Path) -> Iterator[list[object]]:
    """Yields the figures on the test splits of the sets that it trained on."""
    for scene, photos in scenes.items():
        yield head_row(NAMES[scene], ours(heads.METHOD, photos))
    voc = [as_marked(photo) for photo in people_sets.load_splits(sets).test]
    yield head_row("VOC's odd half", ours(heads.METHOD, voc))


def distant_row(sets: Path) -> list[object]:
    """Returns the figures on views of tiny people, from videos that nothing was fitted to."""
    photos = [as_marked(photo) for photo in people_sets.distant_splits(sets).test]
    return head_row("Distant views", ours(heads.METHOD, photos))


def poorer_rows(scenes: dict[str, list[MarkedPhoto]]) -> Iterator[list[object]]:
    """Yields the figures on crowds from a simulated poor camera, and how many it lost sight of."""
    for scene in ("dense", "street"):
        outcomes = []
        for seed, photo in enumerate(scenes[scene]):
            camera = np.random.default_rng(seed)
            [reading] = count(as_another_camera(read_rgb(photo.path), MOST_SHRINKING, camera))
            outcomes.append(Outcome(replace(photo.label(), marks=()), reading))
        lost = [each for each in outcomes if (each.reading.high or 0) < each.truth / 2]
        unflagged = sum(not each.reading.flags for each in lost)
        yield [*head_row(NAMES[scene], outcomes), len(lost), unflagged]


def other_rows() -> Iterator[list[object]]:
    """Yields the figures on cameras that nothing trained on."""
    model, options = heads.METHOD.default_model(), heads.METHOD.chosen_options()
    for name in ("night", "thermal-street", "aerial", "fisheye"):
        labels = read_labels(SAMPLES / name / "test.csv")
        yield head_row(name, list(heads.METHOD.score(labels, model, options)))


def face_rows(scenes: dict[str, list[MarkedPhoto]], sets: Path) -> Iterator[list[object]]:
    """Yields each face detector's figures on meetings, and its mean count on empty scenes."""
    for name, run in {
        "`faces`": lambda photos: ours(faces.METHOD, photos),
        "dlib's HOG, from 40 pixels": lambda photos: theirs(peers.dlib_hog(40), photos),
        "dlib's HOG, from 24 pixels": lambda photos: theirs(peers.dlib_hog(), photos),
        "YuNet": lambda photos: theirs(peers.yunet(sets), photos),
    }.items():
        found, empty = scores(run(scenes["meeting"])), scores(run(scenes["empty"]))
        ranges = (percent(found.coverage), found.mean_width) if found.mean_width else "––"
        yield [name, found.f1, found.mae, *ranges, empty.mae]


if __name__ == "__main__":
    folder, by_scene = sets_folder(__doc__), {}
    for each in load_splits(folder, SAMPLES).test:
        by_scene.setdefault(each.scene, []).append(each)
    header = ["set", "photos", "mean count", "MAE", "as a share", "bias", "coverage", "width"]
    header += ["`unfamiliar`", "people read 0 to 0", "ranges that miss with no flag"]
    print_table("`heads` on other cameras", header, other_rows())
    print_table("`heads`", header, familiar_rows(by_scene, folder))
    print_table("`heads` on distant views", header, [distant_row(folder)])
    header += ["ranges that end under half the truth", "those with no flag"]
    print_table("`heads`, with a simulated poor camera", header, poorer_rows(by_scene))
    header = ["detector", "F1", "MAE", "coverage", "width", "mean count when empty"]
    print_table("Faces in meetings", header, face_rows(by_scene, folder))
