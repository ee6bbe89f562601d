"""A report is what a sensor sends to the hub, whatever its method."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from headcount.core.method import Quantity
from headcount.core.records import Count, Crossing, Flag, alarm_names
from headcount.core.results import Result
from headcount.service.setup import Setup

# The count of a sensor that is not heard is unknown, and never 0.
SILENCE = Count(flags=(Flag.NO_SIGNAL.value,))


@dataclass(frozen=True, kw_only=True)
class Report:
    """Holds a sensor's latest result. With only its name, it says that the sensor is silent.

    `events` has the kinds of alert that its camera raises, or is None if it cannot tell. They, the
    `crossings`, the `stays_s` of the visits that ended, and the person-seconds in the `cells` of a
    camera's grid are those since the last report. `details` are shown as they are. `made_s` is on
    the monotonic clock.
    """

    sensor: str
    people: Count = SILENCE
    occupied: bool | None = None
    fault: str | None = None
    peak_per_m2: float | None = None
    events: frozenset[str] | None = None
    crossings: tuple[Crossing, ...] = ()
    stays_s: tuple[float, ...] = ()
    cells: Mapping[int, float] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    made_s: float = field(default_factory=time.monotonic)

    @property
    def crossed(self) -> tuple[int, int]:
        """The numbers of its entries and of its exits."""
        entered = sum(crossing.direction == "in" for crossing in self.crossings)
        return entered, len(self.crossings) - entered

    @property
    def is_heard(self) -> bool:
        """Whether the sensor could see its zone."""
        return not {Flag.NO_SIGNAL, Flag.COVERED}.intersection(self.people.flags)

    def merged_with(self, earlier: "Report") -> "Report":
        """Returns this report with all that happened in an earlier one."""
        return replace(
            self,
            events=(earlier.events | (self.events or set())) if earlier.events else self.events,
            crossings=earlier.crossings + self.crossings,
            stays_s=earlier.stays_s + self.stays_s,
            cells=Counter(earlier.cells) + Counter(self.cells),
        )


def crossed_in(reports: Sequence[Report]) -> tuple[int, int]:
    """Returns the numbers of entries and of exits in several reports together."""
    return sum(each.crossed[0] for each in reports), sum(each.crossed[1] for each in reports)


def report_of(setup: Setup, result: Result[Any], **details: Any) -> Report:
    """Returns what the site needs of any method's result."""
    people, *_, peak_per_m2 = result.counted
    if setup.gives(Quantity.ACTIVITY):
        details["activity"] = result.activity
    if setup.gives(Quantity.ALARM):
        details["score"] = result.alarm and round(result.alarm.score, 4)
    return Report(
        sensor=setup.name,
        people=people,
        occupied=result.occupied,
        peak_per_m2=peak_per_m2,
        events=_alert_kinds(result),
        crossings=result.crossings,
        details={**result.measurements, **details},
    )


def _alert_kinds(result: Result[Any]) -> frozenset[str] | None:
    """Returns the kinds of alert that a result raises, or None if it cannot tell."""
    if result.alarm is None and not result.events:
        return None
    is_abnormal = result.alarm is not None and result.alarm.abnormal
    return frozenset(alarm_names(result.events, abnormal=is_abnormal))
