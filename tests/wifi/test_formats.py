import base64
import gzip
import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat

import headcount
from headcount import HeadcountError
from headcount.jobs.inspecting import inspect
from headcount.wifi import formats, read
from headcount.wifi.selection import StreamSelector, of_file
from tests.wifi import fuzz
from tests.wifi.captures import esp_line, samples, values

SAMPLES = samples()
every_format = pytest.mark.parametrize("name", SAMPLES)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "capture").write_bytes(content)
        return tmp_path / "capture"

    return save


def test_every_awkward_capture_is_read_as_expected(shared):
    folder = shared / "cases/captures"
    for name, truth in json.loads((folder / "expected.json").read_text()).items():
        if truth["packets"] == 0:
            with pytest.raises(HeadcountError, match=r"empty|no CSI|text listing"):
                inspect(folder / name)
            continue
        found = inspect(folder / name)
        assert found["format"] == truth["format"], name
        assert found["duration_s"] == pytest.approx(truth["duration_s"], abs=1e-5), name
        if found["packets"] == truth.get("packets_also_ok"):
            continue
        widths = truth["subcarriers"]
        assert found["links"] == truth["rx_x_tx"], name
        assert found["subcarriers"] in (widths, {str(widths): truth["packets"]}), name
        assert found["transmitters"] == truth.get("transmitters", found["transmitters"]), name
        runs = [run.csi for block in formats.stream(folder / name) for run in block.captures]
        power = sum((csi.view("f4").astype(float) ** 2).sum() for csi in runs)
        assert truth["raw_power"] in (None, power), name


@pytest.mark.parametrize("name", ["example_43455c0", "example_4358", "example_4366c0"])
def test_nexmon_equals_its_matlab_tools(shared, name):
    folder = shared / "data/wifi/formats"
    truth = loadmat(folder / f"matlab_reference/{name}.mat")["csi_buff"]
    runs = [
        run for block in formats.stream(folder / f"nexmon/{name}.pcap") for run in block.captures
    ]
    order = np.argsort(np.concatenate([run.time_s for run in runs]), kind="stable")
    ours = np.concatenate([run.csi for run in runs])[order].reshape(-1, 256)
    # The MATLAB script leaves out frames that have a trailer.
    known = {row.tobytes() for row in truth[truth.any(axis=1)].astype(np.complex64) + 0}
    kept = [row for row in ours + 0 if row.tobytes() in known]
    np.testing.assert_array_equal(kept, truth[: len(ours) - 18 * (name == "example_43455c0")])


@pytest.mark.parametrize(("name", "order"), [("ath_csi_1", "little"), ("sample_bigEndian", "big")])
def test_atheros_equals_csiread(shared, saved, name, order):
    csiread = pytest.importorskip("csiread")
    path = shared / f"data/wifi/formats/atheros/{name}.dat"
    ours = read(path).csi
    peer = csiread.Atheros(str(saved(path.read_bytes()[order == "big" :])), 3, 3, if_report=False)
    peer.read(order)
    theirs = peer.csi[peer.csi_len > 0].transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(ours, theirs[:, : ours.shape[1], : ours.shape[2]])


def test_no_null_or_spoiled_subcarrier_reaches_a_counter(shared):
    for path in (shared / "data/wifi/formats").glob("[aefn]*/*"):
        runs = [run.csi for block in of_file(path, StreamSelector()) for run in block.captures]
        sizes = np.concatenate([np.abs(csi).mean(axis=(1, 2)) for csi in runs]).mean(axis=0)
        assert 0.05 < sizes.min() / np.median(sizes) < sizes.max() / np.median(sizes) < 6, path


@every_format
@pytest.mark.parametrize("change", [bytes, gzip.compress, lambda data: data + bytes(5000)])
def test_values_and_times_come_back(saved, name, change):
    content, csi = SAMPLES[name]
    capture = read(path := saved(change(content)))
    assert formats.format_of(path).name == name.split()[0]
    np.testing.assert_array_equal(capture.csi, csi)
    np.testing.assert_allclose(capture.time_s, np.arange(12) / 100, atol=2e-6)


@every_format
@pytest.mark.parametrize("padding", [0, 3000])
def test_a_cut_end_loses_one_packet_and_says_so(saved, name, padding):
    found = inspect(saved(SAMPLES[name][0][:-90] + bytes(padding)))
    assert (found["packets"], found["skipped"]) == (11, 1)


@every_format
def test_a_hole_in_the_middle_spoils_no_other_packet(saved, name):
    content, csi = SAMPLES[name]
    hole = len(content) * 13 // 24
    kept = read(saved(content[:hole] + content[hole + 37 :])).csi
    np.testing.assert_array_equal(kept, np.delete(csi, 6, axis=0))


@every_format
def test_chunks_of_any_size_give_the_same_packets(saved, monkeypatch, name):
    monkeypatch.setattr(formats, "CHUNK_BYTES", 211)
    monkeypatch.setattr("headcount.wifi.sources.READ_CHUNK_BYTES", 211)
    np.testing.assert_array_equal(read(path := saved(SAMPLES[name][0])).csi, SAMPLES[name][1])
    assert inspect(path)["skipped"] == 0


@every_format
@given(edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.binary(max_size=8))))
def test_no_damage_crashes_a_parser(name, edits):
    data = bytearray(SAMPLES[name][0])
    for share, cut, added in edits:
        data[int(share * len(data)) : int(share * len(data)) + cut] = added
    fuzz.check(bytes(data))


def test_a_cut_archive_gives_what_it_holds(saved):
    found = inspect(saved(gzip.compress(samples(200)["esp-csi"][0])[:-999]))
    assert (180 < found["packets"] < 200, found["skipped"]) == (True, 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("CSI_DATA", "12:00:01.123 -> CSI_DATA").encode("utf-8-sig"),
        lambda text: text.replace('"', '""').replace("CSI_DATA", '5,"CSI_DATA').encode(),
        lambda text: text.replace("\n", "\r").encode(),
    ],
)
def test_lines_as_a_monitor_or_a_recorder_saves_them(saved, change):
    content, csi = SAMPLES["esp-csi"]
    np.testing.assert_array_equal(read(saved(change(content.decode()))).csi, csi)


def test_the_radar_consoles_base64(saved):
    stored = np.arange(-52, 52, dtype=np.int8)
    line = b"CSI_DATA,1,2,0,unknown,02:00:00:00:00:01," + b"1," * 21 + b"104,0,"
    csi = read(saved(line + base64.b64encode(stored.tobytes()) + b"\n")).csi
    np.testing.assert_array_equal(csi.ravel(), stored[1::2] + 1j * stored[::2])


@pytest.mark.parametrize(
    ("ticks_us", "duration_s"),
    [
        ([50_000_000, 5_001_000, 50_020_000], 0.02),
        ([2**31 - 10_000, -(2**31), 10_000 - 2**31], 0.02),
        ([3_000_000_000, 400_000, 410_000], 0.01),
    ],
    ids=["a lost digit", "printed as signed", "a late restart"],
)
def test_a_boards_clock_adds_no_time_that_did_not_pass(saved, ticks_us, duration_s):
    content = b"".join(esp_line(tick, values(1, 64)[0]) for tick in ticks_us)
    assert read(saved(content)).duration_s == pytest.approx(duration_s)


def test_a_model_keeps_to_its_own_transmitter(run, tmp_path):
    def lines(sender, swing, step_us):
        gains = 1 + swing * np.sin(np.arange(64) / 5 + np.arange(0, 41e6, step_us)[:, None] / 2e5)
        csi = 60 * gains + values(len(gains), 64, reach=2)
        return [(n * step_us, esp_line(n * step_us, row, sender)) for n, row in enumerate(csi)]

    ours, neighbours = "02:00:00:00:00:01", "02:00:00:00:00:0a"
    for name, parts in {
        "0": lines(ours, 0, 50_000),
        "1": lines(ours, 0.4, 50_000),
        "both": lines(ours, 0, 50_000) + lines(neighbours, 0.4, 25_000),
    }.items():
        (tmp_path / name).write_bytes(b"".join(line for _, line in sorted(parts)))
    (tmp_path / "a.csv").write_text("file,count\n0,0\n1,1\n")
    model = headcount.train("wifi", tmp_path / "a.csv")

    def counts(**options):
        return Counter(r.count for r in headcount.count(tmp_path / "both", model=model, **options))

    assert (counts(), counts(transmitter="02-00-00-00-00-0A")) == ({0: 10}, {1: 10})
    with pytest.raises(HeadcountError, match=f"no packet from 02:00:00:00:00:02.*{ours}"):
        counts(transmitter="020000000002")
    assert f"packets of {neighbours}" in run("inspect", tmp_path / "both").out
