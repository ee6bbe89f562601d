"""`watch`: who is in each frame of a fixed camera, who crosses a line, and what is strange."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from headcount.camera.detector import DetectFunction
from headcount.camera.detectors import detector_factory
from headcount.camera.frame import Frame
from headcount.camera.frames import timed_frames
from headcount.camera.lines import checked_line
from headcount.camera.tracking.mot import ListedDetector, read_detections, track_line
from headcount.camera.zones import Zone, as_zone
from headcount.core.errors import UsageError
from headcount.core.files import PathLike, replacing
from headcount.core.model import Model
from headcount.core.records import Moment
from headcount.core.results import Result
from headcount.core.sources import Address, InMemory, Source
from headcount.jobs.inputs import as_sources
from headcount.jobs.models import chosen_model
from headcount.jobs.outputs import check_apart, check_output
from headcount.jobs.running import Job
from headcount.methods import check_command, default_method, find_method
from headcount.reports.film import Film

COLUMNS = ("source", "time_s", "frame", "count", "low", "high", "score", "abnormal", "flags")
CROSSINGS_HEADER = "time_s,line,direction,track\r\n"

log = logging.getLogger(__name__)


def watch(
    video: PathLike | Iterable[PathLike] | Iterable[Any],
    *,
    rate_hz: float | None = None,
    aspect: str | float | None = None,
    detector: PathLike | Model | DetectFunction | None = None,
    lines: Iterable[Sequence[float]] = (),
    zones: Iterable[Zone | ArrayLike] = (),
    model: Model | PathLike | None = None,
    learn_s: float | None = None,
    alarms: bool = True,
    loiter_s: float | None = None,
    one_way: Iterable[int] = (),
    detections: PathLike | None = None,
    tracks: PathLike | None = None,
    crossings: PathLike | None = None,
    draw: PathLike | None = None,
    jobs: int = 1,
) -> Iterator[Moment]:
    """Gives, for each frame, who is there, who has crossed each line, and how strange it is.

    Files are written once the last moment has been taken.

    Args:
        video: A file, a folder, a list of files or a live address. With `rate_hz`, any iterable
            of RGB arrays or PIL images.
        rate_hz: The frames a second of pictures in memory, or of a bare stream that has no clock.
        aspect: The true shape of a picture that was stored squeezed, such as "4:3".
        detector: What finds the people: "people" (the default), "motion", "heads" or "faces"; a
            model or its file; an ONNX file; or a function from an RGB array to `Detections`,
            whose boxes start tracks if they score 0.35 or more.
        lines: Each is (x1, y1, x2, y2). Drawn downwards, left to right is an entry.
        zones: Each is a `Zone`, or its corners in pixels.
        model: A `novelty` or `behaviour` model for the alarms, or its file.
        learn_s: Without a model, how much of the start is taken as normal. By default running
            and scattering are alarms at once, and a place's own speeds after 5 minutes of movement.
        alarms: False turns the alarms and the events off, and saves their cost.
        loiter_s: Someone who stays longer in a zone, or with no zones in view, is `loitering`.
        one_way: The numbers, from 1, of the lines over which an exit is the `wrong_way`.
        detections: MOTChallenge text whose boxes are tracked, in place of a detector's.
        tracks: A file that receives the tracks, as MOTChallenge text.
        crossings: A CSV file that receives a row for each crossing.
        draw: An MP4 file that receives the video, with what was found in it.
        jobs: How many processes share the videos.

    Example:
        >>> def bright_spot(rgb):
        ...     left = rgb[..., 0].max(axis=0).argmax()
        ...     return headcount.Detections([[left, 20, 20, 60]], [0.9])
        >>> frames = numpy.zeros((40, 100, 200, 3), "uint8")
        >>> for step, rgb in enumerate(frames):
        ...     rgb[20:80, 4 * step : 4 * step + 20] = 255
        >>> *_, last = headcount.watch(
        ...     frames, rate_hz=10, detector=bright_spot, lines=[(100, 0, 100, 100)]
        ... )
        >>> last.count, last.entered, last.exited
        (1, (1,), (0,))
    """
    sources = _as_videos(video, rate_hz)
    job = Watching(
        sources,
        detector=detector,
        lines=lines,
        zones=zones,
        model=model,
        learn_s=learn_s,
        alarms=alarms,
        loiter_s=loiter_s,
        one_way=one_way,
        detections=detections,
        outputs=Outputs.of(tracks, crossings, draw),
        rate_hz=rate_hz,
        aspect=aspect,
    )
    # Frames in memory are one video, which no second process could help with.
    return job.all_records(sources, jobs=1 if isinstance(sources[0], InMemory) else jobs)


class Outputs(NamedTuple):
    """The files that are written for one video."""

    tracks: Path | None = None
    crossings: Path | None = None
    film: Path | None = None

    @classmethod
    def of(cls, *given: PathLike | None) -> "Outputs":
        return cls(*(Path(each) if each else None for each in given))

    def check(self, inputs: Sequence[Path], also: Path | None) -> None:
        """Refuses a name that is an input's, another output's, or cannot be written."""
        if self.film and self.film.suffix.lower() != ".mp4":
            raise UsageError(f"{self.film} must end in .mp4, and be a file of its own.")
        check_apart([also, *self])
        for table in filter(None, (self.tracks, self.crossings)):
            check_output(table, "table", inputs=inputs)
        if self.film:
            check_output(self.film, "video", inputs=inputs)


class Watching(Job[Moment]):
    """A call of `watch`. `out` is a further output, which the caller writes."""

    def __init__(
        self,
        sources: Sequence[Source],
        *,
        detector: PathLike | Model | DetectFunction | None,
        lines: Iterable[Sequence[float]],
        zones: Iterable[Zone | ArrayLike],
        model: Model | PathLike | None,
        learn_s: float | None,
        alarms: bool,
        loiter_s: float | None,
        one_way: Iterable[int],
        detections: PathLike | None,
        outputs: Outputs,
        rate_hz: float | None,
        aspect: str | float | None,
        out: Path | None = None,
    ) -> None:
        self._lines, self._zones = (
            tuple(map(checked_line, _listed(lines))),
            tuple(map(as_zone, _listed(zones))),
        )
        _check_choices(detector, detections, model, learn_s, alarms=alarms)
        if ((one_way := tuple(_listed(one_way))) or loiter_s is not None) and not alarms:
            raise UsageError("Loitering and one-way lines raise alarms, which are turned off.")
        if outputs.crossings and not self._lines:
            raise UsageError("Crossings are of lines. Give one or more.")
        if detections or any(outputs):
            _check_one_recording(sources)
        if _is_one_video(sources):  # Among several, it is only that input that fails.
            self._misplaced = UsageError
        named = (*sources, model, detector, detections)
        self.inputs = [Path(each) for each in named if isinstance(each, str | os.PathLike)]
        outputs.check(self.inputs, out)
        chosen = chosen_model(model, None, default_method("video", tracks=True))
        check_command(method := find_method(chosen.method), "watch")
        listed = read_detections(Path(detections)) if detections else {}
        options = method.chosen_options(
            detector=partial(ListedDetector, listed) if listed else detector_factory(detector),
            lines=self._lines,
            zones=self._zones,
            alarms=alarms,
            learn_s=learn_s,
            loiter_s=loiter_s,
            one_way=one_way,
            rate_hz=rate_hz,
            aspect=aspect,
            keep_pictures=outputs.film is not None,
        )
        super().__init__(chosen, options, every_s=0)
        self._outputs, self._alarms, self._last_listed = outputs, alarms, max(listed, default=-1)
        self.columns = (
            *COLUMNS,
            *("entered", "exited", "entered_range", "exited_range") * bool(self._lines),
            *("zones",) * bool(self._zones),
            *("events",) * alarms,
        )

    def records(self, source: Source) -> Iterator[Moment]:
        is_scored, number = False, 0
        with ExitStack() as files:
            tracks, crossings, mp4 = (
                p and files.enter_context(replacing(p)) for p in self._outputs
            )
            film = files.enter_context(Film(mp4, self._lines, self._zones)) if mp4 else None
            if crossings:
                crossings.write(CROSSINGS_HEADER.encode())
            for number, result in enumerate(self.results(source)):
                moment = _moment(result, str(source), number)
                if crossings:
                    rows = (
                        f"{c.time_s},{c.line},{c.direction},{c.track}\r\n" for c in result.crossings
                    )
                    crossings.write("".join(rows).encode())
                if tracks:
                    rows = (track_line(number, t.id, t.box, t.score) for t in moment.tracks)
                    tracks.write("".join(rows).encode())
                if film:
                    film.add(result.sample, moment)
                is_scored |= moment.score is not None
                yield moment
        if self._alarms and not is_scored:
            log.warning("%s ended before anything could be judged, so it raised no alarm.", source)
        if self._last_listed > number:
            lengths = number + 1, self._last_listed + 1
            log.warning("%s has %d frames, but the detections run to %d.", source, *lengths)


def _moment(result: Result[Frame], source: str, number: int) -> Moment:
    """Returns the public view of a result."""
    alarm, totals = result.alarm, result.totals
    return Moment(
        source=source,
        frame=number,
        time_s=result.sample.time_s,
        count=result.count,
        low=result.low,
        high=result.high,
        score=round(alarm.score, 4) if alarm else None,
        abnormal=bool(alarm and alarm.abnormal),
        where=alarm.where if alarm else None,
        tracks=result.tracks,
        flags=result.flags,
        entered=tuple(line.entered for line in totals) or None,
        exited=tuple(line.exited for line in totals) or None,
        entered_range=tuple(line.entered_range for line in totals) or None,
        exited_range=tuple(line.exited_range for line in totals) or None,
        crossings=result.crossings if totals else None,
        zones=tuple(zone.people.count for zone in result.zones) or None,
        events=result.events,
    )


def _as_videos(video: object, rate_hz: float | None) -> list[Source]:
    is_one = isinstance(video, str | os.PathLike)
    if not is_one and not isinstance(video, Iterable):
        raise UsageError(f"Give a video, or its frames and rate_hz, not a {type(video).__name__}.")
    rest: Iterator[Any] = iter([video] if is_one else video)  # type: ignore[call-overload]
    if not (first := list(islice(rest, 1))):
        raise UsageError("There is nothing to watch: no video or frame was given.")
    if isinstance(first[0], str | os.PathLike):
        return as_sources([*first, *rest])
    if not isinstance(rate_hz, Real) or not 0 < float(rate_hz) < math.inf:
        raise UsageError(
            f"Frames need rate_hz, their number a second, above 0 and not {rate_hz!r}."
        )
    return [InMemory("frames", "video", timed_frames(chain(first, rest), float(rate_hz)))]


def _check_choices(
    detector: object, detections: object, model: object, learn_s: float | None, *, alarms: bool
) -> None:
    if detector is not None and detections is not None:
        raise UsageError("Give a detector or a file of detections, not both.")
    if learn_s is not None and model is not None:
        raise UsageError("Give a model or a time to learn for, not both: a model has learnt.")
    if not alarms and (learn_s is not None or model is not None):
        raise UsageError("A model and a time to learn for are for alarms, which are turned off.")


def _listed(given: Any) -> list[Any]:
    """Returns lines or zones as a list, given none, one `Zone` or several."""
    return [*given] if isinstance(given, Iterable) else [] if given is None else [given]


def _is_one_video(sources: Sequence[Source]) -> bool:
    is_folder = isinstance(sources[0], Path) and os.path.isdir(sources[0])  # noqa: PTH112
    return len(sources) == 1 and not is_folder


def _check_one_recording(sources: Sequence[Source]) -> None:
    if any(isinstance(each, Address) for each in sources):
        raise UsageError(
            "Detections, tracks, crossings and drawings are for files, not for a live camera."
        )
    if not _is_one_video(sources):
        raise UsageError("Detections, tracks, crossings and drawings are of one video. Give one.")
