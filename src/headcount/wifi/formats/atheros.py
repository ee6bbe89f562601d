"""Logs of the Atheros CSI Tool, in the byte order of whichever host wrote them.

A record is a length, a header of 25 bytes, values of 10 bits, and the frame that they came with.
"""

import re
from functools import cache

import numpy as np

from headcount.core.arrays import Bytes, Complexes, Integers
from headcount.core.compiled import compiled, compiled_step
from headcount.wifi.capture import Block, Capture
from headcount.wifi.formats import ofdm
from headcount.wifi.formats.base import BaseParser, Format
from headcount.wifi.formats.records import (
    Clock,
    Framer,
    address_text,
    group_rows,
    scan_records,
    signed_pairs,
    uint_at,
    uints_at,
)

# The bytes before a record's values: its length, and the header.
HEADER_BYTES = 27

# Some big-endian hosts start their file with this byte.
BIG_ENDIAN_MARK = b"\xff"

# The offsets of the header's fields, from the start of a record.
_TICKS = 2
_CSI_BYTES = 10
_MHZ = 12
_SUBCARRIERS = 18
_RX = 19
_TX = 20
_RSSI = 21
_FRAME_BYTES = 25

# The offset of the transmitter's address in the 802.11 frame that follows the values.
_SENDER = 10

# The card gives RSSI in dB above its noise floor, which the ath9k driver takes to be this.
NOISE_FLOOR_DBM = -95

# What the card gives in place of an RSSI that it could not measure.
BAD_RSSI = -128

# A quick sign of a header: 56 or 114 subcarriers, and then two numbers of antennas.
_SHAPE = re.compile(rb"[\x38\x72][\1-\3]{2}")


def recognises(head: bytes) -> bool:
    """Tells whether a file's first bytes hold an Atheros record."""
    return bool(_SHAPE.search(head)) and len(_find(np.frombuffer(head, np.uint8))) > 0


class Parser(BaseParser):
    """Turns an Atheros log's bytes into blocks of packets."""

    def __init__(self) -> None:
        self._framer, self._clock, self._begun = Framer(_find), Clock(), False

    def feed(self, data: bytes, *, complete: bool) -> Block:
        if not self._begun and len(data) > HEADER_BYTES:
            self._begun = True
            if not _size_at(np.frombuffer(data, np.uint8), 0, 0):
                data = data.removeprefix(BIG_ENDIAN_MARK).removeprefix(b"\0")
        raw, starts, skipped = self._framer.records(data, complete=complete)
        with_csi = uints_at(raw, starts + _CSI_BYTES, 2) > 0
        starts, skipped = starts[with_csi], skipped + int((~with_csi).sum())
        if len(starts) == 0:
            return Block([], skipped)
        ticks, senders, mhz = _headers(raw, starts)
        above_noise_db = raw[starts + _RSSI].view(np.int8).astype(np.float32)
        rssi_dbm = np.where(above_noise_db == BAD_RSSI, np.nan, above_noise_db + NOISE_FLOOR_DBM)
        (time_s, resets), captures = self._clock.advance(ticks), []
        shapes = (raw[starts + field] for field in (_RX, _TX, _SUBCARRIERS))
        for (sender, carrier_mhz, rx, tx, width), rows in group_rows(senders, mhz, *shapes):
            subcarriers, data_indices = layout(width)
            capture = Capture(
                time_s[rows],
                _values(raw, starts[rows], rx, tx, width),
                subcarriers=subcarriers,
                rssi_dbm=rssi_dbm[rows],
                carrier_hz=1e6 * carrier_mhz,
                channel=ofdm.channel_at(carrier_mhz),
                transmitter=address_text(sender),
                data_indices=data_indices,
            )
            captures.append(capture)
        return Block(captures, skipped, resets)


FORMAT = Format("atheros", "Atheros", recognises, Parser)


def _values(data: Bytes, starts: Integers, rx: int, tx: int, subcarriers: int) -> Complexes:
    """Returns the records' values as (packets, rx, tx, subcarriers), which is not how they lie."""
    first_bits = 8 * (starts[:, None, None] + HEADER_BYTES) + 20 * np.arange(rx * tx).reshape(
        rx, tx
    )
    return signed_pairs(
        data, first_bits, pairs=subcarriers, step_bits=20 * rx * tx, part_bits=10, real_first=False
    )


@cache
def layout(width: int) -> tuple[Integers, Integers]:
    """Returns the subcarriers of a packet of 56 or 114 values, and where those with data are."""
    highest = 28 if width == 56 else 58
    subcarriers = ofdm.mirrored(np.arange(ofdm.LAYOUTS[highest][0], highest + 1))
    return subcarriers, ofdm.read_only(np.searchsorted(subcarriers, ofdm.data_subcarriers(highest)))


@compiled_step
def _is_big_endian(data: Bytes, at: int) -> int:
    """Returns 1 or 0, or -1 if the record's lengths and channel make sense in neither order."""
    for big in range(2):
        parts = uint_at(data, at + _CSI_BYTES, 2, big) + uint_at(data, at + _FRAME_BYTES, 2, big)
        mhz = uint_at(data, at + _MHZ, 2, big)
        if 2300 < mhz < 6200 and uint_at(data, at, 2, big) == HEADER_BYTES - 2 + parts:
            return big
    return -1


@compiled
def _size_at(data: Bytes, at: int, _: int) -> int:
    """Returns the size in bytes of the record that starts here, or 0 if none does."""
    if at + HEADER_BYTES > len(data) or data[at + _RX] > 3 or data[at + _TX] > 3:
        return 0
    big = _is_big_endian(data, at)
    if big < 0:
        return 0
    subcarriers, links = (
        np.int64(data[at + _SUBCARRIERS]),
        np.int64(data[at + _RX]) * np.int64(data[at + _TX]),
    )
    csi_bytes = uint_at(data, at + _CSI_BYTES, 2, big)
    spare = csi_bytes - subcarriers * links * 20 // 8
    if csi_bytes and (links == 0 or subcarriers not in (56, 114) or spare < 0 or spare >= 8):
        return 0
    return 2 + uint_at(data, at, 2, big)


@compiled
def _find(data: Bytes) -> Integers:
    return scan_records(data, _size_at, 0)


@compiled
def _headers(data: Bytes, starts: Integers) -> tuple[Integers, Integers, Integers]:
    """Returns each record's clock in microseconds, its transmitter, and its carrier in MHz."""
    mhz = np.empty(len(starts), np.int64)
    ticks, senders = np.empty(len(starts), np.int64), np.zeros(len(starts), np.int64)
    for index, at in enumerate(starts):
        big = _is_big_endian(data, at)
        mhz[index] = uint_at(data, at + _MHZ, 2, big)
        ticks[index] = uint_at(data, at + _TICKS + 4 * big, 4, big)
        if uint_at(data, at + _FRAME_BYTES, 2, big) >= _SENDER + 6:
            frame = at + HEADER_BYTES + uint_at(data, at + _CSI_BYTES, 2, big)
            senders[index] = uint_at(data, frame + _SENDER, 6, 1)
    return ticks, senders, mhz
