from collections.abc import Iterator, Sequence

import cv2

from headcount.camera.counter import ENOUGH_PIXELS
from headcount.camera.crowd.describer import Description, description, study
from headcount.camera.frames import frames_of
from headcount.core.addresses import Input
from headcount.core.files import PathLike
from headcount.core.method import EVERY_S, Source, name_of
from headcount.core.model import Model
from headcount.jobs.inputs import check_every_s
from headcount.jobs.job import Given, Job, inputs_of, picture_name
from headcount.jobs.models import chosen_model
from headcount.jobs.pictures_out import picture_folder
from headcount.methods import check_command
from headcount.reports.drawing import as_jpeg
from headcount.reports.regions import drawn_regions


def describe(
    source: Given,
    *more: PathLike,
    model: Model | PathLike | None = None,
    every_s: float = EVERY_S,
    masks: PathLike | None = None,
    draw: PathLike | None = None,
    texture: bool = False,
) -> Iterator[Description]:
    """Crowd regions, density and keywords, for each photo, RGB array or `every_s` of a video.

    `masks` and `draw` name folders to write pictures to. `texture` uses Gabor filters and SVMs in
    place of the heads that the network finds.

    >>> [found] = describe("square.jpg")  # doctest: +SKIP
    """
    inputs = inputs_of(source, more)
    job = Describing(inputs, model, every_s=every_s, masks=masks, draw=draw, texture=texture)
    return job.all_records(source, inputs)


def crowd_model(model: Model | PathLike | None) -> Model:
    chosen = chosen_model(model, "crowd" if model is None else None)
    check_command(chosen.method, "describe")
    return chosen


class Describing(Job[Description]):
    def __init__(
        self,
        inputs: Sequence[Input],
        model: Model | PathLike | None,
        *,
        every_s: float,
        masks: PathLike | None,
        draw: PathLike | None,
        texture: bool,
    ) -> None:
        check_every_s(every_s)
        self._every_s, self._texture = every_s, texture
        self._masks, self._drawings = picture_folder(masks, inputs), picture_folder(draw, inputs)
        super().__init__(crowd_model(model), [self._masks, self._drawings])

    def records(self, source: Source) -> Iterator[Description]:
        for frame in frames_of(source, every_s=self._every_s, enough_pixels=ENOUGH_PIXELS):
            found = study(self.model, frame, texture=self._texture)
            name, timed = picture_name(source)
            described = description(found, frame, name_of(source))
            time_s = frame.time_s if timed else None
            if self._masks:
                png = cv2.imencode(".png", found.layout.mask(frame.size))[1].tobytes()
                self._masks.write(name, time_s, ".png", png)
            if self._drawings:
                picture = as_jpeg(drawn_regions(frame, found.layout, described))
                self._drawings.write(name, time_s, ".jpg", picture)
            yield described
