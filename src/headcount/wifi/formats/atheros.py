"""Logs of the Atheros CSI Tool, in the byte order of whichever host wrote them.

A record is a length, a header of 25 bytes, values of 10 bits, and the frame that they came with.
"""

import re
from functools import cache

import numpy as np

from headcount.core.arrays import Bytes, Complexes, Integers
from headcount.core.compiled import compiled
from headcount.wifi.capture import Block, Run
from headcount.wifi.formats.bits import signed_pairs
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
from headcount.wifi.formats.tones import LAYOUTS, data_tones

HEADER_BYTES, BIG_ENDIAN_MARK = 27, b"\xff"
_TICKS, _CSI_BYTES, _MHZ, _TONES, _RX, _TX, _FRAME_BYTES = 2, 10, 12, 18, 19, 20, 25
_SENDER = 10
_SHAPE = re.compile(rb"[\x38\x72][\1-\3]{2}")


def recognises(head: bytes) -> bool:
    return bool(_SHAPE.search(head)) and len(_find(np.frombuffer(head, np.uint8))) > 0


class Parser(BaseParser):
    def __init__(self) -> None:
        self._framer, self._clock, self._begun = Framer(_find), Clock(), False

    def feed(self, data: bytes, *, whole: bool) -> Block:
        if not self._begun and len(data) > HEADER_BYTES:
            self._begun = True
            if not _size_at(np.frombuffer(data, np.uint8), 0, 0):
                data = data.removeprefix(BIG_ENDIAN_MARK).removeprefix(b"\0")
        raw, starts, skipped = self._framer.records(data, whole=whole)
        with_csi = numbers(raw, starts + _CSI_BYTES, 2) > 0
        starts, skipped = starts[with_csi], skipped + int((~with_csi).sum())
        if len(starts) == 0:
            return Block([], skipped)
        ticks, senders = _ticks_and_senders(raw, starts)
        (time_s, resets), runs = self._clock.advance(ticks), []
        shapes = (raw[starts + field] for field in (_RX, _TX, _TONES))
        for (sender, rx, tx, tones), rows in alike(senders, *shapes):
            csi = _values(raw, starts[rows], rx, tx, tones)
            runs.append(Run(time_s[rows], csi, address_text(sender), _data_places(tones)))
        return Block(runs, skipped, resets)


def _values(data: Bytes, starts: Integers, rx: int, tx: int, tones: int) -> Complexes:
    """(packets, rx, tx, tones). They are stored tone by tone."""
    first_bits = 8 * (starts[:, None, None] + HEADER_BYTES) + 20 * np.arange(rx * tx).reshape(
        rx, tx
    )
    return signed_pairs(
        data, first_bits, pairs=tones, step_bits=20 * rx * tx, part_bits=10, real_first=False
    )


@cache
def _data_places(tones: int) -> Integers:
    highest = 28 if tones == 56 else 58
    upper = np.arange(LAYOUTS[highest][0], highest + 1)
    return np.searchsorted(np.r_[-upper[::-1], upper], data_tones(highest))


@compiled
def _is_big_endian(data: Bytes, at: int) -> int:
    """-1 if the record's lengths and channel make sense in neither order."""
    for big in range(2):
        parts = number(data, at + _CSI_BYTES, 2, big) + number(data, at + _FRAME_BYTES, 2, big)
        mhz = number(data, at + _MHZ, 2, big)
        if 2300 < mhz < 6200 and number(data, at, 2, big) == HEADER_BYTES - 2 + parts:
            return big
    return -1


@compiled
def _size_at(data: Bytes, at: int, _: int) -> int:
    if at + HEADER_BYTES > len(data) or data[at + _RX] > 3 or data[at + _TX] > 3:
        return 0
    big = _is_big_endian(data, at)
    if big < 0:
        return 0
    tones, links = np.int64(data[at + _TONES]), np.int64(data[at + _RX]) * np.int64(data[at + _TX])
    csi_bytes = number(data, at + _CSI_BYTES, 2, big)
    spare = csi_bytes - tones * links * 20 // 8
    if csi_bytes and (links == 0 or tones not in (56, 114) or spare < 0 or spare >= 8):
        return 0
    return 2 + number(data, at, 2, big)


@compiled
def _find(data: Bytes) -> Integers:
    return walk(data, _size_at, 0)


@compiled
def _ticks_and_senders(data: Bytes, starts: Integers) -> tuple[Integers, Integers]:
    ticks, senders = np.empty(len(starts), np.int64), np.zeros(len(starts), np.int64)
    for index, at in enumerate(starts):
        big = _is_big_endian(data, at)
        ticks[index] = number(data, at + _TICKS + 4 * big, 4, big)
        if number(data, at + _FRAME_BYTES, 2, big) >= _SENDER + 6:
            frame = at + HEADER_BYTES + number(data, at + _CSI_BYTES, 2, big)
            senders[index] = number(data, frame + _SENDER, 6, 1)
    return ticks, senders
