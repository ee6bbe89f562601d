"""The `headcount` command."""

import io
import sys
from typing import Annotated

import typer

from headcount.cli import (
    count,
    demo,
    describe,
    evaluate,
    inspect,
    label,
    record,
    search,
    serve,
    simulate,
    train,
    watch,
)
from headcount.cli.terminal import complain, terminal
from headcount.core.errors import HeadcountError, UsageError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    demo.demo,
    count.count,
    describe.describe,
    watch.watch,
    search.search,
    train.train,
    evaluate.evaluate,
    inspect.inspect,
    record.record,
    label.label,
    simulate.simulate,
    serve.serve,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"headcount {version('headcount')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Count people from photos, video or WiFi, with an honest range. Start with: headcount demo"""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with terminal():
            app(arguments, prog_name="headcount")
    except HeadcountError as error:
        complain(error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
