"""`headcount report` writes a site's figures for a period."""

from pathlib import Path
from typing import Annotated

import typer

from headcount.cli.output import JsonOption, print_fields


def report(
    site: Annotated[Path, typer.Argument(help="A site file, in TOML.")],
    out: Annotated[Path, typer.Option(metavar="FILE.html|FILE.csv", help="The page or table.")],
    since: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="The first day; six before the last if unset."),
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="The last day, as 2026-12-30; today if unset."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a site's footfall, dwell and use of rooms, as a page or a table."""
    from headcount.service.exports import write_report

    print_fields(write_report(site, out, since, until), as_json=as_json)
