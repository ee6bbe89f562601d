"""`headcount inspect` shows what a capture or a model holds."""

from pathlib import Path
from typing import Annotated

import typer

from headcount.cli.output import (
    ArrayOption,
    AxesOption,
    JsonOption,
    RateOption,
    TransmitterOption,
    print_fields,
)


def inspect(
    file: Annotated[
        Path, typer.Argument(help="A capture, a model, or the name of a method that ships one.")
    ],
    plot: Annotated[
        Path | None, typer.Option(help="Draw a capture's amplitude, motion and spectrogram.")
    ] = None,
    transmitter: TransmitterOption = None,
    rate_hz: RateOption = None,
    array: ArrayOption = None,
    axes: AxesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a capture holds, or a model's card."""
    from headcount.jobs import inspecting

    found = inspecting.inspect(
        file, plot=plot, transmitter=transmitter, rate_hz=rate_hz, array=array, axes=axes
    )
    print_fields(found, as_json=as_json)
