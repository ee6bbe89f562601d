"""This module is the `watch` command."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from headcount.cli.batch import Batch, JobsOption, OutOption, ResumeOption, SchedulerOption
from headcount.cli.loading import loading
from headcount.cli.output import (
    AspectOption,
    JsonOption,
    RateOption,
    Table,
    numbers_in,
    print_record,
)
from headcount.core.records import Flag, Moment
from headcount.core.sources import as_input
from headcount.jobs.events import Episode, EventLog


def watch(
    video: Annotated[
        list[str],
        typer.Argument(help="Videos of a fixed camera, folders of them, or a live address."),
    ],
    detector: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="people (the default), motion, heads, faces, a model or an ONNX file.",
        ),
    ] = None,
    line: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X1,Y1,X2,Y2",
            help="Count those who cross it. Drawn downwards, left to right is an entry.",
        ),
    ] = None,
    zone: Annotated[
        list[str] | None,
        typer.Option(metavar="X1,Y1,X2,Y2,X3,Y3,...", help="Count those who stand inside it."),
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A novelty or behaviour model.")] = None,
    learn_s: Annotated[
        float | None,
        typer.Option(help="Take this much of the start as normal, and flag what is faster."),
    ] = None,
    no_alarms: Annotated[
        bool, typer.Option("--no-alarms", help="Only track and count, which costs less.")
    ] = False,
    loiter_s: Annotated[
        float | None, typer.Option(help="Flag anyone who stays in a zone for longer.")
    ] = None,
    one_way: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Flag anyone who exits over line N.")
    ] = None,
    detections: Annotated[
        Path | None, typer.Option(help="Track these boxes, in MOTChallenge text.")
    ] = None,
    tracks: Annotated[Path | None, typer.Option(help="Write MOTChallenge text.")] = None,
    crossings: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write a row for each crossing.")
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="FILE.mp4", help="Write the video with what was found.")
    ] = None,
    rate_hz: RateOption = None,
    aspect: AspectOption = None,
    out: OutOption = None,
    resume: ResumeOption = False,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Follow each person in a video, count line crossings, and flag abnormal movement."""
    given = [as_input(each) for each in video]
    with loading():
        from headcount.jobs.watching import Outputs, Watching

        job = Watching(
            given,
            detector=detector,
            lines=[numbers_in(each) for each in line or ()],
            zones=[numbers_in(each) for each in zone or ()],
            model=model,
            learn_s=learn_s,
            alarms=not no_alarms,
            loiter_s=loiter_s,
            one_way=one_way or (),
            detections=detections,
            outputs=Outputs(tracks, crossings, draw),
            rate_hz=rate_hz,
            aspect=aspect,
            out=out,
        )
    table = EventTable(names_sources=len(given) > 1 or any(map(os.path.isdir, video)))
    try:
        show = print_record if as_json else table.show
        Batch(out, resume, jobs, scheduler).run(job, given, also_read=job.inputs, show=show)
    finally:
        table.finish()


class EventTable:
    """Shows each video's events as they end, and then its totals."""

    def __init__(self, *, names_sources: bool) -> None:
        self._table = Table("{:>8}  {:>8}  {}", "from (s)", "to (s)", "event")
        self._names_sources, self._log, self._was_silent = names_sources, EventLog(), False

    def show(self, moment: Moment) -> None:
        if moment.frame == 0:
            self.finish()
            if self._names_sources:
                self._table.add("", "", moment.source)
        # A camera that stays dead would otherwise show nothing, since its event never ends.
        if (is_silent := Flag.NO_SIGNAL in moment.flags) and not self._was_silent:
            self._table.add(f"{moment.time_s:.1f}", "", "no_signal: the camera gives no picture")
        self._was_silent = is_silent
        self._add(self._log.add(moment))

    def finish(self) -> None:
        self._add(self._log.finish())
        self._log = EventLog()

    def _add(self, events: Iterable[Episode]) -> None:
        for event in events:
            self._table.add(f"{event.start_s:.1f}", f"{event.end_s:.1f}", event.what)
