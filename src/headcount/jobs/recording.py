"""`record`: saving a live radio to a file, and listing it in a labels file."""

import math
import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from threading import Event
from typing import Any

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import check_writable, replacing
from headcount.core.labels import ALIASES, name_from
from headcount.core.progress import progress
from headcount.core.sources import Address, Input
from headcount.core.tables import with_row
from headcount.wifi.formats import stream
from headcount.wifi.live import Listener, live_blocks
from headcount.wifi.survey import survey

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
            _take(listener, recording, delay_s, seconds or math.inf, report, stop)
    except OSError as error:
        raise HeadcountError(
            f"{out} cannot be written: {error.strerror}. What it already holds can be read."
        ) from error
    if not out.exists():
        cause = listener.fault or "check the sender, and the port or baud rate"
        raise HeadcountError(f"No packet came from {source}: {cause}.")
    found = survey(stream(out, warn=False))
    return {"file": str(out), "packets": found.packets, "duration_s": round(found.last_s, 3)}


def _take(
    listener: Listener,
    recording: _RecordingFile,
    delay_s: float,
    seconds: float,
    report: Callable[[float, int, float], None],
    stop: Event,
) -> None:
    """Waits for `delay_s`, and then writes what the radio sends for `seconds`."""
    for _ in progress(range(ticks := math.ceil(10 * delay_s)), "Waiting"):
        time.sleep(delay_s / ticks)
    if delay_s:
        listener.discard()
    packets = reported = 0
    start_s = reported_s = asked_s = time.monotonic()
    with suppress(KeyboardInterrupt):
        for block in live_blocks(listener, recording.write):
            packets += sum(len(capture.time_s) for capture in block.captures)
            now_s = time.monotonic()
            if now_s >= reported_s + REPORT_S:
                report(now_s - start_s, packets, (packets - reported) / (now_s - reported_s))
                reported, reported_s = packets, now_s
            # Packets that came during a slow block, as when a parser compiles, are still taken.
            if asked_s >= start_s + seconds or stop.is_set():
                break
            asked_s = now_s
