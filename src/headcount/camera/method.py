"""A whole method, made from a detector."""

import collections
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from headcount.camera.counter import ENOUGH_PIXELS, Counter, look
from headcount.camera.detector import Detector, Finder
from headcount.camera.frame import Frame
from headcount.camera.frames import frames_of, read_frames
from headcount.camera.marked import MarkedPhoto, marked_photo, one_per_picture
from headcount.camera.photos import read_photo
from headcount.camera.ranges import KNOTS, fit_margins
from headcount.core.arrays import Arrays, Floats
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label
from headcount.core.method import EVERY_S, Source, name_of
from headcount.core.model import Model, arrays_of, check_shapes, new_model, shipped_model
from headcount.core.progress import track
from headcount.core.readings import Reading
from headcount.core.scores import Outcome, evaluation, held_out_figures
from headcount.core.splits import make_folds

HELD_OUT_EVERY = 4


@dataclass(frozen=True)
class PictureMethod:
    name: str
    detector: Detector
    shipped_path: Path

    evaluation = staticmethod(evaluation)

    def shipped(self) -> Model:
        return shipped_model(self.shipped_path)

    def train(self, labels: Sequence[Label]) -> Model:
        samples = sorted(self.samples(labels), key=lambda label: label.path)
        if self.detector.gives_boxes:
            _check_sizes(labels)
        photos = [marked_photo(label) for label in track(samples, "Checking photos")]
        training, held_out = (
            [photos[index] for index in side]
            for side in make_folds(samples, "group", HELD_OUT_EVERY)[0]
        )
        if not any(len(photo.marks) for photo in training):
            raise HeadcountError(
                f"{labels[0].table} is too small: training needs people marked in two or more "
                "photos, of different groups, so that some can be held out."
            )
        data = {"photos": len(training), "marks": sum(len(photo.marks) for photo in training)}
        return self.calibrated(self.detector.fit(training, held_out), held_out, data=data)

    def calibrated(self, arrays: Arrays, held_out: Sequence[MarkedPhoto], **card: Any) -> Model:
        """A model with ranges and figures from photos that `arrays` were not fitted to."""
        finder, looks = self.detector.finder(arrays), []
        for photo in track(held_out, "Testing on held-out photos"):
            frame = read_photo(photo.path, enough_pixels=ENOUGH_PIXELS)
            looks.append((Frame(frame.rgb[:0].copy(), frame.size), *look(finder, frame)))
        estimates = np.array([round(seen.people) if seen else 0 for *_, seen in looks], float)
        truths = np.array([len(photo.marks) for photo in held_out], float)
        scenes = collections.Counter(photo.scene for photo in held_out)
        weights = np.array([1 / scenes[photo.scene] for photo in held_out])

        # Each half's ranges come from the other, or the coverage would be right by definition.
        outcomes = []
        for half in range(min(len(held_out), 2)):
            others = np.arange(len(held_out)) % 2 != half
            margins = fit_margins(estimates[others], truths[others], weights[others])
            for photo, seen in zip(held_out[half::2], looks[half::2], strict=True):
                outcomes.append(Outcome(photo.label(), self._counter(margins, "").reading(*seen)))
        arrays = arrays | {"margins": fit_margins(estimates, truths, weights)}
        return new_model(self.name, arrays, **card, held_out=held_out_figures(outcomes, "group"))

    def finder(self, model: Model) -> Finder:
        return _finder(self.detector, model)

    def check(self, model: Model) -> None:
        check_shapes(arrays_of(model), {"margins": "knots sides"}, knots=len(KNOTS), sides=2)
        self.finder(model)

    def count(self, source: Source, model: Model, *, every_s: float) -> Iterator[Reading]:
        frames = frames_of(source, every_s=every_s, enough_pixels=ENOUGH_PIXELS)
        return self.readings(frames, model, name_of(source))

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        return one_per_picture(labels)

    def score(self, labels: Sequence[Label], model: Model) -> Iterator[Outcome]:
        for label in track(self.samples(labels), "Counting"):
            try:
                readings = list(self.readings(_labelled_frames(label), model, str(label.path)))
            except HeadcountError as error:
                raise label.error(str(error)) from error
            if not readings:
                raise label.error(f"{label.path.name} has no frame from {label.start_s:g} s on.")
            yield from (Outcome(label, reading) for reading in readings)

    def readings(self, frames: Iterable[Frame], model: Model, source: str) -> Iterator[Reading]:
        finder = self.finder(model)
        counter = self._counter(arrays_of(model)["margins"], source)
        return (counter.reading(frame, *look(finder, frame)) for frame in frames)

    def _counter(self, margins: Floats, source: str) -> Counter:
        boxes = self.detector.gives_boxes
        return Counter(margins, gives_boxes=boxes, method=self.name, source=source)


@lru_cache(maxsize=4)
def _finder(detector: Detector, model: Model) -> Finder:
    return detector.finder(arrays_of(model))


def _labelled_frames(label: Label) -> Iterator[Frame]:
    span = {"start_s": label.start_s, "end_s": label.end_s or math.inf}
    return read_frames(label.path, every_s=EVERY_S, enough_pixels=ENOUGH_PIXELS, **span)


def _check_sizes(labels: Sequence[Label]) -> None:
    for label in labels:
        if np.isnan(label.marks).any():
            raise label.error("it has no size. This method needs w and h for each face.")
