"""`headcount label` labels a capture from a video of the same room."""

from pathlib import Path
from typing import Annotated

import typer

from headcount.cli.output import JsonOption, TransmitterOption, print_fields


def label(
    capture: Annotated[Path, typer.Argument(help="A WiFi capture.")],
    video: Annotated[Path, typer.Option(help="A video of the same room and time.")],
    out: Annotated[Path, typer.Option(help="A new labels file.")],
    offset_s: Annotated[
        float | None,
        typer.Option(help="The capture's time at the video's start. Without it, it is found."),
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A heads or faces model.")] = None,
    report: Annotated[
        Path | None, typer.Option(help="The page to check; by default, beside the labels.")
    ] = None,
    transmitter: TransmitterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let a camera label a WiFi capture, for `train wifi`."""
    from headcount.jobs import labelling

    found = labelling.label(
        capture, video, out, offset_s=offset_s, model=model, report=report, transmitter=transmitter
    )
    print_fields(found, as_json=as_json)
