"""Presence and the shipped count, on made-up channels and on real rooms."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import headcount
from headcount.wifi import Capture, read, windows
from headcount.wifi.room.rough import RoughCounter


def channel(seconds, *, rate_hz=50, walks_s=(0, 0), breaths_per_min=0, noise=0.01):
    """A direct path, an echo off a walker, and one off a breathing chest."""
    rng, time_s = np.random.default_rng(0), np.arange(seconds * rate_hz + 1) / rate_hz
    walked_m = 0.7 * np.clip(time_s, *walks_s) + 0.2 * np.sin(np.clip(time_s, *walks_s))
    chest_m = 0.004 * np.sin(2 * np.pi * breaths_per_min / 60 * time_s)
    waves_per_m = (2.437e9 + 312.5e3 * np.arange(-26, 26)) / 3e8
    paths = [(1, 4 + 0 * time_s), (0.3, 19 + walked_m), (0.1, 11.03 + chest_m)]
    csi = sum(gain * np.exp(2j * np.pi * np.outer(metres, waves_per_m)) for gain, metres in paths)
    csi += noise * (rng.normal(size=csi.shape) + 1j * rng.normal(size=csi.shape))
    return Capture(time_s, csi[:, None, None] * rng.uniform(0.8, 1.2, (len(csi), 1, 1, 1)))


def presence(source, after_s=0):
    readings = headcount.count(source, method="wifi-presence")
    return [reading for reading in readings if reading.time_s > after_s]


def spoiled(capture, share):
    rng, csi = np.random.default_rng(0), capture.csi.copy()
    rows = rng.random(len(csi)) < share
    csi[rows] = np.abs(csi).max() * rng.uniform(-1, 1, (*csi[rows].shape, 2)) @ [1, 1j]
    return replace(capture, csi=csi)


@pytest.mark.parametrize("rate_hz", [10, 100])
def test_a_walker_is_seen_within_2_s_and_is_gone_after_leaving(rate_hz):
    readings = presence(channel(100, rate_hz=rate_hz, walks_s=(40, 50)))
    moving_s = [reading.time_s for reading in readings if reading.moving]
    assert 40 < moving_s[0] <= 42
    assert 50 <= moving_s[-1] <= 52
    present = {reading.time_s: reading.present for reading in readings}
    assert [present[at_s] for at_s in (10, 35, 45, 60, 99)] == [None, False, True, True, False]


def test_a_sleeper_who_was_there_from_the_start_is_never_learnt_away():
    readings = presence(channel(900, rate_hz=20, breaths_per_min=13), after_s=60)
    assert {(reading.present, reading.moving) for reading in readings} == {(True, False)}
    assert [each.breaths_per_min for each in readings] == pytest.approx([13] * 840, abs=1)


@pytest.mark.parametrize("noise", [0.002, 0.02, 0.1])
def test_an_empty_room_is_empty_whatever_the_radios_noise(noise):
    readings = presence(channel(200, noise=noise), after_s=30)
    assert {(r.present, r.moving, r.breaths_per_min) for r in readings} == {(False, False, None)}


def test_a_silence_is_unknown_and_not_empty():
    whole = channel(60)
    kept = (whole.time_s < 40) | (whole.time_s > 50)
    during = presence(Capture(whole.time_s[kept], whole.csi[kept]), after_s=43)[:6]
    assert {(reading.present, reading.flags) for reading in during} == {(None, ("no_signal",))}


def test_the_shipped_count_is_never_0_while_someone_breathes():
    readings = list(headcount.count(channel(120, breaths_per_min=16)))[15:]
    assert {(reading.count, reading.flags) for reading in readings} == {(1, ("uncalibrated",))}


def test_the_shipped_count_calls_no_room_empty_before_it_has_listened():
    counter = RoughCounter(headcount.load_model("wifi"))
    results = [result for window in windows(channel(60)) for result in counter.update(window)]
    assert [(each.count, each.occupied) for each in results[::14]] == [(0, None), (0, False)]


def test_a_sleeper_whose_breathing_is_slow_to_show_is_unknown_and_not_absent(shared):
    readings = presence(read(shared / "data/wifi/lying/bedroom-person-2.dat"), after_s=45)
    assert {reading.present for reading in readings} == {None, True}


def test_one_second_of_movement_leaves_0_in_the_range(shared):
    first, *_ = headcount.count(shared / "data/wifi/motion/baseline_s3_64sc_20260117_222606.npz")
    assert (first.count, first.low) == (1, 0)


def test_the_plot_shows_each_board(shared, tmp_path):
    headcount.inspect(shared / "cases/radios/ruview-two-nodes.pcap.gz", plot=tmp_path / "a.svg")
    drawn = (tmp_path / "a.svg").read_text()
    assert [drawn.count(text) for text in ("node-1", "node-2", "Motion level")] == [1, 1, 2]


def test_the_command_says_that_it_is_no_medical_device(run, room):
    done = run("count", room / "later-1.dat", "--method", "wifi-presence")
    assert "no medical device" in done.err
    assert done.out.splitlines()[-1].split()[1:3] == ["yes", "yes"]


def test_real_chips_need_no_calibration(shared):
    def moving_share(pattern):
        files = (shared / "data/wifi/motion").glob(pattern)
        return np.mean([reading.moving for file in files for reading in presence(file)])

    assert moving_share("movement_*") >= 0.95
    assert moving_share("baseline_*") <= 0.03


def test_real_breathing_rates_are_found(shared):
    folder = shared / "data/wifi/two-days"
    rows = [r for day in folder.glob("*.csv") for r in csv.DictReader(day.read_text().splitlines())]
    known = {row["file"]: float(row["breaths_per_min"]) for row in rows if row["breaths_per_min"]}
    found = {
        file: np.median([r.breaths_per_min for r in presence(folder / file) if r.breaths_per_min])
        for file in known
    }
    assert (len(found), found) == (2, pytest.approx(known, abs=1))


def test_a_real_person_who_lies_still_is_present(shared):
    readings = presence(shared / "data/wifi/lying/meeting-room-person-1.dat", after_s=60)
    assert np.mean([bool(reading.present) for reading in readings]) >= 0.8


@pytest.mark.parametrize(
    "name", ["walking/room-b/0p.dat", "motion/baseline_s3_64sc_20260329_125557.npz"]
)
def test_a_real_quiet_take_with_5_percent_spoiled_is_nobody(shared, name):
    capture = spoiled(read(shared / "data/wifi" / name), 0.05)
    assert not any(reading.present for reading in presence(capture))
    assert {reading.count for reading in headcount.count(capture)} == {0}


@pytest.mark.parametrize(("known", "used"), [(1, 2), (2, 1)])
def test_a_model_holds_on_another_day(shared, known, used):
    def labels(day):
        folder = shared / "data/wifi/two-days"
        rows = csv.DictReader((folder / f"day-{day}.csv").read_text().splitlines())
        return [{"file": folder / r["file"], "count": int(r["activity"] == "moving")} for r in rows]

    scores = headcount.evaluate(labels(used), model=headcount.train("wifi", labels(known)))
    assert min(scores.exact, scores.coverage) >= 0.9
