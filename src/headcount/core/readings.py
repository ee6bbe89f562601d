"""The one result type."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any


class Flag(StrEnum):
    NO_SIGNAL = "no_signal"
    LOW_RATE = "low_rate"
    DRIFTED = "drifted"
    AT_LIMIT = "at_limit"
    SIMULATED = "simulated"


@dataclass(frozen=True, kw_only=True, slots=True)
class Reading:
    """How many people a source showed at one moment.

    `low` to `high` is a 90% range. All three numbers are None when the count is unknown, and
    `flags` then says why. `time_s` is a window's end, from the start of the source.
    """

    source: str
    time_s: float
    taken_at: str | None = None
    method: str
    count: int | None
    low: int | None
    high: int | None
    flags: tuple[str, ...] = ()
    activity: str | None = None


WHERE_THEY_APPLY = {"activity"}


def json_fields(reading: Reading) -> dict[str, Any]:
    values = {field.name: getattr(reading, field.name) for field in fields(reading)}
    return {k: v for k, v in values.items() if v is not None or k not in WHERE_THEY_APPLY}


def flags_where(conditions: dict[Flag, bool]) -> tuple[str, ...]:
    return tuple(flag.value for flag, holds in conditions.items() if holds)
