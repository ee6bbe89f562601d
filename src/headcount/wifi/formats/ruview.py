"""RuView's datagrams, each a header of 20 bytes and an ESP32's buffer, and its JSON lines."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Floats, Integers
from headcount.wifi.capture import NODE, Block, Capture
from headcount.wifi.formats import esp32, ofdm, pcap
from headcount.wifi.formats.base import BaseParser, Format, LiveDatagrams
from headcount.wifi.formats.records import Clock, group_rows, rows_at, uints_at

# A datagram of CSI starts with 0xC5110001, little-endian, and has a header of this size. Those that
# hold only the board's own vital signs and features have a higher lowest byte.
MAGIC = b"\x01\x00\x11\xc5"
HEADER_BYTES = 20
OTHER_MAGICS = [bytes([kind]) + MAGIC[1:] for kind in range(2, 8)]

NO_RAW_CSI = (
    "RuView is heard, but sends no raw CSI, only results of its own. "
    "Check that it hears its router, and provision it with --edge-tier 0."
)

# A buffer of fewer values is damaged.
FEWEST_BINS = 24

# Only a C5 or a C6 gives buffers of these sizes.
C_SERIES_BINS = (53, 57, 114, 117, 234, 245, 256)

# One of its recorders, known by its `ts_ns`, takes this much of the header for values.
MISREAD_HEADER_BYTES = 12

# An unfinished line of more bytes than this is not kept for the next chunk.
LONGEST_LINE = 2**16


def recognises(head: bytes) -> bool:
    """Tells whether a file's first bytes are pcap or pcapng with a RuView datagram in them."""
    return any(pcap.holds(head, magic) for magic in (MAGIC, *OTHER_MAGICS))


def recognises_json(head: bytes) -> bool:
    """Tells whether a file's first bytes hold a line of JSON from a RuView node."""
    return b'"node_id"' in head and bool(re.search(rb'"type": ?"(raw_csi|vitals|feature)"', head))


class Parser(BaseParser):
    """Turns pcap or pcapng into blocks of packets. Each board's node number is its transmitter."""

    def __init__(self) -> None:
        self._reader, self._clock = pcap.Reader(), Clock(2**62)

    def feed(self, data: bytes, *, complete: bool) -> Block:
        raw, starts, sizes, ticks_us, skipped = found = self._reader.datagrams(
            data, complete=complete
        )
        ours, bins = found.start_with(MAGIC), uints_at(raw, starts + 6, 2)
        valid = ours & (bins >= FEWEST_BINS) & (sizes >= HEADER_BYTES + 2 * bins)
        starts, skipped = starts[valid], skipped + int((ours & ~valid).sum())
        if len(starts) == 0:
            return Block([], skipped)
        (time_s, resets), captures = self._clock.advance(ticks_us[valid]), []
        rssi_dbm = raw[starts + 16].view(np.int8).astype(np.float32)
        keys = raw[starts + 4], bins[valid], uints_at(raw, starts + 8, 4)
        for (node, size, mhz), rows in group_rows(*keys):
            stored = rows_at(raw, starts[rows] + HEADER_BYTES, 2 * size).view(np.int8)
            captures += _captures(time_s[rows], stored, rssi_dbm[rows], node, ofdm.channel_at(mhz))
        return Block(captures, skipped, resets)


class _Line(NamedTuple):
    tick_us: int
    node: int
    buffer: bytes


class JsonParser(BaseParser):
    """Turns JSON lines into blocks of packets. Their RSSI and channel are misread, and left out."""

    def __init__(self) -> None:
        self._clock, self._rest = Clock(2**62), b""

    def feed(self, data: bytes, *, complete: bool) -> Block:
        *texts, rest = (self._rest + data + b"\n" * complete).split(b"\n")
        self._rest = rest[:LONGEST_LINE]
        found = [_line(text) for text in texts if b"raw_csi" in text]
        lines = [line for line in found if line]
        if not lines:
            return Block([], len(found))
        time_s, resets = self._clock.advance(np.array([line.tick_us for line in lines]))
        epoch_s, kinds, captures = lines[0].tick_us / 1e6 - time_s[0], defaultdict(list), []
        for row, line in enumerate(lines):
            kinds[line.node, len(line.buffer)].append(row)
        for (node, _), rows in kinds.items():
            stored = np.array([np.frombuffer(lines[row].buffer, np.int8) for row in rows])
            made = _captures(time_s[rows], stored, np.zeros(len(rows)), node, None)
            captures += [replace(each, rssi_dbm=None, epoch_s=epoch_s) for each in made]
        return Block(captures, len(found) - len(lines), resets)


FORMAT = Format("ruview-pcap", "RuView", recognises, Parser, LiveDatagrams(MAGIC), NO_RAW_CSI)
JSON_FORMAT = Format("ruview-jsonl", "RuView", recognises_json, JsonParser, None, NO_RAW_CSI)


def _line(text: bytes) -> _Line | None:
    """Returns what a line of raw CSI holds, or None if it is damaged."""
    with suppress(ValueError, LookupError, TypeError, OverflowError, RecursionError):
        fields = json.loads(text)
        buffer = bytes.fromhex(fields["iq_hex"])[MISREAD_HEADER_BYTES * ("ts_ns" in fields) :]
        tick_us = round(fields["ts_ns"] / 1000 if "ts_ns" in fields else fields["timestamp"] * 1e6)
        if len(buffer) >= 2 * FEWEST_BINS and len(buffer) % 2 == 0 and 0 <= tick_us < 2**62:
            return _Line(tick_us, int(fields["node_id"]), buffer)
    return None


def _captures(
    time_s: Floats, stored: Integers, rssi_dbm: Floats, node: int, channel: int | None
) -> list[Capture]:
    return esp32.captures_of(
        time_s,
        stored.astype(np.int16),
        rssi_dbm,
        transmitter=f"{NODE}{node}",
        channel=channel or 0,
        layout=esp32.C_SERIES if stored.shape[1] // 2 in C_SERIES_BINS else esp32.ESP_CSI,
    )
