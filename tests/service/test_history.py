"""What a site stores: its doors' balance, retention, faults, renaming and migration."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from headcount.core.records import Count
from headcount.service.history.schema import SCHEMA_VERSION
from headcount.service.store import Store
from tests.service.clocked import DOOR, HALL, START_S, crossing

DOORS = f"[zones.hall]\ncapacity = 10\n{DOOR}{DOOR.replace('.door', '.back')}"
RELEASED = Path(__file__).parents[1] / "release/stored/1/site.db"
YEAR_S = 365 * 86_400


@pytest.mark.parametrize("part", ["", 'part = "back"'])
def test_in_at_the_front_and_out_at_the_back_leave_it_empty(site, part):
    hall = site(DOORS + part)
    assert hall.run(10, door=crossing(5), back=crossing())["count"] == 50
    hall.run(10, door=crossing(), back=crossing(0, 5))
    zone = hall.run(90, door=crossing(), back=crossing())
    assert [zone[key] for key in ("count", "entered_today", "exited_today")] == [0, 50, 50]
    assert not any(is_open for _, is_open in hall.alerts())
    assert hall.run(9, door=crossing())["count"] is None


def test_a_balance_from_before_a_stop_is_not_current(site):
    site(DOORS).run(1, door=crossing(57), back=crossing())
    hall = site(DOORS, START_S + 3600)
    zone = hall.run(30, door=crossing(), back=crossing())
    assert (zone["count"], zone["flags"], zone["entered_today"]) == (0, ("uncalibrated",), 57)
    assert (zone["high"] >= 57, hall.alerts()) == (True, [])


def test_the_balance_is_reset_at_a_local_time(site):
    # The clock starts at 09:00 in Berlin.
    hall = site(
        'timezone = "europe/berlin"\n' + DOORS.replace("capacity = 10", 'reset_at = "9:01"')
    )
    assert hall.run(59, door=crossing(1), back=crossing())["count"] == 59
    zone = hall.run(3, door=crossing(1), back=crossing())
    assert (zone["count"], zone["flags"]) == (3, ())


def test_a_queues_wait_follows_its_pace_and_a_stall_is_alerted(site):
    sensor = DOOR.replace("lines = [[0, 0, 0, 9]]", 'detector = "people"')
    hall, waiting = (
        site(f"[zones.hall]\nlongest_wait_s = 100\n{sensor}"),
        {"people": Count(4, 3, 5)},
    )
    hall.run(1, door=waiting)
    for stay_s in (50, 60, 70, 100):
        hall.run(14, door=waiting)
        zone = hall.run(1, door=waiting | {"stays_s": (stay_s,)})
    assert [zone[key] for key in ("wait_s", "dwell_median_s", "dwell_p90_s")] == [60, 65, 91]
    assert (hall.alerts(), hall.run(110, door=waiting)["wait_s"]) == ([], 110)
    assert hall.alerts() == [("long_wait", True)]


def test_the_usual_level_is_that_of_the_same_hour_in_earlier_weeks(site):
    site(HALL).run(20, a=6)
    site(HALL, START_S + 86_400).run(20, a=1)
    assert site(HALL, START_S + 7 * 86_400 + 900).run(1, a=2)["usual"] == 6


@pytest.mark.parametrize("is_at_the_start", [True, False])
def test_a_clock_that_is_briefly_a_year_ahead_loses_nothing(site, caplog, is_at_the_start):
    text = "keep_readings_days = 30\n" + HALL
    (hall := site(text)).run(120, 30, a=2)
    hall = site(text, START_S + 3600) if is_at_the_start else hall
    hall.start_s += YEAR_S
    hall.run(3, 30, a=2)
    hall.start_s -= YEAR_S
    hall.run(130, 30, a=2)
    assert (len(hall.history()), "The clock jumped" in caplog.text) == (253, True)


def test_packing_changes_no_reading(site):
    hall = site(HALL)
    for people in (
        Count(3, 1, 9, ("drifted", "low_rate")),
        Count(flags=("covered",)),
        Count(0, 0, 1),
    ):
        hall.run(9, 1.237, a={"people": people})
    before = hall.history()
    list(hall.store.tidy(START_S + 20))
    assert hall.history() == before
    assert hall.store.readings("hall", START_S + 5, START_S + 99, 20) == before[4:24]


def test_history_follows_a_new_name_and_a_removed_zones_alerts_close(site):
    site(HALL).run(10, a=11)
    (lobby := site(HALL.replace("hall", "lobby"), START_S + 99)).run(25, a=1)
    assert lobby.alerts() == [("over_capacity", False)]
    list(lobby.store.tidy(START_S + 999))
    lobby.store.rename("hall", "lobby")
    counts = [row["count"] for row in lobby.store.readings("lobby", 0, 2e9, 99)]
    assert counts == [11] * 10 + [1] * 25
    assert lobby.store.summaries("lobby", 0, 2e9, 9, step_s=3600)[0]["count"] == round(135 / 35, 2)


def test_a_removed_zones_readings_still_expire(site):
    site(HALL).run(10, a=1)
    lobby = site("keep_readings_days = 1\n" + HALL.replace("hall", "lobby"), START_S + 2 * 86_400)
    lobby.run(130, 30, a=1)
    assert lobby.history() == []


def test_a_deleted_database_is_a_fault_that_says_what_to_do(site):
    (hall := site(HALL)).run(1, a=1)
    hall.site.database.unlink()
    assert hall.run(1, a=2)["count"] == 2
    assert "was deleted or replaced. Restore a backup" in hall.hub.status.storage_fault


def test_every_upsert_names_its_target_as_sqlite_3_34_needs(site):
    statements, hall = [], site(DOORS)
    hall.store._writer.set_trace_callback(statements.append)
    hall.run(2, door=crossing(1) | {"cells": {5: 1.0}}, back=crossing())
    upserts = [each.partition("ON CONFLICT")[2] for each in statements if "ON CONFLICT" in each]
    assert {each.split(",")[0] for each in upserts} == {" (zone"}


def test_a_kill_at_any_step_of_the_migration_loses_nothing(tmp_path):
    killed = """
import itertools, os, sqlite3, sys
from headcount.service.history.schema import migrate
database, steps = sqlite3.connect(sys.argv[1]), itertools.count()
database.execute("PRAGMA cache_size = 1")
database.set_trace_callback(lambda _: next(steps) == int(sys.argv[2]) and os.kill(os.getpid(), 9))
migrate(database, {})
"""
    for step in (5, 9, 13):
        path = shutil.copy(RELEASED, tmp_path / f"{step}.db")
        assert subprocess.call([sys.executable, "-c", killed, path, str(step)]) == -signal.SIGKILL
        with closing(Store(path)) as store:
            assert [row["count"] for row in store.readings("hall", 0, 2e9, 9)] == [1, 2, 3, 4]
            assert store._rows("PRAGMA user_version") == [(SCHEMA_VERSION,)]


def test_time_of_which_version_1_kept_only_summaries_is_still_reported(tmp_path):
    with closing(sqlite3.connect(path := shutil.copy(RELEASED, tmp_path / "a.db"))) as old, old:
        old.execute("DELETE FROM readings")
    with closing(Store(path)) as store:
        slots = store.slots("hall", START_S, START_S + 300)
    assert [slots[name][0] for name in ("counted_s", "person_s", "peak")] == [60, 150, 4]
