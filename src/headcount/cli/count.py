"""`headcount count` counts the people in photos, videos, captures or a live source."""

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
from headcount.cli.output import (
    ArrayOption,
    AspectOption,
    AxesOption,
    JsonOption,
    RateOption,
    TransmitterOption,
    numbers_in,
    print_record,
)
from headcount.cli.readings import shown_readings
from headcount.core.errors import UsageError
from headcount.core.sources import Address, as_input


def count(
    inputs: Annotated[
        list[str],
        typer.Argument(help="Photos, videos, WiFi captures, folders of them, or a live address."),
    ],
    model: Annotated[Path | None, typer.Option(help="A model from `headcount train`.")] = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="A shipped model: heads, people or faces; wifi, wifi-presence or wifi-seated."
        ),
    ] = None,
    every_s: EveryOption = 1,
    zone: Annotated[
        list[str] | None,
        typer.Option(metavar="X1,Y1,X2,Y2,X3,Y3,...", help="Count only inside this polygon."),
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each picture with what was found.")
    ] = None,
    transmitter: TransmitterOption = None,
    rate_hz: RateOption = None,
    array: ArrayOption = None,
    axes: AxesOption = None,
    aspect: AspectOption = None,
    divergence: Annotated[
        str | None,
        typer.Option(help="For wifi-seated: kl, jensen-shannon, total-variation or bhattacharyya."),
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="An option of a method from another package."),
    ] = None,
    out: OutOption = None,
    resume: ResumeOption = False,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Count the people in a photo, a video, or a WiFi signal."""
    if zone and len(zone) > 1:
        raise UsageError("count takes one --zone. For several, use: headcount watch")
    if wrong := [each for each in option or () if "=" not in each]:
        raise UsageError(f"Write an option as NAME=VALUE, not {wrong[0]!r}.")
    with loading():
        from headcount.core.method import Quantity
        from headcount.jobs.counting import Counting, counting_model

        given = [as_input(each) for each in inputs]
        chosen = counting_model(given, model, method)
    job = Counting(
        given,
        chosen,
        every_s=every_s,
        zone=numbers_in(zone[0]) if zone else None,
        draw=draw,
        typed=dict(each.split("=", 1) for each in option or ()),
        transmitter=transmitter,
        rate_hz=rate_hz,
        array=array,
        axes=axes,
        aspect=aspect,
        divergence=divergence,
    )
    batch = Batch(out, resume, jobs, scheduler)
    if as_json:
        batch.run(job, given, also_read=[model], show=print_record)
        return
    is_live = any(isinstance(each, Address) for each in given)
    of_presence, caution = Quantity.PRESENCE in job.method.gives, job.method.caution
    with shown_readings(of_presence=of_presence, caution=caution, is_live=is_live) as show:
        batch.run(job, given, also_read=[model], show=show)
