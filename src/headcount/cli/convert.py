"""`headcount convert` writes a capture as arrays."""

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


def convert(
    capture: Annotated[Path, typer.Argument(help="A capture, in any format that Headcount reads.")],
    out: Annotated[Path, typer.Option(metavar="FILE.npz|FILE.mat|FILE.csv", help="The arrays.")],
    transmitter: TransmitterOption = None,
    rate_hz: RateOption = None,
    array: ArrayOption = None,
    axes: AxesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a WiFi capture as arrays, with its times and metadata."""
    from headcount.jobs import converting

    written = converting.convert(
        capture, out, transmitter=transmitter, rate_hz=rate_hz, array=array, axes=axes
    )
    print_fields(written, as_json=as_json)
