"""This module gathers the subcommands into the `headcount` command."""

import errno
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import wraps
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from headcount.cli.loading import loading
from headcount.cli.terminal import print_error, terminal
from headcount.core.errors import HeadcountError, UsageError

if TYPE_CHECKING:
    from typer import Typer

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

HELP = "Count people from photos, video or WiFi, with an honest range. Start with: headcount demo"
# Each is a function in the module of the same name. --help lists them in this order.
COMMANDS = (
    "demo",
    "count",
    "describe",
    "watch",
    "search",
    "train",
    "evaluate",
    "inspect",
    "convert",
    "record",
    "label",
    "simulate",
    "serve",
    "report",
    "backup",
)


def build_app(
    commands: Sequence[str] = COMMANDS, *, on_parsed: Callable[[], None] = lambda: None
) -> "Typer":
    """Imports the commands of these names, and returns the application that has them.

    `on_parsed` is called once a command's arguments are parsed, just before it runs.
    """
    import typer  # It is imported here so that `main` can pause the garbage collector first.

    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)

    def show_version(asked: bool) -> None:
        if asked:
            from importlib.metadata import version

            print(f"headcount {version('headcount')}")
            raise typer.Exit

    option = typer.Option("--version", callback=show_version, help="Show the version and exit.")

    @app.callback(help=HELP)
    def root(version: Annotated[bool, option] = False) -> None: ...

    def add(command: Callable[..., None]) -> None:
        @app.command()
        @wraps(command)
        def run(**arguments: object) -> None:
            on_parsed()
            command(**arguments)

    for name in commands:
        add(getattr(import_module(f"headcount.cli.{name}"), name))
    return app


def main(arguments: list[str] | None = None) -> None:
    """Runs the command line. It exits with 1 if an input failed, and 2 if the call was wrong."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Each command costs an import and a parser, so a call of one loads no other.
    first = (sys.argv[1:] if arguments is None else arguments)[:1]
    commands = [name for name in first if name in COMMANDS] or COMMANDS
    try:
        with terminal(), ExitStack() as starting:
            starting.enter_context(loading())  # Typer loads much of itself only as it parses.
            build_app(commands, on_parsed=starting.close)(arguments, prog_name="headcount")
    except OSError as error:
        if error.errno not in FULL_DISK:
            raise
        # Python would fail again as it flushes standard output at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        with suppress(OSError):
            print_error(HeadcountError(f"The output cannot be written: {error.strerror}."))
        sys.exit(1)
    except HeadcountError as error:
        print_error(error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
