"""This module holds numerical libraries to one thread, where work is already spread over cores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

# The libraries read these once, as they load.
_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def use_one_thread() -> None:
    """Limits this process and its children. It must be called before the libraries load."""
    os.environ.update(dict.fromkeys(_VARIABLES, "1"))


@contextmanager
def children_use_one_thread() -> Iterator[None]:
    """Limits the processes that are started inside, and leaves the caller's own settings alone."""
    before = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    use_one_thread()
    try:
        yield
    finally:
        for name in _VARIABLES:
            del os.environ[name]
        os.environ.update(before)
