"""`headcount search` finds photos by keyword or by example."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from headcount.cli.output import JsonOption, Table, print_record
from headcount.cli.terminal import print_error


def search(
    folder: Annotated[Path, typer.Argument(help="A folder of photos.")],
    keyword: Annotated[
        str | None, typer.Option(help="A word that `describe` gives, or a class of density.")
    ] = None,
    like: Annotated[Path | None, typer.Option(help="A photo to find others like.")] = None,
    model: Annotated[Path | None, typer.Option(help="From `headcount train crowd`.")] = None,
    top: Annotated[int | None, typer.Option(min=1, help="Show only this many hits.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Find photos by keyword or by example, the best first."""
    from headcount.jobs import searching

    hits, errors = searching.hits_and_errors(folder, keyword=keyword, like=like, model=model)
    table = Table("{:>5}  {:>5}  {}", "rank", "score", "photo")
    for hit in hits[:top]:
        if as_json:
            print_record(hit)
        else:
            table.add(hit.rank, f"{hit.score:.2f}", hit.source)
    if not hits:
        print("No photo matches.", file=sys.stderr)
    for error in errors:
        print_error(error)
    if errors:
        raise typer.Exit(1)
