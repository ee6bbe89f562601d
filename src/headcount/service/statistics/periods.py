"""A zone's figures over whole local days, weighted by time. What is unknown is NaN."""

from datetime import date, datetime, timedelta, tzinfo
from functools import cached_property
from itertools import pairwise

import numpy as np

from headcount.camera.visits import GRID
from headcount.core.arrays import Floats, Integers
from headcount.core.errors import UsageError
from headcount.service.clock import DAY_S, HOUR_S, WEEK_S, date_of, day_at, midnight_s
from headcount.service.history.archive import Archive
from headcount.service.history.packs import CELLS, CROSSINGS, SLOTS, VISITS, Facts
from headcount.service.history.slots import SLOT_S
from headcount.service.open_hours import open_slots
from headcount.service.site import Site
from headcount.service.statistics import footfall

USUAL_DAYS = 7
MOST_DAYS = 731

# A zone's figures need only these columns of its crossings, which are quicker to unpack.
DIRECTIONS = CROSSINGS._replace(numbers=("direction",), texts=())

# Unix time began on a Thursday.
EPOCH_IN_WEEK_S = 3 * DAY_S

# Clocks are changed only at whole quarters of an hour.
SLOTS_PER_OFFSET = 3


class Period:
    """Some local days, of which only the time before `now_s` has passed."""

    def __init__(self, first: date, days: int, zone: tzinfo, now_s: float) -> None:
        self.first, self.days, self.zone, self.now_s = first, days, zone, now_s
        self.last = first + timedelta(days - 1)
        self.midnights_s = np.array(
            [midnight_s(first + timedelta(n), zone) for n in range(days + 1)]
        )
        self.ends_s = self.midnights_s[[0, -1]]

    def before(self) -> "Period":
        """Returns as many days, just before these."""
        return Period(self.first - timedelta(self.days), self.days, self.zone, self.now_s)

    @cached_property
    def slot_starts_s(self) -> Integers:
        return np.arange(self.ends_s[0], self.ends_s[1], SLOT_S)

    @cached_property
    def in_week_s(self) -> Integers:
        """Each slot's local time, in seconds from the start of its Monday."""
        sampled_s = self.slot_starts_s[::SLOTS_PER_OFFSET].tolist()
        offsets = (datetime.fromtimestamp(at_s, self.zone).utcoffset() for at_s in sampled_s)
        offsets_s = [(offset or timedelta()) // timedelta(seconds=1) for offset in offsets]
        local_s = self.slot_starts_s + np.repeat(offsets_s, SLOTS_PER_OFFSET)
        return (local_s + EPOCH_IN_WEEK_S) % WEEK_S


def period_of(site: Site, since: str | None, until: str | None, now_s: float) -> Period:
    """Returns the days between two typed dates, both included. By default it is the last week."""
    last = _typed_date(until) if until else day_at(now_s, site.timezone)
    first = _typed_date(since) if since else last - timedelta(USUAL_DAYS - 1)
    if not 1 <= (days := (last - first).days + 1) <= MOST_DAYS:
        raise UsageError(f"A report is of 1 to {MOST_DAYS} days, and {first} to {last} is not.")
    return Period(first, days, site.timezone, now_s)


def _typed_date(text: str) -> date:
    try:
        if 1980 < (day := date_of(text)).year < 5000:
            return day
    except ValueError:
        pass
    raise UsageError(f"{text!r} is no date that can be read one way. Write it as in 2026-12-30.")


class ZonePeriod:
    """Holds one zone's facts for a period. Each method takes the Unix times between its steps."""

    def __init__(self, archive: Archive, site: Site, name: str, period: Period) -> None:
        self._archive, self._name, self._zone, self.period = archive, name, site.zones[name], period
        start_s, end_s = period.ends_s.tolist()
        self._slots = archive.slots(name, start_s, end_s)
        self._crossings = archive.facts(DIRECTIONS, name, start_s, end_s)
        self._visits = archive.facts(VISITS.without_texts(), name, start_s, end_s)
        self._heard_s = [archive.heard_s(door) for door in site.doors_of(name)]
        self._is_open = open_slots(self._zone.open_hours)[period.in_week_s // SLOT_S]

    def figures(self, edges_s: Integers) -> dict[str, Floats]:
        """Returns each of the `PERIODIC` statistics, for each step."""
        return self.footfall(edges_s) | self.use(edges_s) | self.dwell(edges_s)

    def footfall(self, edges_s: Integers) -> dict[str, Floats]:
        """Returns the figures of its doors, which count at all hours."""
        shares = [footfall.heard_shares(s, edges_s, self.period.now_s) for s in self._heard_s]
        heard = np.mean(shares, axis=0) if shares else np.full(len(edges_s) - 1, np.nan)
        entered, exited = footfall.totals(self._crossings, edges_s, heard)
        return {
            "entered": entered,
            "exited": exited,
            "imbalance": entered - exited,
            "doors_unknown_share": 1 - heard,
        }

    def use(self, edges_s: Integers) -> dict[str, Floats]:
        """Returns the figures of its use, within its open hours and the time that is known."""
        firsts, capacity = self._first_slots(edges_s), self._zone.capacity
        sums = {n: np.add.reduceat(self._slots[n] * self._is_open, firsts) for n in SLOTS.numbers}
        passed_s = np.clip(self.period.now_s - self.period.slot_starts_s, 0, SLOT_S)
        open_s = np.add.reduceat(passed_s * self._is_open, firsts)
        mean = _ratio(sums["person_s"], sums["counted_s"])
        peak = np.maximum.reduceat(self._slots["peak"] * self._is_open, firsts)
        return {
            "mean": mean,
            "peak": np.where(np.isnan(mean), np.nan, peak),
            "occupied_share": _ratio(sums["occupied_s"], sums["sensed_s"]),
            "use_share": mean / (capacity or np.nan),
            "over_capacity_s": np.where(
                np.isnan(mean) | (capacity is None), np.nan, sums["over_s"]
            ),
            "unknown_share": np.maximum(1 - _ratio(sums["sensed_s"], open_s), 0),
        }

    def dwell(self, edges_s: Integers) -> dict[str, Floats]:
        """Returns the figures of the visits that ended, or from doors alone the mean stay."""
        places = self._visits["time_ms"].searchsorted(1000 * edges_s)
        visits, median_s, p90_s, mean_s = _spreads(self._visits["stay_s"], places)
        if len(self._visits["stay_s"]) == 0:  # Little's law needs no visit to be followed.
            person_s = np.add.reduceat(self._slots["person_s"], self._first_slots(edges_s))
            mean_s = _ratio(np.where(person_s, person_s, np.nan), self.footfall(edges_s)["entered"])
        return {
            "visits": visits,
            "dwell_median_s": median_s,
            "dwell_p90_s": p90_s,
            "dwell_mean_s": mean_s,
        }

    def by_weekday_and_hour(self) -> tuple[Floats, Floats]:
        """Returns the mean count and the share of time occupied, each as (7, 24) from Monday."""
        hours = self.period.in_week_s // HOUR_S
        sums: Facts = {
            n: np.bincount(hours, self._slots[n], 7 * 24).reshape(7, 24) for n in SLOTS.numbers
        }
        return (
            _ratio(sums["person_s"], sums["counted_s"]),
            _ratio(sums["occupied_s"], sums["sensed_s"]),
        )

    def heat_maps(self) -> dict[str, Floats]:
        """Returns for each camera the seconds that people spent in each cell of its grid."""
        cells, maps = self._archive.facts(CELLS, self._name, *self.period.ends_s), {}
        for sensor in sorted(set(cells["sensor"])):
            own = cells["sensor"] == sensor
            sums_s = np.bincount(
                cells["cell"][own].astype(int), cells["person_s"][own], np.prod(GRID)
            )
            maps[sensor] = sums_s.reshape(GRID[::-1])
        return maps

    def _first_slots(self, edges_s: Integers) -> Integers:
        return np.asarray((edges_s[:-1] - self.period.ends_s[0]) // SLOT_S)


def _spreads(stays_s: Floats, places: Integers) -> Floats:
    """Returns the number, median, 90th percentile and mean of the stays between each two places.

    A call of `np.percentile` for each day of a year would take most of a report's time.
    """
    ordered_s, spreads = stays_s.astype(float), np.full((4, len(places) - 1), np.nan)
    for first, end in pairwise(places.tolist()):
        ordered_s[first:end].sort()
    if (any_ended := np.diff(places) > 0).any():
        firsts, numbers = places[:-1][any_ended], np.diff(places)[any_ended]
        ranks = firsts + np.outer([0.5, 0.9], numbers - 1)
        percentiles_s = np.interp(ranks, np.arange(len(ordered_s)), ordered_s)
        means_s = np.add.reduceat(ordered_s[: places[-1]], firsts) / numbers
        spreads[:, any_ended] = numbers, *percentiles_s, means_s
    return spreads


def _ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)
