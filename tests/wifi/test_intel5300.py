import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat

from headcount import HeadcountError
from headcount.wifi import read
from headcount.wifi.formats import intel5300, stream
from headcount.wifi.survey import survey

CASES = [
    *("clean_intel_ap", "clean_intel_monitor", "clean_intel_nrx_changes"),
    *("clean_intel_ntx_changes", "intel_clock_wrap", "intel_cut_in_csi"),
    *("intel_cut_in_header", "intel_cut_then_joined"),
]
RECORD_BYTES = 215


def random_csi(packets, tx=1):
    parts = np.random.default_rng(0).integers(-128, 128, (packets, 3, tx, 60))
    return parts.astype(float).view(complex)


@pytest.mark.parametrize("name", CASES)
def test_awkward_files_give_their_known_contents(shared, name):
    path = shared / f"cases/captures/{name}.dat"
    expected = json.loads((path.parent / "expected.json").read_text())[path.name]
    found = survey(stream(path))
    assert {f"{rx}x{tx}": n for (rx, tx, _), n in found.shapes.items()} == expected["rx_x_tx"]
    assert found.last_s == pytest.approx(expected["duration_s"] or 0, abs=1e-6)
    assert found.skipped == ("cut" in name)
    values = [c.csi.view(np.float32).astype(int) for b in stream(path) for c in b.captures]
    assert sum((part**2).sum() for part in values) == expected["raw_power"]


@pytest.mark.parametrize("name", ["example", "log.all_csi.6.7.6"])
def test_agrees_with_the_matlab_tools(shared, name):
    formats = shared / "data/wifi/formats"
    stored = loadmat(formats / f"matlab_reference/{name}.mat")["csi"]
    expected = [packet[0, 0]["csi"] for packet in stored.ravel()]
    captures = [c for block in stream(formats / f"intel5300/{name}.dat") for c in block.captures]
    assert sum(len(capture.csi) for capture in captures) == len(expected)
    for capture in captures:
        alike = [csi for csi in expected if csi.shape[0] == capture.csi.shape[2]]
        np.testing.assert_array_equal(capture.csi, np.transpose(alike, (0, 2, 1, 3)))


@pytest.mark.parametrize(
    "name", ["formats/intel5300/sample_0x5_64_3000.dat", "walking/room-a/4p.dat"]
)
def test_agrees_with_csiread(shared, missing, name):
    try:
        import csiread
    except ImportError:
        missing("csiread has no wheel for this processor")
    path = shared / "data/wifi" / name
    capture = read(path)
    peer = csiread.Intel(str(path), *capture.csi.shape[1:3], if_report=False)
    peer.read()
    alike = peer.Ntx == capture.csi.shape[2]
    np.testing.assert_array_equal(capture.csi, peer.csi[alike].transpose(0, 2, 3, 1))
    ticks = peer.timestamp_low[alike].astype(np.int64)
    np.testing.assert_allclose(capture.time_s, (ticks - ticks[0]) % 2**32 / 1e6)


@pytest.mark.parametrize("tx", [1, 2, 3])
def test_values_and_times_survive_chunks_reordered_antennas_and_two_wraps(tmp_path, tx):
    time_s, csi = np.arange(9000.0), random_csi(9000, tx)
    (tmp_path / "a").write_bytes(intel5300.encode_simulated(time_s, csi, first=0))
    capture = read(tmp_path / "a")
    np.testing.assert_array_equal(capture.csi, csi)
    np.testing.assert_array_equal(capture.time_s, time_s)


@given(kept=st.integers(1, RECORD_BYTES - 1), after=st.sampled_from(["end", "more", "zeros"]))
def test_a_record_cut_anywhere_is_skipped_and_counted(tmp_path_factory, kept, after):
    csi, path = random_csi(6), tmp_path_factory.mktemp("cut") / "a"
    whole = intel5300.encode_simulated(np.arange(6.0), csi, first=0)
    kept = min(kept, RECORD_BYTES - 4) if after == "zeros" else kept
    rest = {"end": b"", "more": whole[4 * RECORD_BYTES :], "zeros": bytes(4096)}[after]
    path.write_bytes(whole[: 3 * RECORD_BYTES + kept] + rest)
    np.testing.assert_array_equal(read(path).csi, csi[[0, 1, 2] + [4, 5] * (after == "more")])
    assert survey(stream(path)).skipped == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"file,count\n" * 50, "not a WiFi capture"),
        (np.random.default_rng(0).bytes(200_000), "not a WiFi capture"),
        (intel5300.encode_simulated(np.zeros(1), random_csi(1), first=0)[:100], "cut short"),
    ],
    ids=["empty", "text", "noise", "cut"],
)
def test_a_file_without_packets_says_why(tmp_path, content, cause):
    (tmp_path / "a.dat").write_bytes(content)
    with pytest.raises(HeadcountError, match=cause):
        read(tmp_path / "a.dat")
