"""Both learning methods, on simulated rooms."""

import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import headcount
from headcount import HeadcountError
from headcount.wifi import Capture, read
from headcount.wifi.formats.intel5300 import encode_simulated
from headcount.wifi.learning.counter import WindowCounter
from headcount.wifi.room import METHOD
from headcount.wifi.room.movement import movement_features
from headcount.wifi.simulation.recording import Scene, simulate
from headcount.wifi.windowing import Window


@pytest.fixture(scope="module", params=["wifi", "wifi-texture"])
def model(request, room):
    return headcount.train(request.param, room / "labels.csv")


@pytest.fixture
def recount(model, tmp_path):
    def counted(time_s, csi):
        (tmp_path / "a.dat").write_bytes(encode_simulated(time_s, csi, first=0))
        return list(headcount.count(tmp_path / "a.dat", model=model))

    return counted


@pytest.fixture(scope="module")
def one(room):
    return read(room / "later-1.dat")


def test_counts_other_people_in_the_same_room(model, room):
    result = headcount.evaluate(room / "later.csv", model=model)
    assert (result.samples, result.unknown) == (18, 0)
    assert result.exact >= 0.8
    assert result.coverage >= 0.85
    assert result.mean_width < 1


def test_flags_the_most_it_was_trained_on(model, room):
    for reading in headcount.count(sorted(room.glob("later-*.dat")), model=model):
        assert reading.flags == ("at_limit",) * (reading.count == 2) + ("simulated",)


def test_another_room_is_drifted_and_widens_the_range(model, tmp_path):
    simulate(tmp_path / "a.dat", [Scene(2, 24)], rate_hz=50, room=2, seed=0)
    readings = list(headcount.count(tmp_path / "a.dat", model=model))
    assert all("drifted" in r.flags and r.low <= 2 <= r.high and r.low < r.high for r in readings)


def test_a_gap_is_unknown_and_never_zero(recount, one):
    heard = (one.time_s < 8) | (one.time_s > 15)
    readings = recount(one.time_s[heard], one.csi[heard])
    assert [r.time_s for r in readings] == [4, 8, 12, 16, 20, 24]
    assert [r.time_s for r in readings if r.count is None] == [12, 16]
    assert {(r.low, r.high, r.flags[0]) for r in readings[2:4]} == {(None, None, "no_signal")}


def test_packets_of_zeros_are_no_signal(recount, one):
    assert {(r.count, r.flags[0]) for r in recount(one.time_s, 0 * one.csi)} == {
        (None, "no_signal")
    }


@pytest.mark.parametrize(("every", "known"), [(4, True), (20, False)])
def test_a_low_rate_is_flagged(recount, one, every, known):
    readings = recount(one.time_s[::every], one.csi[::every])
    assert {("low_rate" in r.flags, r.count is not None) for r in readings} == {(True, known)}


def test_a_reading_uses_only_the_past(recount, one):
    assert recount(one.time_s[:650], one.csi[:650]) == recount(one.time_s, one.csi)[:3]


def test_the_order_of_antennas_does_not_matter(recount, one):
    swapped = recount(one.time_s, one.csi[:, [2, 0, 1]])
    assert swapped == recount(one.time_s, one.csi)


def test_movement_ignores_each_packets_gain_and_phase(one):
    rng, window = np.random.default_rng(0), Window(0, Capture(one.time_s[:200], one.csi[:200]))
    jumps = rng.uniform(0.3, 3, 200) * np.exp(2j * np.pi * rng.random(200))
    jumpy = Capture(window.time_s, window.capture.csi * jumps[:, None, None, None])
    expected = movement_features(window)
    np.testing.assert_allclose(movement_features(replace(window, capture=jumpy)), expected, 1e-3)


def test_another_number_of_links_is_counted_as_another_room(recount, one):
    readings = recount(one.time_s, np.concatenate([one.csi, one.csi], axis=2))
    assert all("drifted" in r.flags and r.low <= 1 <= r.high for r in readings)


def test_other_subcarriers_say_what_was_expected(room_model, one):
    counter = WindowCounter(METHOD.learner, headcount.load_model(room_model))
    with pytest.raises(HeadcountError, match="20 usable subcarriers, and the model expects 30"):
        counter.update(
            Window(0, Capture(one.time_s[:200], one.csi[:200, ..., :20]), source="a.dat")
        )


@pytest.mark.parametrize(("scale", "cause"), [(0, "no running clock"), (0.1, "shorter than")])
def test_a_capture_without_a_whole_window_says_why(recount, one, scale, cause):
    with pytest.raises(HeadcountError, match=cause):
        recount(one.time_s * scale, one.csi)


def test_a_change_shows_within_two_windows(room_model, tmp_path):
    scenes = [Scene(0, 20), Scene(2, 20), Scene(0, 20)]
    simulate(tmp_path / "a.dat", scenes, rate_hz=50, room=0, seed=5)
    counts = [r.count for r in headcount.count(tmp_path / "a.dat", model=room_model)]
    assert (counts[:5], counts[6:10], counts[11:]) == ([0] * 5, [2] * 4, [0] * 4)


def test_memory_does_not_grow_with_the_capture(room_model, tmp_path, one):
    def peak_bytes(copies):
        with Path(tmp_path / "a.dat").open("wb") as file:
            for copy in range(copies):
                file.write(encode_simulated(one.time_s / 6 + 4.01 * copy, one.csi, first=0))
        tracemalloc.start()
        assert sum(1 for _ in headcount.count(tmp_path / "a.dat", model=room_model)) == copies
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(16) * 1.2 > peak_bytes(80)
