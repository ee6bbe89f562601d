"""FeitCSI's files, for the Intel AX200 and AX210: a header of 272 bytes, then 16-bit values."""

import numpy as np

from headcount.core.arrays import Bytes, Integers
from headcount.core.compiled import compiled
from headcount.wifi.capture import Block, Run
from headcount.wifi.formats.records import (
    BaseParser,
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
_RX, _TX, _SUBCARRIERS, _SENDER, _TICKS, _FLAGS = 46, 47, 52, 68, 88, 92
SIZES = np.array([52, 56, 114, 242, 484, 498, 996, 1992, 2020])
HE = 4
# The places of the pilots in the lower half. The upper half mirrors it.
PILOTS = {52: [5, 19], 56: [7, 21], 114: [5, 33, 47], 242: [19, 47, 83, 111]}
HE_PILOTS = {
    242: [6, 32, 74, 100],
    484: [6, 32, 74, 100, 140, 166, 208, 234],
    996: [32, 100, 166, 234, 274, 342, 408, 476],
}


def recognises(head: bytes) -> bool:
    return (
        head[_RX : _TX + 1].strip(b"\1\2") == b""
        and _size_at(np.frombuffer(head, np.uint8), 0, 0) > 0
    )


class Parser(BaseParser):
    def __init__(self) -> None:
        self._framer, self._clock = Framer(_find), Clock()

    def feed(self, data: bytes, *, complete: bool) -> Block:
        raw, starts, skipped = self._framer.records(data, complete=complete)
        if len(starts) == 0:
            return Block([], skipped)
        (time_s, resets), captures = self._clock.advance(uints_at(raw, starts + _TICKS, 4)), []
        shapes = raw[starts + _RX], raw[starts + _TX], uints_at(raw, starts + _SUBCARRIERS, 4)
        kinds = uints_at(raw, starts + _SENDER, 6, 1), raw[starts + _FLAGS + 1] & 7 >= HE
        for (rx, tx, subcarriers, sender, is_he), rows in group_rows(*shapes, *kinds):
            csi = np.empty((len(rows), rx, tx, subcarriers), np.complex64)
            widen_shorts(raw, starts[rows] + HEADER_BYTES, csi.reshape(len(rows), -1).view("f4"))
            captures.append(
                Run(time_s[rows], csi, address_text(sender), _data_indices(subcarriers, is_he))
            )
        return Block(captures, skipped, resets)


def _data_indices(subcarriers: int, is_he: int) -> Integers:
    table = PILOTS | HE_PILOTS if is_he else PILOTS
    if subcarriers not in table:  # 160 MHz is two halves of 80, maybe with filler between them
        half = 996 if subcarriers > 996 else 242
        lower = _data_indices(half, half == 996)
        return np.r_[lower, lower + subcarriers - half]
    return np.setdiff1d(
        np.arange(subcarriers),
        np.r_[table[subcarriers], subcarriers - 1 - np.array(table[subcarriers])],
    )


@compiled
def _size_at(data: Bytes, at: int, _: int) -> int:
    if at + HEADER_BYTES > len(data) or not (0 < data[at + _RX] < 3 and 0 < data[at + _TX] < 3):
        return 0
    subcarriers, size = uint_at(data, at + _SUBCARRIERS, 4, 0), uint_at(data, at, 4, 0)
    fits = size == 4 * np.int64(data[at + _RX]) * np.int64(data[at + _TX]) * subcarriers
    return HEADER_BYTES + size if fits and np.any(SIZES - subcarriers == 0) else 0


@compiled
def _find(data: Bytes) -> Integers:
    return scan_records(data, _size_at, 0)
