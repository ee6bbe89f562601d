"""RuView's datagrams: a header of 20 bytes and an ESP32's buffer. Their time is their arrival."""

import numpy as np

from headcount.wifi.capture import NODE, Block
from headcount.wifi.formats import esp32, ofdm, pcap
from headcount.wifi.formats.base import BaseParser, Format, LiveDatagrams
from headcount.wifi.formats.records import Clock, group_rows, rows_at, uints_at

# Every datagram starts with 0xC5110001, little-endian, and has a header of this size.
MAGIC = b"\x01\x00\x11\xc5"
HEADER_BYTES = 20


def recognises(head: bytes) -> bool:
    """Tells whether a file's first bytes are pcap or pcapng with a RuView datagram in them."""
    return pcap.holds(head, MAGIC)


class Parser(BaseParser):
    """Turns pcap or pcapng into blocks of packets. Each board's node number is its transmitter."""

    def __init__(self) -> None:
        self._reader, self._clock = pcap.Reader(), Clock(2**62)

    def feed(self, data: bytes, *, complete: bool) -> Block:
        raw, starts, sizes, ticks_us, skipped = found = self._reader.datagrams(
            data, complete=complete
        )
        ours, bins = found.start_with(MAGIC), uints_at(raw, starts + 6, 2)
        valid = ours & (bins >= 24) & (sizes >= HEADER_BYTES + 2 * bins)
        starts, skipped = starts[valid], skipped + int((ours & ~valid).sum())
        if len(starts) == 0:
            return Block([], skipped)
        (time_s, resets), captures = self._clock.advance(ticks_us[valid]), []
        rssi_dbm = raw[starts + 16].view(np.int8).astype(np.float32)
        keys = raw[starts + 4], bins[valid], uints_at(raw, starts + 8, 4)
        for (node, size, mhz), rows in group_rows(*keys):
            stored = rows_at(raw, starts[rows] + HEADER_BYTES, 2 * size).view(np.int8)
            captures += esp32.captures_of(
                time_s[rows],
                stored.astype(np.int16),
                rssi_dbm[rows],
                transmitter=f"{NODE}{node}",
                channel=ofdm.channel_at(mhz) or 0,
            )
        return Block(captures, skipped, resets)


FORMAT = Format("ruview-pcap", "RuView", recognises, Parser, LiveDatagrams(MAGIC))
