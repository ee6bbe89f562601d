"""Warnings and errors, on standard error."""

import logging
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from headcount.core import progress
from headcount.core.errors import HeadcountError, UsageError

REPEAT_S = 600
Named = TypeVar("Named")
Result = TypeVar("Result")


def complain(error: Exception) -> None:
    print(f"Error: {printable(str(error))}", file=sys.stderr)


def despite_failure(
    source: Named, results: Iterable[Result], failed: list[Named]
) -> Iterator[Result]:
    """One bad input is reported and added to `failed`, and does not stop the others."""
    try:
        yield from results
    except UsageError:
        raise
    except HeadcountError as error:
        complain(error)
        failed.append(source)


def printable(text: str) -> str:
    """Users' text cannot steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class _Warnings(logging.Handler):
    """Says each thing once in a while, though training may read a file many times."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._said_s: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        while self._said_s and record.created - next(iter(self._said_s.values())) > REPEAT_S:
            del self._said_s[next(iter(self._said_s))]
        if (message := record.getMessage()) not in self._said_s:
            self._said_s[message] = record.created
            with suppress(OSError):  # the log's own disk may be the one that is full
                print(f"Warning: {printable(message)}", file=sys.stderr)
                if record.exc_info:
                    traceback.print_exception(record.exc_info[1])


@contextmanager
def terminal() -> Iterator[None]:
    log, handler = logging.getLogger("headcount"), _Warnings()
    bars = None
    if sys.stderr.isatty():
        from headcount.cli.bars import Bars  # Rich is slow to import

        bars = Bars()
    log.addHandler(handler)
    token = progress.display.set(bars)
    try:
        yield
    finally:
        progress.display.reset(token)
        log.removeHandler(handler)
        if bars:
            bars.shown.stop()
