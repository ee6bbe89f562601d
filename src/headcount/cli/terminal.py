"""This module prints warnings, errors and progress bars on standard error."""

import logging
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from headcount.core import progress
from headcount.core.errors import HeadcountError, UsageError

# The same warning is printed again only after this long, so that a lasting fault floods no log.
REPEAT_S = 600

SourceT = TypeVar("SourceT")
RecordT = TypeVar("RecordT")


def print_error(error: Exception) -> None:
    """Prints an error's message, with no traceback."""
    print(f"Error: {printable(str(error))}", file=sys.stderr)


def despite_failure(
    source: SourceT, results: Iterable[RecordT], failed: list[SourceT]
) -> Iterator[RecordT]:
    """Yields a source's results. If it fails, prints why and adds it to `failed`.

    One bad input thus does not stop the others. A wrong call does, since it would fail for all.
    """
    try:
        yield from results
    except UsageError:
        raise
    except HeadcountError as error:
        print_error(error)
        failed.append(source)


def printable(text: str) -> str:
    """Returns text with its control characters escaped, so that it cannot steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class _WarningPrinter(logging.Handler):
    """Prints each warning once in `REPEAT_S`, though training may read a file many times."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._printed_s: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        while self._printed_s and record.created - next(iter(self._printed_s.values())) > REPEAT_S:
            del self._printed_s[next(iter(self._printed_s))]
        if (message := record.getMessage()) not in self._printed_s:
            self._printed_s[message] = record.created
            with suppress(OSError):  # the log's own disk may be the one that is full
                print(f"Warning: {printable(message)}", file=sys.stderr)
                if record.exc_info:
                    traceback.print_exception(record.exc_info[1])


class _ProgressBars:
    """Shows one bar for each running loop. The display is live only while there is one."""

    def __init__(self) -> None:
        # Rich is slow to import, and a run with no terminal never needs it.
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

        self.shown = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )

    def __call__(self, items: Iterable[Any], doing: str, total: float | None) -> Iterator[Any]:
        task = self.shown.add_task(doing, total=total)
        self.shown.start()
        try:
            for item in items:
                yield item
                self.shown.advance(task)
        finally:
            self.shown.remove_task(task)
            if not self.shown.tasks:
                self.shown.stop()


@contextmanager
def terminal() -> Iterator[None]:
    """Shows the library's warnings while inside, and its progress if there is a terminal."""
    log, handler = logging.getLogger("headcount"), _WarningPrinter()
    bars = _ProgressBars() if sys.stderr.isatty() else None
    log.addHandler(handler)
    token = progress.display.set(bars)
    try:
        yield
    finally:
        progress.display.reset(token)
        log.removeHandler(handler)
        if bars:
            bars.shown.stop()
