"""What counting gives, and what every kind of result shares."""

from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from typing import Any, TypeAlias

Box: TypeAlias = tuple[float, float, float, float]
"""Left, top, width and height, in pixels of the upright picture."""


class Flag(StrEnum):
    NO_SIGNAL = "no_signal"
    LOW_RATE = "low_rate"
    DRIFTED = "drifted"
    AT_LIMIT = "at_limit"
    UNCALIBRATED = "uncalibrated"
    DISTURBED = "disturbed"
    LEARNING = "learning"
    COVERED = "covered"
    POOR_VIEW = "poor_view"
    SIMULATED = "simulated"


@dataclass(frozen=True, kw_only=True, slots=True)
class Reading:
    """How many people a source showed at one moment.

    `low` to `high` is a 90% range. All three numbers are None when the count is unknown, and
    `flags` then says why. `time_s` is a frame's time or a window's end, from the start of the
    source. `points` (x, y) and `boxes` (left, top, width, height) are in pixels of the upright
    picture.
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
    points: tuple[tuple[float, float], ...] | None = None
    boxes: tuple[Box, ...] | None = None


WHERE_THEY_APPLY = {"activity", "points", "boxes", "entered", "exited"}


def json_fields(record: Any) -> dict[str, Any]:
    """Of a reading or any other result."""
    values = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, tuple) and value and is_dataclass(value[0]):
            value = [json_fields(part) for part in value]
        if value is not None or field.name not in WHERE_THEY_APPLY:
            values[field.name] = value
    return values


def range_text(reading: Reading) -> str:
    return "" if reading.count is None else f"{reading.low} to {reading.high}"


def flags_where(conditions: dict[Flag, bool]) -> tuple[str, ...]:
    return tuple(flag.value for flag, holds in conditions.items() if holds)
