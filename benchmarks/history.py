"""Dwell beside the true tracks, the database's size, and the cost of a report."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import headcount
from benchmarks.common import command_cost, print_table
from benchmarks.tracking import PETS, VIDEO, truth_in
from headcount.camera.tracking.mot import ORIGIN
from headcount.camera.visits import VisitCounter
from headcount.service.clock import DAY_S, HOUR_S
from headcount.service.demo_history import simulated_visits_s, store_visits
from headcount.service.site import read_site
from headcount.service.store import Batch, Store

PETS_RATE_HZ = 7
ZONES = {
    "the left half": [(0, 0), (384, 0), (384, 576), (0, 576)],
    "the right half": [(384, 0), (768, 0), (768, 576), (384, 576)],
    "the crossroads": [(250, 200), (600, 200), (600, 400), (250, 400)],
}
DOOR = 'source = "camera://0"\nlines = [[0, 0, 0, 9]]\npolygon = [[0, 0], [9, 0], [9, 9]]'


def true_stays_s(zone: headcount.Zone) -> Iterator[float]:
    """Each unbroken run of frames in which a true track's feet are in the zone is a visit."""
    truth = truth_in(PETS)
    inside = truth[zone.contains(truth[:, 2:4] - ORIGIN[:2] + truth[:, 4:6] * [0.5, 1])]
    for person in np.unique(inside[:, 1]):
        frames = np.sort(inside[inside[:, 1] == person, 0])
        for run in np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1):
            yield len(run) / PETS_RATE_HZ


def found_stays_s(moments: Sequence[headcount.Moment], zone: headcount.Zone) -> Iterator[float]:
    visits = VisitCounter()
    for moment in moments:
        boxes = np.reshape([track.box for track in moment.tracks], (-1, 4))
        are_inside = zone.contains(np.clip(boxes[:, :2] + boxes[:, 2:] * [0.5, 1], 0, (767, 575)))
        inside = [track for track, is_in in zip(moment.tracks, are_inside, strict=True) if is_in]
        yield from visits.follow(moment.tracks, inside, moment.time_s)
    yield from visits.follow([], [], np.inf)


def dwell_rows() -> Iterator[list[object]]:
    moments = list(headcount.watch(VIDEO, alarms=False))
    for name, polygon in ZONES.items():
        zone = headcount.Zone(polygon)
        true, found = [*true_stays_s(zone)], [*found_stays_s(moments, zone)]
        medians_s = float(np.median(true)), float(np.median(found))
        yield [name, len(true), len(found), *medians_s, f"{medians_s[1] / medians_s[0] - 1:+.0%}"]


def size_row(folder: Path, every_s: float, days: int = 4) -> list[object]:
    """An office of about 15, whose count flickers. The first day, which makes room, is left out."""
    rng, sizes_mb, path = np.random.default_rng(0), [], folder / f"{every_s}.db"
    for day in range(days):
        with closing(Store(path)) as store:
            for hour in range(24):
                start_s, batch = 1_800_000_000 + day * DAY_S + hour * HOUR_S, Batch()
                for at_s in np.arange(start_s, start_s + HOUR_S, every_s).tolist():
                    count = int(rng.poisson(2) + 13) * (8 <= hour < 18)
                    batch.readings.append(
                        {"name": "office", "time_s": round(at_s + rng.uniform(0, 0.2), 3)}
                        | {"count": count, "low": int(0.8 * count), "high": int(1.3 * count) + 1}
                        | {"occupied": count > 0, "people_per_m2": round(count / 70, 3)}
                        | {"flags": (), "grade": "A"}
                    )
                for cell in rng.choice(192, 100 * (8 <= hour < 18), replace=False).tolist():
                    batch.cells["office", 1000 * start_s, cell, "eye"] = rng.exponential(500)
                store.write(batch)
                list(store.tidy(start_s + HOUR_S - 120))
        sizes_mb.append(path.stat().st_size / 1e6)
    return [every_s, float(np.diff(sizes_mb).mean())]


def two_years(folder: Path, zones: int) -> Path:
    """Each zone has a door and 500 visits a day. One fortnight's packs are repeated."""
    parts = (f'[zones.z{n}]\n[sensors.s{n}]\nzone = "z{n}"\n{DOOR}\n' for n in range(zones))
    (path := folder / "site.toml").write_text("".join(parts))
    site, end_s = read_site(path), time.time() // DAY_S * DAY_S
    with closing(Store(site.database)) as store:
        span_s = end_s - 14 * DAY_S, end_s
        store_visits(
            store, site, "z0", simulated_visits_s(700, 600, *span_s, site.timezone, 0), *span_s
        )
        list(store.tidy(end_s + DAY_S))
        with store._writer as database:
            database.execute("CREATE TEMP TABLE fortnight AS SELECT * FROM packs")
            database.execute("DELETE FROM packs")
            database.executemany(
                "INSERT INTO packs SELECT ?, kind, day - ?, length, texts, data FROM fortnight",
                [(f"z{n}", back) for back in range(0, 742, 14) for n in range(zones)],
            )
            spans = [(f"s{n}", 0, 1000 * end_s) for n in range(zones)]
            database.executemany("REPLACE INTO heard VALUES (?, ?, ?)", spans)
    return path


def report_rows(site: Path) -> Iterator[list[object]]:
    for name in ("report.html", "report.csv"):
        week, year = (
            command_cost(
                *("report", site, "--out", site.with_name(f"{days}-{name}")),
                *("--since", date.today() - timedelta(days)),
            )
            for days in (6, 364)
        )
        yield [name, week[0], year[0], year[0] / week[0], round(year[1])]


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        sizes = (size_row(Path(temporary), every_s) for every_s in (2, 1))
        print_table("Size, simulated", ["a reading every (s)", "MB a day"], sizes)
        header = ["30 zones", "CPU s, a week", "a year", "times as long", "MB, a year"]
        print_table("Reports", header, report_rows(two_years(Path(temporary), 30)))
    header = ["zone", "true visits", "found", "true median (s)", "found", "error"]
    print_table("Dwell on PETS09", header, dwell_rows())
