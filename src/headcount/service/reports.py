"""What a sensor tells the site."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from headcount.combine.fusion import Count
from headcount.core.readings import Flag, Reading

SILENCE = Count(flags=(Flag.NO_SIGNAL.value,))


@dataclass(frozen=True, kw_only=True)
class Report:
    """`crossed` is the entries and exits since the last report. `details` are shown as they are."""

    sensor: str
    people: Count = SILENCE
    fault: str | None = None
    peak_per_m2: float | None = None
    abnormal: bool | None = None
    crossed: tuple[int, int] = (0, 0)
    details: Mapping[str, Any] = field(default_factory=dict)
    made_s: float = field(default_factory=time.monotonic)


def count_of(reading: Reading) -> Count:
    return Count(reading.count, reading.low, reading.high, reading.flags)
