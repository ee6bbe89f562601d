"""A thread that keeps a radio open, so that nothing is missed, and the blocks that it hears."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from headcount.core.sources import Address
from headcount.wifi.capture import Block
from headcount.wifi.formats import format_in, pcap
from headcount.wifi.formats.base import BaseParser, Format, LiveLines
from headcount.wifi.live.radios import GRACE_S, SO_TIMESTAMP, WAIT_S, radio_at
from headcount.wifi.live.turns import turn
from headcount.wifi.windowing import WINDOW_S

# The wait before a lost radio is opened again. It doubles, up to the longest.
FIRST_RETRY_S = 0.25
LONGEST_RETRY_S = 2.0

# The shortest rest between two fetches.
NAP_S = 0.004

# Rests shorten until a fetch is about this size, well within what the system holds for a socket.
FETCH_BYTES = 2**15

# Once bytes have waited this long, or this many wait, the oldest are dropped.
MOST_WAITING_S = 30.0
MOST_WAITING_BYTES = 2**25


log = logging.getLogger(__name__)


class Chunk(NamedTuple):
    """Bytes from a radio, with the time of their arrival by the monotonic clock."""

    data: bytes
    arrived_s: float


class Listener:
    """Receives a live radio's bytes in a thread, and opens it again whenever it is lost.

    With a longer `nap_s` it fetches more at a time, which costs less. `fault` says why the radio
    cannot be read, or is None.
    """

    def __init__(self, address: Address, *, nap_s: float = NAP_S) -> None:
        self.address, self._radio = address, radio_at(address)
        self._nap_s = nap_s if SO_TIMESTAMP and address.scheme == "udp" else NAP_S
        self._waiting: deque[Chunk] = deque()
        self._waiting_bytes, self._dropped = 0, False
        self._polled_s = time.monotonic()
        self._header = b""
        self._news, self.closed = threading.Condition(), threading.Event()
        self.fault: str | None = None
        self._thread = threading.Thread(target=self._listen, args=[self._opened()], daemon=True)
        self._thread.start()

    def take(self) -> Chunk:
        """Returns all that waits or, if nothing comes for a moment, no bytes and the time."""
        with self._news:
            self._news.wait_for(lambda: self._waiting, WAIT_S + self._nap_s)
            if not self._waiting:
                return Chunk(b"", time.monotonic() if self.fault else self._polled_s)
            chunks, header, dropped = [*self._waiting], self._header, self._dropped
            self._waiting.clear()
            self._header, self._waiting_bytes, self._dropped = b"", 0, False
        if dropped:
            log.warning("%s: dropped old packets, which were not taken in time.", self.address)
        return Chunk(header + b"".join(chunk.data for chunk in chunks), chunks[-1].arrived_s)

    def discard(self) -> None:
        """Forgets all that has come so far."""
        with self._news:
            while self._waiting:
                self._drop_oldest()
            self._dropped = False

    def close(self) -> None:
        """Stops the thread, and closes the radio."""
        self.closed.set()
        self._thread.join()

    def _opened(self) -> bool:
        """Tries to open the radio, and tells whether it is open."""
        try:
            self._radio.open()
        except (OSError, ValueError) as error:
            self._failed(error)
            return False
        self.fault = None
        return True

    def _failed(self, error: Exception) -> None:
        """Closes the radio and keeps the cause. Only the first failure in a row is logged."""
        self._radio.close()
        if self.fault is None:
            log.warning("%s cannot be read (%s). It will be tried again.", self.address, error)
        self.fault = str(error)

    def _listen(self, is_open: bool) -> None:
        """Fetches the radio's bytes until the listener is closed."""
        nap_s, retry_s = NAP_S, FIRST_RETRY_S
        while not self.closed.wait(nap_s if is_open else retry_s):
            try:
                if not is_open:
                    is_open, retry_s = self._opened(), min(2 * retry_s, LONGEST_RETRY_S)
                elif data := self._radio.receive(nap_s):
                    self._put(data, time.monotonic())
                    nap_s = min(nap_s * min(FETCH_BYTES / len(data), 2), self._nap_s)
                    retry_s = FIRST_RETRY_S
                else:
                    self._polled_s = time.monotonic()
            except OSError as error:
                is_open = False
                self._failed(error)
        self._radio.close()

    def _put(self, data: bytes, now_s: float) -> None:
        """Queues new bytes, and drops the oldest if too many wait."""
        with self._news:
            self._waiting.append(Chunk(data, now_s))
            self._waiting_bytes += len(data)
            while self._waiting and (
                self._waiting_bytes > MOST_WAITING_BYTES
                or self._waiting[0].arrived_s < now_s - MOST_WAITING_S
            ):
                self._drop_oldest()
            self._news.notify()

    def _drop_oldest(self) -> None:
        """Drops the oldest chunk, but keeps a pcap header, without which the rest is lost."""
        oldest = self._waiting.popleft().data
        if oldest.startswith(pcap.FILE_HEADER):
            self._header = pcap.FILE_HEADER
        self._waiting_bytes, self._dropped = self._waiting_bytes - len(oldest), True


def live_blocks(listener: Listener, *, window_s: float = WINDOW_S) -> Iterator[Block]:
    """Yields a radio's blocks until it is closed. In a silence they are empty, and time runs on.

    The first packet is put at a multiple of `window_s`.
    """
    parser: BaseParser | None = None
    offset_s: float | None = None
    heard_s = until_s = 0.0
    heard_at_s, warned, is_text = time.monotonic(), False, False
    while not listener.closed.is_set():
        data, arrived_s = listener.take()
        if data and parser is None and isinstance(found := format_in(data), Format):
            parser, is_text = found.parser(), isinstance(found.live, LiveLines)
        block = Block([])
        if parser and data:
            # Datagrams are whole, but a line may be split between two.
            with turn():
                block = parser.feed(data, complete=not is_text)
        elif parser:
            block = parser.finish()
        if block.skipped and not warned and offset_s is not None:
            log.warning("%s: skipping damaged packets. Check the baud rate.", listener.address)
            warned = True
        if block.captures:
            if offset_s is None:  # windows start at the first packet, as in a file
                offset_s = math.floor(until_s / window_s) * window_s
            heard_s, heard_at_s = offset_s + block.end_s, arrived_s
        captures = [
            replace(capture, time_s=capture.time_s + (offset_s or 0)) for capture in block.captures
        ]
        until_s = heard_s + max(arrived_s - heard_at_s - GRACE_S, 0)
        yield block._replace(captures=captures, until_s=until_s)
