"""FeitCSI's files, for the Intel AX200 and AX210: a header of 272 bytes, then 16-bit values."""

import numpy as np

from headcount.core.arrays import Bytes, Floats, Integers
from headcount.core.compiled import compiled
from headcount.wifi.capture import Block, Capture
from headcount.wifi.formats import ofdm
from headcount.wifi.formats.base import BaseParser, Format
from headcount.wifi.formats.records import (
    Clock,
    Framer,
    address_text,
    group_rows,
    scan_records,
    uint_at,
    uints_at,
    widen_shorts,
)

HEADER_BYTES = 272

# The offsets of the header's fields.
_RX = 46
_TX = 47
_SUBCARRIERS = 52
_RSSI = 60
_SENDER = 68
_TICKS = 88
_FLAGS = 92

# The numbers of values that a link can have. 498 and 2020 are 160 MHz with filler in the middle.
SIZES = np.array([52, 56, 114, 242, 484, 498, 996, 1992, 2020])

# The rate flags' code for 802.11ax, whose subcarriers and pilots lie differently.
HE = 4
# The places of the pilots in the lower half. The upper half mirrors it.
PILOTS = {52: [5, 19], 56: [7, 21], 114: [5, 33, 47], 242: [19, 47, 83, 111]}
HE_PILOTS = {
    242: [6, 32, 74, 100],
    484: [6, 32, 74, 100, 140, 166, 208, 234],
    996: [32, 100, 166, 234, 274, 342, 408, 476],
}

# For each number of values in a packet, the ranges of subcarriers above the centre, from IEEE
# 802.11. Packets with filler in their middle are in neither table.
OCCUPIED = {
    52: [(1, 26)],
    56: [(1, 28)],
    114: [(2, 58)],
    242: [(2, 122)],
    484: [(6, 126), (130, 250)],
}
HE_OCCUPIED = {484: [(3, 244)], 996: [(3, 500)], 1992: [(12, 509), (515, 1012)]}


def recognises(head: bytes) -> bool:
    """Tells whether a file starts with a FeitCSI header."""
    return (
        head[_RX : _TX + 1].strip(b"\1\2") == b""
        and _size_at(np.frombuffer(head, np.uint8), 0, 0) > 0
    )


class Parser(BaseParser):
    """Turns a FeitCSI file's bytes into blocks of packets."""

    def __init__(self) -> None:
        self._framer, self._clock = Framer(_find), Clock()

    def feed(self, data: bytes, *, complete: bool) -> Block:
        raw, starts, skipped = self._framer.records(data, complete=complete)
        if len(starts) == 0:
            return Block([], skipped)
        (time_s, resets), captures = self._clock.advance(uints_at(raw, starts + _TICKS, 4)), []
        shapes = raw[starts + _RX], raw[starts + _TX], uints_at(raw, starts + _SUBCARRIERS, 4)
        kinds = uints_at(raw, starts + _SENDER, 6, 1), raw[starts + _FLAGS + 1] & 7 >= HE
        rssi_dbm = _rssi_dbm(raw, starts)
        for (rx, tx, width, sender, is_he), rows in group_rows(*shapes, *kinds):
            csi = np.empty((len(rows), rx, tx, width), np.complex64)
            widen_shorts(raw, starts[rows] + HEADER_BYTES, csi.reshape(len(rows), -1).view("f4"))
            capture = Capture(
                time_s[rows],
                csi,
                subcarriers=subcarriers_of(width, is_he),
                rssi_dbm=rssi_dbm[rows],
                transmitter=address_text(sender),
                data_indices=data_indices_of(width, is_he),
            )
            captures.append(capture)
        return Block(captures, skipped, resets)


FORMAT = Format("feitcsi", "FeitCSI", recognises, Parser)


def _rssi_dbm(data: Bytes, starts: Integers) -> Floats:
    """Returns the total power at both antennas. The card gives each one's dBm without the sign."""
    sizes = np.abs([uints_at(data, starts + at, 4).astype(np.int32) for at in (_RSSI, _RSSI + 4)])
    milliwatts = np.where(sizes > 0, 10 ** (-sizes.clip(0, 255) / 10), 0).sum(axis=0)
    return 10 * np.log10(np.where(milliwatts > 0, milliwatts, np.nan), dtype=np.float32)


def subcarriers_of(width: int, is_he: int) -> Integers | None:
    """Returns the subcarrier of each value in a packet, or None if some values are filler."""
    ranges = (OCCUPIED | HE_OCCUPIED if is_he else OCCUPIED).get(width, [])
    upper = [np.arange(first, last + 1) for first, last in ranges]
    return ofdm.mirrored(np.concatenate(upper)) if upper else None


def data_indices_of(width: int, is_he: int) -> Integers:
    """Returns the positions in a packet that are neither pilots nor filler."""
    table = PILOTS | HE_PILOTS if is_he else PILOTS
    if width not in table:  # 160 MHz is two halves of 80, maybe with filler between them
        half = 996 if width > 996 else 242
        lower = data_indices_of(half, half == 996)
        return np.r_[lower, lower + width - half]
    return np.setdiff1d(
        np.arange(width),
        np.r_[table[width], width - 1 - np.array(table[width])],
    )


@compiled
def _size_at(data: Bytes, at: int, _: int) -> int:
    """Returns the size in bytes of the record that starts here, or 0 if none does."""
    if at + HEADER_BYTES > len(data) or not (0 < data[at + _RX] < 3 and 0 < data[at + _TX] < 3):
        return 0
    width, size = uint_at(data, at + _SUBCARRIERS, 4, 0), uint_at(data, at, 4, 0)
    fits = size == 4 * np.int64(data[at + _RX]) * np.int64(data[at + _TX]) * width
    return HEADER_BYTES + size if fits and np.any(SIZES - width == 0) else 0


@compiled
def _find(data: Bytes) -> Integers:
    return scan_records(data, _size_at, 0)
