from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from headcount.cli.output import JsonOption, ReadingTable, print_json, reading_csv
from headcount.cli.terminal import complain
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import check_writable
from headcount.core.progress import track
from headcount.core.readings import json_fields
from headcount.methods import METHODS

Result = TypeVar("Result")


def count(
    inputs: Annotated[list[Path], typer.Argument(help="Captures, or folders of them.")],
    model: Annotated[Path | None, typer.Option(help="A model from `headcount train`.")] = None,
    method: Annotated[str | None, typer.Option(help=f"One of: {', '.join(METHODS)}.")] = None,
    out: Annotated[Path | None, typer.Option(help="Also write the readings as CSV.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Count the people in every 4 s of a capture."""
    from headcount.jobs import counting
    from headcount.jobs.inputs import files_in
    from headcount.jobs.models import chosen_model

    chosen = chosen_model(model, method)
    failed: list[Path] = []
    kind = METHODS[chosen.method].reads
    files = list(_despite_failures(inputs, lambda source: files_in(source, kind), failed))
    if out:
        check_writable(out, inputs=[*files, *filter(None, [model])])
    readings = _despite_failures(
        track(files, "Counting"), lambda path: counting.count(path, model=chosen), failed
    )
    table, replaces_a_file, any_read = ReadingTable(), out and out.exists(), False
    with reading_csv(out) if out else nullcontext() as sheet:
        for reading in readings:
            any_read = True
            if as_json:
                print_json(json_fields(reading))
            else:
                table.show(reading)
            if sheet:
                sheet.add(reading)
        if out and failed and (replaces_a_file or not any_read):
            raise HeadcountError(f"{out} was left as it was, because an input failed.")
    if failed:
        raise typer.Exit(1)


def _despite_failures(
    paths: Iterable[Path], work: Callable[[Path], Iterable[Result]], failed: list[Path]
) -> Iterator[Result]:
    for path in paths:
        try:
            yield from work(path)
        except UsageError:
            raise
        except HeadcountError as error:
            complain(error)
            failed.append(path)
