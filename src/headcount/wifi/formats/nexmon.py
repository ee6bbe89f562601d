"""Nexmon's datagrams: a header of 18 bytes, and the values of one core and spatial stream."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from headcount.core.arrays import Booleans, Bytes, Complexes, Floats, Integers
from headcount.core.compiled import compiled
from headcount.wifi.capture import Block, Capture, packets_at
from headcount.wifi.formats import ofdm, pcap
from headcount.wifi.formats.base import BaseParser, Format, LiveDatagrams
from headcount.wifi.formats.records import (
    Clock,
    address_text,
    group_rows,
    rows_at,
    uint_at,
    uints_at,
    widen_shorts,
)

# Every datagram starts with these bytes, and has a header of this size.
MAGIC = b"\x11\x11"
HEADER_BYTES = 18

# For each size of FFT, the highest subcarrier that is used. At 20 MHz it is a legacy frame's.
HIGHEST = {64: 26, 128: 58, 256: 122}

# The bits of a packed value's mantissas, and of their shared exponent. Integers have neither.
INTEGERS = (0, 0)
BCM4358 = (9, 5)
BCM4366 = (12, 6)

# How the chip of each known id packs its values.
CHIPS = {1: INTEGERS, 0x65: INTEGERS, 0xA6DC: INTEGERS}
CHIPS |= {3: BCM4358, 0xDEAD: BCM4358, 0x6A: BCM4366, 0xE834: BCM4366}

# The highest bit of a packet's largest packed value, once it is scaled as by Nexmon's own tools.
SCALED_BITS = 10

# A packet has at most 4 cores of 4 spatial streams.
MOST_LINKS = 16

# A core or a stream that comes with this share of the commonest one's packets is one of the
# radio's. A rarer one is a garbled number.
EXPECTED_SHARE = 0.1

# A part of 20 MHz whose amplitude is below this share of the strongest part's holds only noise.
FILLED_SHARE = 0.1

# The places in a part of 20 MHz from which its power is taken. None is null.
SAMPLED_SUBCARRIERS = np.array([9, 13, 17, 21, 41, 45])

# An unknown chip's packing is told from this quantile of its words, which ignores junk in nulls.
PACKING_QUANTILE = 0.8

# Values are decoded this many at a time, so that they are still cached when their power is taken.
CACHED_VALUES = 2**15


def recognises_pcap(head: bytes) -> bool:
    """Tells whether a file is pcap. Any that no other format claims is taken for Nexmon's."""
    return head[:4] in pcap.MAGICS


def recognises_pcapng(head: bytes) -> bool:
    """Tells whether a file is pcapng, of either byte order."""
    return head.startswith(pcap.NG_MAGIC) and b"\x3c\x2b" in (head[9:11], head[10:8:-1])


class Parser(BaseParser):
    """Turns pcap or pcapng into packets, each of all the cores and streams of one frame."""

    def __init__(self) -> None:
        self._reader, self._clock = pcap.Reader(), Clock(2**62)
        self._waiting: list[tuple[bytes, float]] = []
        self._heard = np.zeros((2, 8))

    def feed(self, data: bytes, *, complete: bool) -> Block:
        return self._block(self._reader.datagrams(data, complete=complete), final=False)

    def finish(self, data: bytes = b"") -> Block:
        return self._block(self._reader.datagrams(data, complete=True), final=True)

    def _block(self, found: pcap.Datagrams, *, final: bool) -> Block:
        """Returns the datagrams' packets. Unless it is `final`, the last packet is held back."""
        raw, starts, sizes, ticks_us, skipped = found
        ours, bins = uints_at(raw, starts, 2) == 0x1111, (sizes - HEADER_BYTES) // 256 * 64
        valid = ours & ((bins == 64) | (bins == 128) | (bins == 256))
        starts, bins, skipped = starts[valid], bins[valid], skipped + int((ours & ~valid).sum())
        time_s, resets = self._clock.advance(ticks_us[valid]) if len(starts) else (np.empty(0), 0)
        for payload, waiting_s in self._waiting:
            starts, bins = np.r_[len(raw), starts], np.r_[len(payload) // 256 * 64, bins]
            raw, time_s = np.append(raw, np.frombuffer(payload, np.uint8)), np.r_[waiting_s, time_s]
        if len(starts) == 0:
            return Block([], skipped)
        firsts, links, masks, places = _packets(raw, starts, bins)
        self._waiting = []
        if not final:  # the last packet's other datagrams may be yet to come
            for row in range(len(starts) - 1, firsts[-1] - 1, -1):
                payload = raw[starts[row] :][: HEADER_BYTES + 4 * bins[row]].tobytes()
                self._waiting.append((payload, time_s[row]))
            firsts, links, masks = firsts[:-1], links[:-1], masks[:-1]
        links[~self._are_whole(masks)] = 0
        at, captures = starts[firsts], list[Capture]()
        kinds = uints_at(raw, at + 4, 6, 1), uints_at(raw, at + 16, 2), raw[at + 14]
        rssi_dbm = _rssi_dbm(raw, at)
        for (rx, tx, size, sender, chip, channel), rows in group_rows(
            *links.T, bins[firsts], *kinds
        ):
            if rx == 0:
                skipped += len(rows)
                continue
            records = places[(firsts[rows, None] + np.arange(rx * tx)).ravel()]
            values, parts = _values(raw, starts[records] + HEADER_BYTES, size, chip)
            csi, parts = values.reshape(-1, rx, tx, size), parts[:: rx * tx]
            capture = Capture(
                time_s[firsts[rows]],
                csi,
                subcarriers=ofdm.fft_order(size),
                rssi_dbm=None if np.isnan(rssi_dbm[rows]).all() else rssi_dbm[rows],
                carrier_hz=ofdm.carrier_hz(channel),
                channel=channel or None,
                transmitter=address_text(sender),
            )
            captures += _by_filled_part(capture, parts)
        return Block(captures, skipped, resets, until_s=time_s[-len(self._waiting) or -1])

    def _are_whole(self, masks: Integers) -> Booleans:
        """Tells which packets lack no antenna, so that none takes another's place.

        `masks` has the bits of each one's cores and streams. A frame may have fewer streams than
        others, but then they are the first.
        """
        bits = 1 << np.arange(8)
        if len(masks) and (masks == masks[0]).all():  # as nearly always, and far quicker
            self._heard += len(masks) * (masks[0, :, None] & bits > 0)
        else:
            self._heard += (masks[..., None] & bits > 0).sum(axis=0)
        cores, streams = (self._heard > EXPECTED_SHARE * self._heard.max(axis=1)[:, None]) @ bits
        lacking = streams & ~masks[:, 1]
        return (masks[:, 0] & cores == cores) & (
            (lacking == 0) | (lacking & -lacking > masks[:, 1])
        )


PCAP_FORMAT = Format(
    "nexmon-pcap", "Nexmon", recognises_pcap, Parser, LiveDatagrams(MAGIC, antenna_bytes=(12, 14))
)
PCAPNG_FORMAT = Format("nexmon-pcapng", "Nexmon", recognises_pcapng, Parser)


def _rssi_dbm(data: Bytes, starts: Integers) -> Floats:
    """Returns each datagram's RSSI. It is NaN from older firmware, which has more magic there."""
    stored = data[starts + 2].view(np.int8)
    return np.where(stored < 0, stored, np.float32(np.nan))


def _by_filled_part(capture: Capture, parts: Integers) -> Iterator[Capture]:
    """Yields the packets that fill each part of the channel, with that part's `data_indices`.

    A narrow frame, such as a beacon, fills only 20 MHz of a wide channel. The rest is noise.
    """
    packets, *_, bins = capture.csi.shape
    for (part,), rows in group_rows(parts):
        subcarriers = ofdm.data_subcarriers(HIGHEST[bins])
        if part >= 0:
            subcarriers = ofdm.data_subcarriers(26) + 64 * part + 32 - bins // 2
        chosen = capture if len(rows) == packets else packets_at(capture, rows)
        yield replace(chosen, data_indices=subcarriers % bins)


def _values(data: Bytes, starts: Integers, bins: int, chip: int) -> tuple[Complexes, Integers]:
    """Returns the datagrams' values as (datagrams, bins), and their `_filled_parts`."""
    if (packing := CHIPS.get(chip)) is None:
        # Packed values leave their top bits clear, which negative integers set.
        top = np.quantile(rows_at(data, starts, 4 * bins).view("<u4"), PACKING_QUANTILE)
        packing = BCM4358 if top < 2**23 else BCM4366 if top < 2**30 else INTEGERS
    values, parts = np.empty((len(starts), bins), np.complex64), []
    for first in range(0, len(starts), step := CACHED_VALUES // bins):
        few, out = starts[first : first + step], values[first : first + step]
        if packing == INTEGERS:
            widen_shorts(data, few, out.view(np.float32))
        else:
            _unpack(data, few, *packing, out.view(np.float32))
        parts.append(_filled_parts(out))
    return values, np.concatenate(parts)


@compiled
def _filled_parts(csi: Complexes) -> Integers:
    """Returns for each packet the first part of 20 MHz that it fills, or -1 if it fills all."""
    bins = csi.shape[1]
    found, powers = np.full(len(csi), -1), np.empty(bins // 64, np.float32)
    for packet in range(len(csi)):
        least, most = np.float32(np.inf), np.float32(0)
        for part in range(len(powers)):
            power, first = np.float32(0), 64 * part
            for index in range(len(SAMPLED_SUBCARRIERS)):
                value = csi[packet, np.uint64((first + SAMPLED_SUBCARRIERS[index]) ^ bins // 2)]
                power += value.real * value.real + value.imag * value.imag
            powers[part], least, most = power, min(least, power), max(most, power)
        if least < FILLED_SHARE**2 * most:
            for part in range(len(powers) - 1, -1, -1):
                if powers[part] >= FILLED_SHARE**2 * most:
                    found[packet] = part
    return found


@compiled
def _packets(
    data: Bytes, starts: Integers, bins: Integers
) -> tuple[Integers, Integers, Integers, Integers]:
    """Groups datagrams into packets.

    Returns each packet's first datagram, its (rx, tx) or zeros if some are missing, the bits of its
    cores and streams, and the order that sorts each packet's datagrams by core and stream.
    """
    firsts, links = np.empty(len(starts), np.int64), np.zeros((len(starts), 2), np.int64)
    masks = np.zeros((len(starts), 2), np.int64)
    order, codes = np.empty(len(starts), np.int64), np.empty(MOST_LINKS, np.int64)
    packets = first = 0
    while first < len(starts):
        frame, end = uint_at(data, starts[first] + 4, 8, 0), first
        cores = streams = seen_codes = np.int64(0)
        while end < min(len(starts), first + MOST_LINKS) and bins[end] == bins[first]:
            code = np.int64(data[starts[end] + 12] | data[starts[end] + 13]) & 63
            code = (code & 7) * 8 + (code >> 3)
            if uint_at(data, starts[end] + 4, 8, 0) != frame or seen_codes >> code & 1:
                break
            cores, streams = cores | 1 << (code >> 3), streams | 1 << (code & 7)
            codes[end - first], seen_codes, end = code, seen_codes | 1 << code, end + 1
        rx = tx = np.int64(0)
        for bit in range(8):
            rx, tx = rx + (cores >> bit & 1), tx + (streams >> bit & 1)
        if rx * tx == end - first:
            links[packets, 0], links[packets, 1] = rx, tx
        masks[packets, 0], masks[packets, 1] = cores, streams
        # Ranking these few by hand saves the first run four seconds of compiling `argsort`.
        for one in range(end - first):
            rank = 0
            for other in range(end - first):
                rank += codes[other] < codes[one]
            order[first + rank] = first + one
        firsts[packets], packets, first = first, packets + 1, end
    return firsts[:packets], links[:packets], masks[:packets], order


@compiled
def _unpack(data: Bytes, starts: Integers, mantissa: int, exponent: int, parts: Floats) -> None:
    """Decodes packed floats into `parts`, each row scaled so that its largest value has 11 bits."""
    size_mask, half = (1 << mantissa - 1) - 1, 1 << exponent - 1
    for row, start in enumerate(starts):
        out, float_bits = parts[row], parts[row].view(np.int32)
        words, largest = data[start : start + 2 * len(out)].copy().view(np.int32), np.int32(0)
        for index in range(len(words)):
            power = (words[index] & 2 * half - 1) ^ half
            for part in range(2):
                bits = words[index] >> exponent + mantissa * (1 - part)
                # The power of 2 and the sign go straight into a float's own fields.
                size = np.float32(np.int32(bits & size_mask)).view(np.int32)
                size = np.int32(size + (power << 23) if size else 0)
                float_bits[2 * index + part] = size | bits >> mantissa - 1 << 31
                largest = max(largest, size)
        scale = np.float32(2.0 ** (SCALED_BITS + 127 - max(int(largest) >> 23, 127)))
        for index in range(len(out)):
            out[index] = np.int32(out[index] * scale)
