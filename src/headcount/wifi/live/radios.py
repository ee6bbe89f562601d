"""Serial ports and UDP sockets, giving their bytes as a capture file would hold them."""

import logging
import math
import re
import select
import socket
import struct
import sys
import time
from contextlib import suppress
from typing import Protocol
from urllib.parse import parse_qs, unquote, urlsplit

import serial

from headcount.core.errors import UsageError
from headcount.core.sources import Address
from headcount.wifi.formats import live_format_in, pcap, ruview
from headcount.wifi.formats.base import LiveDatagrams, LiveLines
from headcount.wifi.live.turns import turn

# A radio is waited for this long at a time, so that closing it or noticing a silence is prompt.
WAIT_S = 0.2

# The baud rate of esp-csi and ESP32-CSI-Tool, used unless the address gives another.
BAUD = 921_600

# esp-radar's console runs at this rate, and prints no CSI until it is sent this command. That is
# repeated this often while none comes, since opening the port restarts the board.
RADAR_BAUD = 2_000_000
RADAR_COMMAND = b"radar --csi_output_type LLFT --csi_output_format base64\r\n"
RADAR_ASKED_EVERY_S = 3.0

# A packet may come this late, and still be in its window.
GRACE_S = 0.5

# Linux's socket option that stamps each datagram with its time of arrival.
SO_TIMESTAMP = 29 if sys.platform == "linux" else None

# The system is asked to hold this much for a socket, to ride out a stall.
BUFFER_BYTES = 2**23

# One fetch takes at most this many, so that a flood cannot keep the turn.
MOST_DATAGRAMS = 2000

# Of a line that never ends, as at the wrong baud rate, only this much is kept.
LONGEST_LINE_BYTES = 2**14

# The most that a pcap record can hold, after the headers of IP and UDP.
LONGEST_DATAGRAM_BYTES = 2**16 - 29

# RuView sends a result of its own about each second. After so many, its CSI should have come.
RESULTS_BEFORE_WARNING = 5

log = logging.getLogger(__name__)


class Radio(Protocol):
    """A live connection, which gives its bytes as a capture file would hold them."""

    def open(self) -> None:
        """Connects. It raises OSError, as `receive` does, while the radio is away."""

    def receive(self, patience_s: float) -> bytes:
        """Returns complete lines or pcap records, or no bytes if nothing came for a moment.

        `patience_s` is how long the system can safely hold them while others have their turns.
        """

    def close(self) -> None:
        """Disconnects, if it is connected."""


def radio_at(address: Address) -> Radio:
    """Returns the radio at an address, not yet opened. A malformed address raises an error."""
    return SerialRadio(address) if address.scheme == "serial" else UdpRadio(address)


class _Silences:
    """Notes among lines how long none came, because a board that restarts forgets its clock."""

    def __init__(self) -> None:
        self._last_s = math.inf

    def marked(self, lines: bytes, live: LiveLines, arrived_s: float) -> bytes:
        """Returns new lines, after the format's note of the silence before them, if any."""
        if live.silence_line is None or not live.recognises(lines):
            return lines
        silence_s, self._last_s = arrived_s - self._last_s - GRACE_S, arrived_s
        return live.silence_line % silence_s + lines if silence_s > 0 else lines


class SerialRadio:
    """A board on a serial port, which prints lines of text."""

    def __init__(self, address: Address) -> None:
        device, _, query = address.url.partition("://")[2].partition("?")
        options = parse_qs(query.lower(), keep_blank_values=True)
        [*_, baud] = options.pop("baud", [str(BAUD)])
        if not device or options or not re.fullmatch(r"[1-9]\d{2,7}", baud):
            raise UsageError(f"{address} should look like serial:///dev/ttyUSB0?baud={BAUD}")
        self._port, self._rest = (
            serial.Serial(baudrate=int(baud), timeout=WAIT_S, write_timeout=WAIT_S),
            b"",
        )
        self._port.port, self._silences = unquote(device), _Silences()

    def open(self) -> None:
        self._rest, self._ask_s = b"", 0.0
        self._port.open()

    def receive(self, patience_s: float) -> bytes:
        """Returns the lines that are complete, and keeps the start of the next."""
        text = self._rest + self._port.read(1) + self._port.read(self._port.in_waiting)
        lines, end, rest = text.rpartition(b"\n")
        self._rest = rest[-LONGEST_LINE_BYTES:]
        if isinstance(live := live_format_in(lines), LiveLines):
            self._ask_s = time.monotonic() + RADAR_ASKED_EVERY_S
            return self._silences.marked(lines + end, live, time.monotonic())
        if self._port.baudrate == RADAR_BAUD and time.monotonic() >= self._ask_s:
            self._ask_s = time.monotonic() + RADAR_ASKED_EVERY_S
            self._port.write(RADAR_COMMAND)
        return lines + end

    def close(self) -> None:
        self._port.close()


class UdpRadio:
    """A UDP port. The first datagram that a format recognises settles how all are stored."""

    def __init__(self, address: Address) -> None:
        self._host, self._port = "", 0
        with suppress(ValueError):
            parts = urlsplit(address.url)
            self._host, self._port = parts.hostname or "", parts.port or 0
        if not self._port:
            raise UsageError(f"{address} should look like udp://0.0.0.0:5500")
        self._socket: socket.socket | None = None
        self._live: LiveDatagrams | LiveLines | None = None
        self._silences, self._results_heard = _Silences(), 0
        # The wall clock may be set while it listens, and packets' times must not jump with it.
        self._epoch_s = time.time() - time.monotonic()

    def open(self) -> None:
        """Binds a socket that never blocks, and that stamps arrivals where the system can."""
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        with suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
        if SO_TIMESTAMP:
            self._socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        self._socket.setblocking(False)
        self._socket.bind((self._host, self._port))

    def receive(self, patience_s: float) -> bytes:
        """Returns every datagram that waits, as a file would store them."""
        assert self._socket is not None
        select.select([self._socket], [], [], WAIT_S)
        parts: list[bytes] = []
        shift_us = round(1e6 * (self._epoch_s + time.monotonic() - time.time()))
        with turn(patience_s), suppress(BlockingIOError):
            while len(parts) < MOST_DATAGRAMS:
                payload, time_us = _arrival(self._socket)
                parts.append(self._as_stored(payload, time_us + shift_us))
        return b"".join(parts)

    def close(self) -> None:
        if self._socket:
            self._socket.close()

    def _as_stored(self, payload: bytes, time_us: int) -> bytes:
        """Returns a datagram as text or as a pcap record, or no bytes if it is a stranger."""
        header = b""
        if self._live is None:
            self._live, header = live_format_in(payload), pcap.FILE_HEADER
        if isinstance(self._live, LiveLines):
            lines = payload + b"\n" * payload.endswith(self._live.endings)
            return self._silences.marked(lines, self._live, time_us / 1e6)
        if self._live and self._live.recognises(payload) and len(payload) <= LONGEST_DATAGRAM_BYTES:
            return header + pcap.encode(payload, time_us, self._port)
        if self._live is None and payload[:4] in ruview.OTHER_MAGICS:
            self._results_heard += 1
            if self._results_heard == RESULTS_BEFORE_WARNING:
                log.warning("udp port %d: %s", self._port, ruview.NO_RAW_CSI)
        return b""


def _arrival(source: socket.socket) -> tuple[bytes, int]:
    """Returns the next datagram and its Unix time in microseconds.

    Linux says when each came, so that they can be fetched in batches.
    """
    if not SO_TIMESTAMP:
        return source.recv(2**16), time.time_ns() // 1000
    payload, notes, _, _ = source.recvmsg(2**16, 64)
    seconds, microseconds = struct.unpack("ll", notes[0][2])
    return payload, seconds * 10**6 + microseconds
