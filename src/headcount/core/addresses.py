"""Live sources, and what users name as inputs."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeAlias

from headcount.core.errors import UsageError
from headcount.core.files import PathLike

KINDS = {
    "serial": "capture",
    "udp": "capture",
    "rtsp": "video",
    "rtsps": "video",
    "camera": "video",
}


@dataclass(frozen=True, repr=False)
class Address:
    """As text it shows no password."""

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


Input: TypeAlias = Path | Address


def as_input(given: PathLike) -> Input:
    is_address = isinstance(given, str) and re.match(r"[A-Za-z]\w+://", given)
    return Address(str(given)) if is_address else Path(given)


def as_inputs(given: PathLike | Iterable[PathLike]) -> list[Input]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    listed: list[object] = [*given] if several else [given]  # type: ignore[misc]
    return [as_input(_as_path(each)) for each in listed]


def _as_path(given: object) -> PathLike:
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"Give a path or a live address, not a {type(given).__name__}.")
    return given


def now_text() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")
