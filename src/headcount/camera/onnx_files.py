"""A user's own ONNX detector, in the layout in which its makers export it.

| family                   | input                       | output                                  |
|--------------------------|-----------------------------|-----------------------------------------|
| YOLOX                    | BGR 0-255, padded           | (1, cells, 5 + classes), raw or decoded |
| YOLOv5                   | RGB 0-1, padded             | (1, 3 * cells, 5 + classes)             |
| YOLOv8 and later         | RGB 0-1, padded             | (1, 4 + classes, cells)                 |
| YOLO that needs no NMS   | RGB 0-1, padded             | (1, n, 6): corners, score, class        |
| RT-DETR by Ultralytics   | RGB 0-1, stretched          | (1, n, 6) or (1, n, 4 + classes)        |
| RT-DETR, D-FINE, DEIM    | RGB 0-1, stretched; a size  | labels, boxes, scores                   |
| DETR and its descendants | RGB normalised; maybe a mask| logits and boxes, each (1, queries, k)  |
"""

import ast
from collections.abc import Callable
from contextlib import suppress as ignoring
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from headcount.camera.frame import interpolated, scaled
from headcount.camera.networks import boxes_within, open_session, padded_batch, suppress
from headcount.core.arrays import Arrays, Bytes, Floats, Integers
from headcount.core.discriminant import softmax
from headcount.core.errors import HeadcountError
from headcount.core.files import open_input
from headcount.core.labels import names_a_person
from headcount.core.results import Detections

# This is the most that ONNX's own format holds in one file.
LIMIT_MB = 2048

# A graph that takes any size is given this one, at which most of these detectors are trained.
USUAL_SIDE_PX = 640

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1)
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1)

# The strides of a YOLO's grids: the usual three, and four in its largest models.
PYRAMIDS = ((8, 16, 32), (8, 16, 32, 64))

# DETR numbers COCO's classes as the set does, from 1 to 90. The original adds one for "nothing".
COCO_IDS = 91
COCO_IDS_AND_NOTHING = 92
COCO_CLASSES = 80

# Boxes over the first score are counted. Those over the second can carry a track on.
THRESHOLD = 0.4
LEAST_SCORE = 0.1

_DTYPES = {"float": np.float32, "float16": np.float16, "int64": np.int64, "int32": np.int32}


class Layout(NamedTuple):
    """How a family's picture is prepared, and how its outputs become corners and scores.

    The corners are in pixels of the graph's input.
    """

    pixels: Literal["bgr 0-255", "rgb 0-1", "normalised"]
    is_stretched: bool
    decode: Callable[[Arrays], tuple[Floats, Floats]]


class OnnxDetector:
    """Detects people with a graph, whose layout is told from its shapes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with open_input(path, limit_mb=LIMIT_MB):
            pass
        try:
            self._session = open_session(path)
        except ValueError as error:
            raise HeadcountError(
                f"{path} is neither a Headcount model nor an ONNX file that ONNX Runtime can load."
            ) from error
        self._inputs = self._session.get_inputs()
        pictures = [each for each in self._inputs if len(each.shape) == 4 and each.shape[1] == 3]
        if len(pictures) != 1:
            raise self._unknown_layout(self._session.get_outputs())
        height, width = (n if isinstance(n, int) else USUAL_SIDE_PX for n in pictures[0].shape[2:])
        self._picture, self._size = pictures[0].name, (width, height)
        outputs = self._run(np.full((1, 3, height, width), 0.5, np.float32))
        if (layout := _layout(outputs, self._size, self._named_people())) is None:
            raise self._unknown_layout([_Port(name, x.shape) for name, x in outputs.items()])
        self._layout = layout

    def __call__(self, rgb: Bytes) -> Detections:
        size = rgb.shape[1::-1]
        if self._layout.is_stretched:
            seen = interpolated(rgb, self._size)
        else:
            seen = scaled(rgb, min(np.divide(self._size, size)))
        batch = padded_batch(seen, *self._size)
        if self._layout.pixels == "bgr 0-255":
            batch = batch[:, ::-1]
        else:
            batch /= 255
        if self._layout.pixels == "normalised":
            batch = (batch - IMAGENET_MEAN) / IMAGENET_STD
        corners, scores = self._layout.decode(self._run(batch))
        kept = (scores > LEAST_SCORE) & np.isfinite(corners).all(axis=1)
        to_given = np.tile(np.divide(size, seen.shape[1::-1]), 2)
        boxes, scores = suppress(boxes_within(corners[kept] * to_given, size), scores[kept])
        return Detections(boxes, scores.clip(0, 1), people=int((scores > THRESHOLD).sum()))

    def _run(self, batch: Floats) -> Arrays:
        feeds = {}
        for port in self._inputs:
            if port.name == self._picture:
                value = batch
            elif len(port.shape) == 2:  # RT-DETR scales its boxes to this (width, height).
                value = np.array([self._size])
            else:  # DETR's mask marks the pixels that are not padding.
                sides = zip(port.shape[1:], batch.shape[2:], strict=False)
                value = np.ones((1, *(n if isinstance(n, int) else side for n, side in sides)))
            kind = port.type.removeprefix("tensor(").removesuffix(")")
            feeds[port.name] = np.ascontiguousarray(value, _DTYPES.get(kind, np.float32))
        try:
            values = self._session.run(None, feeds)
            names = (port.name for port in self._session.get_outputs())
            return {n: np.asarray(v, np.float32) for n, v in zip(names, values, strict=True)}
        except Exception as error:  # The runtime's errors share no narrower class.
            raise self._unknown_layout(self._session.get_outputs()) from error

    def _named_people(self) -> Integers | None:
        """Returns the classes of people, if the file lists its classes as Ultralytics' do."""
        listed = None
        with ignoring(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            listed = ast.literal_eval(
                self._session.get_modelmeta().custom_metadata_map.get("names")
            )
        if not listed or not isinstance(listed, list | dict):
            return None
        names = dict(enumerate(listed)) if isinstance(listed, list) else listed
        if people := [int(number) for number, name in names.items() if names_a_person(name)]:
            return np.array(people)
        raise HeadcountError(
            f"{self._path} has no class called person. It detects: "
            f"{', '.join(map(str, [*names.values()][:8]))}."
        )

    def _unknown_layout(self, outputs: list["_Port"]) -> HeadcountError:
        takes, gives = (
            ", ".join(f"{port.name} {list(port.shape)}" for port in ports)
            for ports in (self._inputs, outputs)
        )
        return HeadcountError(
            f"{self._path} is not laid out like a detector that Headcount knows: YOLOX, YOLOv5, "
            f"YOLOv8 or later, or the DETR family. It takes {takes}, and gives {gives}."
        )


class _Port(NamedTuple):
    name: str
    shape: tuple[int, ...]


def _layout(outputs: Arrays, size: tuple[int, int], people: Integers | None) -> Layout | None:
    """Returns the layout that gives such outputs for a grey picture, if one is known."""
    first = np.array([0])
    if {"labels", "boxes", "scores"} <= outputs.keys():
        return Layout(
            "rgb 0-1", True, lambda given: _listed(given, first if people is None else people)
        )
    tables = {name: x[0] for name, x in outputs.items() if x.ndim == 3 and len(x) == 1 and x.size}
    boxes = [name for name, x in tables.items() if x.shape[1] == 4 and 0 <= x.min() <= x.max() <= 2]
    if len(tables) > 1 and boxes:
        others = (n for n, x in tables.items() if n != boxes[0] and len(x) == len(tables[boxes[0]]))
        logits = next(others, None)
        return (
            _detr_layout(logits, boxes[0], tables[logits].shape, size, people) if logits else None
        )
    if len(tables) == 1:
        [(name, table)] = tables.items()
        return _yolo_layout(name, table, size, first if people is None else people)
    return None


def _listed(outputs: Arrays, people: Integers) -> tuple[Floats, Floats]:
    scores = outputs["scores"].ravel() * np.isin(outputs["labels"].ravel(), people)
    return outputs["boxes"].reshape(-1, 4), scores


def _detr_layout(
    logits: str, boxes: str, shape: tuple[int, ...], size: tuple[int, int], people: Integers | None
) -> Layout:
    queries, classes = shape
    if people is None:
        people = np.array([1 if classes in (COCO_IDS, COCO_IDS_AND_NOTHING) else 0])
    # The original has 100 queries and a softmax. Its descendants have more, and a sigmoid.
    has_softmax = classes == COCO_IDS_AND_NOTHING or (queries == 100 and classes != COCO_IDS)

    def decode(outputs: Arrays) -> tuple[Floats, Floats]:
        rows = outputs[logits][0]
        scores = softmax(rows) if has_softmax else (1 + np.tanh(rows / 2)) / 2
        return _corners(outputs[boxes][0] * np.tile(size, 2)), scores[:, people].max(axis=1)

    # Of this layout, only RT-DETR and D-FINE have 80 classes, and they do not normalise.
    return Layout("rgb 0-1" if classes == COCO_CLASSES else "normalised", True, decode)


def _yolo_layout(
    name: str, table: Floats, size: tuple[int, int], people: Integers
) -> Layout | None:
    def layout(
        pixels: Literal["bgr 0-255", "rgb 0-1"],
        decode: Callable[[Floats], tuple[Floats, Floats]],
        *,
        is_stretched: bool = False,
    ) -> Layout:
        return Layout(pixels, is_stretched, lambda outputs: decode(outputs[name][0]))

    def with_objectness(rows: Floats) -> tuple[Floats, Floats]:
        return _corners(rows[:, :4]), rows[:, 4] * rows[:, 5 + people].max(axis=1)

    def listed_scores(rows: Floats) -> Floats:
        return rows[:, 4] * np.isin(rows[:, 5], people)

    (rows, columns), last = table.shape, people.max()
    for grid in (_grid(size, strides) for strides in PYRAMIDS):
        if columns == len(grid) and rows > 4 + last:
            return layout("rgb 0-1", lambda t: (_corners(t[:4].T), t[4 + people].max(axis=0)))
        if rows == 3 * len(grid) and columns > 5 + last:
            return layout("rgb 0-1", with_objectness)
        if rows == len(grid) and columns > 5 + last:
            # Decoded centres spread over the picture. Raw ones are offsets of a cell or two.
            if np.median(table[:, 0]) > size[0] / 8:
                return layout("bgr 0-255", with_objectness)
            return layout("bgr 0-255", lambda t, g=grid: with_objectness(_on_grid(t, g)))  # type: ignore[misc]
    if (
        columns < 5 + (last if columns != 6 else 0)
        or not 0 <= table[:, 4].min() <= table[:, 4].max() <= 1
    ):
        return None
    is_listed = columns == 6 and (table[:, 5] == table[:, 5].round()).all()
    if 0 < table[:, :4].max() <= 1:  # RT-DETR gives centres and sizes as shares of the picture.
        score = listed_scores if is_listed else lambda t: t[:, 4 + people].max(axis=1)
        return layout(
            "rgb 0-1",
            lambda t: (_corners(t[:, :4] * np.tile(size, 2)), score(t)),
            is_stretched=True,
        )
    return layout("rgb 0-1", lambda t: (t[:, :4], listed_scores(t))) if is_listed else None


def _grid(size: tuple[int, int], strides: tuple[int, ...]) -> Floats:
    """Returns the column, row and stride of each cell of each level, in a YOLO's order."""
    levels = []
    for stride in strides:
        rows, columns = np.indices((size[1] // stride, size[0] // stride)).reshape(2, -1)
        levels.append(np.column_stack([columns, rows, np.full(len(rows), stride)]))
    return np.vstack(levels).astype(np.float32)


def _on_grid(table: Floats, grid: Floats) -> Floats:
    """Returns YOLOX's rows with their offsets and log sizes turned into pixels."""
    boxes = np.hstack([table[:, :2] + grid[:, :2], np.exp(table[:, 2:4].clip(max=10))])
    return np.hstack([boxes * grid[:, 2:], table[:, 4:]])


def _corners(centred: Floats) -> Floats:
    centres, sizes = np.hsplit(centred, 2)
    return np.hstack([centres - sizes / 2, centres + sizes / 2])
