"""Weeks of simulated visits, stored as a running site would have stored them."""

from datetime import timedelta, tzinfo

import numpy as np

from headcount.camera.visits import GRID
from headcount.core.arrays import Floats
from headcount.service.clock import HOUR_S, day_at, midnight_s
from headcount.service.recorder import HOUR_MS
from headcount.service.site import Site
from headcount.service.store import Batch, Store

READING_EVERY_S = 60

# People come at around these local hours, with this spread.
BUSY_HOURS = (10, 13, 16)
SPREAD_HOURS = 1.2

# Each day from Monday has this share of the usual visits.
WEEKDAY_SHARES = (0.9, 1.1, 1.0, 1.2, 0.7, 0.25, 0.0)


def simulated_visits_s(
    per_day: float, stay_s: float, start_s: float, end_s: float, zone: tzinfo, seed: int
) -> Floats:
    """Returns the Unix times at which people come and go, as (visits, 2)."""
    rng, first, arrivals_s = np.random.default_rng(seed), day_at(start_s, zone), []
    for day in (first + timedelta(n) for n in range((day_at(end_s, zone) - first).days + 1)):
        number = rng.poisson(per_day * WEEKDAY_SHARES[day.weekday()])
        hours = rng.normal(rng.choice(BUSY_HOURS, number), SPREAD_HOURS)
        arrivals_s.append(midnight_s(day, zone) + HOUR_S * hours)
    came_s = np.concatenate(arrivals_s)
    visits_s = np.column_stack([came_s, came_s + rng.gamma(3, stay_s / 3, len(came_s))]).round()
    return np.asarray(visits_s[(visits_s[:, 0] > start_s) & (visits_s[:, 1] < end_s)])


def store_visits(
    store: Store, site: Site, name: str, visits_s: Floats, start_s: float, end_s: float
) -> None:
    """Stores a zone's readings, and what its first door would have seen of the visits."""
    time_s, (came_s, left_s) = np.arange(start_s, end_s, READING_EVERY_S), np.sort(visits_s.T)
    counts = came_s.searchsorted(time_s, "right") - left_s.searchsorted(time_s, "right")
    shared = {"name": name, "flags": ("simulated",), "people_per_m2": None, "grade": None}
    batch = Batch()
    batch.readings += [
        shared
        | {"time_s": at_s, "count": n, "low": max(n - 1, 0), "high": n + 1, "occupied": n > 0}
        for at_s, n in zip(time_s.tolist(), counts.tolist(), strict=True)
    ]
    for door in [*site.doors_of(name)][:1]:
        batch.heard[door, round(1000 * start_s)] = round(1000 * end_s)
        rng, (columns, rows) = np.random.default_rng(0), GRID
        for came_ms, left_ms in (1000 * visits_s).astype(int).tolist():
            batch.crossings += [(name, came_ms, 1, 1, door), (name, left_ms, -1, 1, door)]
            cell = columns * rng.binomial(rows - 1, 0.6) + rng.binomial(columns - 1, 0.5)
            batch.cells[name, came_ms - came_ms % HOUR_MS, int(cell), door] += 5
            if site.sensors[door].polygon:
                batch.visits.append((name, left_ms, (left_ms - came_ms) / 1000, door))
    store.write(batch)
