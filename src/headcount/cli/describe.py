"""`headcount describe` shows where a picture's crowd is, and how dense."""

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
from headcount.cli.output import JsonOption, Table, print_record
from headcount.core.records import Description
from headcount.core.sources import as_input


def describe(
    inputs: Annotated[list[str], typer.Argument(help="Photos, videos, or folders of them.")],
    model: Annotated[Path | None, typer.Option(help="From `headcount train crowd`.")] = None,
    every_s: EveryOption = 1,
    masks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a PNG for each, with 255 for crowd.")
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each with its regions coloured.")
    ] = None,
    texture: Annotated[
        bool, typer.Option("--texture", help="Use Gabor filters and SVMs in place of the network.")
    ] = False,
    out: OutOption = None,
    resume: ResumeOption = False,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show where the crowd is in a picture, how dense it is, and words for it."""
    from headcount.jobs.describing import Describing

    header = "time (s)", "crowd", "density", "regions", "source and words"
    table = Table("{:>8}  {:>5}  {:<7}  {:>7}  {}", *header)

    def show_row(found: Description) -> None:
        numbers = f"{found.time_s:.2f}", f"{found.crowd_share:.0%}"
        notes = "  ".join([found.source, *found.keywords, *found.flags])
        table.add(*numbers, found.density, len(found.regions), notes)

    given, show = [as_input(each) for each in inputs], print_record if as_json else show_row
    job = Describing(given, model, every_s=every_s, masks=masks, draw=draw, texture=texture)
    Batch(out, resume, jobs, scheduler).run(job, given, also_read=[model], show=show)
