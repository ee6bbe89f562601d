"""RuView's datagrams: a header of 20 bytes and an ESP32's buffer. Their time is their arrival."""

import numpy as np

from headcount.wifi.capture import Block
from headcount.wifi.formats import esp32, pcap
from headcount.wifi.formats.clock import Clock
from headcount.wifi.formats.records import BaseParser, alike, numbers, rows_at

MAGIC, HEADER_BYTES = b"\x01\x00\x11\xc5", 20


def recognises(head: bytes) -> bool:
    if head[:4] not in pcap.MAGICS and not head.startswith(pcap.NG_MAGIC):
        return False
    found = pcap.Reader().datagrams(head[: 2**14], whole=True) if MAGIC in head[: 2**14] else None
    return found is not None and bool(_are_ours(found).any())


class Parser(BaseParser):
    def __init__(self) -> None:
        self._reader, self._clock = pcap.Reader(), Clock(2**62)

    def feed(self, data: bytes, *, whole: bool) -> Block:
        raw, starts, sizes, ticks_us, skipped = found = self._reader.datagrams(data, whole=whole)
        ours, bins = _are_ours(found), numbers(raw, starts + 6, 2)
        sound = ours & (bins >= 24) & (sizes >= HEADER_BYTES + 2 * bins)
        starts, skipped = starts[sound], skipped + int((ours & ~sound).sum())
        if len(starts) == 0:
            return Block([], skipped)
        (time_s, resets), runs = self._clock.advance(ticks_us[sound]), []
        for (node, size), rows in alike(raw[starts + 4], bins[sound]):
            stored = rows_at(raw, starts[rows] + HEADER_BYTES, 2 * size).view(np.int8)
            runs += esp32.runs_of(time_s[rows], stored.astype(np.int16), f"node-{node}")
        return Block(runs, skipped, resets)


def _are_ours(found: pcap.Datagrams) -> np.ndarray:
    return numbers(found.data, found.starts, 4) == int.from_bytes(MAGIC, "little")
