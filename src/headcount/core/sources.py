"""Samples come from a source: a file, a live address, or something held in memory."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TypeAlias
from urllib.parse import quote, unquote

from headcount.core.errors import UsageError
from headcount.core.files import PathLike

# The kind of source that each scheme of a live address gives.
KINDS = {
    "serial": "capture",
    "udp": "capture",
    "rtsp": "video",
    "rtsps": "video",
    "http": "video",
    "https": "video",
    "camera": "video",
}

# These name a device, or a port of this machine, and hold no secret.
_LOCAL_SCHEMES = ("serial", "udp", "camera")

_HOST = r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:\d+)?(?=[/?#]|$)"


@dataclass(frozen=True, repr=False)
class Address:
    """Holds the address of a live camera or radio. As text it shows no secret.

    With a `ca_file`, a camera's certificate must be signed by one of that file's.
    """

    url: str
    ca_file: Path | None = None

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

    def spellings(self) -> list[str]:
        """Returns the address with its login percent-encoded, as FFmpeg needs it.

        A login that may be encoded already is given as it is, and then as if it were not.
        """
        if self.scheme in _LOCAL_SCHEMES:
            return [self.url]
        login, rest = self._login_and_rest()
        logins = dict.fromkeys(quote(each, safe=":") for each in (unquote(login), login))
        return [f"{self.scheme}://{each}{'@' * bool(login)}{rest}" for each in logins]

    def _login_and_rest(self) -> tuple[str, str]:
        """Splits at the @ before the host, though a password or a path may hold others."""
        whole = self.url.partition("://")[2]
        if re.match(r"(\[[^]]*\]|[^@/:]*\.[^@/:]*)(:\d+)?[/?]|[^@/:]+[/?]", whole):
            return "", whole
        hosts = [*re.finditer(f"@{_HOST}", whole)]
        plain = [host for host in hosts if host[2] or "." in host[1]]
        at = (plain[:1] or hosts[-1:])[0].start() if hosts else whole.rfind("@")
        return whole[: max(at, 0)], whole[at + 1 :]

    def __repr__(self) -> str:
        if self.scheme in _LOCAL_SCHEMES:
            return self.url
        # Many cameras take a password or a token in the path or the query.
        host = re.match(_HOST, self._login_and_rest()[1])
        return f"{self.scheme}://{host[0] if host else ''}"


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


def time_text(unix_s: float) -> str | None:
    """Returns a Unix time as local time in ISO 8601, or None if no calendar holds it."""
    try:
        return datetime.fromtimestamp(unix_s).astimezone().isoformat(timespec="milliseconds")
    except (OverflowError, OSError, ValueError):
        return None


def now_text() -> str:
    """Returns the local time in ISO 8601."""
    return datetime.now().astimezone().isoformat(timespec="milliseconds")
