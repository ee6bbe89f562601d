"""This module converts times as the API gives and takes them."""

import re
from datetime import UTC, datetime


def iso_time(unix_s: float) -> str:
    """Returns a Unix time in ISO 8601, in UTC and to the millisecond."""
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="milliseconds")


def unix_s_of(text: str) -> float:
    """Returns the Unix time of text in Unix seconds or ISO 8601, or raises ValueError.

    A time with no offset is in UTC.
    """
    if re.fullmatch(r"-?\d{1,11}(\.\d*)?", text):
        return float(text)
    # In a query, a plus that was not escaped arrives as a space.
    moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? (\d\d:\d\d)$", r"\1+\2", text))
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
