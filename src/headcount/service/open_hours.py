"""Opening hours and times of day, as people type them."""

import re
from datetime import time
from typing import Any

import numpy as np

from headcount.core.arrays import Booleans
from headcount.service.clock import DAY_S
from headcount.service.history.slots import SLOT_S

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
SLOTS_PER_DAY = DAY_S // SLOT_S
EXAMPLE = '"Mon-Fri 08:00-18:00, Sat 10:00-14:00"'

_CLOCK = r"\d\d?(?:[:.h]\d\d)?(?::00)?(?: ?[ap]m)?"
_TO = r" *(?:[-–—]|to) *"
_PART = re.compile(
    rf"[\s,;:]*(?:(?P<opens>{_CLOCK}){_TO}(?P<closes>{_CLOCK})|(?P<closed>closed|off)"
    rf"|(?P<first>[a-z]{{2,}})\.?(?:{_TO}(?P<last>[a-z]{{2,}})\.?)?)[\s,;]*"
)


def time_of_day(typed: Any) -> time:
    """Returns a time such as 03:00, 3:00 or 3am, or raises ValueError."""
    if isinstance(typed, time):
        return typed
    return time(*divmod(_seconds(str(typed).strip().lower()) % DAY_S // 60, 60))


def as_one_text(typed: Any) -> Any:
    """Returns opening hours that were given as a list, or a table of days, as one text."""
    if isinstance(typed, dict):
        typed = [f"{days} {as_one_text(hours) or 'closed'}" for days, hours in typed.items()]
    return ", ".join(map(str, typed)) if isinstance(typed, list) else typed


def open_slots(text: str | None) -> Booleans:
    """Tells of each slot of a week, from Monday, whether it is open. Raises ValueError.

    Hours with no days before them are for every day, and those that end early run past midnight.
    """
    is_open = np.full(len(DAYS) * SLOTS_PER_DAY, text is None)
    days, has_hours, at, text = list(range(len(DAYS))), True, 0, (text or "").lower()
    while at < len(text):
        if not (part := _PART.match(text, at)):
            raise ValueError(f"{text[at:]!r} cannot be read. Write them as in {EXAMPLE}.")
        at = part.end()
        if part["first"]:
            first, last = _day(part["first"]), _day(part["last"] or part["first"])
            named = [day % 7 for day in range(first, first + (last - first) % 7 + 1)]
            days = named if has_hours else days + named
        elif part["opens"]:
            slots = _slots_between(part["opens"], part["closes"])
            is_open[np.add.outer(SLOTS_PER_DAY * np.array(days), slots) % len(is_open)] = True
        else:
            is_open.reshape(len(DAYS), -1)[days] = False
        has_hours = not part["first"]
    if not (has_hours and is_open.any()):
        raise ValueError(f"give hours after the days, as in {EXAMPLE}.")
    return is_open


def _day(word: str) -> int:
    for number, name in enumerate(DAYS):
        if name.startswith(word):
            return number
    raise ValueError(f"{word!r} is no day of the week. Write them as in {EXAMPLE}.")


def _slots_between(opens: str, closes: str) -> range:
    start_s, end_s = _seconds(opens), _seconds(closes)
    if start_s % SLOT_S or end_s % SLOT_S:
        raise ValueError(f"{opens}-{closes} must be in steps of {SLOT_S // 60} minutes.")
    if end_s < start_s <= DAY_S // 2 and not re.search(r"^0|m$", closes):
        raise ValueError(f"{opens}-{closes} may end by day or by night. Use the 24-hour clock.")
    return range(start_s // SLOT_S, (end_s + DAY_S * (end_s <= start_s)) // SLOT_S)


def _seconds(clock: str) -> int:
    if re.fullmatch(_CLOCK, clock):
        hour, minute, *_ = *map(int, re.findall(r"\d+", clock)), 0
        if clock.endswith("m") and hour <= 12:
            hour = hour % 12 + 12 * clock.endswith("pm")
        if minute < 60 and (seconds := 3600 * hour + 60 * minute) <= DAY_S:
            return seconds
    raise ValueError(f"{clock!r} is no time of day. Write it as in 03:00.")
