"""This module turns the sensors' latest reports into each zone's count, density and conditions."""

import math
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

from headcount.combine import fusion
from headcount.combine.fusion import Fusion
from headcount.core import progress
from headcount.core.method import Quantity
from headcount.core.records import Count, Flag
from headcount.service.alert_kinds import EVENTS
from headcount.service.alerts import Cause, Condition
from headcount.service.doors import DoorBalance
from headcount.service.reports import SILENCE, Report, crossed_in
from headcount.service.setup import Setup
from headcount.service.site import Zone

# A report may be this much later than it is due, as on a busy machine, before its sensor is silent.
LATE_S = 4.0
# A sensor's first report may be later still, since models take a while to load on a small board.
FIRST_LATE_S = 60.0
# A surge is a rise within this time, which its alert calls a minute.
SURGE_S = 60.0
# Unless the site file says otherwise, a surge is a rise by this share of the capacity.
SURGE_SHARE = 0.25
# It is also a rise by at least this many people, so that one group in a small room is none.
LEAST_SURGE = 10
# Errors at a line add up, so its count is reset once other sensors have seen nobody for this long.
SURELY_EMPTY_S = 60.0

# Fruin's levels of service, from *Pedestrian Planning and Design*. Each kind of place has the least
# area for a person, in square feet, of grades A to E.
FT2_PER_PERSON = {
    "walkway": (35, 25, 15, 10, 5),
    "stairs": (20, 15, 10, 7, 4),
    "queue": (13, 10, 7, 3, 2),
}
GRADES = "ABCDEF"
# A square metre has this many square feet.
FT2_PER_M2 = 10.7639
# Unless the site file says otherwise, a zone is too dense once it is past this grade.
DENSEST_GRADE = "D"


def grade_limits(kind: str) -> list[float]:
    """Returns the most people per square metre of grades A to E, for a kind of place."""
    return [FT2_PER_M2 / area for area in FT2_PER_PERSON[kind]]


def grade(people_per_m2: float, kind: str) -> str:
    """Returns Fruin's grade of a density, from A for the most room to F for the least."""
    return GRADES[bisect_left(grade_limits(kind), people_per_m2)]


class SensorState:
    """Keeps a sensor's latest report and, if it has lines, their totals since it first ran."""

    def __init__(self, setup: Setup, stored: Mapping[str, int] | None) -> None:
        self.setup, self.report, self.heard = setup, Report(sensor=setup.name), False
        keys = ("entered", "exited") if setup.settings.lines else ()
        self.totals = {key: (stored or {}).get(key, 0) for key in keys}
        # A door's count is that of its zone's doors together.
        self.balance = SILENCE
        self.time_s: float | None = None
        # These gather every report since the last tick, so that no brief event is lost.
        self.events: frozenset[str] | None = None

    def take(self, report: Report, unix_s: float) -> None:
        """Makes a report the latest one, and adds its crossings to the totals."""
        self.report, self.heard = report, True
        self.time_s = self.time_s if self.silent else unix_s
        self.events = (self.events | (report.events or set())) if self.events else report.events
        for key, crossed in zip(self.totals, report.crossed, strict=False):
            self.totals[key] += crossed

    def expire(self, now_s: float, unix_s: float) -> bool:
        """Makes the sensor silent if its next report is overdue, and tells whether it was.

        While loops compile, as they do after an install, it is only starting.
        """
        late_s = LATE_S if self.heard else FIRST_LATE_S
        if now_s < self.report.made_s + self.setup.every_s + late_s:
            return False
        self.take(Report(sensor=self.setup.name, fault=self.report.fault, made_s=now_s), unix_s)
        self.heard = not progress.compiling.is_set()
        return True

    @property
    def silent(self) -> bool:
        return Flag.NO_SIGNAL in self.report.people.flags

    @property
    def people(self) -> Count:
        """The sensor's count. With lines, it is the zone's entries less its exits."""
        people = self.report.people
        return self.balance if self.totals and people.count is not None else people

    @property
    def occupied(self) -> bool | None:
        """Whether it finds anyone, or None if it cannot tell."""
        if (count := self.people.count) is not None:
            return count > 0
        return None if self.totals else self.report.occupied

    def conditions(self) -> dict[str, Condition]:
        """Returns the condition of each alert that the sensor can have, and forgets its events."""
        name, report, events = self.setup.name, self.report, self.events
        self.events = None if report.events is None else frozenset()
        silence = Cause(f"{name} is silent" + (f": {report.fault}" if report.fault else ""))
        covered = Flag.COVERED in report.people.flags and Cause(f"{name} is covered or frozen")
        found: dict[str, Condition] = {
            "sensor_silent": (self.silent and silence) if self.heard else None,
            "sensor_covered": None if self.silent else covered,
        }
        # With no alarms any more, an alert that is open must still close.
        has_alarms = self.setup.settings.alarms and self.setup.gives(Quantity.ALARM)
        can_tell = events is not None or not has_alarms
        for kind, words in EVENTS.items():
            found[kind] = (
                (kind in (events or ()) and Cause(f"{name} {words}")) if can_tell else None
            )
        return found

    def fields(self) -> dict[str, Any]:
        """Returns the sensor as the API gives it."""
        setup = self.setup
        # A method's own measurements come first, so that none can replace a field of ours.
        return {
            **dict.fromkeys(setup.method.measurements),
            **self.report.details,
            "name": setup.name,
            "zone": setup.settings.zone,
            "method": setup.method.name,
            "up": not self.silent,
            "starting": not self.heard,
            "time_s": self.time_s,
            "fault": self.report.fault,
            "view": setup.settings.view,
            **self.people._asdict(),
            **self.totals,
        }


def _people(number: int | None, more: str = "") -> str:
    return f"{number} {more}{'person' if number == 1 else 'people'}"


def _occupied(sensors: Sequence[SensorState]) -> bool | None:
    """Tells whether any sensor finds someone. Nobody is there once each part is seen empty."""
    parts: dict[str, set[bool | None]] = defaultdict(set)
    for sensor in sensors:
        if sensor.setup.gives(Quantity.COUNT) or sensor.setup.gives(Quantity.PRESENCE):
            parts[sensor.setup.settings.part].add(sensor.occupied)
    if any(True in said for said in parts.values()):
        return True
    return False if parts and all(False in said for said in parts.values()) else None


def _heeded(part: Sequence[SensorState]) -> list[Count]:
    """Returns a part's counts. A radio that sees nobody cannot outvote one that sees someone."""
    radios = [sensor for sensor in part if sensor.setup.is_radio]
    blind = [s for s in radios if s.people.count == 0] if any(s.occupied for s in radios) else []
    return [sensor.people for sensor in part if sensor not in blind]


class ZoneState:
    """Keeps a zone's count and density. Sensors of one part are fused, and the parts add up.

    Its doors give one count together. That is of their part if they share one, and else of it all.
    """

    def __init__(
        self, name: str, settings: Zone, sensors: Sequence[SensorState], balance: DoorBalance
    ) -> None:
        self.name, self.settings, self.sensors, self.balance = name, settings, sensors, balance
        self.doors = [sensor for sensor in sensors if sensor.totals]
        self._doors_span_parts = len({door.setup.settings.part for door in self.doors}) > 1
        others = self.doors[0 if self._doors_span_parts else 1 :]
        self._parts: dict[str, list[SensorState]] = defaultdict(list)
        areas_m2: dict[str, float] = defaultdict(float)
        for sensor in (each for each in sensors if each.setup.gives(Quantity.COUNT)):
            part, drawn = sensor.setup.settings.part, sensor.setup.zone
            areas_m2[part] = max(areas_m2[part], (drawn and drawn.area_m2) or 0)
            if sensor not in others:
                self._parts[part].append(sensor)
        self._area_m2 = settings.area_m2 or (sum(areas_m2.values()) * all(areas_m2.values()))
        self._fusions, self._with_doors = [Fusion() for _ in self._parts], Fusion()
        self._recent: deque[tuple[float, int]] = deque()
        self._occupied_s: float | None = None
        self.people = SILENCE
        self.occupied: bool | None = None
        self.people_per_m2: float | None = None
        self.peak_per_m2: float | None = None

    def update(self, reports: Sequence[Report], now_s: float) -> None:
        """Works out the count and density, once its sensors have taken some reports."""
        self._update_doors(reports, now_s)
        self.occupied = _occupied(self.sensors)
        self.people = self._counted(now_s)
        count, peaks = self.people.count, [each.report.peak_per_m2 for each in self.sensors]
        self.people_per_m2 = count / self._area_m2 if count is not None and self._area_m2 else None
        self.peak_per_m2 = max((peak for peak in peaks if peak is not None), default=None)
        if self.people.high is not None and count is not None:
            self._recent.append((now_s, self.people.high))
        while self._recent and self._recent[0][0] < now_s - SURGE_S:
            self._recent.popleft()

    def reset(self, people: int) -> None:
        """Sets the doors' balance. The step that this makes is no surge."""
        self.balance.reset(people)
        self._recent.clear()
        self._occupied_s = None

    def _counted(self, now_s: float) -> Count:
        """Returns the zone's count, which is never 0 while a radio senses someone."""
        if not (self._parts or self.doors):
            sensing = [s.people for s in self.sensors if s.setup.gives(Quantity.PRESENCE)]
            people = Fusion().count(sensing, now_s)
            return people if self.occupied is False else Count(flags=people.flags)
        pairs = zip(self._fusions, self._parts.values(), strict=True)
        people = fusion.added([each.count(_heeded(part), now_s) for each, part in pairs])
        if self._doors_span_parts:
            people = self._with_doors.count([people, self.doors[0].balance], now_s)
        if people.count != 0 or not self.occupied:
            return people
        is_sensed = any(sensor.occupied and sensor.setup.is_radio for sensor in self.sensors)
        return people._replace(count=int(is_sensed), high=max(people.high or 0, 1))

    def fields(self) -> dict[str, Any]:
        """Returns the zone as the API gives it, but for the time of the reading."""
        density = self.people_per_m2
        return {
            "name": self.name,
            **self.people._asdict(),
            "occupied": self.occupied,
            "people_per_m2": None if density is None else round(density, 3),
            "peak_people_per_m2": self.peak_per_m2,
            "grade": None if density is None else grade(density, self.settings.kind),
            "capacity": self.settings.capacity,
        }

    def alert_conditions(self, wait_s: float | None) -> dict[tuple[str, str], Condition]:
        """Returns the condition of each alert that the zone can have, by kind and sensor."""
        found: dict[tuple[str, str], Condition] = {}
        count, zone = self.people.count, self.settings
        most_per_m2 = (
            zone.most_people_per_m2 or grade_limits(zone.kind)[GRADES.index(DENSEST_GRADE)]
        )
        density = max(self.people_per_m2 or 0, self.peak_per_m2 or 0)
        rise = (self.people.low or 0) - min((high for _, high in self._recent), default=0)
        for kind, holds, cause in (
            (
                "over_capacity",
                zone.capacity is not None and (count or 0) > zone.capacity,
                Cause(f"{_people(count)}, with a capacity of {zone.capacity}", count),
            ),
            (
                "too_dense",
                density > most_per_m2,
                Cause(f"{density:.2f} people per m²", round(density, 2)),
            ),
            (
                "surge",
                rise >= (zone.surge_people or max(LEAST_SURGE, (zone.capacity or 0) * SURGE_SHARE)),
                Cause(f"At least {_people(rise, 'more ')} within a minute", rise),
            ),
            (
                "long_wait",
                (wait_s or 0) > (zone.longest_wait_s or math.inf),
                Cause(f"The expected wait is {(wait_s or 0) / 60:.1f} minutes", wait_s),
            ),
            (
                "disagreement",
                any(fusion.disagree(_heeded(part)) for part in self._parts.values()),
                Cause("Its sensors disagree by more than their ranges"),
            ),
        ):
            # With no sensor left that counts, an open alert could otherwise never close.
            is_unknown = count is None and bool(self._parts or self.doors)
            found[kind, ""] = None if is_unknown else holds and cause
        for sensor in self.sensors:
            found |= {(kind, sensor.setup.name): c for kind, c in sensor.conditions().items()}
        return found

    def _update_doors(self, reports: Sequence[Report], now_s: float) -> None:
        """Gives each door the zone's balance, which is unknown while any of them is not watched."""
        if not self.doors:
            return
        entered, exited = crossed_in(reports)
        self.balance.add(entered, exited)
        if entered or exited or not self._looks_empty(now_s) or self._occupied_s is None:
            self._occupied_s = now_s
        if now_s - self._occupied_s >= SURELY_EMPTY_S:
            self.balance.reset(0)
        unseen = [door.report.people for door in self.doors if door.report.people.count is None]
        if unseen:
            self.balance.miss()
        for door in self.doors:
            door.balance = Count(flags=unseen[0].flags) if unseen else self.balance.people

    def _looks_empty(self, now_s: float) -> bool:
        """Tells whether the sensors that are not doors surely see nobody, in any of its parts."""
        parts: dict[str, list[Count]] = {name: [] for name in self._parts}
        for sensor in (each for each in self.sensors if not each.totals):
            if sensor.occupied and sensor.setup.is_radio:
                return False
            if sensor.setup.gives(Quantity.COUNT) or sensor.setup.gives(Quantity.PRESENCE):
                parts.setdefault(sensor.setup.settings.part, []).append(sensor.people)
        seen = fusion.added([Fusion().count(part, now_s) for part in parts.values()])
        return seen.count == 0 and not fusion.DOUBTFUL.intersection(seen.flags)
