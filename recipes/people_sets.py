"""The public sets of whole people, split for training, validation and test."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.photos import read_rgb
from headcount.core.arrays import Bytes, Floats
from recipes.photo_sets import NOT_EMPTY, Source

VALIDATION_EVERY = 12
CLAIMED = "CC BY 4.0, as its uploader claims; the photos are third parties'"
SOURCES = {
    "web": Source("brianhuster/human-dataset", "its uploader", CLAIMED),
    "voc": Source(
        "Pascal VOC 2007 test, the even-numbered photos",
        "Everingham, Van Gool, Williams, Winn, Zisserman",
        "each photo under its own Flickr terms",
    ),
    "dim": Source("Rohith3330/DEEPSORT_FINAL, person-1", "its uploader", CLAIMED),
    "fallen": Source(
        "laifiilhem/fall-detection-yolov5-tensorrt-jetson",
        "its uploader",
        "CC BY 4.0 and ODbL, as its uploader claims; the photos are third parties'",
    ),
    "thermal": Source("HIT-UAV", "Suo, Wang, Zhang, Chen, Zhou, Shi (2023)", "CC BY 4.0"),
    "classroom": Source("NguyenManhDung27/BAV_classroom_monitoring_CV", "its uploader", CLAIMED),
}

UNSEEN_SOURCES = {
    "crowds": Source("CrowdHuman, a part", "Shao and others (2018)", "non-commercial"),
    "aerial": Source("projectaeroaiml/human_rpi", "its uploader", CLAIMED),
}

# One in this many videos of the aerial set is kept to test distant views. The rescorer is fitted to
# a frame of each of the videos that are named here, so those are not.
DISTANT_TEST_EVERY = 3
RESCORED_VIDEOS = {"bb_V0030", "bb_V0031"}

# One in this many of the other videos is held out.
DISTANT_VALIDATION_EVERY = 4

# Across a seam, the three colours typically jump by this many levels more than beside it.
LEAST_SEAM_LEVELS = 15

# Nothing trains on this source, so that ranges are also measured on a camera never seen.
LEFT_OUT = "classroom"

# The folder also holds photos of other years, which this tells apart.
VOC_DATABASE = "The VOC2007 Database"


class Splits(NamedTuple):
    training: list[BoxedPhoto]
    validation: list[BoxedPhoto]
    test: list[BoxedPhoto]


def load_splits(sets: Path) -> Splits:
    """Reads the folder that recipes/README.md describes. The test split is VOC's odd half."""
    voc = list(_pascal(sets / "voc", "voc", "person", VOC_DATABASE))
    # The web set holds copies of some of VOC's photos, test ones among them.
    copies = {f"{photo.group}_jpg" for photo in voc}
    photos = [
        *(photo for photo in voc if int(photo.group) % 2 == 0),
        *_pascal(sets / "HIT-UAV/normal_xml", "thermal", "Person"),
        *(photo for photo in _yolo(sets / "human-dataset", "web") if photo.group not in copies),
        *_yolo(sets / "dim-rooms/person-1", "dim"),
        *_yolo(sets / "falls/datasets/Fall Action Dataset", "fallen"),
        *_coco(sets / "classroom/Dataset for Detection", "classroom"),
    ]
    if missing := SOURCES.keys() - {photo.source for photo in photos}:
        names = ", ".join(SOURCES[source].name for source in sorted(missing))
        raise SystemExit(f"{sets} lacks {names}. recipes/README.md says where to get them.")
    return Splits(
        training=[photo for photo in photos if not _is_held_out(photo)],
        validation=[photo for photo in photos if _is_held_out(photo)],
        test=[photo for photo in voc if int(photo.group) % 2 == 1],
    )


def unseen_photos(sets: Path) -> list[BoxedPhoto]:
    """Returns the sets that no network trains on, which the rescorer of `heads` is fitted to."""
    crowds = sorted((sets / "crowdhuman").glob("images/*/*.jpg"))
    labels = (path.parents[2] / f"labels/{path.parent.name}/{path.stem}.txt" for path in crowds)
    # Its other split is mostly mosaics with noise added.
    aerial = _yolo(sets / "human_rpi", "aerial", split="valid")
    return [*_yolo_photos(zip(crowds, labels, strict=True), "crowds"), *aerial]


def distant_splits(sets: Path) -> Splits:
    """Returns the aerial set without its mosaics. Each video's frames are one group."""
    splits = Splits([], [], [])
    for split in ("train", "valid"):
        for photo in _yolo(sets / "human_rpi", "aerial", split, with_polygons=True):
            if not _is_mosaic(photo.read()):
                video = re.sub(r"_I\d+_jpg$", "", photo.group)
                _split_of(video, splits).append(replace(photo, group=video))
    if not splits.training:
        raise SystemExit(f"{sets} lacks human_rpi. recipes/README.md says where to get it.")
    return splits


def _split_of(video: str, splits: Splits) -> list[BoxedPhoto]:
    rest, for_test = divmod(zlib.crc32(video.encode()), DISTANT_TEST_EVERY)
    if for_test == 0 and video not in RESCORED_VIDEOS:
        return splits.test
    return splits.validation if rest % DISTANT_VALIDATION_EVERY == 0 else splits.training


def _is_mosaic(rgb: Bytes) -> bool:
    """Tells whether seams cross a picture both ways. Its parts may then be of any video."""
    seams = []
    for pixels in (rgb, rgb.transpose(1, 0, 2)):
        steps = np.median(np.abs(np.diff(pixels.astype(np.int16), axis=1)).sum(axis=2), axis=0)
        sudden, rim = steps[1:-1] - np.maximum(steps[:-2], steps[2:]), len(steps) // 10
        seams.append(sudden[rim:-rim].max())
    return bool(min(seams) >= LEAST_SEAM_LEVELS)


def things(sets: Path, training: Iterable[BoxedPhoto]) -> list[BoxedPhoto]:
    """Returns VOC's training photos of nobody, with boxes on their animals, vehicles and such."""
    empty = {photo.path for photo in training if len(photo.corners) == 0}
    return [p for p in _pascal(sets / "voc", "voc", None, VOC_DATABASE) if p.path in empty]


def as_marked(photo: BoxedPhoto, scene: str = "") -> MarkedPhoto:
    """Returns a photo with marks on whole people. By default its scene is named for its source."""
    assert photo.path
    marks = marks_of(photo.corners_px(photo.read()))
    return MarkedPhoto(photo.path, marks, scene or f"{photo.source} bodies")


def marks_of(corners_px: Floats) -> Floats:
    """Returns the centre and the size of each box."""
    starts, ends = np.hsplit(corners_px, 2)
    return np.hstack([(starts + ends) / 2, np.maximum(ends - starts, 1)])


def of_nobody(photo: MarkedPhoto) -> BoxedPhoto:
    """Returns an empty scene as a photo with no boxes. Its folder tells it from its namesakes."""
    path = photo.path
    return replace(_photo(path, [], photo.scene), group=f"{path.parent.name} {path.stem}")


def seeded_choice(
    photos: Iterable[MarkedPhoto | BoxedPhoto], number_from: Callable[[str], int]
) -> Iterator[tuple[int, MarkedPhoto]]:
    """Yields so many photos from each source, each after its index there. None is in NOT_EMPTY."""
    by_source = defaultdict(list)
    for photo in photos:
        is_boxed = isinstance(photo, BoxedPhoto)
        by_source[f"{photo.source} bodies" if is_boxed else photo.scene].append(photo)
    for source, listed in by_source.items():
        order = np.random.default_rng(0).permutation(len(listed))
        for index in order[: number_from(source)].tolist():
            photo = as_marked(p) if isinstance(p := listed[index], BoxedPhoto) else p
            if photo.path.name not in NOT_EMPTY:
                yield index, photo


def _is_held_out(photo: BoxedPhoto) -> bool:
    return photo.source == LEFT_OUT or zlib.crc32(photo.group.encode()) % VALIDATION_EVERY == 0


def _photo(path: Path, corners: object, source: str, difficult: object = False) -> BoxedPhoto:
    rows = np.asarray(corners, float).reshape(-1, 4)
    hard = np.broadcast_to(np.asarray(difficult, bool), len(rows))
    # Roboflow names each altered copy of a photo NAME.rf.HASH.
    group = path.stem.partition(".rf.")[0]
    return BoxedPhoto(partial(read_rgb, path), rows, hard, source, group, path)


def _pascal(
    folder: Path, source: str, name: str | None, database: str = ""
) -> Iterator[BoxedPhoto]:
    """Yields photos with a box on each object of this `name`, or with None on every object."""
    for labels in sorted(folder.glob("Annotations/*.xml")):
        root = ElementTree.parse(labels).getroot()
        if database and root.findtext("source/database") != database:
            continue
        size = [float(root.findtext(f"size/{side}", "")) for side in ("width", "height")]
        boxed = [each for each in root.findall("object") if name in (each.findtext("name"), None)]
        sides = ("xmin", "ymin", "xmax", "ymax")
        corners = [[float(p.findtext(f"bndbox/{side}", "")) for side in sides] for p in boxed]
        difficult = [each.findtext("difficult") == "1" for each in boxed]
        shares = np.reshape(corners, (-1, 4)) / np.tile(size, 2)
        yield _photo(folder / f"JPEGImages/{labels.stem}.jpg", shares, source, difficult)


def _yolo(
    folder: Path, source: str, split: str = "*", *, with_polygons: bool = False
) -> Iterator[BoxedPhoto]:
    paths = sorted(folder.glob(f"{split}/images/*.jpg"))
    files = ((path, path.parents[1] / f"labels/{path.stem}.txt") for path in paths)
    return _yolo_photos(files, source, with_polygons=with_polygons)


def _yolo_photos(
    files: Iterable[tuple[Path, Path]], source: str, *, with_polygons: bool = False
) -> Iterator[BoxedPhoto]:
    for path, labels in files:
        lines = labels.read_text().splitlines() if labels.exists() else []
        rows = [line.split()[1:] for line in lines if line.strip()]
        # These sets are all of people, so a photo with no box was most likely never labelled.
        if rows and (with_polygons or all(len(row) == 4 for row in rows)):
            yield _photo(path, [_yolo_corners(row) for row in rows], source)


def _yolo_corners(row: list[str]) -> Floats:
    """Returns the box of one label, which is a centre and a size, or the points of a polygon."""
    pairs = np.array(row, float).reshape(-1, 2)
    if len(pairs) > 2:
        return np.hstack([pairs.min(axis=0), pairs.max(axis=0)])
    centre, size = pairs
    return np.hstack([centre - size / 2, centre + size / 2])


def _coco(folder: Path, source: str) -> Iterator[BoxedPhoto]:
    for labels in sorted(folder.glob("*/_annotations.coco.json")):
        listed = json.loads(labels.read_text())
        for image in listed["images"]:
            boxes = [a["bbox"] for a in listed["annotations"] if a["image_id"] == image["id"]]
            starts, sizes = np.hsplit(np.array(boxes, float).reshape(-1, 4), 2)
            shares = np.hstack([starts, starts + sizes]) / ([image["width"], image["height"]] * 2)
            yield _photo(labels.parent / image["file_name"], shares, source)
