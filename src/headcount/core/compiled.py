"""This module compiles inner loops to machine code with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from headcount.core import progress

Function = TypeVar("Function", bound=Callable[..., Any])


class _CompileWatch(event.Listener):  # type: ignore[misc]
    """Keeps `progress.compiling` set while anything compiles. One loop may compile another."""

    depth = 0

    def on_start(self, _: object) -> None:
        self.depth += 1
        progress.compiling.set()

    def on_end(self, _: object) -> None:
        self.depth -= 1
        if self.depth == 0:
            progress.compiling.clear()


event.register("numba:compile", _CompileWatch())


def compiled(function: Function) -> Function:
    """Returns the function, to be compiled at its first call and cached on disk.

    Indices are not checked, so the function must check its own.
    """
    # Sums may be reordered into vector instructions; NaN and infinity keep their meaning.
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
    options["no_cfunc_wrapper"] = True  # no loop is called from C, and a wrapper is slow to compile
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(Function, numba.njit(**options)(function))
