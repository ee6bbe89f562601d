"""`describe` tells where a picture's crowd is and how dense it is, and gives words for it."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from headcount.camera.crowd.layout import full_mask
from headcount.core.files import PathLike
from headcount.core.method import EVERY_S
from headcount.core.model import Model
from headcount.core.records import Description
from headcount.core.sources import Source
from headcount.jobs.inputs import Sources, as_sources
from headcount.jobs.models import chosen_model
from headcount.jobs.pictures_out import picture_folder
from headcount.jobs.running import Job
from headcount.methods import check_command, find_method
from headcount.reports.drawing import as_jpeg
from headcount.reports.regions import drawn_regions

COLUMNS = ("source", "time_s", "crowd_share", "density", "keywords", "flags")

# A picture that shows nothing is described so, and has a flag that says why.
_NO_CROWD = {"crowd_share": 0.0, "density": "none", "keywords": ()}


def describe(
    source: Sources,
    *more: Sources,
    model: Model | PathLike | None = None,
    every_s: float = EVERY_S,
    masks: PathLike | None = None,
    draw: PathLike | None = None,
    texture: bool = False,
    jobs: int = 1,
) -> Iterator[Description]:
    """Gives the crowd regions, density and keywords of each photo, or of a video's frames.

    Args:
        source: A file, a folder, a live address, an RGB array of `uint8` or a PIL image; or a
            list of them.
        more: Further sources.
        model: A model from `train("crowd", ...)`, or its file.
        every_s: The time between the frames of a video that are described, or 0 for all.
        masks: A folder that receives a PNG for each picture, with 255 for crowd.
        draw: A folder that receives each picture, with its regions coloured.
        texture: Uses Gabor filters and SVMs in place of the heads that the network finds.
        jobs: How many processes share the sources.

    Example:
        >>> [found] = headcount.describe("hall.jpg")
        >>> found.density
        'low'
    """
    sources = as_sources(source, *more)
    job = Describing(sources, model, every_s=every_s, masks=masks, draw=draw, texture=texture)
    return job.all_records(sources, jobs=jobs)


def crowd_model(model: Model | PathLike | None) -> Model:
    """Returns the model that was given if it can describe, or else the shipped one."""
    chosen = chosen_model(model, None, "crowd")
    check_command(find_method(chosen.method), "describe")
    return chosen


class Describing(Job[Description]):
    """Runs one call of `describe`, and writes its masks and drawings."""

    columns = COLUMNS

    def __init__(
        self,
        sources: Sequence[Source],
        model: Model | PathLike | None,
        *,
        every_s: float,
        masks: PathLike | None,
        draw: PathLike | None,
        texture: bool,
    ) -> None:
        self._masks, self._drawings = picture_folder(masks, sources), picture_folder(draw, sources)
        chosen = crowd_model(model)
        options = find_method(chosen.method).chosen_options(texture=texture or None)
        super().__init__(chosen, options, every_s=every_s, folders=[self._masks, self._drawings])

    def records(self, source: Source) -> Iterator[Description]:
        for result in self.results(source):
            frame = result.sample
            measured: dict[str, Any] = {**_NO_CROWD, **result.measurements}
            described = Description(
                source=str(source),
                time_s=frame.time_s,
                regions=result.regions,
                flags=result.flags,
                **{name: measured[name] for name in _NO_CROWD},
            )
            classes = np.zeros((1, 1), int) if result.density_map is None else result.density_map
            if self._masks:
                png = cv2.imencode(".png", full_mask(classes > 0, frame.size))[1].tobytes()
                self._masks.write(source, frame, ".png", png)
            if self._drawings:
                picture = drawn_regions(frame, classes, described)
                self._drawings.write(source, frame, ".jpg", as_jpeg(picture))
            yield described
