import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import accumulate, count, islice

import numpy as np
import pytest

import headcount
from headcount.core.labels import read_labels
from headcount.core.sources import Address
from headcount.wifi import Capture, formats, read
from headcount.wifi.capture import Block
from headcount.wifi.formats import esp32, pcap
from headcount.wifi.formats.base import BaseParser, Format, LiveDatagrams, LiveLines
from headcount.wifi.live import Listener, listener, live_blocks
from headcount.wifi.live.radios import UdpRadio
from headcount.wifi.live.turns import turn
from headcount.wifi.sources import windows_of
from tests.network import free_port, free_udp_ports, sending, sending_udp, until
from tests.wifi.captures import esp_line, nexmon_payload, ruview_payload, values

CSI = values(1000, 64)
SENDERS = {
    "nexmon": nexmon_payload,
    "ruview": ruview_payload,
    "lines": lambda number, csi: esp_line(1000 * number, csi).strip(),
}


@pytest.fixture
def port():
    return free_port()


def endless(kind="nexmon"):
    return (SENDERS[kind](number, CSI[number % 1000]) for number in count())


@pytest.mark.parametrize("kind", SENDERS)
def test_a_recording_loses_nothing_and_keeps_its_times(run, port, tmp_path, kind):
    with sending_udp(port, islice(endless(kind), 1000), rate_hz=1000):
        done = run(
            "record", f"udp://127.0.0.1:{port}", "--out", tmp_path / "a", "--seconds", 3, "--json"
        )
    capture = read(tmp_path / "a")
    np.testing.assert_array_equal(capture.csi[:, 0, 0], CSI)
    assert done.lines[0]["packets"] == 1000
    assert done.lines[0]["duration_s"] == pytest.approx(capture.duration_s, abs=1e-3)
    assert "packets/s" in done.err


class ToyDatagramParser(BaseParser):
    """A made-up radio's datagram is TOY!, a 16-bit time in ms, and 16 amplitudes of a byte each."""

    def __init__(self):
        self._reader = pcap.Reader()

    def feed(self, data, *, complete):
        found = self._reader.datagrams(data, complete=complete)
        rows = [found.data[at + 4 : at + 22] for at in found.starts[found.start_with(b"TOY!")]]
        return toy_block([[256 * int(row[0]) + int(row[1]), *row[2:]] for row in rows])


class ToyLineParser(BaseParser):
    """Its line is TOY, the same numbers as text, and a semicolon."""

    rest = b""

    def feed(self, data, *, complete):
        *lines, self.rest = (self.rest + data).split(b"\n")
        return toy_block([list(map(int, line[:-1].split()[1:])) for line in lines])


def toy_block(rows):
    rows = np.array(rows, float)
    return Block([Capture(rows[:, 0] / 1e3, rows[:, None, None, 1:] + 0j)] if len(rows) else [])


TOYS = {
    "datagrams": (
        (lambda head: pcap.holds(head, b"TOY!"), ToyDatagramParser, LiveDatagrams(b"TOY!")),
        lambda ms, row: b"TOY!" + ms.to_bytes(2, "big") + bytes(row),
    ),
    "lines": (
        (lambda head: head.startswith(b"TOY "), ToyLineParser, LiveLines(b"TOY ", (b";",))),
        lambda ms, row: f"TOY {ms} {' '.join(map(str, row))};".encode(),
    ),
}


@pytest.mark.parametrize("kind", TOYS)
def test_a_new_live_format_needs_only_its_entry_in_the_list(run, port, tmp_path, monkeypatch, kind):
    declared, encode = TOYS[kind]
    monkeypatch.setattr(formats, "FORMATS", [Format("toy", "Toy", *declared), *formats.FORMATS])
    rows = np.random.default_rng(0).integers(1, 256, (200, 16))
    sent = [encode(10 * number, row) for number, row in enumerate(rows.tolist())]
    with sending_udp(port, sent, rate_hz=400):
        run("record", f"udp://127.0.0.1:{port}", "--out", tmp_path / "a", "--seconds", 2)
    assert headcount.inspect(tmp_path / "a")["format"] == "toy"
    np.testing.assert_array_equal(read(tmp_path / "a").csi[:, 0, 0], rows)
    windows = headcount.wifi.windows(f"udp://127.0.0.1:{port}", length_s=1)
    with sending_udp(port, sent, rate_hz=400), closing(windows):
        window = next(each for each in islice(windows, 10) if each.usable)
    np.testing.assert_array_equal(window.capture.csi[:, 0, 0], rows[:100])


def test_a_recording_keeps_what_came_while_its_parser_was_slow(run, port, tmp_path, monkeypatch):
    feed, delays_s = esp32.Parser.feed, [3.5]

    def slow_at_first(*given, **options):
        time.sleep(delays_s.pop() if delays_s else 0)
        return feed(*given, **options)

    monkeypatch.setattr(esp32.Parser, "feed", slow_at_first)
    with sending_udp(port, islice(endless("lines"), 200), rate_hz=200):
        run("record", f"udp://127.0.0.1:{port}", "--out", tmp_path / "a", "--seconds", 3)
    assert len(read(tmp_path / "a").csi) == 200


def test_a_real_capture_counts_the_same_live_and_then_goes_silent(shared, port):
    folder = shared / "data/wifi/seated-esp32"
    model = headcount.train("wifi", folder / "train.csv")
    lines = (folder / "2p.csv").read_bytes().splitlines(keepends=True)[1:330]
    expected = [
        (r.time_s, r.count) for r in islice(headcount.count(folder / "2p.csv", model=model), 3)
    ]
    with sending_udp(port, lines, rate_hz=300):
        *heard, _, silent = islice(headcount.count(f"udp://127.0.0.1:{port}", model=model), 5)
    assert [(reading.time_s, reading.count) for reading in heard] == expected
    assert (silent.count, silent.flags, silent.taken_at[:2]) == (None, ("no_signal",), "20")


def test_an_unplugged_board_is_picked_up_again(tmp_path):
    pty = pytest.importorskip("pty")
    windows = windows_of(Address(f"serial://{tmp_path}/port?baud=115200"))

    def plugged_in_for_two_windows():
        near, far = pty.openpty()
        (tmp_path / "port").unlink(missing_ok=True)
        (tmp_path / "port").symlink_to(os.ttyname(far))
        lines = (esp_line(20_000 * number, CSI[number]) for number in range(450))
        with sending(lambda line: os.write(near, line), lines, rate_hz=400, delay_s=1.5) as thread:
            found = next(window for window in windows if len(window.time_s) == 200)
            thread.join()
        os.close(near)
        os.close(far)
        return found

    with closing(windows):
        first = plugged_in_for_two_windows()
        gap = next(window for window in windows if not window.usable)
        assert first.end_s < gap.end_s < plugged_in_for_two_windows().end_s


def test_a_slow_consumer_drops_old_packets_and_says_so(port, monkeypatch, caplog):
    monkeypatch.setattr(listener, "MOST_WAITING_BYTES", 20_000)
    with closing(Listener(Address(f"udp://127.0.0.1:{port}"))) as radio:
        with sending_udp(port, islice(endless(), 500), rate_hz=2000) as thread:
            thread.join()
        time.sleep(0.3)
        [run] = next(live_blocks(radio)).captures
    assert len(run.csi) < 100
    np.testing.assert_array_equal(run.csi[-1, 0, 0], CSI[498])
    assert "dropped old packets" in caplog.text


@pytest.mark.parametrize("end", ["SIGINT", "SIGKILL", "a full disk"])
def test_any_end_leaves_a_readable_labelled_file(port, tmp_path, end):
    resource = pytest.importorskip("resource")
    out, labels = tmp_path / "a.pcap", tmp_path / "labels.csv"
    (tmp_path / "old.dat").write_text("x")
    labels.write_text("My room\r\nCount;File\r\n0;old.dat", encoding="utf-16")
    call = (
        f"record udp://127.0.0.1:{port} --out {out} --people 2 --activity sitting --labels {labels}"
    )
    with sending_udp(port, endless(), rate_hz=200):
        process = subprocess.Popen([sys.executable, "-m", "headcount", *call.split()])
        until(lambda: out.exists() and out.stat().st_size > 30_000)
        if end == "a full disk":
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (200_000, 200_000))
        else:
            process.send_signal(getattr(signal, end))
        assert process.wait(20) == {"SIGINT": 0, "SIGKILL": -9, "a full disk": 1}[end]
    assert len(read(out).time_s) > 50
    assert [(row.count, row.activity) for row in read_labels(labels)] == [(0, ""), (2, "sitting")]


def test_the_delay_is_not_recorded_and_nothing_is_overwritten(run, port, tmp_path):
    call = "record", f"udp://127.0.0.1:{port}", "--out", tmp_path / "a", "--seconds", 0.7
    assert "No packet came" in run(*call).err
    with sending_udp(port, endless(), rate_hz=100, delay_s=0):
        assert run(*call, "--delay-s", 1).status == 0
    assert (CSI[:80] != read(tmp_path / "a").csi[0, 0, 0]).any(axis=1).all()
    assert "never overwritten" in run(*call).err


@pytest.mark.parametrize(
    "address", ["udp://host", "udp://h:99999", "serial://COM3?baud=x", "ftp://h"]
)
def test_a_malformed_address_is_a_wrong_call(run, address):
    assert run("count", address, "--method", "wifi-seated").status == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says when a datagram came")
def test_a_stall_of_our_own_is_not_the_radios_silence():
    [port], [csi] = free_udp_ports(1), values(1, 64)
    with closing(UdpRadio(Address(f"udp://127.0.0.1:{port}"))) as radio:
        radio.open()
        with sending_udp(
            port, [esp_line(n, csi) for n in range(30)], rate_hz=20, delay_s=0
        ) as sent:
            first = until(lambda: radio.receive(0))
            sent.join()
        assert (first + radio.receive(0)).count(b"\n") == 30
        time.sleep(1)
        with sending_udp(port, [esp_line(0, csi)], rate_hz=1, delay_s=0):
            assert until(lambda: radio.receive(0)).startswith(b"HEADCOUNT_SILENCE_S")


def test_a_turn_that_overruns_holds_nobody_up():
    done = threading.Event()

    def other_radio():
        with turn():
            done.set()

    with turn():
        threading.Thread(target=other_radio, daemon=True).start()
        assert done.wait(30)


def on_terminal(*arguments):
    """Yields all that the command has shown so far, again and again."""
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "headcount", *arguments]
    environment = os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}
    with subprocess.Popen(command, stdout=terminal, env=environment) as process:
        os.close(terminal)
        try:
            yield from accumulate(iter(lambda: os.read(screen, 4096), b""))
        finally:
            process.kill()
            os.close(screen)


def test_a_live_radio_shows_a_meter_in_a_terminal(port):
    call = "count", f"udp://127.0.0.1:{port}", "--method", "wifi-presence"
    with sending_udp(port, endless(), rate_hz=50), closing(on_terminal(*call)) as shown:
        text = next(each for each in islice(shown, 200) if "░".encode() * 24 in each)
    assert b"breaths/min" in text
