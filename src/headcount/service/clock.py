"""Times as the API gives and takes them, and steps of a local calendar."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import count
from zoneinfo import ZoneInfo

HOUR_S = 3600
DAY_S = 86_400
WEEK_S = 7 * DAY_S

# A step of any of these lengths stands for the months of the calendar.
MONTHS_S = range(28 * DAY_S, 31 * DAY_S + 1, DAY_S)

# Later times are cut to this one, in the year 5138, so that no arithmetic on dates overflows.
LATEST_S = 99_999_999_999


def iso_time(unix_s: float) -> str:
    """Returns a Unix time in ISO 8601, in UTC and to the millisecond."""
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="milliseconds")


def local_time(unix_s: float, zone: tzinfo) -> str:
    """Returns a Unix time in ISO 8601, with the offset that a time zone had then."""
    return datetime.fromtimestamp(unix_s, zone).isoformat(timespec="seconds")


def browser_name(zone: ZoneInfo) -> str:
    """Returns a time zone's IANA name or, if the machine knows none for it, its present offset."""
    return datetime.now(zone).isoformat()[-6:] if zone.key in (None, "local") else zone.key


def date_of(text: str) -> date:
    """Returns a date whose year comes first, or raises ValueError."""
    if found := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(2\d{3})(\d\d)(\d\d)", text.strip()):
        return date(*(int(part) for part in found.groups() if part))
    raise ValueError(f"{text!r} is no date")


def unix_s_of(text: str, zone: tzinfo, *, is_end: bool, unmarked: tzinfo | None = None) -> float:
    """Returns the Unix time of a date, Unix seconds or ISO 8601, or raises ValueError.

    A date is the start of that day in `zone`, or with `is_end` its last millisecond. A time with no
    offset is in the zone `unmarked`, if there is one.
    """
    with suppress(ValueError, OverflowError):
        return midnight_s(date_of(text) + timedelta(is_end), zone) - is_end / 1000
    if re.fullmatch(r"-?\d{1,11}(\.\d*)?", text):
        return float(text)
    # In a query, a plus that was not escaped arrives as a space.
    moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? (\d\d:\d\d)$", r"\1+\2", text))
    return moment.replace(tzinfo=moment.tzinfo or unmarked or zone).timestamp()


def day_at(unix_s: float, zone: tzinfo) -> date:
    """Returns the local date of a Unix time."""
    return datetime.fromtimestamp(min(max(unix_s, DAY_S), LATEST_S), zone).date()


def midnight_s(day: date, zone: tzinfo) -> int:
    """Returns the Unix time at which a local day starts."""
    return int(datetime.combine(day, time(), zone).timestamp())


def is_step(step_s: int) -> bool:
    """Tells whether a length is whole minutes up to a day, or whole days up to a month."""
    return 60 <= step_s <= MONTHS_S[-1] and step_s % (60 if step_s < DAY_S else DAY_S) == 0


def step_edges_s(since_s: float, step_s: int, zone: tzinfo) -> Iterator[int]:
    """Yields the Unix times at which steps start, from the one that holds `since_s`, for ever.

    Steps of under a day start afresh at each local midnight, and weeks start on Monday.
    """
    edges_s = _edges_from(day_at(since_s, zone), step_s, zone)
    first_s = next(edges_s)
    while (second_s := next(edges_s)) <= since_s:
        first_s = second_s
    yield from (first_s, second_s)
    yield from edges_s


def _edges_from(first: date, step_s: int, zone: tzinfo) -> Iterator[int]:
    if step_s in MONTHS_S:
        for month in count(12 * first.year + first.month - 1):
            yield midnight_s(date(month // 12, month % 12 + 1, 1), zone)
    first -= timedelta(first.weekday() if step_s % WEEK_S == 0 else 0)
    for days in count(0, max(step_s // DAY_S, 1)):
        day = first + timedelta(days)
        if step_s <= HOUR_S:  # The hour that daylight saving repeats is then two steps.
            yield from range(midnight_s(day, zone), midnight_s(day + timedelta(1), zone), step_s)
        else:
            start = datetime.combine(day, time(), zone)
            clocks = (start + timedelta(seconds=s) for s in range(0, DAY_S, step_s))
            yield from sorted({int(clock.timestamp()) for clock in clocks})
