"""This scores both `crowd` pipelines on test photos and on misleading textures, and `search`."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from skimage import data

import headcount
from benchmarks.common import DATA, percent, print_table
from headcount.camera.crowd import METHOD
from headcount.camera.crowd.describer import analyse
from headcount.camera.crowd.layout import full_mask, photo_class
from headcount.camera.crowd.scores import Prediction, crowd_evaluation
from headcount.camera.health import checked_photo
from headcount.camera.marked import MarkedPhoto, marked_photo, one_per_picture
from headcount.core.arrays import Bytes
from headcount.core.labels import read_labels
from headcount.jobs.searching import search

# A pixel farther than this from every head should be outside the mask.
FAR_PX = 80


def mask_figures(masks: Iterable[tuple[MarkedPhoto, Bytes]]) -> list[str]:
    """Returns the shares of heads, of far pixels and of empty scenes that the masks cover."""
    inside, far, empty = [], np.zeros(2), []
    for photo, mask in masks:
        if len(photo.marks) == 0:
            empty.append(mask.mean() / 255)
            continue
        x, y = np.clip(photo.marks[:, :2], 0, np.subtract(mask.shape[::-1], 1)).astype(int).T
        inside += (mask[y, x] > 0).tolist()
        clear = np.ones_like(mask)
        clear[y, x] = 0
        is_far = cv2.distanceTransform(clear, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) > FAR_PX
        far += (mask[is_far] > 0).sum(), is_far.sum()
    return [percent(fmean(inside)), percent(far[0] / far[1]), percent(fmean(empty))]


def pipeline_rows(photos: list[MarkedPhoto]) -> Iterator[list[object]]:
    """Yields each pipeline's figures for masks and for classes."""
    for name, texture in (("default", False), ("`--texture`", True)):
        masks, predictions = [], []
        for photo in photos:
            checked = checked_photo(frame := photo.read())
            layout = analyse(METHOD.default_model(), checked, texture=texture).layout
            masks.append((photo, full_mask(layout.regions > 0, frame.size)))
            predictions.append(Prediction(photo.label(), layout.density))
        found = crowd_evaluation(predictions, method="", split=None)
        yield [name, *mask_figures(masks), found.precision, found.recall, found.f1]


def fault_rows() -> Iterator[list[object]]:
    """Yields the share of each picture with nobody in it that each pipeline takes for crowd."""
    y, x = np.indices((512, 512))
    road = 90 + np.random.default_rng(0).normal(0, 4, (512, 512))
    patches = cv2.GaussianBlur(np.random.default_rng(1).normal(0, 1, (512, 512)), (0, 0), 9) > 0
    greys = {
        "a black border (drawn)": np.pad(road[30:-30, 30:-30], 30),
        "dappled shadow (drawn)": road * (1.6 - patches),
        "a zebra crossing (drawn)": road + 140 * (np.sin(1800 * (x - 256) / (y + 99) / 60) > 0),
        "grass": data.grass(),
        "gravel": data.gravel(),
        "brickwork": data.brick(),
    }
    for name, grey in greys.items():
        rgb = np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3)
        found = (next(headcount.describe(rgb, texture=texture)) for texture in (False, True))
        yield [name, *(percent(each.crowd_share) for each in found)]


def share_of_hits_in_class(photos: list[MarkedPhoto], folder: Path) -> float:
    """Returns the share of each photo's first five hits that are in its own class."""
    classes = {}
    for number, photo in enumerate(photos):
        classes[str(shutil.copy(photo.path, folder / str(number)))] = photo_class(len(photo.marks))
    return fmean(
        classes[hit.source] == kind
        for query, kind in classes.items()
        for hit in search(folder, like=query, top=5)
    )


if __name__ == "__main__":
    tables = [DATA / f"photos/{name}/test.csv" for name in ("street", "dense", "empty")]
    test = [marked_photo(label) for label in one_per_picture(read_labels(tables))]
    header = ["pipeline", "heads inside", "far pixels marked", "empty marked"]
    print_table(f"{len(test)} photos", [*header, "precision", "recall", "F"], pipeline_rows(test))
    print_table("Marked as crowd", ["picture", "default", "`--texture`"], fault_rows())
    with TemporaryDirectory() as temporary:
        share = percent(share_of_hits_in_class(test, Path(temporary)))
    print_table("`search --like`", ["first 5 hits in the query's class"], [[share]])
