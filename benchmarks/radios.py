"""ESP32 radios on loopback, which send a real room's values at any rate."""

import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import headcount
from benchmarks.common import DATA
from headcount.wifi import read
from headcount.wifi.windowing import WINDOW_S
from tests.wifi.captures import esp_line

LEAD_S = 3


@cache
def _templates(people: int) -> list[bytes]:
    csi = read(DATA / f"wifi/seated-esp32/{people}p.csv").csi[:, 0, 0, :64]
    return [esp_line("%d", values) for values in csi]


def line(number: int, rate_hz: int, people: int = 2) -> bytes:
    lines = _templates(people)
    return lines[number % len(lines)] % (number * 10**6 // rate_hz % 2**32)


def write_capture(path: Path, seconds: int, rate_hz: int, people: int = 2) -> Path:
    path.write_bytes(b"".join(line(n, rate_hz, people) for n in range(seconds * rate_hz + 1)))
    return path


def trained_model(folder: Path, rate_hz: int) -> Path:
    for people in range(4):
        write_capture(folder / f"{people}.txt", 40, rate_hz, people)
    (folder / "labels.csv").write_text("file,count\n" + "".join(f"{n}.txt,{n}\n" for n in range(4)))
    headcount.train("wifi", folder / "labels.csv").save(folder / "room.model")
    return folder / "room.model"


@contextmanager
def sending(ports: Sequence[int], rate_hz: int) -> Iterator[list[float]]:
    """From another process. Gives when each radio starts: they are spread over one window."""
    first_s = time.monotonic() + LEAD_S
    starts_s = [first_s + WINDOW_S * index / len(ports) for index in range(len(ports))]
    sender = get_context("spawn").Process(target=_send, args=(ports, starts_s, rate_hz))
    sender.start()
    try:
        yield starts_s
    finally:
        sender.kill()
        sender.join()


def _send(ports: Sequence[int], starts_s: Sequence[float], rate_hz: int) -> None:
    sent = [0] * len(ports)
    with socket.socket(type=socket.SOCK_DGRAM) as out:
        while True:
            now_s = time.monotonic()
            for index, port in enumerate(ports):
                while sent[index] <= (now_s - starts_s[index]) * rate_hz:
                    out.sendto(line(sent[index], rate_hz), ("127.0.0.1", port))
                    sent[index] += 1
            time.sleep(0.005)
