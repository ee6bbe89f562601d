"""YOLO and COCO sets give the labels that a labels file would."""

import json

import pytest
from PIL import Image

from headcount import HeadcountError
from headcount.core.labels import names_a_person
from headcount.jobs.labels import as_labels

EXPECTED = [("a.png", 1, ((50, 40, 20, 40),)), ("b.png", 0, ())]


def marks(given):
    return [(label.path.name, label.count, label.marks) for label in as_labels(given)]


@pytest.fixture
def folder(tmp_path):
    for part in ("images", "labels"):
        (tmp_path / "train" / part).mkdir(parents=True)
    for name in "ab":
        Image.new("RGB", (200, 80)).save(tmp_path / f"train/images/{name}.png")
    return tmp_path


@pytest.mark.parametrize(
    "person", ["1 0.25 0.5 0.1 0.5", "1\t0,25 0,5 0,1 0,5 0.9\r\n", "1 .2 .25 .3 .25 .3 .75"]
)
def test_a_yolo_set_by_its_folder_or_its_yaml(folder, person):
    (folder / "train/labels/a.txt").write_text(f"0 0.5 0.5 0.2 0.2\n\n{person}")
    with pytest.raises(HeadcountError, match="none is called person"):
        as_labels(folder)
    (folder / "data.yaml").write_text("names: [dog, Person]")
    for given in (folder, folder / "data.yaml"):
        [(name, count, [box]), empty] = marks(given)
        assert ((name, count, (pytest.approx(box),)), empty) == tuple(EXPECTED)


def test_a_class_is_of_people_by_its_whole_words():
    people = ["PERSON", "Humans", "Person_sitting", "standingPerson", "pedestrian2"]
    things = ["no_person", "NoPerson", "pedestrian crossing", "human_face", "personal bag", 0]
    assert [name for name in people + things if names_a_person(name)] == people


def test_yolo_boxes_in_pixels_are_refused_with_their_row(folder):
    (folder / "train/labels/a.txt").write_text("0 50 40 20 40")
    with pytest.raises(HeadcountError, match=r"a\.txt, row 1: .*from 0 to 1"):
        as_labels(folder)


def test_a_coco_file(folder):
    listed = {
        "images": [{"id": 7, "file_name": "a.png"}, {"id": 8, "file_name": "b.png"}],
        "categories": [{"id": 1, "name": "person"}, {"id": 18, "name": "dog"}],
        "annotations": [
            {"image_id": 7, "category_id": 1, "bbox": [40, 20, 20, 40]},
            {"image_id": 8, "category_id": 18, "bbox": [1, 1, 9, 9]},
        ],
    }
    (folder / "train/boxes.json").write_text(json.dumps(listed), "utf-8-sig")
    assert marks(folder / "train/boxes.json") == EXPECTED
    (folder / "other.json").write_text("[1, 2]")
    with pytest.raises(HeadcountError, match="is not a COCO file"):
        as_labels(folder / "other.json")


def test_only_what_the_yaml_lists_and_names_as_people_is_used(folder):
    (folder / "train/labels/a.txt").write_text("1 0.5 0.5 0.2 0.2\n0 .25 .5 .1 .5 .3 .4 2")
    (folder / "runs").mkdir()
    Image.new("RGB", (9, 9)).save(folder / "runs/train_batch0.png")
    described = "path: ..\ntrain: train/images\nkpt_shape: [1, 3]\nnames: {0: %s, 1: car}"
    (folder / "runs/set.yaml").write_text(described % "person")
    assert marks(folder / "runs/set.yaml") == EXPECTED
    (folder / "runs/set.yaml").write_text(described % "dog")
    with pytest.raises(HeadcountError, match="classes car, dog, and none is called person"):
        as_labels(folder / "runs/set.yaml")
    with pytest.raises(HeadcountError, match="does not exist"):
        as_labels(folder / "mistyped.yaml")
