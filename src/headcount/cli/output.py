"""This module prints results on standard output, as tables or as JSON."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from headcount.cli.terminal import printable
from headcount.core.records import json_fields

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
TransmitterOption = Annotated[
    str | None, typer.Option(metavar="MAC", help="Use only this transmitter's packets.")
]
RateOption = Annotated[
    float | None, typer.Option(help="Packets or frames a second, for a file that has no clock.")
]
AspectOption = Annotated[
    str | None, typer.Option(metavar="W:H", help="The true shape of a picture that is squeezed.")
]
ArrayOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which of a file's arrays holds the CSI.")
]
AxesOption = Annotated[
    str | None,
    typer.Option(metavar="packet,rx,tx,subcarrier", help="The axes of an array of CSI, in turn."),
]


def numbers_in(typed: str) -> list[Any]:
    """Splits a line's or a zone's numbers as people type them. The job checks what they are."""
    return re.findall(r"[^\s,;()\[\]]+", typed)


def print_record(record: object) -> None:
    """Prints a result as one line of JSON."""
    print_json(json_fields(record))


def print_json(fields: Mapping[str, Any]) -> None:
    """Prints one line of JSON, and flushes it for whoever reads the pipe."""
    print(json.dumps(fields), flush=True)


def print_fields(fields: Mapping[str, Any], *, as_json: bool) -> None:
    """Prints names beside their values, a line for each, or all as one line of JSON."""
    if as_json:
        print_json(fields)
        return
    width = max(map(len, fields))
    for name, value in fields.items():
        is_table = isinstance(value, list) and value and isinstance(value[0], Mapping)
        for number, row in enumerate(value if is_table else [value]):
            print(printable(f"{'' if number else name:<{width}}  {as_words(row)}"), flush=True)


def as_words(value: object, between: str = ", ") -> str:
    """Returns a value as plain text, with `between` between the items of a list."""
    if isinstance(value, Mapping):
        return ", ".join(f"{name}: {as_words(part, ' ')}" for name, part in value.items())
    if isinstance(value, list):
        between = " " if value and str(value[0]).endswith(".") else between
        return between.join(as_words(part, " ") for part in value).strip()
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)


class Table:
    """Prints columns of fixed width, so that each row can be shown as soon as it is known."""

    def __init__(self, layout: str, *header: str) -> None:
        self._layout, self._pending_rows = layout, [header]

    def add(self, *cells: object) -> None:
        """Prints a row, with the header before the first."""
        for row in (*self._pending_rows, cells):
            print(printable(self._layout.format(*row).rstrip()), flush=True)
        self._pending_rows = []
