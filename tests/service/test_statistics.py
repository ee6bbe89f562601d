"""A simulated month over a change of daylight saving, beside plain sums from its visits."""

import csv
from collections import Counter, deque
from contextlib import closing
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from headcount import Track
from headcount.camera.visits import VisitCounter
from headcount.service.alerts import Alert
from headcount.service.clock import step_edges_s
from headcount.service.demo_history import simulated_visits_s, store_visits
from headcount.service.open_hours import open_slots
from headcount.service.site import read_site
from headcount.service.store import Batch, Store
from tests.service.clocked import DOOR

BERLIN = ZoneInfo("Europe/Berlin")
NAME = "=<b>hall"
SITE = f"""
timezone = "Europe/Berlin"
[zones."{NAME}"]
capacity = 5
open_hours = "Mon-Sat 09:30-17:00"
[zones.other]
{DOOR.replace('"hall"', f'"{NAME}"').replace("camera://9", "rtsp://a:${NOT_SET}@127.0.0.1:9")}
polygon = [[0, 0], [9, 0], [9, 9]]
{DOOR.replace(".door", ".back").replace("hall", "other")}
"""


def at_s(month, day, hour=0):
    return datetime(2025, month, day, hour, tzinfo=BERLIN).timestamp()


def date_at(unix_s):
    return str(datetime.fromtimestamp(unix_s, BERLIN).date())


# The site was stopped from the 14th at 20:00 until the 16th.
RUNS_S = [(at_s(10, 1), at_s(10, 14, 20)), (at_s(10, 16), at_s(11, 1, 1))]


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    """The site file, and its visits, which start and end on whole minutes. Half is packed."""
    (path := tmp_path_factory.mktemp("month") / "site.toml").write_text(SITE)
    site, visits_s = read_site(path, for_history=True), []
    with closing(Store(site.database, site.capacities)) as store:
        for start_s, end_s in RUNS_S:
            visits_s.append(simulated_visits_s(60, 2400, start_s, end_s, BERLIN, 1) // 60 * 60)
            for name in site.zones:
                store_visits(store, site, name, visits_s[-1], start_s, end_s)
        list(store.tidy(at_s(10, 22, 11)))
    return path, np.vstack(visits_s)


def test_every_figure_of_every_day_equals_a_plain_sum(month, run, tmp_path):
    path, visits_s = month
    run("report", path, "--since", "2025-10-01", "--until", "20251031", "--out", tmp_path / "a.csv")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert (len(rows), rows[0]["zone"]) == (62, f"'{NAME}")
    assert [row["starts_at"][10:] for row in rows[25:27]] == ["T00:00:00+02:00", "T00:00:00+01:00"]
    assert {key for key, cell in rows[14].items() if cell == "1"} == {
        *("unknown_share", "doors_unknown_share")
    }
    assert (rows[14]["entered"], rows[14]["mean"]) == ("", "")
    for day in (day for day in range(1, 32) if day != 15 and day % 7 != 5):
        row, other = rows[day - 1], rows[day + 30]
        minutes_s = at_s(10, day, 9) + 60 * np.arange(30, 480)[:, None]
        counts = ((visits_s[:, 0] <= minutes_s) & (minutes_s < visits_s[:, 1])).sum(axis=1)
        stays_s = [left - came for came, left in visits_s if date_at(left) == row["date"]]
        expected = {
            "entered": sum(date_at(came) == row["date"] for came in visits_s[:, 0]),
            "exited": len(stays_s),
            "mean": counts.mean(),
            "peak": counts.max(),
            "occupied_share": np.mean(counts > 0),
            "use_share": counts.mean() / 5,
            "over_capacity_s": 60 * np.sum(counts > 5),
            "dwell_median_s": np.median(stays_s),
            "dwell_p90_s": np.percentile(stays_s, 90),
            "unknown_share": 0,
        }
        assert {key: float(row[key]) for key in expected} == pytest.approx(expected, abs=1e-3)
        assert float(other["dwell_mean_s"]) == pytest.approx(np.mean(stays_s))


def test_the_page_keeps_names_as_text_and_a_backup_holds_it_all(month, run, tmp_path):
    days = "--since", "2025-10-20", "--until", "2025-10-26"
    assert run("backup", month[0], "--out", tmp_path / "site.db").status == 0
    (tmp_path / "site.toml").write_text(SITE)
    for site, out in ((month[0], "a.html"), (tmp_path / "site.toml", "b.html")):
        assert run("report", site, *days, "--out", tmp_path / out).status == 0
    page = (tmp_path / "a.html").read_text()
    assert page == (tmp_path / "b.html").read_text()
    assert ("&lt;b&gt;hall" in page, "<b>" in page, page.count("<img")) == (True, False, 4)
    assert run("report", month[0], "--since", "1/2/2025", "--out", tmp_path / "c.csv").status == 2


def test_the_page_names_an_alert_as_the_dashboard_does(run, tmp_path):
    (path := tmp_path / "site.toml").write_text(SITE)
    alert = Alert(1, "other", "sensor_covered", "back", "", at_s(10, 2, 9), at_s(10, 2, 10))
    with closing(Store(tmp_path / "site.db")) as store:
        store.write(Batch(alerts=deque([alert])))
    run("report", path, "--until", "2025-10-03", "--out", tmp_path / "a.html")
    assert "Camera covered" in (tmp_path / "a.html").read_text()


def test_footfall_and_history_are_served_in_local_steps(month, serve):
    client, came_s = serve(month[0], NOT_SET="x"), month[1][:, 0]

    def rows(route="footfall", **query):
        return client.get(f"/api/v1/zones/other/{route}", params=query).json()

    days = rows(step_s=86_400, until="2025-10-31")
    entered = {day["local_time"][:10]: day["entered"] for day in days if day["entered"]}
    assert entered == Counter(map(date_at, came_s))
    assert [(d["entered"], d["known_share"]) for d in days[13:15]][1] == (None, 0)
    assert days[13]["known_share"] == round(20 / 24, 3)
    assert days[0]["lines"][0]["entered"] == days[0]["entered"]
    assert len(rows(since="2025-10-26", until="20251026")) == 25
    assert rows(step_s=2_592_000)[0]["entered"] == len(came_s)
    table = client.get("/api/v1/zones/other/footfall?format=csv&step_s=60&until=2025-10-08").text
    assert len(table.splitlines()) == 1 + 8 * 1440
    assert len(rows("history", since="20251026", until="2025-10-26")) == 25 * 60
    [day] = rows("history", since="2025-10-27", until="2025-10-27", step_s=86_400)
    assert day["time_s"] == at_s(10, 27)


def test_long_steps_keep_to_the_clock_on_the_wall():
    edges_s = islice(step_edges_s(at_s(10, 26, 1), 6 * 3600, BERLIN), 5)
    assert [*edges_s] == [*(at_s(10, 26, hour) for hour in (0, 6, 12, 18)), at_s(10, 27)]
    assert next(step_edges_s(at_s(10, 26, 1), 604_800, BERLIN)) == at_s(10, 20)


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("08:00-18:00", [10] * 7),
        ("Mo-Fr 8am – 6pm; saturday 9.30-12, 13-14", [10] * 5 + [3.5, 0]),
        ("Fri, Sun 22:00 to 02:00", [2, 0, 0, 0, 2, 2, 2]),
        ("0-24, Sun closed", [24] * 6 + [0]),
    ],
)
def test_open_hours_as_people_type_them(text, hours):
    assert (open_slots(text).reshape(7, -1).sum(axis=1) / 12).tolist() == hours


@pytest.mark.parametrize("text", ["9-5", "Mon-Fri", "Mun 8-18", "8:07-9:00", "8-25", ""])
def test_open_hours_that_are_unclear_are_refused(text):
    with pytest.raises(ValueError, match=r"clock|as in|steps"):
        open_slots(text)


def test_a_visit_outlasts_a_broken_track():
    visits, stays_s = VisitCounter(), []
    for step in range(150):
        tracks = [Track(1 + (step > 50), (step, 0, 20, 60), 1)] * (step <= 100 and step // 10 != 5)
        stays_s += visits.follow(tracks, tracks, step / 10)
    assert stays_s == [10]
