"""This module compiles inner loops to machine code with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from headcount.core import progress

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered into vector instructions; NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    # No loop is called from C, and a wrapper is slow to compile.
    "no_cfunc_wrapper": True,
}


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
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))


def compiled_step(function: Function) -> Function:
    """Returns a function that only `compiled` ones call, and that is compiled with them.

    That is quicker than `compiled`, which builds an entry from Python, and one copy for each
    constant that it is given.
    """
    return cast(Function, register_jitable(**_OPTIONS)(function))
