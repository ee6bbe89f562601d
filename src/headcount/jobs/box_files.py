"""Boxes of people in YOLO or COCO form, as labels."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from headcount.camera.photos import read_photo
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label, locate, names_a_person
from headcount.core.tables import Row, read_lines
from headcount.jobs.inputs import files_in


def read_coco(path: Path) -> list[Label]:
    """Returns a label for each photo of a COCO file. Photos lie beside it, or in `images`."""
    try:
        listed = json.loads("".join(read_lines(path)))
        boxes = listed["annotations"]
        names = {each["id"]: each["name"] for each in listed.get("categories", ())}
        people = _person_classes(path, names, {box["category_id"] for box in boxes})
        marks: dict[Any, list[tuple[float, ...]]] = {image["id"]: [] for image in listed["images"]}
        for box in (box for box in boxes if box["category_id"] in people):
            left, top, width, height = map(float, box["bbox"])
            marks[box["image_id"]].append((left + width / 2, top + height / 2, width, height))
        # One box round a whole crowd says neither where each is, nor that nobody is there.
        crowded = {b["image_id"] for b in boxes if b.get("iscrowd") and b["category_id"] in people}
        return [
            _label(_coco_photo(path, str(image["file_name"])), marks[image["id"]], path)
            for image in listed["images"]
            if image["id"] not in crowded
        ]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise HeadcountError(
            f"{path} is not a COCO file, with images and annotations "
            f"({type(error).__name__}: {error})."
        ) from error


def read_yolo(given: Path) -> list[Label]:
    """Returns a label for each photo in and below a YOLO set's folder, or that of its YAML file.

    As in YOLO's own tools, a photo with no text file shows nobody.
    """
    yamls = sorted(given.glob("*.y*ml")) if given.is_dir() else [given]
    described = _read_yaml(yamls[0]) if yamls else {}
    folder = given if given.is_dir() else given.parent
    photos = (
        photo for part in _photo_folders(folder, described) for photo in files_in(part, ("photo",))
    )
    texts = {photo: _text_file(photo) for photo in photos}
    if not any(texts.values()):
        raise HeadcountError(
            f"{given} has no boxes in YOLO form: a .txt for each photo, beside it or under labels. "
            "Give those, or a labels file."
        )
    rows = {
        photo: list(_yolo_rows(text, has_key_points="kpt_shape" in described)) if text else []
        for photo, text in texts.items()
    }
    used = {kind for each in rows.values() for kind, _ in each}
    people, labels = _person_classes(given, _yolo_names(described, folder), used), []
    for photo, boxes in rows.items():
        scale = read_photo(photo, enough_pixels=1e4).size * 2
        marks = [
            tuple(share * side for share, side in zip(box, scale, strict=True))
            for kind, box in boxes
            if kind in people
        ]
        labels.append(_label(photo.resolve(), marks, given))
    return labels


def _label(photo: Path, marks: list[tuple[float, ...]], table: Path) -> Label:
    sized = tuple(mark for mark in marks if min(mark[2:]) > 0 and math.isfinite(sum(mark)))
    # Roboflow names each altered copy of a photo NAME.rf.HASH, and copies must stay together.
    group = photo.stem.partition(".rf.")[0] if ".rf." in photo.stem else str(photo)
    place = f"{table}, {photo.name}"
    return Label(
        path=photo, count=len(sized), marks=sized, group=group, table=str(table), place=place
    )


def _person_classes(path: Path, names: Mapping[Any, Any], used: set[Any]) -> set[Any]:
    """Returns the classes that are named as people, or the only one if none has a name."""
    if named := {kind for kind, name in names.items() if names_a_person(name)}:
        return named
    if not names and len(used) <= 1:
        return used
    classes = ", ".join(sorted(map(str, names.values() or used))[:8])
    raise HeadcountError(
        f"{path} has the classes {classes}, and none is called person. "
        "Give that name to those of people."
    )


def _coco_photo(path: Path, name: str) -> Path:
    folders = path.parent, path.parent / "images", path.parent.parent / "images"
    home = next((folder for folder in folders if (folder / name).is_file()), path.parent)
    return locate(Row(str(path), {"file": name}, ","), home)


def _photo_folders(folder: Path, described: Mapping[str, Any]) -> list[Path]:
    """Returns the folders that a set's YAML lists to train and validate on, or else its own."""
    listed = [described.get(key) or [] for key in ("train", "val")]
    names = [name for each in listed for name in (each if isinstance(each, list) else [each])]
    root, found = folder / str(described.get("path") or ""), []
    for name in map(str, names):
        # Roboflow's exports begin each path with a step up that is not there.
        places = root / name, folder / name, folder / name.removeprefix("../")
        if (place := next((each for each in places if each.is_dir()), None)) is None:
            raise HeadcountError(f"{folder}'s YAML lists {name!r}, which is not a folder.")
        found.append(place)
    return found or [folder]


def _text_file(photo: Path) -> Path | None:
    """Returns a photo's boxes: where the last `images` of its path is `labels`, or beside it."""
    above, images, below = photo.absolute().as_posix().rpartition("/images/")
    places = Path(above + "/labels/" * bool(images) + below), photo
    return next((p.with_suffix(".txt") for p in places if p.with_suffix(".txt").is_file()), None)


def _yolo_rows(path: Path, *, has_key_points: bool) -> Iterator[tuple[int, list[float]]]:
    """Yields each class with its box's centre and size, as shares. An outline gives its bounds."""
    lines = read_lines(path) if path.stat().st_size > 3 else ()
    for number, line in enumerate(lines, 1):
        if not (cells := line.split()):
            continue
        place = f"{path}, row {number}"
        kind, *values = (
            Row(place, {"a value": cell}, ";").number("a value") or 0 for cell in cells
        )
        values = values[:4] if has_key_points else values
        if len(values) < 4 or not all(-0.1 <= value <= 1.1 for value in values):
            raise HeadcountError(f"{place}: write the class, x, y, width and height, from 0 to 1.")
        if len(values) > 5:
            sides = [(min(each), max(each)) for each in (values[::2], values[1::2])]
            values = [
                *((low + high) / 2 for low, high in sides),
                *(high - low for low, high in sides),
            ]
        yield int(kind), values[:4]


def _read_yaml(path: Path) -> Mapping[str, Any]:
    try:
        described = yaml.safe_load("".join(read_lines(path)))
    except yaml.YAMLError as error:
        raise HeadcountError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(described, dict) or not isinstance(described.get("names"), list | dict):
        raise HeadcountError(f"{path} does not list a YOLO set's classes under names.")
    return described


def _yolo_names(described: Mapping[str, Any], folder: Path) -> Mapping[Any, Any]:
    if names := described.get("names"):
        return names if isinstance(names, dict) else dict(enumerate(names))
    for path in sorted(folder.rglob("classes.txt"))[:1]:
        return dict(enumerate(line.strip() for line in read_lines(path)))
    return {}
