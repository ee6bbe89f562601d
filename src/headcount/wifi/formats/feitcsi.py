"""FeitCSI's files, for the Intel AX200 and AX210: a header of 272 bytes, then 16-bit values."""

import numpy as np

from headcount.core.arrays import Bytes, Integers
from headcount.core.compiled import compiled
from headcount.wifi.capture import Block, Run
from headcount.wifi.formats.bits import widen_shorts
from headcount.wifi.formats.clock import Clock
from headcount.wifi.formats.records import (
    BaseParser,
    Framer,
    address_text,
    alike,
    number,
    numbers,
    walk,
)

HEADER_BYTES = 272
_RX, _TX, _TONES, _SENDER, _TICKS, _FLAGS = 46, 47, 52, 68, 88, 92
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

    def feed(self, data: bytes, *, whole: bool) -> Block:
        raw, starts, skipped = self._framer.records(data, whole=whole)
        if len(starts) == 0:
            return Block([], skipped)
        (time_s, resets), runs = self._clock.advance(numbers(raw, starts + _TICKS, 4)), []
        shapes = raw[starts + _RX], raw[starts + _TX], numbers(raw, starts + _TONES, 4)
        kinds = numbers(raw, starts + _SENDER, 6, 1), raw[starts + _FLAGS + 1] & 7 >= HE
        for (rx, tx, tones, sender, is_he), rows in alike(*shapes, *kinds):
            csi = np.empty((len(rows), rx, tx, tones), np.complex64)
            widen_shorts(raw, starts[rows] + HEADER_BYTES, csi.reshape(len(rows), -1).view("f4"))
            runs.append(Run(time_s[rows], csi, address_text(sender), _data_places(tones, is_he)))
        return Block(runs, skipped, resets)


def _data_places(tones: int, is_he: int) -> Integers:
    table = PILOTS | HE_PILOTS if is_he else PILOTS
    if tones not in table:  # 160 MHz is two halves of 80, maybe with filler between them
        half = 996 if tones > 996 else 242
        lower = _data_places(half, half == 996)
        return np.r_[lower, lower + tones - half]
    return np.setdiff1d(np.arange(tones), np.r_[table[tones], tones - 1 - np.array(table[tones])])


@compiled
def _size_at(data: Bytes, at: int, _: int) -> int:
    if at + HEADER_BYTES > len(data) or not (0 < data[at + _RX] < 3 and 0 < data[at + _TX] < 3):
        return 0
    tones, size = number(data, at + _TONES, 4, 0), number(data, at, 4, 0)
    fits = size == 4 * np.int64(data[at + _RX]) * np.int64(data[at + _TX]) * tones
    return HEADER_BYTES + size if fits and np.any(SIZES - tones == 0) else 0


@compiled
def _find(data: Bytes) -> Integers:
    return walk(data, _size_at, 0)
