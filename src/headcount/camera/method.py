"""The methods that take frames, and among them those that count a detector's people."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from headcount.camera.counting import KNOTS, fit_margins
from headcount.camera.detector import DetectFunction, PhotoDetector, PictureDetector, detect_in
from headcount.camera.frame import (
    ENOUGH_PHOTO_PIXELS,
    ENOUGH_PIXELS,
    Frame,
    aspect_ratio,
    with_aspect,
)
from headcount.camera.frames import frames_of
from headcount.camera.health import checked_photo
from headcount.camera.marked import MarkedPhoto, marked_photo, one_per_picture
from headcount.camera.pipeline import CountingPipeline
from headcount.camera.zones import Zone
from headcount.core.arrays import Arrays, Floats
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.labels import Label
from headcount.core.method import EVERY_S, Method, Options, Quantity
from headcount.core.model import Model, arrays_of, check_shapes, new_model, shipped_model
from headcount.core.progress import progress
from headcount.core.results import NOBODY, Detections
from headcount.core.scores import Outcome, held_out_figures
from headcount.core.sources import Source
from headcount.core.splits import make_folds

# One in this many of a user's photos is held out of training, to measure the ranges.
HELD_OUT_EVERY = 4


@dataclass(frozen=True, kw_only=True)
class FrameOptions(Options):
    """The options of every method for cameras.

    People are also counted in each of `zones`. With `keep_pictures`, the results of a video hold
    their frames at full size, to be drawn on. `rate_hz` is for a bare stream with no clock, and
    `aspect` is the true width over height of a picture that was stored squeezed.
    """

    zones: tuple[Zone, ...] = ()
    keep_pictures: bool = False
    rate_hz: float | None = None
    aspect: str | float | None = None

    def __post_init__(self) -> None:
        if self.rate_hz is not None and not 0 < self.rate_hz < math.inf:
            raise UsageError(f"--rate-hz must be above 0, not {self.rate_hz}.")
        if self.aspect is not None:
            aspect_ratio(self.aspect)

    def stretched(self, frame: Frame) -> Frame:
        """Returns a frame at the true `aspect`."""
        return frame if self.aspect is None else with_aspect(frame, aspect_ratio(self.aspect))


FrameOptionsT = TypeVar("FrameOptionsT", bound=FrameOptions)


class FrameMethod(Method[Frame, FrameOptionsT]):
    """A method that takes frames. Its processor is usually a `FrameProcessor`."""

    reads: tuple[str, ...] = ("photo", "video")
    options = FrameOptions  # type: ignore[assignment]

    def read(
        self, source: Source, model: Model, options: FrameOptionsT, *, every_s: float
    ) -> Iterator[Frame]:
        pixels = self.enough_pixels(model)
        frames = frames_of(source, every_s=every_s, enough_pixels=pixels, rate_hz=options.rate_hz)
        return map(options.stretched, frames)

    def enough_pixels(self, model: Model) -> int:
        """Returns the size below which a photo is never reduced as it is read."""
        return ENOUGH_PIXELS

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        return one_per_picture(labels)

    def score(self, labels: Sequence[Label], model: Model, options: FrameOptionsT) -> Iterator[Any]:
        for label in progress(self.samples(labels), "Counting"):
            span = {"start_s": label.start_s, "end_s": label.end_s or math.inf}
            span["enough_pixels"] = self.enough_pixels(model)
            stored = frames_of(label.source, every_s=EVERY_S, rate_hz=label.rate_hz, **span)
            frames = (with_aspect(frame, label.aspect) for frame in stored)
            try:
                results = self.start(model, options).run(frames)
                readings = [result.reading(str(label.path), self.name) for result in results]
            except HeadcountError as error:
                raise label.error(str(error)) from error
            if not readings:
                raise label.error(f"{label.path.name} has no frame from {label.start_s:g} s on.")
            yield from (Outcome(label, reading) for reading in readings)


class DetectorMethod(FrameMethod[FrameOptions]):
    """A method that counts what its detector finds. It writes `load`, and `fit` or `train`."""

    shipped_path: Path
    body_heights: float = 1.0
    """How many times as tall as one of its boxes a whole person is."""

    @abstractmethod
    def load(self, arrays: Arrays) -> DetectFunction:
        """Returns a model's detector. Raises KeyError or ValueError if the arrays are not whole."""

    def fit(self, training: Sequence[MarkedPhoto], held_out: Sequence[MarkedPhoto], /) -> Arrays:
        """Returns the arrays of a detector. `held_out` may set a threshold or two, and no more."""
        raise UsageError(f"The method {self.name} is not trained on marked photos.")

    def default_model(self) -> Model:
        return shipped_model(self.shipped_path)

    def start(self, model: Model, options: FrameOptions) -> CountingPipeline:
        return self._pipeline(self.detect_function(model), arrays_of(model)["margins"], options)

    def detect_function(self, model: Model) -> DetectFunction:
        """Returns a model's detector, of which all sources share one copy."""
        return _loaded(self, model)

    def enough_pixels(self, model: Model) -> int:
        looks_closely = isinstance(self.detect_function(model), PhotoDetector)
        return ENOUGH_PHOTO_PIXELS if looks_closely else ENOUGH_PIXELS

    def new_detector(self, model: Model | None) -> PictureDetector:
        """Returns a model's detector, or the shipped one, for a tracker."""
        function = self.detect_function(model or self.default_model())
        return PictureDetector(function, body_heights=self.body_heights)

    def check(self, model: Model) -> None:
        check_shapes(arrays_of(model), {"margins": "knots sides"}, knots=len(KNOTS), sides=2)
        self.detect_function(model)

    def train(self, labels: Sequence[Label]) -> Model:
        samples = sorted(self.samples(labels), key=lambda label: label.path)
        if Quantity.BOXES in self.gives:
            _check_sizes(labels)
        photos = [marked_photo(label) for label in progress(samples, "Checking photos")]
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
        return self.calibrated(self.fit(training, held_out), held_out, data=data)

    def calibrated(self, arrays: Arrays, held_out: Sequence[MarkedPhoto], **card: Any) -> Model:
        """Returns a model with ranges and figures from photos that `arrays` were not fitted to."""
        detect, found = self.load(arrays), list[Detections]()
        for photo in progress(held_out, "Testing on held-out photos"):
            checked = checked_photo(photo.read(ENOUGH_PIXELS))
            found.append(NOBODY if checked.blank else detect_in(checked, detect))
        estimates = np.array([each.count for each in found], float)
        truths = np.array([len(photo.marks) for photo in held_out], float)
        scenes = Counter(photo.scene for photo in held_out)
        weights = np.array([1 / scenes[photo.scene] for photo in held_out])

        # Each half's ranges come from the other, or the coverage would be right by definition.
        outcomes = []
        for half in range(min(len(held_out), 2)):
            others = np.arange(len(held_out)) % 2 != half
            margins = fit_margins(estimates[others], truths[others], weights[others])
            for photo, known in zip(held_out[half::2], found[half::2], strict=True):
                pipeline = self._pipeline(_always(known), margins, FrameOptions())
                [result] = pipeline.update(photo.read(ENOUGH_PIXELS))
                outcomes.append(Outcome(photo.label(), result.reading("", self.name)))
        arrays = arrays | {"margins": fit_margins(estimates, truths, weights)}
        return new_model(self.name, arrays, **card, held_out=held_out_figures(outcomes, "group"))

    def _pipeline(
        self, detect: DetectFunction, margins: Floats, options: FrameOptions
    ) -> CountingPipeline:
        gives_boxes = Quantity.BOXES in self.gives
        return CountingPipeline(detect, margins, options.zones, gives_boxes=gives_boxes)


@lru_cache(maxsize=4)
def _loaded(method: DetectorMethod, model: Model) -> DetectFunction:
    return method.load(arrays_of(model))


def _always(found: Detections) -> DetectFunction:
    return lambda _: found


def _check_sizes(labels: Sequence[Label]) -> None:
    for label in labels:
        if np.isnan(label.marks).any():
            raise label.error("it has no size. This method needs w and h for each person.")
