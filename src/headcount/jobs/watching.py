import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import cast

from headcount.camera.alarms import AlarmMethod
from headcount.camera.frames import frames_of
from headcount.camera.novelty import self_taught_alarms
from headcount.camera.tracking.mot import read_detections, track_line
from headcount.camera.videos import read_video
from headcount.camera.watcher import Line, Moment, moments
from headcount.core.addresses import Address, as_input
from headcount.core.errors import UsageError
from headcount.core.files import PathLike, check_writable, replacing
from headcount.core.model import Model
from headcount.jobs.models import chosen_model
from headcount.methods import check_command, find_method
from headcount.reports.film import Film

log = logging.getLogger(__name__)


def watch(
    video: PathLike,
    *,
    model: Model | PathLike | None = None,
    learn_s: float | None = None,
    lines: Iterable[Sequence[float]] = (),
    detections: PathLike | None = None,
    tracks: PathLike | None = None,
    draw: PathLike | None = None,
) -> Iterator[Moment]:
    """One moment for each frame: who is there, who has crossed each line, and how strange it is.

    Without a `model`, what is usual is learnt from the first `learn_s`, or from the first 10 s of
    movement. Each line is (x1, y1, x2, y2). `detections` and `tracks` name MOTChallenge text to
    read and to write, and `draw` an MP4. Files are written once the last moment has been taken.

    >>> alarms = [m.time_s for m in watch("street.mp4") if m.abnormal]  # doctest: +SKIP
    """
    source, checked = as_input(video), [_checked(line) for line in lines]
    if learn_s is not None and model is not None:
        raise UsageError("Give a model or a time to learn for, not both: a model has learnt.")
    if learn_s is not None and not 0 < learn_s < math.inf:
        raise UsageError(f"The time to learn for must be above 0 s, not {learn_s}.")
    inputs = [Path(p) for p in (video, model, detections) if p and not isinstance(p, Model)]
    tracks_path, film_path = (Path(each) if each else None for each in (tracks, draw))
    if film_path and (film_path.suffix.lower() != ".mp4" or film_path == tracks_path):
        raise UsageError(f"{film_path} must end in .mp4, and be a file of its own.")
    for output in filter(None, (tracks_path, film_path)):
        check_writable(output, inputs=inputs)

    judge = partial(self_taught_alarms, learn_s=learn_s)
    if model is not None:
        chosen = chosen_model(model, None)
        check_command(chosen.method, "watch")
        judge = partial(cast(AlarmMethod, find_method(chosen.method)).alarms, model=chosen)
    if isinstance(source, Address):
        if detections or tracks or draw:
            raise UsageError(
                "Detections, tracks and drawings are for files, not for a live camera."
            )
        frames = (frame for frame in frames_of(source, every_s=0) if not frame.missing)
        return moments(frames, judge, lines=checked)
    given = read_detections(Path(detections)) if detections else None
    seen = moments(read_video(source), judge, lines=checked, detections=given)
    last_given = max(given) if given else 0
    return _written(
        _with_warnings(seen, source, last_given), source, checked, tracks_path, film_path
    )


def _checked(line: Sequence[float]) -> Line:
    try:
        x1, y1, x2, y2 = map(float, line)
    except (TypeError, ValueError):
        x1 = y1 = x2 = y2 = math.nan
    if not 0 < math.hypot(x2 - x1, y2 - y1) < math.inf:
        raise UsageError(f"A line is two different points in pixels, X1,Y1,X2,Y2, not {line!r}.")
    return x1, y1, x2, y2


def _with_warnings(seen: Iterable[Moment], video: Path, last_given: int) -> Iterator[Moment]:
    frames, judged = 0, False
    for moment in seen:
        frames, judged = frames + 1, judged or moment.score is not None
        yield moment
    if not judged:
        log.warning("%s ended before anything could be judged, so it raised no alarm.", video)
    if last_given >= frames:
        log.warning(
            "%s has %d frames, but the detections run to %d.", video, frames, last_given + 1
        )


def _written(
    seen: Iterable[Moment], video: Path, lines: list[Line], tracks: Path | None, draw: Path | None
) -> Iterator[Moment]:
    with ExitStack() as outputs:
        text = outputs.enter_context(replacing(tracks)) if tracks else None
        film = outputs.enter_context(Film(outputs.enter_context(replacing(draw)))) if draw else None
        # The analysis reads ahead on small copies, so the full frames are decoded again.
        frames = read_video(video)
        for moment in seen:
            if text:
                rows = (track_line(moment.frame, t.id, t.box, t.score) for t in moment.tracks)
                text.write("".join(rows).encode())
            if film:
                film.add(next(frames), moment, lines)
            yield moment
