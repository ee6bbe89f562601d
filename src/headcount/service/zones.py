"""This module turns the sensors' latest reports into each zone's count, density and conditions."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from headcount.combine import fusion
from headcount.combine.fusion import Fusion
from headcount.core.method import Quantity
from headcount.core.records import Count, Flag
from headcount.service.alerts import Condition
from headcount.service.reports import SILENCE, Report
from headcount.service.setup import Setup
from headcount.service.site import Zone

# A report may be this much later than it is due, as on a busy machine, before its sensor is silent.
LATE_S = 4.0
# A sensor's first report may be later still, since models take a while to load.
FIRST_LATE_S = 5 * LATE_S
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


@dataclass
class LineTotals:
    """Counts a sensor's crossings. `inside` and `crossings` start when the zone was last empty."""

    entered: int = 0
    exited: int = 0
    inside: int = 0
    crossings: int = 0


class SensorState:
    """Keeps a sensor's latest report, and the totals of its lines if it has any."""

    def __init__(self, setup: Setup, totals: Mapping[str, int] | None) -> None:
        self.setup, self.report = setup, Report(sensor=setup.name)
        self.totals = LineTotals(**totals or {}) if setup.settings.lines else None
        self.heard = self.saw_it_empty = False

    def take(self, report: Report) -> None:
        """Makes a report the latest one, and adds its crossings to the totals."""
        self.report, self.heard = report, True
        self.saw_it_empty &= report.people.count is not None  # it misses crossings while away
        if totals := self.totals:
            entered, exited = report.crossed
            totals.entered, totals.exited = totals.entered + entered, totals.exited + exited
            totals.inside = max(totals.inside + entered - exited, 0)
            totals.crossings += entered + exited

    def expire(self, now_s: float) -> bool:
        """Makes the sensor silent if its next report is overdue, and tells whether it was."""
        late_s = LATE_S if self.heard else FIRST_LATE_S
        if now_s < self.report.made_s + self.setup.every_s + late_s:
            return False
        self.take(Report(sensor=self.setup.name, fault=self.report.fault))
        return True

    @property
    def silent(self) -> bool:
        return Flag.NO_SIGNAL in self.report.people.flags

    @property
    def people(self) -> Count:
        """The sensor's count. With lines, it is entries less exits."""
        people = self.report.people
        if self.totals and people.count is not None:
            # Until then, nobody knows how many were inside before it began.
            flags = () if self.saw_it_empty else (Flag.UNCALIBRATED.value,)
            inside = fusion.from_crossings(self.totals.inside, self.totals.crossings)
            return inside._replace(flags=flags)
        return people

    @property
    def occupied(self) -> bool | None:
        """Whether it finds anyone, or None if it cannot tell."""
        count = self.people.count
        return self.report.occupied if count is None else count > 0

    def fields(self) -> dict[str, Any]:
        """Returns the sensor as the API gives it."""
        setup, totals = self.setup, self.totals
        # A method's own measurements come first, so that none can replace a field of ours.
        return {
            **dict.fromkeys(setup.method.measurements),
            **self.report.details,
            "name": setup.name,
            "zone": setup.settings.zone,
            "method": setup.method.name,
            "up": not self.silent,
            "fault": self.report.fault,
            "view": setup.settings.view,
            **self.people._asdict(),
            **({"entered": totals.entered, "exited": totals.exited} if totals else {}),
        }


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
    """Keeps a zone's count and density. Sensors of one part are fused, and the parts add up."""

    def __init__(self, name: str, settings: Zone, sensors: Sequence[SensorState]) -> None:
        self.name, self.settings, self.sensors = name, settings, sensors
        self._parts: dict[str, list[SensorState]] = defaultdict(list)
        for sensor in sensors:
            if sensor.setup.gives(Quantity.COUNT):
                self._parts[sensor.setup.settings.part].append(sensor)
        areas_m2 = [
            max((s.setup.zone and s.setup.zone.area_m2) or 0 for s in part)
            for part in self._parts.values()
        ]
        self._area_m2 = settings.area_m2 or (sum(areas_m2) if all(areas_m2) else None)
        self._fusions = [Fusion() for _ in self._parts]
        self._recent: deque[tuple[float, int]] = deque()
        self._occupied_s: float | None = None
        self.people = SILENCE
        self.occupied: bool | None = None
        self.people_per_m2: float | None = None
        self.peak_per_m2: float | None = None

    def update(self, now_s: float) -> None:
        """Works out the count and density from the latest reports, at a monotonic time."""
        self._reset_lines(now_s)
        self.occupied = _occupied(self.sensors)
        self.people = self._counted(now_s)
        count, peaks = self.people.count, [each.report.peak_per_m2 for each in self.sensors]
        self.people_per_m2 = count / self._area_m2 if count is not None and self._area_m2 else None
        self.peak_per_m2 = max((peak for peak in peaks if peak is not None), default=None)
        if self.people.high is not None and count is not None:
            self._recent.append((now_s, self.people.high))
        while self._recent and self._recent[0][0] < now_s - SURGE_S:
            self._recent.popleft()

    def _counted(self, now_s: float) -> Count:
        """Returns the zone's count, which is never 0 while a radio senses someone."""
        if not self._parts:
            sensing = [s.people for s in self.sensors if s.setup.gives(Quantity.PRESENCE)]
            people = Fusion().count(sensing, now_s)
            return people if self.occupied is False else Count(flags=people.flags)
        pairs = zip(self._fusions, self._parts.values(), strict=True)
        people = fusion.added([each.count(_heeded(part), now_s) for each, part in pairs])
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

    def alert_conditions(self) -> dict[tuple[str, str], Condition]:
        """Returns the condition of each alert that the zone can have, by kind and sensor."""
        found: dict[tuple[str, str], Condition] = {}
        count, zone = self.people.count, self.settings
        most_per_m2 = (
            zone.most_people_per_m2 or grade_limits(zone.kind)[GRADES.index(DENSEST_GRADE)]
        )
        density = max(self.people_per_m2 or 0, self.peak_per_m2 or 0)
        rise = (self.people.low or 0) - min((high for _, high in self._recent), default=0)
        for kind, holds, message in (
            (
                "over_capacity",
                zone.capacity is not None and (count or 0) > zone.capacity,
                f"{count} people, with a capacity of {zone.capacity}",
            ),
            ("too_dense", density > most_per_m2, f"{density:.2f} people per m²"),
            (
                "surge",
                rise >= (zone.surge_people or max(LEAST_SURGE, (zone.capacity or 0) * SURGE_SHARE)),
                f"At least {rise} more people within a minute",
            ),
            (
                "disagreement",
                any(fusion.disagree(_heeded(part)) for part in self._parts.values()),
                "Its sensors disagree by more than their ranges",
            ),
        ):
            found[kind, ""] = None if count is None else holds and message
        for sensor in self.sensors:
            name, report = sensor.setup.name, sensor.report
            cause = f"{name} is silent" + (f": {report.fault}" if report.fault else "")
            covered = Flag.COVERED in report.people.flags and f"{name} is covered or frozen"
            found["sensor_silent", name] = (sensor.silent and cause) if sensor.heard else None
            found["sensor_covered", name] = None if sensor.silent else covered
            found["abnormal", name] = report.abnormal and f"{name} sees abnormal movement"
        return found

    def _reset_lines(self, now_s: float) -> None:
        """Sets the lines' counts to 0 if the other sensors have long seen the zone empty."""
        others = [[s.people for s in part if not s.totals] for part in self._parts.values()]
        seen = fusion.added([Fusion().count(part, now_s) for part in others])
        crossing = any(any(sensor.report.crossed) for sensor in self.sensors)
        doubtful = fusion.DOUBTFUL.intersection(seen.flags)
        sensed = any(
            sensor.occupied
            for sensor in self.sensors
            if not sensor.totals and sensor.setup.is_radio
        )
        if seen.count != 0 or doubtful or crossing or sensed or self._occupied_s is None:
            self._occupied_s = now_s
        if now_s - self._occupied_s >= SURELY_EMPTY_S:
            for sensor in self.sensors:
                if sensor.totals:
                    sensor.totals.inside = sensor.totals.crossings = 0
                    sensor.saw_it_empty = True
