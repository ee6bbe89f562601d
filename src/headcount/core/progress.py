"""Long loops report their progress here. It is shown only if the command line sets a display."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Display = Callable[[Iterable[Any], str, float | None], Iterator[Any]]

display: ContextVar[Display | None] = ContextVar("display", default=None)

# This is set while Numba compiles a loop, which after an install can take many seconds.
compiling = threading.Event()


def progress(items: Iterable[Item], doing: str, *, total: float | None = None) -> Iterator[Item]:
    """Returns an iterator over `items` that advances a progress bar, with `doing` as its title."""
    show = display.get()
    if total is None and isinstance(items, Sized):
        total = len(items)
    return show(items, doing, total) if show else iter(items)
