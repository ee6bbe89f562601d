"""The public photo sets, split for training, validation and test. See recipes/README.md."""

import csv
import hashlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from scipy.io import loadmat

from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Floats

VALIDATION_EVERY = 8
SCENES_WITH_FEW_PEOPLE = (
    *("Bedroom", "Coast", "Forest", "Highway", "Industrial", "Kitchen", "LivingRoom"),
    *("Mountain", "Office", "OpenCountry", "Suburb", "TallBuilding"),
)

# These are listed as empty, and model-checked to show people.
NOT_EMPTY = {
    "apse_indoor_sun_btyikdiooedkvend.jpg",
    "bullring_sun_amoyglwvwppnboht.jpg",
    "stadium_football_sun_bzdvbhfueegligps.jpg",
    "003916.jpg",
    "006308.jpg",
}


class Source(NamedTuple):
    name: str
    made_by: str
    terms: str


_SHANGHAI = "Zhang, Zhou, Chen, Gao, Ma (2016)"
_SCUT = "Peng, Sun, Chen, Cai, Xie, Jin (2018)"
SOURCES = {
    "dense": Source("ShanghaiTech A", _SHANGHAI, "BSD-2-Clause; the photos are from the web"),
    "street": Source("ShanghaiTech B", _SHANGHAI, "BSD-2-Clause"),
    "hall": Source("SCUT-HEAD A", _SCUT, "academic research only"),
    "classroom": Source("SCUT-HEAD B", _SCUT, "academic research only"),
    "groups": Source("WIDER FACE validation", "Yang, Luo, Loy, Tang (2016)", "non-commercial"),
    "portraits": Source("LFW", "Huang, Ramesh, Berg, Learned-Miller (2007)", "none stated"),
    "empty": Source(
        "Scenes without faces", "Wu, Brubaker, Mullin, Rehg (2008); SUN", "none stated"
    ),
    "scenes": Source("15-Scene", "Lazebnik, Schmid, Ponce", "none stated"),
}


class Splits(NamedTuple):
    training: list[MarkedPhoto]
    validation: list[MarkedPhoto]
    test: list[MarkedPhoto]


def load_splits(sets: Path, samples: Path, without: Collection[str] = ()) -> Splits:
    """`sets` holds the full sets, and `samples` the `meeting` and `empty` folders."""
    scut_test = set((samples / "scut-test-names.txt").read_text().split())
    meeting = {path.name for path in (samples / "meeting/test").iterdir()}
    test = [*_shanghai_tech(sets, "test"), *_empty(samples, "test"), *_meeting(samples)]
    rest = [*_shanghai_tech(sets, "train"), *_empty(samples, "train"), *scenes(sets)]
    if not {"hall", "classroom"} <= set(without):
        for photo in _scut_head(sets):
            (test if photo.path.name in scut_test else rest).append(photo)
    if "groups" not in without:
        rest += [p for p in _wider_face(sets) if not any(n.endswith(p.path.name) for n in meeting)]

    # A few photos stand in both official splits. They stay in the test split alone.
    seen = {_digest(photo) for photo in test}
    rest = [photo for photo in rest if photo.scene not in without and _digest(photo) not in seen]
    held_out = list(map(_is_held_out, rest))
    return Splits(
        training=[photo for photo, out in zip(rest, held_out, strict=True) if not out],
        validation=[photo for photo, out in zip(rest, held_out, strict=True) if out],
        test=test,
    )


def training_streets(sets: Path) -> list[MarkedPhoto]:
    """Returns the training split of ShanghaiTech B, and needs no other set."""
    streets = (photo for photo in _shanghai_tech(sets, "train") if photo.scene == "street")
    return [photo for photo in streets if not _is_held_out(photo)]


def _is_held_out(photo: MarkedPhoto) -> bool:
    return int(_digest(photo), 16) % VALIDATION_EVERY == 0


def _photos_in(folder: Path, pattern: str = "*.jpg") -> list[Path]:
    if not (paths := sorted(folder.glob(pattern))):
        raise SystemExit(f"{folder} has no photos. recipes/README.md says where to get them.")
    return paths


def _digest(photo: MarkedPhoto) -> str:
    return hashlib.sha256(photo.path.read_bytes()).hexdigest()


def _from_corners(corners: Floats) -> Floats:
    corners = np.asarray(corners, float).reshape(-1, 4)
    sizes = corners[:, 2:] - corners[:, :2]
    return np.hstack([corners[:, :2] + sizes / 2, sizes])[(sizes > 0).all(axis=1)]


def _shanghai_tech(sets: Path, split: str) -> Iterator[MarkedPhoto]:
    for part, scene in (("A", "dense"), ("B", "street")):
        folder = sets / f"ShanghaiTech/part_{part}/{split}_data"
        for path in _photos_in(folder / "images"):
            truth = loadmat(folder / f"ground-truth/GT_{path.stem}.mat")
            points = truth["image_info"][0, 0][0, 0][0].astype(float)
            yield MarkedPhoto(path, np.hstack([points, np.full_like(points, np.nan)]), scene)


def _scut_head(sets: Path) -> Iterator[MarkedPhoto]:
    for path in _photos_in(sets / "SCUT-HEAD/JPEGImages"):
        boxes = ElementTree.parse(sets / f"SCUT-HEAD/Annotations/{path.stem}.xml").iter("bndbox")
        sides = ("xmin", "ymin", "xmax", "ymax")
        corners = np.array([[float(box.findtext(side, "0")) for side in sides] for box in boxes])
        scene = "hall" if path.name.startswith("PartA") else "classroom"
        yield MarkedPhoto(path, _from_corners(corners), scene)


def _wider_face(sets: Path) -> Iterator[MarkedPhoto]:
    truth = loadmat(sets / "data/widerface/labelv2/val/gt/wider_face_val.mat")
    events = (truth[name][:, 0] for name in ("event_list", "file_list", "face_bbx_list"))
    for (event,), names, boxes in zip(*events, strict=True):
        for (name,), box in zip(names[:, 0], boxes[:, 0], strict=True):
            box = box.astype(float)
            marks = _from_corners(np.hstack([box[:, :2], box[:, :2] + box[:, 2:]]))
            if len(marks):
                yield MarkedPhoto(sets / f"WIDER_val/images/{event}/{name}.jpg", marks, "groups")


def _meeting(samples: Path) -> Iterator[MarkedPhoto]:
    marks: dict[str, list[list[float]]] = {}
    with (samples / "meeting/test.csv").open() as file:
        for row in csv.DictReader(file):
            marks.setdefault(row["file"], []).append([float(row[key]) for key in "xywh"])
    for name, rows in marks.items():
        yield MarkedPhoto(samples / "meeting" / name, np.array(rows), "meeting")


def _empty(samples: Path, split: str) -> Iterator[MarkedPhoto]:
    for path in sorted((samples / "empty" / split).iterdir()):
        yield MarkedPhoto(path, np.empty((0, 4)), "empty")


def scenes(sets: Path) -> Iterator[MarkedPhoto]:
    """Yields the rooms and landscapes of 15-Scene, which are taken to show nobody."""
    for kind in SCENES_WITH_FEW_PEOPLE:
        for path in _photos_in(sets / "data/train" / kind):
            yield MarkedPhoto(path, np.empty((0, 4)), "scenes")


def portraits(sets: Path, *, every: int) -> list[MarkedPhoto]:
    """One LFW photo of every so many people. The set centres each face, so one box fits all."""
    firsts = _photos_in(sets / "lfw", "*/*_0001.jpg")[::every]
    return [MarkedPhoto(path, np.array([[125.0, 127, 96, 124]]), "portraits") for path in firsts]
