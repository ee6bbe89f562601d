"""What a `Capture` carries, and counting one that is held in memory."""

import csv
import struct
from dataclasses import replace

import numpy as np
import pytest

import headcount
from headcount import HeadcountError
from headcount.wifi import Capture, formats, read, windows
from tests.wifi.captures import as_pcap, esp_line, nexmon_payload, samples, values

SAMPLES = samples(830)
SENDER = "02:00:00:00:00:01"


@pytest.fixture
def real(shared):
    return shared / "data/wifi/formats"


@pytest.fixture
def csiread():
    return pytest.importorskip("csiread")


def saved(folder, content):
    (folder / "capture").write_bytes(content)
    return folder / "capture"


def of_every_packet(path, name):
    parts = [each for block in formats.stream(path) for each in block.captures]
    order = np.argsort(np.concatenate([each.time_s for each in parts]), kind="stable")
    return np.concatenate([getattr(each, name) for each in parts])[order]


def readings(source, **options):
    return [replace(each, source="") for each in headcount.count(source, **options)]


def assert_same_windows(first, second, length_s):
    pairs = [*zip(*(windows(each, length_s=length_s) for each in (first, second)), strict=True)]
    assert any(ours.capture for ours, _ in pairs)
    for ours, theirs in pairs:
        assert (ours.start_s, ours.simulated) == (theirs.start_s, theirs.simulated)
        np.testing.assert_array_equal(ours.time_s, theirs.time_s)
        if ours.capture:
            np.testing.assert_array_equal(ours.capture.csi, theirs.capture.csi)


@pytest.mark.parametrize(("name", "mhz"), [("sample_0x1_ap", 20), ("sample_0x5_64_3000", 20)])
def test_intel_rssi_and_subcarriers_equal_csireads(real, csiread, name, mhz):
    peer = csiread.Intel(str(path := real / f"intel5300/{name}.dat"), 3, 3, if_report=False)
    peer.read()
    np.testing.assert_allclose(of_every_packet(path, "rssi_dbm"), peer.get_total_rss(), atol=1e-4)
    capture = read(path)
    np.testing.assert_array_equal(capture.subcarriers, csiread.utils.scidx(mhz, 2))
    assert (capture.transmitter, capture.channel, capture.carrier_hz) == (None, None, None)


def test_an_intel_packet_of_40_mhz_has_its_own_subcarriers(csiread, tmp_path):
    record = bytearray(samples(1)["intel5300"][0])
    record[22] |= 0x08
    capture = read(saved(tmp_path, record))
    np.testing.assert_array_equal(capture.subcarriers, csiread.utils.scidx(40, 4))


def test_atheros_fields_equal_csireads(real, csiread):
    peer = csiread.Atheros(str(path := real / "atheros/ath_csi_1.dat"), 3, 3, if_report=False)
    peer.read()
    capture = read(path)
    np.testing.assert_array_equal(capture.rssi_dbm, peer.rssi[peer.csi_len > 0] - 95)
    np.testing.assert_array_equal(capture.subcarriers, csiread.utils.scidx(20, 1))
    assert (capture.carrier_hz, capture.channel) == (1e6 * peer.tx_channel[0], 6)


def test_nexmon_fields_equal_csireads(real, csiread):
    path = real / "nexmon/40mhz_1600085286.pcap"
    peer = csiread.NexmonPull46(str(path), "43455c0", 40, False)
    peer.read()
    capture = read(path)
    np.testing.assert_array_equal(of_every_packet(path, "rssi_dbm"), peer.rssi)
    np.testing.assert_array_equal(capture.subcarriers, np.fft.fftfreq(128, 1 / 128))
    assert capture.transmitter == bytes(peer.src_addr[0].tolist()).hex(":")
    assert capture.channel == peer.chan_spec[0] & 255
    assert capture.carrier_hz == 5e9 + 5e6 * capture.channel


def test_older_nexmon_firmware_gives_no_rssi(real):
    assert read(real / "nexmon/example_4358.pcap").rssi_dbm is None


@pytest.mark.parametrize(
    ("name", "rssi", "channel"),
    [("esp32_csi_tool/example_csi.csv", 3, 16), ("esp_csi/c6_still_1.txt", 3, 8)],
)
def test_esp32_fields_equal_the_lines_columns(real, name, rssi, channel):
    lines = (real / name).read_text(errors="replace").splitlines()
    rows = list(csv.reader(line for line in lines if line.startswith("CSI_DATA") and "]" in line))
    rows = [row for row in rows if len(row) in (15, 26)]  # one line is garbled
    assert of_every_packet(real / name, "rssi_dbm").tolist() == [int(row[rssi]) for row in rows]
    capture = read(real / name)
    assert (capture.channel, capture.transmitter) == (int(rows[0][channel]), rows[0][2].lower())
    assert capture.carrier_hz == {1: 2.412e9, 11: 2.462e9}[capture.channel]


def test_esp32_subcarriers_put_the_nulls_where_the_standard_does(real):
    capture = read(real / "esp32_csi_tool/example_csi.csv")
    sizes = np.abs(capture.csi).mean(axis=(0, 1, 2))[2:]  # the first word is junk
    assert {*np.abs(capture.subcarriers[2:][sizes > 0.6 * np.median(sizes)])} == {*range(1, 27)}


@pytest.mark.parametrize(("secondary", "lowest"), [(1, -32), (2, -96)])
def test_esp32_numbers_a_wide_field_from_the_primary_channel(tmp_path, secondary, lowest):
    [csi] = values(1, 192)
    csi[:6] = csi[59:64] = 0
    line = esp_line(0, csi).replace(b",13,0,", b",6,%d," % secondary)
    # Espressif lists the wide field as 0 to 63 and then -64 to -1, from its own centre.
    wide = np.r_[0:64, -64:0] + 64 + lowest
    np.testing.assert_array_equal(read(saved(tmp_path, line)).subcarriers, np.r_[-32:32, wide])


@pytest.mark.parametrize(
    ("name", "pilots"),
    [
        ("HT20_2452", [7, 21]),
        ("HT40_2452", [11, 25, 53]),
        ("VHT80_5500", [11, 39, 75, 103]),
        ("HESU20_5500", [22, 48, 90, 116]),
        ("HESU80_5500", [24, 92, 158, 226, 266, 334, 400, 468]),
    ],
)
def test_feitcsi_has_the_standards_pilots_and_its_headers_rssi(real, name, pilots):
    capture = read(path := real / f"feitcsi/{name}.csi")
    left_out = np.delete(capture.subcarriers, capture.data_indices)
    assert left_out.tolist() == sorted([*pilots, *(-each for each in pilots)])
    milliwatts = sum(
        10 ** (-each / 10) for each in struct.unpack_from("<II", path.read_bytes(), 60)
    )
    assert capture.rssi_dbm[0] == pytest.approx(10 * np.log10(milliwatts), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "rssi_dbm", "channel", "transmitter"),
    [
        ("esp-csi", -30, 13, SENDER),
        ("nexmon-pcap", -48, 6, SENDER),
        ("ruview-pcap", -40, 6, "node-3"),
        ("atheros big", -95, 6, SENDER),
    ],
)
def test_a_window_carries_its_packets_fields(tmp_path, name, rssi_dbm, channel, transmitter):
    capture = next(windows(saved(tmp_path, SAMPLES[name][0]))).capture
    assert capture.rssi_dbm.tolist() == [rssi_dbm] * 400
    assert (capture.channel, capture.transmitter) == (channel, transmitter)
    assert capture.carrier_hz == 2.407e9 + 5e6 * channel
    assert len(capture.subcarriers) == capture.csi.shape[3]
    assert (np.diff(capture.subcarriers) > 0).all()
    assert not {0, 7, 21} & {*np.abs(capture.subcarriers)}


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_counts_the_same_from_memory(tmp_path, name):
    path = saved(tmp_path, SAMPLES[name][0])
    assert_same_windows(read(path), path, 4)
    assert readings(read(path), method="wifi-seated") == readings(path, method="wifi-seated")


def test_real_files_of_one_shape_give_the_same_windows_from_memory(real):
    compared = set()
    for path in real.glob("[aefin]*/*"):
        found = headcount.inspect(path)
        if found["duration_s"] and len(found["subcarriers"]) == len(found["links"]) == 1:
            assert_same_windows(read(path), path, max(found["duration_s"] / 5, 0.01))
            compared.add(path.parent.name)
    assert len(compared) == 6


def test_a_real_esp32_room_counts_the_same_from_memory(shared):
    folder = shared / "data/wifi/seated-esp32"
    model = headcount.train("wifi", folder / "train.csv")
    assert readings(read(folder / "2p.csv"), model=model) == readings(
        folder / "2p.csv", model=model
    )


def test_beacons_in_a_wide_channel_are_left_out_from_memory_too(tmp_path):
    csi = values(900, 256)
    csi[::3, 64:] = 0
    path = saved(tmp_path, as_pcap(nexmon_payload(*pair) for pair in enumerate(csi)))
    assert len(next(windows(path)).time_s) == 266
    assert_same_windows(read(path), path, 4)


def test_windows_follow_the_files_clock_whoever_sent_its_first_and_last_packets(tmp_path):
    [row], other = values(1, 64), "02:00:00:00:00:02"
    lines = [esp_line(50_000 * n, row, SENDER if 30 < n < 200 else other) for n in range(245)]
    assert_same_windows(read(path := saved(tmp_path, b"".join(lines))), path, 4)
    assert len(list(windows(read(path), transmitter="02-00-00-00-00-01"))) == 3
    with pytest.raises(HeadcountError, match=f"no packet from {other}.*{SENDER}"):
        list(windows(read(path), transmitter=other))


def test_readings_of_the_simulators_capture_are_flagged():
    capture = headcount.simulate(1, seconds=5, rate_hz=200)
    assert "simulated" in readings(capture, method="wifi-seated")[0].flags
    assert headcount.inspect(capture)["simulated"]
    own = Capture(capture.time_s, capture.csi)
    assert "simulated" not in readings(own, method="wifi-seated")[0].flags


@pytest.mark.parametrize(
    "change",
    [
        lambda time_s, csi: (time_s.tolist(), csi.tolist()),
        lambda time_s, csi: (time_s + 1.7e9, csi.astype(np.complex128)),
        lambda time_s, csi: (time_s, np.abs(csi)),
        lambda time_s, csi: (time_s, np.asfortranarray(csi * 1e-30)),
        lambda time_s, csi: (np.datetime64("2025-01-01") + (1e6 * time_s).astype("m8[us]"), csi),
    ],
    ids=["lists", "Unix times", "amplitudes", "tiny values", "dates"],
)
def test_a_users_own_arrays_count_like_the_file(room, room_model, monkeypatch, change):
    monkeypatch.setattr("headcount.wifi.capture.BLOCK_VALUES", 9000)
    capture = read(path := room / "later-2.dat")
    own = Capture(*change(capture.time_s, capture.csi))
    assert readings(own, model=room_model) == readings(path, model=room_model)


def test_amplitudes_from_several_antennas_show_a_seated_crowd():
    capture = headcount.simulate(8, activity="fidgeting", seconds=30, rate_hz=200)
    assert (
        readings(Capture(capture.time_s, np.abs(capture.csi)), method="wifi-seated")[-1].count > 1
    )


def test_a_long_wide_capture_is_cut_and_thinned():
    csi = np.broadcast_to(np.arange(1, 257, dtype=np.int16), (120_001, 1, 1, 256))
    shapes = [each.capture.csi.shape for each in windows(Capture(np.arange(120_001) / 64, csi))]
    assert shapes == [(256, 1, 1, 64)] * 468


TIMES_S, ONES = np.arange(500) / 100, np.ones((500, 1, 1, 30))


@pytest.mark.parametrize(
    ("capture", "message"),
    [
        (Capture(TIMES_S, ONES[:, 0, 0]), r"four axes.*\(500, 30\)"),
        (Capture(TIMES_S[1:], ONES), r"time_s must have one value for each packet.*\(499,\)"),
        (Capture(TIMES_S, np.where(TIMES_S[:, None, None, None] == 3, np.nan, ONES)), "packet 300"),
        (Capture(np.where(TIMES_S == 3, np.inf, TIMES_S), ONES), "time_s is NaN or infinite"),
        (Capture(TIMES_S % 3, ONES), "steps back at packet 300"),
        (Capture(1e6 * TIMES_S, ONES), "in seconds"),
        (Capture(0 * TIMES_S, ONES), "no running clock"),
        (Capture([], []), "is empty"),
        (Capture([0, 1], [[[[1]]], [[[1, 2]]]]), "rows of one length"),
        (Capture(TIMES_S, None), "must hold numbers"),
        (Capture(TIMES_S, ONES, rssi_dbm=[-40]), "rssi_dbm must have one value"),
        (Capture(TIMES_S, ONES, subcarriers=range(56)), "subcarriers must have one value"),
        (Capture(TIMES_S, ONES, data_indices=[30]), "from 0 to 29"),
    ],
)
def test_a_wrong_capture_says_what_is_wrong(capture, message):
    with pytest.raises(HeadcountError, match=message):
        readings(capture, method="wifi-seated")


def test_too_few_subcarriers_to_learn_from_are_refused():
    rows = [{"file": Capture(TIMES_S, ONES[..., :3]), "count": count} for count in range(2)]
    with pytest.raises(HeadcountError, match="3 subcarriers"):
        headcount.train("wifi", rows)
