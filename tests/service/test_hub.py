"""The site's logic, on a clock of the test's own."""

import sqlite3
from contextlib import closing

import pytest

from headcount import HeadcountError
from headcount.core.records import Count
from headcount.service.store import Store
from tests.service.clocked import DOOR, HALL, RADIO, START_S, crossing


def test_a_silent_sensor_is_unknown_and_alerted(site):
    hall = site(HALL)
    assert (hall.run(1, a=5)["people_per_m2"], hall.run(6)["count"]) == (0.25, 5)
    assert [hall.run(10)[key] for key in ("count", "grade", "flags")] == [
        None,
        None,
        ("no_signal",),
    ]
    assert hall.alerts() == [("sensor_silent", True)]


def test_an_alert_does_not_flap_and_survives_a_restart(site):
    hall = site(HALL)
    hall.run(2, a=11)
    hall.run(9, a=10)
    assert hall.alerts() == []
    for _ in range(5):
        hall.run(6, a=11)
        hall.run(6, a=10)
    restarted = site(HALL)
    restarted.run(15)
    restarted.run(10, a=11)
    assert restarted.alerts() == [("over_capacity", True)]
    restarted.run(25, a=3)
    assert restarted.alerts() == [("over_capacity", False)]


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("surge", {"people": Count(10, 10, 10)}),
        ("too_dense", {"people": Count(1, 1, 1), "peak_per_m2": 4}),
        ("abnormal", {"people": Count(1, 1, 1), "events": frozenset({"abnormal"})}),
        ("sensor_covered", {"people": Count(flags=("covered",))}),
    ],
)
def test_each_trouble_has_its_alert(site, kind, said):
    hall = site(HALL)
    hall.run(2, a=0)
    hall.run(6, a=said)
    assert hall.alerts() == [(kind, True)]


def test_parts_add_up_and_lasting_disagreement_is_alerted(site):
    hall = site(HALL + RADIO.format("b") + RADIO.format("c") + 'part = "stage"')
    assert hall.run(1, a=2, b=2, c=3)["count"] == 5
    assert hall.run(12, b=2, c=3)["count"] == 5
    assert hall.run(12, a=2, b=2)["count"] is None
    hall.run(70, a=1, b=4, c=3)
    assert hall.alerts()[0] == ("disagreement", True)


def test_a_radio_that_sees_nobody_does_not_outvote_one_that_sees_a_walker(site):
    hall = site(HALL + RADIO.format("b") + RADIO.format("c"))
    zone = hall.run(70, a=0, b=1, c=0)
    assert (zone["occupied"], zone["count"], hall.alerts()) == (True, 1, [])
    assert hall.run(30, a=0, b=0, c=0)["occupied"] is False


def test_line_totals_survive_a_restart_and_are_reset_when_it_is_empty(site):
    door = {"people": Count(0, 0, 1)}
    assert site(HALL + DOOR).run(3, door=door | crossing(2, 1))["count"] == 3
    hall = site(HALL + DOOR)
    assert hall.run(1, door=door)["count"] == 3
    hall.run(65, door=door, a=0)
    assert [hall.hub.status.sensors["door"][key] for key in ("count", "entered")] == [0, 6]


def test_lines_that_never_saw_it_empty_do_not_outvote_a_full_hall(site):
    hall, door = site(HALL + DOOR), {"people": Count(0, 0, 1)}
    assert hall.run(5, door=door, a={"people": Count(76, 65, 80)})["count"] == 76
    hall.run(65, door=door, a=0)
    assert hall.run(1, door=door | crossing(3, 0), a={"people": Count(6, 0, 12)})["count"] == 3


def test_a_full_disk_stops_nothing_and_loses_nothing(site):
    hall = site(HALL)
    hall.store._writer.execute("PRAGMA max_page_count = 1")
    assert hall.run(400, a=4)["count"] == 4
    assert "disk is full" in hall.hub.status.storage_fault
    hall.store._writer.execute("PRAGMA max_page_count = 1000000")
    hall.run(3, a=4)
    assert (hall.hub.status.storage_fault, len(hall.history())) == (None, 403)


@pytest.mark.parametrize(("retention", "kept"), [("", 130), ("keep_readings_days = 0.0005\n", 53)])
def test_only_a_retention_thins_readings_and_summaries_stay(site, retention, kept):
    hall = site(retention + HALL)
    hall.run(30, a=2)
    hall.run(100, a=5)
    [hour] = hall.store.summaries("hall", 0, 2 * START_S, 9, step_s=3600)
    assert (len(hall.history()), hour["count"], hour["low"], hour["most"]) == (kept, 4.31, 2, 5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [("user_version = 3", "newer Headcount"), ("application_id = 1", "another program")],
)
def test_a_database_that_is_not_ours_is_left_alone(tmp_path, change, cause):
    Store(tmp_path / "a.db").close()
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute(f"PRAGMA {change}")
    with pytest.raises(HeadcountError, match=cause):
        Store(tmp_path / "a.db")
