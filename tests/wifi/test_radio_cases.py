"""The faults of real radios, each with the result that the cases' README states."""

from functools import cache

import numpy as np
import pytest

import headcount
from headcount.wifi import read, windows


@pytest.fixture(scope="module")
def cases(shared):
    return shared / "cases/radios"


@cache
def model_of(labels):
    return headcount.train("wifi", labels)


def counts(cases, name, radio):
    model = model_of(cases / f"train-{radio}.csv")
    return {reading.count for reading in headcount.count(cases / name, model=model)}


QUIET = {
    "channel-change.csv.gz": "s3",
    "wall-clock.csv.gz": "s3",
    "c6-spoiled.csv.gz": "c6",
    "c6-doubled.csv.gz": "c6",
    "c6-mixed-lengths.csv.gz": "c6",
    "nexmon-lost-cores.pcap.gz": "nexmon",
}


@pytest.mark.parametrize("name", QUIET)
def test_a_quiet_room_is_never_a_person(cases, name):
    may_be_unknown = name.startswith(("nexmon", "channel"))
    assert counts(cases, name, QUIET[name]) <= ({0, None} if may_be_unknown else {0})
    assert not any(reading.count for reading in headcount.count(cases / name))
    readings = list(headcount.count(cases / name, method="wifi-presence"))
    assert readings
    assert not any(reading.present or reading.moving for reading in readings)


@pytest.mark.parametrize(
    ("name", "radio"),
    [("ruview-two-nodes.pcap.gz", "s3"), ("ruview-he20-upper-band.pcap.gz", "he20")],
)
def test_a_walker_is_seen_by_any_node_in_any_part_of_the_band(cases, name, radio):
    assert counts(cases, name, radio) == {1}
    assert all(each.moving for each in headcount.count(cases / name, method="wifi-presence"))


def test_a_change_of_channel_is_named(cases, caplog):
    list(headcount.count(cases / "channel-change.csv.gz"))
    assert "channel 6 became 11" in caplog.text
    assert "Channel 6 became 11" in str(headcount.inspect(cases / "channel-change.csv.gz"))


def test_a_wall_clock_gives_the_time_of_day(cases):
    assert all(each.taken_at for each in headcount.count(cases / "wall-clock.csv.gz"))


def test_vitals_alone_are_refused_with_their_cause(cases, run):
    done = run("count", cases / "ruview-vitals-only.pcap")
    assert (done.status, "RuView is heard, but sends no raw CSI" in done.err) == (1, True)


def test_spoiled_packets_are_counted_as_skipped(cases):
    assert headcount.inspect(cases / "c6-spoiled.csv.gz")["skipped"] == pytest.approx(25, abs=1)


@pytest.mark.parametrize(
    ("name", "packets"),
    [
        *(("ruview.csi.jsonl", 101), ("c6-doubled.csv.gz", 501), ("c6-mixed-lengths.csv.gz", 501)),
        *(("c6-stbc.csv", 10), ("radar-28-columns.csv", 20)),
        *(("array-named.csv", 51), ("amplitude.mat", 51)),
    ],
)
def test_every_packet_is_read(cases, name, packets):
    assert headcount.inspect(cases / name)["packets"] == packets


@pytest.mark.parametrize("name", ["c6-doubled.csv.gz", "c6-mixed-lengths.csv.gz"])
def test_packets_of_one_field_and_of_two_are_counted_together(cases, name):
    assert [len(window.time_s) for window in windows(cases / name)] == [100] * 5


def test_stbc_is_20_mhz_and_uses_no_null(cases):
    capture = read(cases / "c6-stbc.csv")
    assert np.abs(capture.subcarriers[capture.data_indices]).max() <= 28
    assert np.abs(capture.csi[..., capture.data_indices]).max(axis=0).min() > 0
