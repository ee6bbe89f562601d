from pathlib import Path
from typing import Annotated

import typer

from headcount.cli.batch import (
    Batch,
    EveryOption,
    JobsOption,
    OutOption,
    ResumeOption,
    SchedulerOption,
)
from headcount.cli.loading import loading
from headcount.cli.output import JsonOption, ReadingTable, TransmitterOption, print_record
from headcount.core.addresses import as_inputs

COLUMNS = ("source", "time_s", "taken_at", "method", "count", "low", "high", "flags", "activity")


def count(
    inputs: Annotated[
        list[str],
        typer.Argument(help="Photos, videos, WiFi captures, folders of them, or a live address."),
    ],
    model: Annotated[Path | None, typer.Option(help="A model from `headcount train`.")] = None,
    method: Annotated[
        str | None, typer.Option(help="A shipped model: heads (the default), faces or wifi-seated.")
    ] = None,
    every_s: EveryOption = 1,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each picture with what was found.")
    ] = None,
    transmitter: TransmitterOption = None,
    divergence: Annotated[
        str | None,
        typer.Option(help="For wifi-seated: kl, jensen-shannon, total-variation or bhattacharyya."),
    ] = None,
    out: OutOption = None,
    resume: ResumeOption = False,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Count the people in a photo, a video, or every 4 s of a WiFi signal."""
    with loading():
        from headcount.jobs.counting import Counting, counting_model
        from headcount.jobs.models import with_settings

        given = as_inputs(inputs)
        chosen = counting_model(given, model, method)
    chosen = with_settings(chosen, transmitter=transmitter, divergence=divergence)
    job = Counting(given, chosen, every_s=every_s, draw=draw)
    show = print_record if as_json else ReadingTable().show
    Batch(out, resume, jobs, scheduler).run(job, given, model=model, columns=COLUMNS, show=show)
