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
    return list(map(as_input, [given] if isinstance(given, str | os.PathLike) else given))


def now_text() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")
