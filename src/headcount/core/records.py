"""The records that users get, and their parts. They are plain values, and need no NumPy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from enum import StrEnum
from typing import Any, Literal, NamedTuple, TypeAlias

Box: TypeAlias = tuple[float, float, float, float]
"""Left, top, width and height, in pixels of the upright picture."""


class Flag(StrEnum):
    """A reason why a count is doubtful or unknown."""

    NO_SIGNAL = "no_signal"
    LOW_RATE = "low_rate"
    DRIFTED = "drifted"
    AT_LIMIT = "at_limit"
    UNCALIBRATED = "uncalibrated"
    DISTURBED = "disturbed"
    LEARNING = "learning"
    COVERED = "covered"
    POOR_VIEW = "poor_view"
    UNFAMILIAR = "unfamiliar"
    SIMULATED = "simulated"


class Count(NamedTuple):
    """A number of people with its 90% range. All three are None when the number is unknown."""

    count: int | None = None  # type: ignore[assignment]
    low: int | None = None
    high: int | None = None
    flags: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, slots=True)
class Reading:
    """How many people a source showed at one moment.

    `low` to `high` is a 90% range. All three numbers are None when the count is unknown, and
    `flags` then says why. `time_s` is a frame's time or a window's end, from the start of the
    source. `points` (x, y) and `boxes` (left, top, width, height) are in pixels of the upright
    picture, and `scores` says how sure each box is, from 0 to 1. `measurements` holds, by name,
    whatever else the method measures. Each is also an attribute, such as `present`.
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
    scores: tuple[float, ...] | None = None
    measurements: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __getattr__(self, name: str) -> Any:
        if name != "measurements" and name in self.measurements:
            return self.measurements[name]
        raise AttributeError(f"A reading has no {name!r}.")


@dataclass(frozen=True, slots=True)
class Track:
    """One person in one frame. `score`, from 0 to 1, is that of their latest detection.

    `first_box` is where they were first detected, a moment before the track was confirmed.
    """

    id: int
    box: Box
    score: float
    first_box: Box | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Crossing:
    """One person's passage over a line. Lines are numbered from 1."""

    time_s: float
    line: int
    direction: Literal["in", "out"]
    track: int


@dataclass(frozen=True, slots=True)
class Event:
    """Something that a person should look at, and the box where it is happening."""

    kind: Literal["unusual", "fall", "loitering", "wrong_way"]
    box: Box | None

    def __str__(self) -> str:
        return self.kind


def alarm_names(events: Iterable[Event], *, abnormal: bool) -> list[str]:
    """Returns the alarms that hold, in which `abnormal` stands for the `unusual` events."""
    return ["abnormal"] * abnormal + sorted({event.kind for event in events} - {"unusual"})


@dataclass(frozen=True, kw_only=True, slots=True)
class Moment:
    """What one frame of a video shows.

    `count` is everyone in view, with a 90% range from `low` to `high`. They are None while the
    camera is covered or silent. `score` is None then too, and while learning. A higher score is
    stranger, and `where` is the strangest place. `entered` and `exited` have a running total for
    each line, with its low and high in `entered_range` and `exited_range`. `crossings` are those
    that were just counted, and `zones` has a count for each zone. `events` are those that are going
    on, and `abnormal` is true while one of them is `unusual`.
    """

    source: str = ""
    frame: int
    time_s: float
    count: int | None
    low: int | None = None
    high: int | None = None
    score: float | None
    abnormal: bool
    where: Box | None
    tracks: tuple[Track, ...]
    flags: tuple[str, ...]
    entered: tuple[int, ...] | None = None
    exited: tuple[int, ...] | None = None
    entered_range: tuple[tuple[int, int], ...] | None = None
    exited_range: tuple[tuple[int, int], ...] | None = None
    crossings: tuple[Crossing, ...] | None = None
    zones: tuple[int | None, ...] | None = None
    events: tuple[Event, ...] = ()


@dataclass(frozen=True, slots=True)
class Region:
    """One connected crowd. `share` is its part of the picture, from 0 to 1."""

    box: Box
    share: float
    density: str


@dataclass(frozen=True, kw_only=True, slots=True)
class Description:
    """How much of a picture is crowd, and how dense: none, low, medium or high.

    `regions` has the largest first, and `keywords` the surest.
    """

    source: str
    time_s: float
    crowd_share: float
    density: str
    regions: tuple[Region, ...]
    keywords: tuple[str, ...]
    flags: tuple[str, ...] = ()


# JSON has these fields only where they apply, and not as null.
_LEFT_OUT_IF_NONE = {
    *("activity", "points", "boxes", "scores", "zones"),
    *("entered", "exited", "entered_range", "exited_range", "crossings"),
}


def field_values(record: Any) -> dict[str, Any]:
    """Returns any record's fields by name, with each measurement as a field."""
    values = {each.name: getattr(record, each.name) for each in fields(record) if each.repr}
    measurements = values.pop("measurements", {})
    return values | {name: value for name, value in measurements.items() if name not in values}


def json_fields(record: Any) -> dict[str, Any]:
    """Returns any record's fields as JSON holds them."""
    values = {}
    for name, value in field_values(record).items():
        if isinstance(value, tuple) and value and is_dataclass(value[0]):
            value = [json_fields(part) for part in value]
        if value is not None or name not in _LEFT_OUT_IF_NONE:
            values[name] = value
    return values


def range_text(record: Reading | Moment) -> str:
    """Returns a range in words, such as "3 to 5", or nothing if the count is unknown."""
    return "" if record.count is None else f"{record.low} to {record.high}"


def flags_where(conditions: dict[Flag, bool]) -> tuple[str, ...]:
    """Returns the names of the flags whose conditions hold."""
    return tuple(flag.value for flag, holds in conditions.items() if holds)


def as_a_teacher(people: Count) -> Count:
    """Returns a camera's count with only the flags that bar it from teaching a radio.

    Most cheap cameras are `unfamiliar`, and its wide range goes into the labels in any case.
    """
    return people._replace(flags=tuple(flag for flag in people.flags if flag != Flag.UNFAMILIAR))
