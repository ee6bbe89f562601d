"""This module finds methods by name. Each registers under the entry points `headcount.methods`."""

from functools import cache
from importlib.metadata import EntryPoint, distributions, entry_points
from typing import Any

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.method import Method, Quantity

GROUP = "headcount.methods"


@cache
def _built_in() -> dict[str, EntryPoint]:
    """Returns Headcount's own entry points, without reading those of every installed package."""
    own = next(iter(distributions(name="headcount")), None)
    return {each.name: each for each in own.entry_points.select(group=GROUP)} if own else {}


@cache
def _registered() -> dict[str, EntryPoint]:
    """Returns the entry points of all packages' methods, by name."""
    # Ours come last, so that no other package can take the name of a stored model's method.
    return {each.name: each for each in entry_points(group=GROUP)} | _built_in()


def method_names() -> list[str]:
    """Returns the names of all installed methods, without importing any."""
    return sorted(_registered())


@cache
def find_method(name: str) -> Method[Any, Any]:
    """Imports and returns the method of this name."""
    if (entry := _built_in().get(name) or _registered().get(name)) is None:
        choices = ", ".join(method_names())
        raise UsageError(f"There is no method {name!r}. Choose one of: {choices}.")
    try:
        method = entry.load()
    except (ImportError, AttributeError) as error:
        raise HeadcountError(f"The method {name} cannot be loaded: {error}.") from error
    if not isinstance(method, Method) or method.name != name:
        raise HeadcountError(f"{entry.value} must be an instance of a Method named {name!r}.")
    return method


def default_method(kind: str | None, *, tracks: bool = False) -> str:
    """Returns the name of the method for a kind of source, when the user names none."""
    if kind == "capture":
        return "wifi"
    return "novelty" if tracks else "heads"


def command_for(method: Method[Any, Any]) -> str:
    """Returns the command that shows what a method gives."""
    if Quantity.TRACKS in method.gives:
        return "watch"
    return "describe" if Quantity.REGIONS in method.gives else "count"


def check_command(method: Method[Any, Any], command: str) -> None:
    """Refuses a method whose results a command cannot show."""
    if (right := command_for(method)) != command:
        raise UsageError(
            f"The method {method.name} is not for {command}. Use it with: headcount {right}"
        )
