from collections.abc import Iterator, Sequence
from typing import cast

from headcount.camera.frames import frames_of
from headcount.core.addresses import Address, Input
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike
from headcount.core.method import EVERY_S, CountingMethod, Source
from headcount.core.model import Model
from headcount.core.readings import Reading
from headcount.jobs.inputs import check_every_s, kind_of
from headcount.jobs.job import Given, Job, inputs_of, picture_name
from headcount.jobs.models import chosen_model, with_settings
from headcount.jobs.pictures_out import picture_folder
from headcount.methods import METHODS, check_command, find_method


def count(
    source: Given,
    *more: PathLike,
    model: Model | PathLike | None = None,
    method: str | None = None,
    every_s: float = EVERY_S,
    draw: PathLike | None = None,
    transmitter: str | None = None,
    divergence: str | None = None,
) -> Iterator[Reading]:
    """One reading for each photo or RGB array, each `every_s` of a video, or 4 s of a capture.

    A folder stands for the files in it, and a live address gives readings without end. `draw`
    names a folder for pictures of what was found. `transmitter` picks one of a capture's, and
    `divergence` is for `wifi-seated`. Files are read as the readings are taken, so a bad one
    raises `HeadcountError` only then.

    >>> [reading] = count("hall.jpg")  # doctest: +SKIP
    """
    inputs = inputs_of(source, more)
    chosen = with_settings(
        counting_model(inputs, model, method), transmitter=transmitter, divergence=divergence
    )
    return Counting(inputs, chosen, every_s=every_s, draw=draw).all_records(source, inputs)


def counting_model(
    inputs: Sequence[Input], model: Model | PathLike | None, method: str | None
) -> Model:
    if model is None and method is None and inputs and all(map(_is_capture, inputs)):
        method = "wifi"
    check_command(method or "", "count")
    chosen = chosen_model(model, method)
    check_command(chosen.method, "count")
    return chosen


class Counting(Job[Reading]):
    def __init__(
        self, inputs: Sequence[Input], model: Model, *, every_s: float, draw: PathLike | None
    ) -> None:
        check_every_s(every_s)
        if draw is not None and "photo" not in METHODS[model.method].reads:
            raise UsageError("A capture has no picture to draw on. Try: headcount inspect --plot")
        self._every_s, self._drawings = every_s, picture_folder(draw, inputs)
        super().__init__(model, [self._drawings])

    def records(self, source: Source) -> Iterator[Reading]:
        method = cast(CountingMethod, find_method(self.model.method))
        readings = method.count(source, self.model, every_s=self._every_s)
        if self._drawings is None:
            yield from readings
            return
        from headcount.reports.drawing import as_jpeg, drawn

        # Counting works on a reduced copy, so the full picture is read again.
        name, timed = picture_name(source)
        for reading, frame in zip(readings, frames_of(source, every_s=self._every_s), strict=False):
            picture = as_jpeg(drawn(frame, reading))
            self._drawings.write(name, frame.time_s if timed else None, ".jpg", picture)
            yield reading


def _is_capture(source: Input) -> bool:
    try:
        return (source.kind if isinstance(source, Address) else kind_of(source)) == "capture"
    except HeadcountError:  # a folder, or a file whose fault is reported in its turn
        return False
