"""The table of methods. To add one, write a package that has a `METHOD`, and list it here."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from headcount.core.errors import UsageError

if TYPE_CHECKING:
    from headcount.core.method import Method


class Entry(NamedTuple):
    package: str
    reads: str


METHODS = {
    "wifi": Entry("headcount.wifi.room", reads="capture"),
    "wifi-texture": Entry("headcount.wifi.textures", reads="capture"),
}


def find_method(name: str) -> "Method":
    if name not in METHODS:
        raise UsageError(f"There is no method {name!r}. Choose one of: {', '.join(METHODS)}.")
    return import_module(METHODS[name].package).METHOD
