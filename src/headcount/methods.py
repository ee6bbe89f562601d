"""The table of methods. To add one, write a package that has a `METHOD`, and list it here."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from headcount.core.errors import UsageError

if TYPE_CHECKING:
    from headcount.core.method import Method


class Entry(NamedTuple):
    """`command` is the one that runs its models."""

    package: str
    command: str
    reads: tuple[str, ...]


PICTURES, VIDEOS, CAPTURES = ("photo", "video"), ("video",), ("capture",)

METHODS = {
    "heads": Entry("headcount.camera.heads", "count", PICTURES),
    "faces": Entry("headcount.camera.faces", "count", PICTURES),
    "crowd": Entry("headcount.camera.crowd", "describe", PICTURES),
    "novelty": Entry("headcount.camera.novelty", "watch", VIDEOS),
    "behaviour": Entry("headcount.camera.behaviour", "watch", VIDEOS),
    "wifi": Entry("headcount.wifi.room", "count", CAPTURES),
    "wifi-texture": Entry("headcount.wifi.textures", "count", CAPTURES),
    "wifi-seated": Entry("headcount.combine.seated", "count", CAPTURES),
}


def find_method(name: str) -> "Method":
    if name not in METHODS:
        raise UsageError(f"There is no method {name!r}. Choose one of: {', '.join(METHODS)}.")
    return import_module(METHODS[name].package).METHOD


def check_command(name: str, command: str) -> None:
    if name in METHODS and (own := METHODS[name].command) != command:
        raise UsageError(f"The method {name} is not for {command}. Use it with: headcount {own}")
