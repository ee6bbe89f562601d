"""Results, on standard output or as CSV."""

import csv
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from headcount.cli.terminal import printable
from headcount.core.files import replacing
from headcount.core.readings import Reading, json_fields

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]

CSV_COLUMNS = (
    "source",
    "time_s",
    "taken_at",
    "method",
    "count",
    "low",
    "high",
    "flags",
    "activity",
)


def print_json(fields: Mapping[str, Any]) -> None:
    print(json.dumps(fields), flush=True)


def print_fields(fields: Mapping[str, Any], *, as_json: bool) -> None:
    if as_json:
        print_json(fields)
        return
    width = max(map(len, fields))
    for name, value in fields.items():
        print(printable(f"{name:<{width}}  {_as_words(value)}"))


def _as_words(value: object, between: str = ", ") -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name}: {_as_words(part, ' ')}" for name, part in value.items())
    if isinstance(value, list):
        return between.join(_as_words(part, " ") for part in value).strip()
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)


def range_text(reading: Reading) -> str:
    return "" if reading.count is None else f"{reading.low} to {reading.high}"


class ReadingTable:
    """Columns of fixed width, so that each row can be shown as soon as it is known."""

    ROW = "{:>8}  {:>7}  {:<12}  {}"

    def __init__(self) -> None:
        self._source: str | None = None

    def show(self, reading: Reading) -> None:
        if reading.source != self._source:
            print(("" if self._source is None else "\n") + printable(reading.source))
            print(self.ROW.format("time (s)", "people", "90% range", "notes"))
            self._source = reading.source
        people = "unknown" if reading.count is None else reading.count
        notes = ", ".join(filter(None, [reading.activity, *reading.flags]))
        row = self.ROW.format(f"{reading.time_s:.1f}", people, range_text(reading), notes)
        print(printable(row.rstrip()), flush=True)


class ReadingCsv:
    def __init__(self, file: io.TextIOBase) -> None:
        self._writer = csv.DictWriter(file, CSV_COLUMNS, extrasaction="ignore")
        self._writer.writeheader()

    def add(self, reading: Reading) -> None:
        fields = json_fields(reading) | {"flags": " ".join(reading.flags)}
        self._writer.writerow({name: _never_a_formula(value) for name, value in fields.items()})


def _never_a_formula(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


@contextmanager
def reading_csv(path: Path) -> Iterator[ReadingCsv]:
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="", write_through=True)
        try:
            yield ReadingCsv(text)
        finally:
            text.detach()
