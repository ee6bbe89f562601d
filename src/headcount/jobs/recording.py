"""`record`: saving a live radio to a file, and listing it in a labels file."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import check_writable, replacing
from headcount.core.labels import ALIASES, name_from
from headcount.core.progress import progress
from headcount.core.sources import Address, Input
from headcount.core.tables import with_row
from headcount.wifi.formats import live_format_in, pcap
from headcount.wifi.formats.base import LiveDatagrams, LiveLines
from headcount.wifi.formats.esp32 import LONGEST_LINE
from headcount.wifi.formats.records import Clock
from headcount.wifi.live.listener import Chunk, Listener

# Progress is reported this often.
REPORT_S = 1.0

# The file is forced to the disk this often, which bounds what a power cut loses.
SYNC_S = 5.0


class _RecordingFile:
    """A new file that is readable up to its last write. Its first adds its row to `labels`."""

    def __init__(self, path: Path, labels: Path | None, row: dict[str, object]) -> None:
        self._path, self._labels, self._row, self._synced_s = path, labels, row, 0.0
        self._file = path.open("xb", buffering=0)

    def write(self, data: bytes) -> None:
        """Appends bytes with no buffer, so that a kill loses none of them."""
        is_first = self._file.tell() == 0
        while data:
            data = data[self._file.write(data) :]
        if time.monotonic() > self._synced_s + SYNC_S:
            os.fsync(self._file.fileno())
            self._synced_s = time.monotonic()
        if is_first and self._labels:
            table = with_row(self._labels, self._row, aliases=ALIASES)
            with replacing(self._labels) as file:
                file.write(table)

    def close(self) -> None:
        """Closes the file, and removes it if nothing was written."""
        is_empty = self._file.tell() == 0
        self._file.close()
        if is_empty:
            self._path.unlink()


class _Tally:
    """Counts packets without parsing them, since a parser is slow to compile at its first use."""

    def __init__(self) -> None:
        self.packets, self.duration_s = 0, 0.0
        self._live: LiveDatagrams | LiveLines | None = None
        self._clock, self._antenna, self._unfinished = Clock(), b"", b""

    def add(self, chunk: Chunk) -> bool:
        """Takes a radio's next bytes, and tells whether they belong in the recording."""
        if self._live is None:
            is_pcap = chunk.data.startswith(pcap.FILE_HEADER)
            _, first = next(pcap.encoded_datagrams(chunk.data if is_pcap else b""), (0, chunk.data))
            self._live = live_format_in(first)
            if isinstance(self._live, LiveDatagrams):
                self._antenna = first[slice(*self._live.antenna_bytes)]
        if self._live is None or not chunk.data:
            return False
        if ticks_us := [*self._ticks_us(self._live, chunk)]:
            self.packets += len(ticks_us)
            self.duration_s = float(self._clock.advance(np.array(ticks_us))[0][-1])
        return True

    def _ticks_us(self, live: LiveDatagrams | LiveLines, chunk: Chunk) -> Iterator[int]:
        """Yields each packet's time: by the radio's own clock, or else that of its arrival."""
        if isinstance(live, LiveDatagrams):
            for tick_us, payload in pcap.encoded_datagrams(chunk.data):
                if payload[slice(*live.antenna_bytes)] == self._antenna:
                    yield tick_us
            return
        *lines, self._unfinished = (self._unfinished[-LONGEST_LINE:] + chunk.data).split(b"\n")
        for line in filter(live.recognises, lines):
            if (
                own_us := live.tick_us(line) if live.tick_us else 1e6 * chunk.arrived_s
            ) is not None:
                yield int(own_us)


def record(
    source: Input,
    out: Path,
    *,
    seconds: float | None,
    delay_s: float,
    people: int | None,
    activity: str | None,
    labels: Path | None,
    report: Callable[[float, int, float], None],
    stop: Event,
) -> dict[str, Any]:
    """Saves a live radio until `seconds` have passed, Ctrl-C or `stop`, and returns a summary.

    `report` is given the seconds so far, the packets, and their present rate.
    """
    if not isinstance(source, Address) or source.kind != "capture":
        raise UsageError(f"{source} is not a live radio. Give a serial:// or udp:// address.")
    if not (0 < (seconds or 1) < math.inf and seconds != 0 and 0 <= delay_s < 86_400):
        raise UsageError("--seconds must be above 0, and --delay-s from 0 to a day.")
    if (labels is None) != (people is None) or (activity and labels is None):
        raise UsageError("--people and --labels go together, and --activity needs both.")
    check_writable(out)
    if os.path.lexists(out) or (labels and labels.resolve() == out.resolve()):
        raise HeadcountError(f"{out} exists, and is never overwritten. Give another name.")
    row: dict[str, object] = {}
    if labels:
        row = {"file": name_from(labels, out), "count": people}
        row |= {"activity": activity} if activity else {}
        check_writable(labels)
        with_row(labels, row, aliases=ALIASES)  # a fault shows now, and not after the wait
    try:
        with (
            closing(Listener(source)) as listener,
            closing(_RecordingFile(out, labels, row)) as recording,
        ):
            tally = _take(listener, recording, delay_s, seconds or math.inf, report, stop)
    except OSError as error:
        raise HeadcountError(
            f"{out} cannot be written: {error.strerror}. What it already holds can be read."
        ) from error
    if not out.exists():
        cause = listener.fault or "check the sender, and the port or baud rate"
        raise HeadcountError(f"No packet came from {source}: {cause}.")
    return {"file": str(out), "packets": tally.packets, "duration_s": round(tally.duration_s, 3)}


def _take(
    listener: Listener,
    recording: _RecordingFile,
    delay_s: float,
    seconds: float,
    report: Callable[[float, int, float], None],
    stop: Event,
) -> _Tally:
    """Waits for `delay_s`, and then writes what the radio sends for `seconds`."""
    for _ in progress(range(ticks := math.ceil(10 * delay_s)), "Waiting"):
        time.sleep(delay_s / ticks)
    if delay_s:
        listener.discard()
    tally, reported = _Tally(), 0
    start_s = reported_s = now_s = time.monotonic()
    with suppress(KeyboardInterrupt):
        while now_s < start_s + seconds and not stop.is_set():
            if tally.add(chunk := listener.take()):
                recording.write(chunk.data)
            if (now_s := time.monotonic()) >= reported_s + REPORT_S:
                rate_hz = (tally.packets - reported) / (now_s - reported_s)
                report(now_s - start_s, tally.packets, rate_hz)
                reported, reported_s = tally.packets, now_s
    return tally
