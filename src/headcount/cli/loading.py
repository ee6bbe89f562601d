"""This module shortens a command's start by sparing it the garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """Pauses garbage collection, and then exempts all that was loaded, which lasts until exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
