"""Samples come from a source: a file, a live address, or something held in memory."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TypeAlias

from headcount.core.errors import UsageError
from headcount.core.files import PathLike

# The kind of source that each scheme of a live address gives.
KINDS = {
    "serial": "capture",
    "udp": "capture",
    "rtsp": "video",
    "rtsps": "video",
    "camera": "video",
}


@dataclass(frozen=True, repr=False)
class Address:
    """Holds the address of a live camera or radio. As text it shows no password."""

    url: str

    def __post_init__(self) -> None:
        if self.scheme not in KINDS:
            known = ", ".join(f"{scheme}://" for scheme in KINDS)
            raise UsageError(f"{self} is not a live address that Headcount reads: {known}")

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0].lower()

    @property
    def kind(self) -> str:
        return KINDS[self.scheme]

    def __repr__(self) -> str:
        # Some cameras take their password in the path or the query.
        shown = re.sub(r"(?s)(?<=://).*@", "", self.url)
        return re.sub(r"(?is)(pass|pw|token|key|auth|secret)(\w*=).*", r"\1\2***", shown)


@dataclass(frozen=True, eq=False)
class InMemory:
    """Holds a photo, a video's frames or a capture, given from Python. Results call it `name`."""

    name: str
    kind: str
    value: object = field(repr=False)

    def __str__(self) -> str:
        return self.name


Input: TypeAlias = Path | Address
Source: TypeAlias = Path | Address | InMemory


def as_input(given: PathLike) -> Input:
    """Returns what a user typed as an address if it has a scheme, and otherwise as a path."""
    is_address = isinstance(given, str) and re.match(r"[A-Za-z]\w+://", given)
    return Address(str(given)) if is_address else Path(given)


def now_text() -> str:
    """Returns the local time in ISO 8601."""
    return datetime.now().astimezone().isoformat(timespec="milliseconds")
