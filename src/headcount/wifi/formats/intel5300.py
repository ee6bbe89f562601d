"""Logs of the Linux 802.11n CSI Tool, for the Intel 5300.

A record is a big-endian length, a code, and a body. In a CSI record's payload, each subcarrier
has three spare bits and then a signed byte each for the real and imaginary part of every link.
"""

from functools import cache

import numpy as np

from headcount.core.arrays import Bytes, Complexes, Floats, Integers
from headcount.core.compiled import compiled
from headcount.wifi.capture import Block, Capture
from headcount.wifi.formats import ofdm
from headcount.wifi.formats.base import BaseParser, Format
from headcount.wifi.formats.records import (
    PERIOD_US,
    Clock,
    group_rows,
    rows_at,
    signed_pairs,
)

SUBCARRIERS = 30

# The subcarriers that the card reports, by the grouping of IEEE 802.11n.
SUBCARRIERS_20_MHZ = ofdm.read_only(np.r_[-28:-1:2, -1, 1:28:2, 28])
SUBCARRIERS_40_MHZ = ofdm.read_only(np.arange(-58, 59, 4))

# The bit of the rate field that marks a packet of 40 MHz: the driver's RATE_MCS_HT40_MSK.
WIDE_RATE_FLAG = 0x800

# The card's RSSI is this far above dBm, apart from its gain: see the tool's get_total_rss.m.
RSSI_OFFSET_DB = 44

# The codes of a record of CSI, and of one that holds a received frame.
CSI_CODE = 0xBB
FRAME_CODE = 0xC1

# The longest record and a little of the next, which is enough to tell whether one is complete.
LOOKAHEAD_BYTES = 2**16 + 1024

# Simulated packets hold this in two bytes that the card leaves unused.
SIMULATED_MARK = 0x4D53

HEADER = np.dtype(
    [
        ("length", ">u2"),
        ("code", "u1"),
        ("ticks_us", "<u4"),
        ("sequence", "<u2"),
        ("unused", "<u2"),
        ("rx", "u1"),
        ("tx", "u1"),
        ("rssi", "u1", 3),
        ("noise_dbm", "i1"),
        ("agc", "u1"),
        ("antennas", "u1"),
        ("payload_bytes", "<u2"),
        ("rate", "<u2"),
    ]
)
HEADER_BYTES = HEADER.itemsize

# The offsets of some fields of HEADER, for compiled code.
_RX = 11
_TX = 12
_RSSI = 13
_AGC = 17
_ANTENNAS = 18
_PAYLOAD = 19

# The power for each byte of RSSI. An antenna that is not in use reports 0, and adds none.
_POWER_OF_DB = (10 ** (np.arange(256) / 10) * (np.arange(256) > 0)).astype(np.float32)


def payload_bytes(links: int) -> int:
    """Returns the size of the values of a packet with this many pairs of antennas."""
    return (SUBCARRIERS * (16 * links + 3) + 7) // 8


def _is_a_cut_header(head: bytes) -> bool:
    """Tells whether a file is only the start of a CSI record's header."""
    sizes = (payload_bytes(rx * tx) + HEADER_BYTES - 2 for rx in (1, 2, 3) for tx in (1, 2, 3))
    starts = tuple(size.to_bytes(2, "big") + bytes([CSI_CODE]) for size in sizes)
    return len(head) < HEADER_BYTES and head.startswith(starts)


def recognises(head: bytes) -> bool:
    """Tells whether a file's first bytes hold an Intel 5300 record of CSI."""
    if bytes([CSI_CODE]) not in head:
        return False
    data = np.frombuffer(head, np.uint8)
    return _next_csi_record(data, 0, len(data)) < len(data) or _is_a_cut_header(head)


class Parser(BaseParser):
    """Turns an Intel 5300 log's bytes into blocks of packets."""

    def __init__(self) -> None:
        self._clock, self._rest, self._lost = Clock(), b"", False

    def feed(self, data: bytes, *, complete: bool) -> Block:
        raw = np.frombuffer(self._rest + data, np.uint8)
        stop = len(raw) if complete else len(raw) - LOOKAHEAD_BYTES
        starts, used, skipped, self._lost = _find_records(raw, stop, self._lost)
        self._rest = raw[used:].tobytes()
        if len(starts) == 0:
            return Block([], skipped)
        headers = rows_at(raw, starts, HEADER_BYTES).view(HEADER)[:, 0]
        time_s, resets = self._clock.advance(headers["ticks_us"])
        rssi_dbm, is_wide = _rssi_dbm(raw, starts), headers["rate"] & WIDE_RATE_FLAG > 0
        simulated = bool((headers["unused"] == SIMULATED_MARK).all())
        captures = [
            Capture(
                time_s[rows],
                _values(raw, starts[rows], rx, tx),
                subcarriers=SUBCARRIERS_40_MHZ if wide else SUBCARRIERS_20_MHZ,
                rssi_dbm=rssi_dbm[rows],
                simulated=simulated,
            )
            for (rx, tx, wide), rows in group_rows(headers["rx"], headers["tx"], is_wide)
        ]
        return Block(captures, skipped, resets, simulated)


FORMAT = Format("intel5300", "Intel 5300", recognises, Parser)


def _rssi_dbm(data: Bytes, starts: Integers) -> Floats:
    """Returns each packet's total power over its antennas, or NaN if none reported any."""
    powers, gains_db = _powers_and_gains(data, starts, _POWER_OF_DB)
    return np.log(powers, out=powers) * np.float32(10 / np.log(10)) - gains_db


@compiled
def _powers_and_gains(data: Bytes, starts: Integers, power_of_db: Floats) -> tuple[Floats, Floats]:
    """Returns each packet's summed RSSI as a power, and the gain in dB that went into it."""
    powers, gains_db = np.empty(len(starts), np.float32), np.empty(len(starts), np.float32)
    for index, at in enumerate(starts):
        power = np.float32(0)
        for antenna in range(3):
            power += power_of_db[data[at + _RSSI + antenna]]
        powers[index] = power if power > 0 else np.nan
        gains_db[index] = RSSI_OFFSET_DB + data[at + _AGC]
    return powers, gains_db


def _values(data: Bytes, starts: Integers, rx: int, tx: int) -> Complexes:
    """Returns the records' values as (packets, rx, tx, 30), in order of antenna."""
    first_bits = 8 * starts[:, None, None] + _link_bits(rx, tx)[data[starts + _ANTENNAS]]
    return signed_pairs(
        data, first_bits, pairs=SUBCARRIERS, step_bits=3 + 16 * rx * tx, part_bits=8
    )


@cache
def _link_bits(rx: int, tx: int) -> Integers:
    """Returns each link's first bit, as (256, rx, tx), for each value of the antennas' byte.

    Rows go by the rank of their antenna, since two rows can be antennas 0 and 2.
    """
    order = np.argsort(np.arange(256)[:, None] >> 2 * np.arange(rx) & 3, axis=1, kind="stable")
    return 8 * HEADER_BYTES + 3 + 16 * (tx * order[:, :, None] + np.arange(tx))


def encode_simulated(time_s: Floats, csi: Complexes, *, first: int) -> bytes:
    """Returns records for `csi[packet, 3, tx, 30]`, whose parts are integers from -128 to 127.

    Like the card, it stores the strongest antenna first. `first` numbers the first packet.
    """
    packets, rx, tx, _ = csi.shape
    power = (np.abs(csi) ** 2).mean(axis=(2, 3))
    order = np.argsort(-power, axis=1, kind="stable")
    stored = np.take_along_axis(csi, order[:, :, None, None], axis=1).transpose(0, 3, 1, 2)
    values = np.stack([stored.real, stored.imag], axis=-1).astype(np.int8, order="C")
    bits = np.unpackbits(values.view(np.uint8).reshape(packets, SUBCARRIERS, -1), 2, None, "little")
    bits = np.pad(bits, ((0, 0), (0, 0), (3, 0))).reshape(packets, -1)

    headers = np.zeros(packets, HEADER)
    headers["payload_bytes"] = payload_bytes(rx * tx)
    headers["length"] = payload_bytes(rx * tx) + HEADER_BYTES - 2
    headers["code"], headers["unused"] = CSI_CODE, SIMULATED_MARK
    headers["ticks_us"] = np.rint(time_s * 1e6).astype(np.int64) % PERIOD_US
    headers["sequence"] = (first + np.arange(packets)) % 2**16
    headers["rx"], headers["tx"], headers["antennas"] = rx, tx, order @ [1, 4, 16]
    headers["rssi"] = np.rint(10 * np.log10(power + 1) + 8)
    headers["noise_dbm"], headers["agc"], headers["rate"] = -92, 35, 0x101
    payloads = np.packbits(bits, axis=1, bitorder="little")
    return np.hstack([headers.view(np.uint8).reshape(packets, -1), payloads]).tobytes()


@compiled
def _csi_record_bytes(data: Bytes, at: int) -> int:
    """Returns the size of the CSI record whose header is at `at`, or 0 if none is."""
    if at + HEADER_BYTES > len(data) or data[at + 2] != CSI_CODE:
        return 0
    rx, tx = int(data[at + _RX]), int(data[at + _TX])
    payload = int(data[at + _PAYLOAD]) + 256 * int(data[at + _PAYLOAD + 1])
    size = 2 + 256 * int(data[at]) + int(data[at + 1])
    fits = payload == (SUBCARRIERS * (16 * rx * tx + 3) + 7) // 8 and size == HEADER_BYTES + payload
    return size if 1 <= rx <= 3 and 1 <= tx <= 3 and fits else 0


@compiled
def _next_csi_record(data: Bytes, at: int, stop: int) -> int:
    """Returns the start of the next CSI record, or `stop` if none starts before it."""
    while at < stop and _csi_record_bytes(data, at) == 0:
        at += 1
    return at


@compiled
def _is_complete(data: Bytes, at: int, end: int) -> bool:
    """Tells whether a record is uncut: the data goes on, and no record or padding starts in it."""
    if end > len(data):
        return False
    if _csi_record_bytes(data, end):
        return True
    padded = data[at + 2] == CSI_CODE and end < len(data)
    for index in range(max(end - 4, 0), min(end + 3, len(data))):
        padded = padded and data[index] == 0
    return not padded and _next_csi_record(data, at + 1, end) == end


@compiled
def _find_records(data: Bytes, stop: int, lost: bool) -> tuple[Integers, int, int, bool]:
    """Finds the complete CSI records that start before `stop`.

    Returns their starts, the bytes used, the number of damaged stretches, and whether it ended in
    one. `lost` says whether it starts in one.
    """
    starts = np.empty(len(data) // (HEADER_BYTES + 72) + 1, np.int64)
    # From a plain 0, Numba would compile each of the helpers twice.
    found = skipped = at = int(np.int64(0))
    while at < stop:
        size = _csi_record_bytes(data, at)
        is_csi = size > 0
        if not is_csi and not lost and at + 3 <= len(data) and data[at + 2] != CSI_CODE:
            other = 2 + 256 * int(data[at]) + int(data[at + 1])
            if data[at + 2] == FRAME_CODE or _csi_record_bytes(data, at + other):
                size = other
        if size > 2 and _is_complete(data, at, at + size):
            if is_csi:
                starts[found] = at
                found += 1
            at, lost = at + size, False
        else:
            skipped += is_csi or not lost
            at, lost = _next_csi_record(data, at + 1, stop), True
    return starts[:found], at, skipped, lost
