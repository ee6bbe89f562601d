"""This module loads public names on first use, so that importing a package costs nothing."""

from collections.abc import Callable
from importlib import import_module


def lazy_names(
    package: str, **homes: str
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Returns a package's `__getattr__` and `__dir__`, given the submodule that holds each name."""

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{homes[name]}")
        return module if homes[name] == name else getattr(module, name)

    return load, lambda: sorted(homes)
