from dataclasses import replace

import numpy as np
import pytest

import headcount
from headcount.combine import pseudo_labels
from headcount.combine.alignment import STEP_S, align
from headcount.combine.fusion import Fusion, added
from headcount.core.labels import read_labels
from headcount.core.records import Count
from headcount.service.reports import Report
from headcount.service.setup import setups_of
from headcount.service.site import read_site
from headcount.service.teacher import Teacher
from headcount.wifi.room import METHOD
from headcount.wifi.simulation.recording import Scene, simulate
from headcount.wifi.sources import windows_of
from tests.visits import VISITS


def test_a_camera_teaches_the_radio(run, day, room, tmp_path):
    call = "label", day / "day.dat", "--video", day / "day.mp4", "--out", tmp_path / "a.csv"
    [found] = run(*call, "--json").lines
    assert found["offset_s"] == pytest.approx(9.6, abs=0.6)
    assert [row.count for row in read_labels(tmp_path / "a.csv")] == [n for n, _ in VISITS]
    assert "more minutes with 2 there" in (tmp_path / "a.csv.html").read_text()
    model = headcount.train("wifi", tmp_path / "a.csv")
    assert "model-labelled" in model.card["held_out"]["against"]
    assert headcount.evaluate(room / "later.csv", model=model).exact > 0.8
    assert "never overwritten" in run(*call).err


@pytest.mark.parametrize(
    ("video", "options", "cause"),
    [
        ("other", [], "ambiguous"),
        ("empty", [], "Nobody ever appears"),
        ("full", [], "never changes from 2"),
        ("day", ["--offset-s", 900], "do not overlap"),
    ],
)
def test_what_cannot_teach_says_why(run, day, tmp_path, video, options, cause):
    done = run(
        "label", day / "day.dat", "--video", day / f"{video}.mp4", "--out", tmp_path / "a", *options
    )
    assert (done.status, list(tmp_path.iterdir())) == (1, [])
    assert cause in done.err


def test_drift_is_found_over_hours_and_a_regular_day_is_refused():
    rng, time_s = np.random.default_rng(0), np.arange(0, 3 * 3600, STEP_S)
    changes_s = np.cumsum(rng.uniform(30, 400, 80))
    radio = np.searchsorted(changes_s, time_s) % 2 + rng.normal(0, 0.5, len(time_s))
    clock = align(radio, np.searchsorted(changes_s, 500 + 1.0007 * time_s) % 2 / 1.0)
    assert clock.is_sure
    np.testing.assert_allclose(clock.capture_s([0, 10_000]), [500, 10_507], atol=1)
    assert not align(time_s[:2400] // 30 % 2, time_s[50:2000] // 30 % 2).is_sure


def test_a_room_that_is_seldom_empty_aligns():
    rng, time_s = np.random.default_rng(0), np.arange(0, 3600, STEP_S)
    changes_s = np.sort(np.add.outer(rng.uniform(100, 3500, 7), [0, 12]).ravel())
    radio = 1 - np.searchsorted(changes_s, time_s) % 2 + rng.normal(0, 0.05, len(time_s))
    clock = align(radio, 1.0 - np.searchsorted(changes_s, 41 + time_s) % 2)
    assert (clock.is_sure, clock.offset_s) == (True, pytest.approx(41, abs=0.5))


def test_a_short_day_aligns_though_the_walker_stops_before_leaving():
    rng, time_s = np.random.default_rng(0), np.arange(0, 150, STEP_S)
    changes_s = [20, 48, 71, 102, 118, 139]
    walking = np.interp(time_s, [36, 44, 60, 88, 96, 110], [1, 0.25, 1, 1, 0.25, 1])
    radio = np.searchsorted(changes_s, time_s) % 2 * walking + rng.normal(0, 0.05, len(time_s))
    clock = align(radio, np.searchsorted(changes_s, 41 + time_s) % 2 / 1.0)
    assert (clock.is_sure, clock.offset_s) == (True, 41)


def test_a_span_that_is_one_too_low_is_left_out_and_the_teachers_range_kept(room, caplog):
    rows = [
        replace(
            row,
            start_s=s,
            end_s=s + 12,
            place=f"{row.count} {s}",
            teacher_range=(row.count, row.count + 1),
        )
        for row in read_labels(room / "labels.csv")
        for s in range(0, 60, 12)
    ]
    model = METHOD.train([*rows[:7], replace(rows[7], count=0), *rows[8:]])
    assert "1 24 is left out" in caplog.text
    readings = list(headcount.count(room / "later-1.dat", model=model))
    assert {(reading.count, reading.high >= 2) for reading in readings} == {(1, True)}


@pytest.mark.parametrize("together", [False, True])
def test_one_empty_minute_adapts_a_model_to_a_new_room(shared, tmp_path, together):
    rooms = shared / "data/wifi/walking"
    (empty := tmp_path / "a.csv").write_text(f"file,count,end_s\n{rooms}/room-b/0p.dat,0,60")
    known = rooms / "room-a/train.csv"
    if together:
        headcount.train("wifi", known, empty).save(tmp_path / "m")
    else:
        headcount.train("wifi", empty, adapt=headcount.train("wifi", known)).save(tmp_path / "m")
    model = headcount.load_model(tmp_path / "m")
    assert headcount.evaluate(rooms / "room-b/test.csv", model=model).mae <= 0.8
    assert headcount.evaluate(rooms / "room-a/test.csv", model=model).mae < 0.2
    assert list(headcount.count(rooms / "room-b/0p.dat", model=model))[-2].flags == ()


def test_labelled_minutes_adapt_it_further(shared, tmp_path):
    rooms = shared / "data/wifi/walking"
    rows = "".join(f"{rooms}/room-b/{people}p.dat,{people},60\n" for people in range(5))
    (tmp_path / "a.csv").write_text(f"file,count,end_s\n{rows}")
    base = headcount.train("wifi", rooms / "room-a/train.csv")
    model = headcount.train("wifi", tmp_path / "a.csv", adapt=base)
    shown, unshown = (list(headcount.count(rooms / f"room-b/{n}p.dat", model=model)) for n in "27")
    assert (shown[-3].count, shown[-3].flags) == (2, ())
    assert np.median([reading.count for reading in unshown if "drifted" in reading.flags]) > 4
    assert "only the counts 0, 1, 2, 3, 4" in model.card["held_out"]["against"]


def fused(counts):
    return Fusion().count(counts, 0)


def test_a_sensor_at_its_limit_gives_way_only_to_a_lasting_excess():
    full, many, few = Count(3, 3, 3, ("at_limit",)), Count(7, 2, 12), Count(3, 0, 6)
    fusion, seen = Fusion(), [few] * 5 + [many] * 4 + [few] * 11 + [many] * 30 + [few] * 15
    found = [fusion.count([full, other], time_s) for time_s, other in enumerate(seen)]
    assert {each.count for each in found[:29]} == {3}
    assert found[8][:3] == (3, 2, 12)
    assert set(found[29:50]) == {many}
    assert found[-1][:3] == (3, 3, 6)


def test_only_a_sensor_that_is_outgrown_now_gives_way():
    small, large = (Count(n, n, n, ("at_limit",)) for n in (3, 20))
    fusion = Fusion()
    *_, last = (fusion.count([small, Count(7, 4, 10), large], time_s) for time_s in range(30))
    assert (last.count, last.flags) == (20, ("at_limit",))
    assert fusion.count([small, Count(1, 0, 4), Count(2, 0, 5)], 30).count == 3
    for time_s in range(31, 60):
        fusion.count([Count(1, 1, 1), Count(2, 0, 6)], time_s)
    assert fusion.count([small, Count(9, 6, 14)], 60).count == 3


def test_fusion_weighs_by_error_and_drops_the_doubtful():
    sharp, vague = Count(4, 4, 5), Count(7, 2, 12)
    assert fused([sharp, vague]).count == 4
    assert fused([Count(4, 2, 6), Count(6, 4, 8)]).count == 5
    assert fused([vague, Count(0, 0, 0, ("poor_view",)), Count()]) == vague
    assert fused([Count(2, 2, 2), Count(8, 8, 8)])[1:3] == (0, 10)
    assert added([Count(10, 7, 13), Count(20, 16, 24)]) == Count(30, 25, 35)


def test_the_service_adopts_only_a_better_model_and_keeps_it(day, tmp_path, monkeypatch):
    sensors = f"[sensors.r]\nzone = 'a'\nsource = '{day}/day.dat'\n"
    sensors += "[sensors.c]\nzone = 'a'\nsource = 'camera://9'"
    (path := tmp_path / "site.toml").write_text(f"[zones.a]\nteach = true\n{sensors}")
    setups = setups_of(read_site(path), path)
    teacher, now_s = Teacher(setups[0], setups, tmp_path / "site.db"), 0.0
    truths = [people for people, seconds in VISITS for _ in range(seconds)]
    monkeypatch.setattr("headcount.service.teacher.monotonic", lambda: now_s)

    def live_a_day(seed):
        nonlocal now_s
        simulate(
            tmp_path / "a.dat", [Scene(*visit) for visit in VISITS], rate_hz=50, room=0, seed=seed
        )
        for window in windows_of(tmp_path / "a.dat"):
            for people in truths[int(window.start_s) : int(window.end_s)]:
                teacher.see(
                    Report(
                        sensor="c",
                        people=Count(people, people, people),
                        made_s=(now_s := now_s + 1),
                    )
                )
            teacher.add_window(window)
        teacher.retrain()
        return len(list(tmp_path.rglob("*.model")))

    assert not teacher.progress["camera_can_go"]
    models = [live_a_day(seed) for seed in range(6)]
    assert 1 <= models[-1] <= 3
    assert "The camera can go" in teacher.progress["advice"]
    assert (
        Teacher(setups[0], setups, tmp_path / "site.db").progress["seconds"]
        == teacher.progress["seconds"]
    )
    assert Teacher(setups[0], setups, tmp_path / "site.db").model.card == teacher.model.card


def test_lessons_stay_bounded():
    kept = []
    for number in range(3000):
        kept = pseudo_labels.thinned(
            [*kept, pseudo_labels.PseudoLabel(number, Count(int(number < 9)), None)]
        )
    assert len(kept) <= pseudo_labels.MOST_PER_COUNT + 9
    assert [lesson.time_s for lesson in kept[:9] + kept[-1:]] == [*range(9), 2999]
