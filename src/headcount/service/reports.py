"""A report is what a sensor sends to the hub, whatever its method."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from headcount.core.method import Quantity
from headcount.core.records import Count, Flag
from headcount.core.results import Result
from headcount.service.setup import Setup

# The count of a sensor that is not heard is unknown, and never 0.
SILENCE = Count(flags=(Flag.NO_SIGNAL.value,))


@dataclass(frozen=True, kw_only=True)
class Report:
    """Holds a sensor's latest result. With only its name, it says that the sensor is silent.

    `crossed` is the entries and exits since the last report. `details` are shown as they are.
    `made_s` is on the monotonic clock.
    """

    sensor: str
    people: Count = SILENCE
    occupied: bool | None = None
    fault: str | None = None
    peak_per_m2: float | None = None
    abnormal: bool | None = None
    crossed: tuple[int, int] = (0, 0)
    details: Mapping[str, Any] = field(default_factory=dict)
    made_s: float = field(default_factory=time.monotonic)

    def merged_with(self, earlier: "Report") -> "Report":
        """Returns this report with the crossings and any alarm of an earlier one."""
        crossed = self.crossed[0] + earlier.crossed[0], self.crossed[1] + earlier.crossed[1]
        return replace(self, crossed=crossed, abnormal=earlier.abnormal or self.abnormal)


def report_of(setup: Setup, result: Result[Any], **details: Any) -> Report:
    """Returns what the site needs of any method's result."""
    people, *_, peak_per_m2 = result.counted
    entered = sum(crossing.direction == "in" for crossing in result.crossings)
    if setup.gives(Quantity.ACTIVITY):
        details["activity"] = result.activity
    if setup.gives(Quantity.ALARM):
        details["score"] = result.alarm and round(result.alarm.score, 4)
    return Report(
        sensor=setup.name,
        people=people,
        occupied=result.occupied,
        peak_per_m2=peak_per_m2,
        abnormal=result.alarm.abnormal if result.alarm else None,
        crossed=(entered, len(result.crossings) - entered),
        details={**result.measurements, **details},
    )
