"""CSI as it is published, and as `convert` writes it."""

import io

import numpy as np
import pytest
from scipy.io import loadmat, savemat

import headcount
from headcount import HeadcountError
from headcount.jobs.converting import FACTS
from headcount.wifi import read
from headcount.wifi.formats.matlab import matlab_arrays
from tests.wifi import fuzz
from tests.wifi.captures import published_samples, samples, saved, values, write_hdf5

PUBLISHED = published_samples()
CSI = values(200, 3, 1, 30)
AMPLITUDE = np.abs(CSI).round(2) + 1
FLAT = AMPLITUDE.reshape(200, 90)


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_format_is_told_by_its_content_and_read_exactly(tmp_path, name):
    content, csi = PUBLISHED[name]
    (path := tmp_path / "capture.txt").write_bytes(content)
    rate = {"rate_hz": 100} if name in ("npy", "csv") else {}
    capture = read(path, **rate)
    np.testing.assert_allclose(capture.csi, csi, rtol=1e-6)
    np.testing.assert_allclose(capture.time_s, np.arange(len(csi)) / 100, atol=1e-5)
    assert headcount.inspect(path, **rate)["format"] == name


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (CSI[:, :, 0], CSI),
        (CSI[:, :, 0].transpose(1, 2, 0), CSI),
        (np.stack([CSI.real, CSI.imag], -1), CSI),
        (FLAT, FLAT),
        (FLAT.T, FLAT),
    ],
)
def test_axes_are_found_in_any_order(tmp_path, stored, expected):
    np.save(tmp_path / "a.npy", stored)
    capture = read(tmp_path / "a.npy", rate_hz=50)
    np.testing.assert_allclose(capture.csi.reshape(expected.shape), expected, rtol=1e-6)


def test_what_cannot_be_told_is_named_with_the_option_that_settles_it(run, tmp_path):
    savemat(path := tmp_path / "a.mat", {"first": FLAT[:64, :56], "second": FLAT})
    assert "first (64, 56), second (200, 90). Choose one with --array" in run("inspect", path).err
    assert "--axes packet" in run("inspect", path, "--array", "first").err
    told = "--array", "first", "--axes", "subcarrier,packet"
    assert "--rate-hz" in run("count", path, *told).err
    assert run("inspect", path, *told, "--rate-hz", 10, "--json").lines[0]["packets"] == 56


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("title", ["", "My capture\n\n"])
def test_a_table_as_a_spreadsheet_saves_it(tmp_path, separator, title):
    header = ["Time (ms)", *(f"Amp {n}" for n in range(90))]
    rows = [[20 * n, *row] for n, row in enumerate(FLAT)]
    text = "\r\n".join(separator.join(map(str, row)) for row in [header, *rows, []])
    text = text.replace(".", ",") if separator == ";" else text
    (tmp_path / "a.csv").write_text(title + text, "utf-8-sig")
    capture = read(tmp_path / "a.csv")
    np.testing.assert_allclose(capture.csi.reshape(200, 90), FLAT, rtol=1e-6)
    assert capture.duration_s == pytest.approx(3.98)


@pytest.mark.parametrize("is_compressed", [False, True])
def test_matlab_files_are_read_as_scipy_reads_them(is_compressed):
    plain = {"a": CSI, "b": FLAT.astype("f4"), "c": np.int16([[1, -2]]), "empty": np.zeros((0, 0))}
    others = {"take": {"fs": 50, "who": "node-1"}, "cells": np.array([1, "a"], object)}
    content = saved(lambda file: savemat(file, plain | others, do_compression=is_compressed))
    expected = {name: loadmat(io.BytesIO(content))[name] for name in plain}
    fields = {"take/fs": [[50]], "take/who": "node-1"}
    np.testing.assert_equal(matlab_arrays(content), expected | fields)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_damaged_file_is_read_or_refused_and_nothing_else(name):
    rng, content = np.random.default_rng(0), PUBLISHED[name][0]
    for at in rng.integers(0, 400, 25):
        fuzz.check(content[:at] + rng.bytes(2) + content[at + 2 :])


def test_a_crash_of_the_hdf5_library_is_an_error(tmp_path, monkeypatch):
    write_hdf5(tmp_path / "a.h5", csi=CSI, fs=50)
    (tmp_path / "h5py.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(HeadcountError, match="cannot be read as HDF5: it is damaged"):
        read(tmp_path / "a.h5")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([Trap()]))
    with pytest.raises(HeadcountError, match="pickle"):
        read(tmp_path / "a.npy", rate_hz=50)
    np.savez(tmp_path / "a.npz", notes=np.array([Trap()]), csi=CSI, fs=50)
    assert read(tmp_path / "a.npz").duration_s == pytest.approx(3.98)


def test_decibels_are_not_taken_for_amplitudes(tmp_path):
    write_hdf5(tmp_path / "a.h5", csi=FLAT - 60.5, fs=50)
    with pytest.raises(HeadcountError, match="negative values"):
        read(tmp_path / "a.h5")


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".csv"])
@pytest.mark.parametrize("name", ["intel5300", "esp-csi", "nexmon-pcap", "feitcsi"])
def test_what_convert_writes_is_read_back_alike(run, tmp_path, name, suffix):
    (source := tmp_path / "a").write_bytes(samples(30)[name][0])
    out = tmp_path / f"b{suffix}"
    assert run("convert", source, "--out", out).status == 0
    for field in ("csi", "rssi_dbm", "simulated", *FACTS):
        np.testing.assert_equal(getattr(read(out), field), getattr(read(source), field), field)
    np.testing.assert_allclose(read(out).time_s, read(source).time_s, atol=1e-6)


def test_a_converted_capture_counts_alike(run, room, room_model, tmp_path):
    run("convert", room / "later-2.dat", "--out", tmp_path / "a.npz")
    before, after = (
        [(r.time_s, r.count, r.low, r.high, r.flags) for r in headcount.count(at, model=room_model)]
        for at in (room / "later-2.dat", tmp_path / "a.npz")
    )
    assert before == after != []
