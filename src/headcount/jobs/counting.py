"""`count` tells how many people a photo, a video or a capture shows."""

from collections.abc import Iterator, Mapping, Sequence

from numpy.typing import ArrayLike

from headcount.camera.zones import Zone, as_zone
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike
from headcount.core.method import EVERY_S
from headcount.core.model import Model
from headcount.core.records import Reading
from headcount.core.sources import Source
from headcount.jobs.inputs import Sources, as_sources, kind_of
from headcount.jobs.models import chosen_model
from headcount.jobs.pictures_out import at_full_size, picture_folder
from headcount.jobs.running import Job
from headcount.methods import check_command, default_method, find_method

# The columns of `--out`, in their released order. A method's measurements follow them.
COLUMNS = ("source", "time_s", "taken_at", "method", "count", "low", "high", "flags", "activity")


def count(
    source: Sources,
    *more: Sources,
    model: Model | PathLike | None = None,
    method: str | None = None,
    every_s: float = EVERY_S,
    zone: Zone | ArrayLike | None = None,
    draw: PathLike | None = None,
    transmitter: str | None = None,
    rate_hz: float | None = None,
    array: str | None = None,
    axes: str | None = None,
    aspect: str | float | None = None,
    divergence: str | None = None,
    options: Mapping[str, object] | None = None,
    jobs: int = 1,
) -> Iterator[Reading]:
    """Counts the people in each photo, in a video's frames, or in each window of a capture.

    Sources are read as the readings are taken, so a bad one raises `HeadcountError` only then.

    Args:
        source: A file, a folder, a live address, an RGB array of `uint8`, a PIL image or a
            `wifi.Capture`; or a list of them. A live address gives readings without end.
        more: Further sources.
        model: A model, or its file.
        method: The name of a method whose shipped model to use. By default, pictures get `heads`,
            and captures `wifi`.
        every_s: The time between the frames of a video that are counted, or 0 for all.
        zone: Counts only inside this `Zone`, or inside these corners in pixels.
        draw: A folder that receives each picture, with what was found in it.
        transmitter: Counts only the packets of this MAC address.
        rate_hz: The packets or frames a second, for a file that has no clock.
        array: The name of the array that holds the CSI, where that cannot be told.
        axes: Its axes in turn, such as "packet,rx,tx,subcarrier", where they cannot be told.
        aspect: The true shape of a picture that was stored squeezed, such as "4:3".
        divergence: For `wifi-seated`: kl, jensen-shannon, total-variation or bhattacharyya.
        options: The options of a method from another package, by name.
        jobs: How many processes share the sources.

    Example:
        >>> [reading] = headcount.count("hall.jpg")
        >>> reading.count
        3
        >>> left = [(0, 0), (300, 0), (300, 300), (0, 300)]
        >>> [each.count for each in headcount.count("hall.jpg", zone=left)]
        [1]
    """
    sources = as_sources(source, *more)
    job = Counting(
        sources,
        counting_model(sources, model, method),
        every_s=every_s,
        zone=zone,
        draw=draw,
        typed=options,
        transmitter=transmitter,
        rate_hz=rate_hz,
        array=array,
        axes=axes,
        aspect=aspect,
        divergence=divergence,
    )
    return job.all_records(sources, jobs=jobs)


def counting_model(
    sources: Sequence[Source], model: Model | PathLike | None, method: str | None
) -> Model:
    """Returns the model that was asked for, or the default for these sources."""
    if method is not None:
        check_command(find_method(method), "count")
    only_captures = model is None and sources and all(map(_is_capture, sources))
    chosen = chosen_model(model, method, default_method("capture" if only_captures else "photo"))
    check_command(find_method(chosen.method), "count")
    return chosen


class Counting(Job[Reading]):
    """Runs a call of `count`. The method's options are `typed`, as a user's text, and `given`."""

    def __init__(
        self,
        sources: Sequence[Source],
        model: Model,
        *,
        every_s: float,
        zone: Zone | ArrayLike | None,
        draw: PathLike | None,
        typed: Mapping[str, object] | None,
        **given: str | float | None,
    ) -> None:
        method = find_method(model.method)
        if draw is not None and not method.accepts("keep_pictures"):
            raise UsageError("A capture has no picture to draw on. Try: headcount inspect --plot")
        zones = None if zone is None else (as_zone(zone),)
        options = method.chosen_options(typed, zones=zones, **given)
        self._outlines = [each.polygon for each in zones or ()]
        self._drawings = picture_folder(draw, sources)
        self.columns = (*COLUMNS, *method.measurements)
        super().__init__(model, options, every_s=every_s, folders=[self._drawings])

    def records(self, source: Source) -> Iterator[Reading]:
        for result in self.results(source):
            reading = result.reading(str(source), self.model.method)
            if self._drawings:
                from headcount.reports.drawing import as_jpeg, drawn

                frame = at_full_size(result.sample, source)
                picture = drawn(frame, reading, outlines=self._outlines)
                self._drawings.write(source, frame, ".jpg", as_jpeg(picture))
            yield reading


def _is_capture(source: Source) -> bool:
    """Tells whether a source is known to be a WiFi capture."""
    try:
        return kind_of(source) == "capture"
    except HeadcountError:  # It is a folder, or a file whose fault is reported in its turn.
        return False
