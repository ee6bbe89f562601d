"""The UDP datagrams in a pcap or pcapng file. General libraries take a Python call for each."""

import struct
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Booleans, Bytes, Integers
from headcount.core.compiled import compiled, compiled_step
from headcount.wifi.formats.records import Framer, scan_records, uint_at, uints_at

# For each magic number of pcap: whether the file is big-endian, and its ticks to a microsecond.
MAGICS = {
    b"\xd4\xc3\xb2\xa1": (0, 1),
    b"\xa1\xb2\xc3\xd4": (1, 1),
    b"\x4d\x3c\xb2\xa1": (0, 1000),
    b"\xa1\xb2\x3c\x4d": (1, 1000),
}
NG_MAGIC = b"\n\r\r\n"

# The size of a pcap file's header.
HEADER_BYTES = 24

# A record that claims this many bytes or more is taken for damage.
LONGEST_FRAME = 2**17

# The link types of pcap that can hold UDP. The cooked ones come from `tcpdump -i any`.
ETHERNET = 1
RAW_IP = 101
COOKED = 113
COOKED_2 = 276

# The types of pcapng's blocks, and the option that gives an interface's unit of time.
SECTION = 0x0A0D0D0A
INTERFACE = 1
PACKET = 6
TIME_UNIT_OPTION = 9

# A format is recognised from the datagrams in this much of a file.
SEARCHED_BYTES = 2**14

FILE_HEADER = struct.pack("<IHHqII", 0xA1B2C3D4, 2, 4, 0, LONGEST_FRAME, RAW_IP)


class Datagrams(NamedTuple):
    """Some bytes, with the start, size and Unix time of each UDP payload in them."""

    data: Bytes
    starts: Integers
    sizes: Integers
    ticks_us: Integers
    skipped: int

    def start_with(self, magic: bytes) -> Booleans:
        """Tells of each datagram whether it starts with these bytes."""
        found = self.sizes >= len(magic)
        for offset, byte in enumerate(magic):
            found &= uints_at(self.data, self.starts + offset, 1) == byte
        return found


def holds(head: bytes, magic: bytes) -> bool:
    """Tells whether a file is pcap or pcapng, with an early datagram that starts with `magic`."""
    head = head[:SEARCHED_BYTES]
    if not head.startswith((*MAGICS, NG_MAGIC)) or magic not in head:
        return False
    return bool(Reader().datagrams(head, complete=True).start_with(magic).any())


def encode(payload: bytes, time_us: int, port: int) -> bytes:
    """Returns a pcap record, to follow `FILE_HEADER`, of a datagram and its Unix time."""
    size = len(payload) + 28
    record = struct.pack("<4I", *divmod(time_us, 10**6), size, size)
    ip_and_udp = struct.pack(">HHIBB10xHHHH", 0x4500, size, 0, 64, 17, port, port, size - 20, 0)
    return record + ip_and_udp + payload


def encoded_datagrams(records: bytes) -> Iterator[tuple[int, bytes]]:
    """Yields the time in µs and the payload of what `encode` made, with no need to compile."""
    at = len(FILE_HEADER) * records.startswith(FILE_HEADER)
    while at < len(records):
        time_s, time_us, size = struct.unpack_from("<3I", records, at)
        yield 10**6 * time_s + time_us, records[at + 16 + 28 : at + 16 + size]
        at += 16 + size


class Reader:
    """Finds the datagrams in a file's chunks. The first chunk must hold the file's header."""

    def __init__(self) -> None:
        self._framer: Framer | None = None
        self._links: list[tuple[int, float]] = []
        self._big, self._is_ng = 0, False

    def datagrams(self, chunk: bytes, *, complete: bool) -> Datagrams:
        """Returns the next chunk's datagrams. Unless it is `complete`, its end waits for more."""
        first = 0
        if self._framer is None:
            self._framer, first = self._begin(chunk[:HEADER_BYTES].ljust(HEADER_BYTES, b"\0"))
        data, starts, skipped = self._framer.records(memoryview(chunk)[first:], complete=complete)
        frames = self._ng_frames(data, starts) if self._is_ng else self._frames(data, starts)
        begins, sizes, links, ticks_us = frames
        begins, sizes = _udp_payloads(data, begins, sizes, links)
        udp, skipped = sizes > 0, skipped + int((sizes < 0).sum())
        return Datagrams(data, begins[udp], sizes[udp], ticks_us[udp], skipped)

    def _begin(self, chunk: bytes) -> tuple[Framer, int]:
        """Reads the file's header, and returns the framer of its records and where they start."""
        if chunk.startswith(NG_MAGIC):
            self._big, self._is_ng = int(chunk[8] == 0x1A), True
            return Framer(partial(_find_blocks, big=self._big)), 0
        self._big, per_us = MAGICS.get(chunk[:4], (0, 1))
        link = int.from_bytes(chunk[20:24], "big" if self._big else "little") & 0xFFFF
        self._links = [(link, per_us)]
        return Framer(partial(_find_records, big=self._big)), HEADER_BYTES

    def _frames(self, data: Bytes, starts: Integers) -> tuple[Integers, ...]:
        """Returns the start, size, link type and microseconds of each frame in pcap records."""
        [(link, per_us)] = self._links
        seconds, parts, sizes = (uints_at(data, starts + at, 4, self._big) for at in (0, 4, 8))
        ticks_us = seconds * 10**6 + parts // int(per_us)
        return starts + 16, sizes, np.full(len(starts), link), ticks_us

    def _ng_frames(self, data: Bytes, starts: Integers) -> tuple[Integers, ...]:
        """Returns the start, size, link type and microseconds of each frame in pcapng blocks."""
        kinds, lengths, interfaces, high, low, sizes = (
            uints_at(data, starts + at, 4, self._big) for at in range(0, 24, 4)
        )
        links, per_us = np.full(len(starts), -1), np.ones(len(starts))
        changes = np.flatnonzero((kinds == SECTION) | (kinds == INTERFACE)).tolist()
        for first, end in zip([0, *changes], [*changes, len(starts)], strict=True):
            if first < end and kinds[first] == SECTION:
                self._links = []
            elif first < end and kinds[first] == INTERFACE and len(self._links) < 64:
                block = data[starts[first] :][: lengths[first]].tobytes()
                self._links.append(self._interface(block))
            known = np.take([*self._links, (-1, 1)], interfaces[first:end], axis=0, mode="clip")
            links[first:end], per_us[first:end] = known.T
        rows = (kinds == PACKET) & (sizes + 32 <= lengths)
        ticks_us = (((high << 32) + low).astype(np.longdouble) / per_us).clip(0, 2**61)
        return starts[rows] + 28, sizes[rows], links[rows], ticks_us[rows].astype(np.int64)

    def _interface(self, block: bytes) -> tuple[int, float]:
        """Returns the link type of a pcapng interface, and its ticks to a microsecond."""
        pair, at, per_us = struct.Struct(">HH" if self._big else "<HH"), 16, 1.0
        while at + 8 < len(block):
            code, size = pair.unpack_from(block, at)
            if code == TIME_UNIT_OPTION:
                per_us = (2.0 if block[at + 4] & 128 else 10.0) ** (block[at + 4] & 127) / 1e6
            at += 4 + size + -size % 4
        return pair.unpack_from(block, 8)[0], per_us


@compiled_step
def _record_size(data: Bytes, at: int, big: int) -> int:
    """Returns the size in bytes of the pcap record that starts here, or 0 if none does."""
    if at + 16 > len(data):
        return 0
    kept, sent = uint_at(data, at + 8, 4, big), uint_at(data, at + 12, 4, big)
    likely = 20 <= kept <= sent < LONGEST_FRAME and uint_at(data, at + 4, 4, big) < 10**9
    # Values can look like a header by chance, but seldom with two equal lengths.
    return 16 + kept if likely and kept == sent else 0


@compiled
def _find_records(data: Bytes, big: int) -> Integers:
    return scan_records(data, _record_size, big)


@compiled_step
def _block_size(data: Bytes, at: int, big: int) -> int:
    """Returns the size in bytes of the pcapng block that starts here, or 0 if none does."""
    if at + 12 > len(data):
        return 0
    kind, size = uint_at(data, at, 4, big), uint_at(data, at + 4, 4, big)
    if not (0 < kind < 16 or kind == SECTION) or size % 4 or not 12 <= size < LONGEST_FRAME:
        return 0
    return size if at + size > len(data) or uint_at(data, at + size - 4, 4, big) == size else 0


@compiled
def _find_blocks(data: Bytes, big: int) -> Integers:
    return scan_records(data, _block_size, big)


@compiled
def _udp_payloads(
    data: Bytes, begins: Integers, sizes: Integers, links: Integers
) -> tuple[Integers, Integers]:
    """Returns each payload's start and size. The size is 0 for other traffic, and -1 if cut."""
    starts, found = np.zeros(len(begins), np.int64), np.zeros(len(begins), np.int64)
    for index, at in enumerate(begins):
        end, link, kind = min(at + sizes[index], len(data)), links[index], 0x800
        if at + 28 > end:
            continue
        if link in (ETHERNET, COOKED, COOKED_2):
            kind_at = 12 if link == ETHERNET else 14 if link == COOKED else 0
            kind, at = uint_at(data, at + kind_at, 2, 1), at + (kind_at + 2 if kind_at else 20)
        at += 4 * (link == 0)  # loopback on the BSDs
        while kind in (0x8100, 0x88A8, 0x9100) and at + 4 <= end:  # VLAN tags
            kind, at = uint_at(data, at + 2, 2, 1), at + 4
        if kind == 0x800 and at + 20 <= end and data[at] >> 4 == 4 and data[at + 9] == 17:
            is_first_fragment = uint_at(data, at + 6, 2, 1) & 0x1FFF == 0
            at += 4 * (data[at] & 15)
            if is_first_fragment and at + 8 <= end:
                size = uint_at(data, at + 4, 2, 1)
                starts[index], found[index] = at + 8, max(size - 8, 0) if at + size <= end else -1
    return starts, found
