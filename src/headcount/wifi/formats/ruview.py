"""RuView's datagrams: a header of 20 bytes and an ESP32's buffer. Their time is their arrival."""

import numpy as np

from headcount.wifi.capture import Block
from headcount.wifi.formats import esp32, pcap
from headcount.wifi.formats.records import BaseParser, Clock, group_rows, rows_at, uints_at

MAGIC, HEADER_BYTES = b"\x01\x00\x11\xc5", 20


def recognises(head: bytes) -> bool:
    if head[:4] not in pcap.MAGICS and not head.startswith(pcap.NG_MAGIC):
        return False
    found = (
        pcap.Reader().datagrams(head[: 2**14], complete=True) if MAGIC in head[: 2**14] else None
    )
    return found is not None and bool(_are_ours(found).any())


class Parser(BaseParser):
    def __init__(self) -> None:
        self._reader, self._clock = pcap.Reader(), Clock(2**62)

    def feed(self, data: bytes, *, complete: bool) -> Block:
        raw, starts, sizes, ticks_us, skipped = found = self._reader.datagrams(
            data, complete=complete
        )
        ours, bins = _are_ours(found), uints_at(raw, starts + 6, 2)
        valid = ours & (bins >= 24) & (sizes >= HEADER_BYTES + 2 * bins)
        starts, skipped = starts[valid], skipped + int((ours & ~valid).sum())
        if len(starts) == 0:
            return Block([], skipped)
        (time_s, resets), captures = self._clock.advance(ticks_us[valid]), []
        for (node, size), rows in group_rows(raw[starts + 4], bins[valid]):
            stored = rows_at(raw, starts[rows] + HEADER_BYTES, 2 * size).view(np.int8)
            captures += esp32.captures_of(time_s[rows], stored.astype(np.int16), f"node-{node}")
        return Block(captures, skipped, resets)


def _are_ours(found: pcap.Datagrams) -> np.ndarray:
    return uints_at(found.data, found.starts, 4) == int.from_bytes(MAGIC, "little")
