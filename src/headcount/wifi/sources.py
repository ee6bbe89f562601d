"""Reading a capture file whole, and cutting files, radios and captures into the same windows."""

import logging
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from headcount.core.errors import UsageError
from headcount.core.files import PathLike
from headcount.core.sources import Address, InMemory, Source, as_input, now_text
from headcount.wifi.capture import UNKNOWN, Block, Capture, whole_file
from headcount.wifi.formats import checked_transmitter, stream
from headcount.wifi.formats.layouts import Layout
from headcount.wifi.selection import LiveSelection, StreamSelector, of_recording
from headcount.wifi.windowing import WINDOW_S, Window, WindowCutter

# `read` refuses a larger file, whose values would take several times as much memory.
READ_LIMIT_MB = 1024

# Most files are one chunk of this size, so `read` never copies their values.
READ_CHUNK_BYTES = 2**26

# No radio sends often enough to fill a shorter window or hop.
SHORTEST_S = 0.01

log = logging.getLogger(__name__)


def read(
    path: PathLike,
    *,
    transmitter: str | None = None,
    rate_hz: float | None = None,
    array: str | None = None,
    axes: str | None = None,
) -> Capture:
    """Reads a whole capture file, and returns one transmitter's packets of the commonest shape.

    The capture has every subcarrier that the radio gave. It counts as its file does, unless a
    warning says that packets of the same transmitter were left out.

    Args:
        path: The file, in any format that Headcount reads, of up to 1 GB.
        transmitter: The MAC address whose packets to take. By default it is the commonest.
        rate_hz: The packets a second, for a file of arrays that has no clock.
        array: The name of the array that holds the CSI, where that cannot be told.
        axes: Its axes in turn, such as "packet,rx,tx,subcarrier", where they cannot be told.

    Example:
        >>> capture = headcount.wifi.read("day.dat")
        >>> abs(capture.csi[:, 0, 0]).shape[1]
        30
    """
    captures: dict[str, list[Capture]] = defaultdict(list)
    heard: Counter[str] = Counter()
    end_s, simulated = 0.0, False
    layout = Layout(rate_hz=rate_hz, array=array, axes=axes)
    for block in stream(
        Path(path), layout=layout, limit_mb=READ_LIMIT_MB, chunk_bytes=READ_CHUNK_BYTES
    ):
        end_s, simulated = max(end_s, block.end_s), simulated or block.simulated
        for part in block.captures:
            captures[part.transmitter or UNKNOWN].append(part)
            heard[part.transmitter or UNKNOWN] += len(part.time_s)
    if transmitter is None:
        [(chosen, _)] = heard.most_common(1)
    else:
        chosen = checked_transmitter(transmitter, heard, path)
    capture = whole_file(captures[chosen], end_s=end_s, simulated=simulated)
    if others := heard.total() - len(capture.time_s):
        log.warning("%s: left out %d packet(s) of another shape or transmitter.", path, others)
    return capture


class LiveWindows:
    """Cuts a live radio's blocks into windows. Several can share one radio."""

    def __init__(
        self, address: Address, selector: StreamSelector, length_s: float, hop_s: float | None
    ) -> None:
        self._selection = LiveSelection(selector)
        self._cutter = WindowCutter(address, length_s=length_s, hop_s=hop_s)

    def add(self, block: Block) -> Iterator[Window]:
        """Yields the windows that this block completes."""
        for _, window in self._cutter.add(self._selection.of(block)):
            yield replace(window, taken_at=now_text())


def windows(
    source: Capture | PathLike,
    *,
    length_s: float = WINDOW_S,
    hop_s: float | None = None,
    transmitter: str | None = None,
) -> Iterator[Window]:
    """Cuts a capture into the windows that the methods count, by the radio's own clock.

    Each has `start_s`, `end_s`, `rate_hz` and `usable`. Its `capture` is None in a gap, and holds
    only the subcarriers that carry data. Its `amplitude[link, packet, subcarrier]` has each
    packet's gain set to 1.

    Args:
        source: A `Capture`, a capture's file, or a live address.
        length_s: The length of each window.
        hop_s: The time from one window's start to the next. By default it is `length_s`.
        transmitter: Takes only the packets of this MAC address.

    Example:
        >>> capture = headcount.simulate(1, seconds=10, rate_hz=50)
        >>> [window.end_s for window in headcount.wifi.windows(capture, length_s=2.5)]
        [2.5, 5.0, 7.5, 10.0]
    """
    for name, seconds in (("length_s", length_s), ("hop_s", length_s if hop_s is None else hop_s)):
        if not SHORTEST_S <= seconds < math.inf:
            raise UsageError(f"{name} must be {SHORTEST_S:g} s or more, not {seconds}.")
    if not isinstance(source, Capture | str | os.PathLike):
        raise UsageError(f"Give a Capture, a file or an address, not a {type(source).__name__}.")
    given = (
        InMemory("capture", "capture", source) if isinstance(source, Capture) else as_input(source)
    )
    return windows_of(given, StreamSelector(transmitter), length_s=length_s, hop_s=hop_s)


def windows_of(
    source: Source,
    selector: StreamSelector | None = None,
    *,
    length_s: float = WINDOW_S,
    hop_s: float | None = None,
) -> Iterator[Window]:
    """Yields a window of `length_s` for each `hop_s`. By default they follow one another."""
    selector = selector or StreamSelector()
    if not isinstance(source, Address):
        cutter = WindowCutter(source, length_s=length_s, hop_s=hop_s)
        yield from (window for _, window in cutter.cut(of_recording(source, selector)))
        return
    if source.kind != "capture":
        raise UsageError(f"{source} gives pictures, and a WiFi model counts captures.")
    from headcount.wifi.live import Listener, live_blocks

    windows = LiveWindows(source, selector, length_s, hop_s)
    with closing(Listener(source)) as listener:
        for block in live_blocks(listener, window_s=hop_s or length_s):
            yield from windows.add(block)
