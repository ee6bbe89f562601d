"""`headcount backup` copies a site's database."""

from pathlib import Path
from typing import Annotated

import typer

from headcount.cli.output import JsonOption, print_fields


def backup(
    site: Annotated[Path, typer.Argument(help="A site file, in TOML.")],
    out: Annotated[Path, typer.Option(help="The copy to write.")],
    as_json: JsonOption = False,
) -> None:
    """Copy a site's database, even while the site runs."""
    from headcount.service.exports import write_backup

    print_fields(write_backup(site, out), as_json=as_json)
