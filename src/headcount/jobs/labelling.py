"""A labels file for a capture, from a video of the same time."""

import csv
import io
import logging
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from headcount.camera.frame import Frame
from headcount.camera.occupancy import Occupancy, occupancy
from headcount.camera.videos import created_s, read_video
from headcount.combine.alignment import LEAST_OVERLAP_S, STEP_S, Alignment, align
from headcount.combine.spans import Span, seconds_by_count, steady_spans, what_to_record
from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike, replacing
from headcount.core.labels import MODEL_LABELLED, name_from
from headcount.core.model import Model
from headcount.core.records import Count, Flag, as_a_teacher
from headcount.core.tables import as_text
from headcount.jobs.models import chosen_model
from headcount.jobs.outputs import check_output
from headcount.methods import command_for, default_method, find_method
from headcount.reports.teaching import write_check
from headcount.wifi.activity import activity_levels
from headcount.wifi.formats import started_s
from headcount.wifi.selection import StreamSelector
from headcount.wifi.sources import windows_of

# The offset is first sought within this many seconds of what the files' wall clocks say.
WALL_CLOCK_SLACK_S = 120

log = logging.getLogger(__name__)


def label(
    capture: PathLike,
    video: PathLike,
    out: PathLike,
    *,
    offset_s: float | None = None,
    model: Model | PathLike | None = None,
    report: PathLike | None = None,
    transmitter: str | None = None,
) -> dict[str, Any]:
    """Lets a camera label a WiFi capture, for `train`, and returns a summary of the labels.

    Args:
        capture: The capture's file.
        video: A video of the same room and time.
        out: A new labels file. Its rows say that they are model-labelled.
        offset_s: The capture's time at the video's start. By default it is found.
        model: The model that counts the video's frames, or its file. By default it is `heads`.
        report: An HTML page on which to check the labels. By default it is beside them.
        transmitter: Uses only the packets of this MAC address.

    Example:
        >>> summary = headcount.label("day.dat", "day.mp4", "day.csv")
        >>> list(summary["seconds_by_count"])
        ['0', '1', '2']
    """
    capture, video, out = Path(capture), Path(video), Path(out)
    teacher = chosen_model(model, None, default_method("photo"))
    method = find_method(teacher.method)
    if "photo" not in method.reads or command_for(method) != "count":
        raise UsageError(f"{model} is a {teacher.method} model. A teacher counts photos.")
    if offset_s is not None and not math.isfinite(offset_s):
        raise UsageError(f"The offset must be a number of seconds, not {offset_s}.")
    stored = [] if model is None or isinstance(model, Model) else [Path(model)]
    page = _checked_outputs(out, Path(report) if report else None, [capture, video, *stored])
    radio = activity_levels(windows_of(capture, StreamSelector(transmitter)), STEP_S)
    seen = _watched(video, teacher)
    clock = (
        Alignment(offset_s) if offset_s is not None else _found_clock(capture, video, radio, seen)
    )
    capture_s, video_s = len(radio) * STEP_S, len(seen.counts) * STEP_S
    if not -video_s < clock.offset_s < capture_s:
        raise HeadcountError(
            f"At an offset of {clock.offset_s:g} s, {capture} ({capture_s:.0f} s) and {video} "
            f"({video_s:.0f} s) do not overlap. Check --offset-s."
        )
    spans = list(steady_spans(seen, clock, capture_s - 0.1))
    if len(seconds := seconds_by_count(spans)) < 2:
        raise HeadcountError(
            f"While {capture} and {video} overlap, the count never changes from one steady value "
            "to another. Record each count, the empty room too, for a minute or more."
        )
    _write_labels(out, name_from(out, capture), spans, teacher, transmitter)
    write_check(page, f"{capture.name} and {video.name}", radio, seen, clock, spans)
    return {
        "labels": str(out),
        "report": str(page),
        "offset_s": round(clock.offset_s, 2),
        "drift_ppm": round(1e6 * clock.drift),
        "certainty": None if offset_s is not None else round(clock.certainty, 2),
        "spans": len(spans),
        "seconds_by_count": {str(count): seconds[count] for count in sorted(seconds)},
        "to_record": what_to_record(seconds),
    }


def _checked_outputs(out: Path, report: Path | None, inputs: list[Path]) -> Path:
    """Checks that the labels and their page can be written, and returns the page's path."""
    if os.path.lexists(out):
        raise HeadcountError(f"{out} exists, and labels are never overwritten. Give another name.")
    page = report or out.with_name(f"{out.name}.html")
    if page.resolve() == out.resolve() or page.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{page} must end in .html, and be a file of its own.")
    check_output(out, "table", inputs=inputs)
    check_output(page, "web page", inputs=inputs)
    return page


def _watched(video: Path, teacher: Model) -> Occupancy:
    """Returns a video's count over time, or raises an error if it has nothing to teach."""
    method, were_unfamiliar = find_method(teacher.method), list[bool]()

    def count_alone(frame: Frame) -> Count:
        # Frames are counted out of order, so none may be smoothed with another.
        [result] = method.start(teacher, method.chosen_options()).run([frame])
        people = result.counted.people
        were_unfamiliar.append(Flag.UNFAMILIAR in people.flags)
        return as_a_teacher(people)

    seen = occupancy(read_video(video, every_s=STEP_S), count_alone, STEP_S)
    counts = np.unique(seen.counts[np.isfinite(seen.counts)])
    if len(counts) == 0:
        raise HeadcountError(f"{video} is too dark or too distant to count. Film it again.")
    if len(counts) == 1:
        cause = (
            f"The count never changes from {counts[0]:.0f}" if counts[0] else "Nobody ever appears"
        )
        raise HeadcountError(
            f"{cause} in {video}, so it has nothing to teach. Film people coming and going."
        )
    if sum(were_unfamiliar) > len(were_unfamiliar) / 2:
        log.warning("%s is unlike what its counter was checked on. Check the labels' page.", video)
    return seen


def _found_clock(capture: Path, video: Path, radio: Floats, seen: Occupancy) -> Alignment:
    """Returns the alignment of a capture and a video, or raises an error if it is ambiguous.

    It looks first near what the wall clocks say. They may be wrong, and phones may stamp the end.
    """
    capture_s, video_s, apart = len(radio) * STEP_S, len(seen.counts) * STEP_S, ""
    if min(capture_s, video_s) < LEAST_OVERLAP_S:
        raise HeadcountError(
            f"{capture} and {video} must overlap by {LEAST_OVERLAP_S:g} s or more."
        )
    reaches_s = [(-math.inf, math.inf)]
    if (began_s := started_s(capture)) and (filmed_s := created_s(video)):
        guess_s = filmed_s - began_s
        reaches_s[:0] = [
            (at_s - WALL_CLOCK_SLACK_S, at_s + WALL_CLOCK_SLACK_S)
            for at_s in (guess_s, guess_s - video_s)
        ]
        if not -video_s < guess_s < capture_s + video_s:
            apart = f" Their wall clocks are {abs(guess_s) / 3600:.1f} hours apart."
    for between_s in reaches_s:
        if (clock := align(radio, seen.activity(), between_s=between_s)).is_sure:
            return clock
    raise HeadcountError(
        f"The offset between {capture} and {video} is ambiguous: they do not overlap, or too few "
        f"people come and go in both.{apart} If you know the capture's time at the video's start, "
        "give it with --offset-s."
    )


def _write_labels(
    out: Path, name: str, spans: list[Span], teacher: Model, transmitter: str | None
) -> None:
    """Writes a row for each span of the capture `name`, marked as model-labelled."""
    table = csv.writer(text := io.StringIO())
    chosen = {"transmitter": as_text(transmitter)} if transmitter else {}
    table.writerow(["file", *Span._fields, "labelled_by", *chosen])
    table.writerows(
        [name, *span, f"{MODEL_LABELLED} ({teacher.method})", *chosen.values()] for span in spans
    )
    with replacing(out) as file:
        file.write(text.getvalue().encode(errors="replace"))
