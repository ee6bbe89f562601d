"""PicoScenes' frames: named segments, of which one has the clock and one the card's own CSI."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Complexes, Integers
from headcount.wifi.capture import Block, Capture
from headcount.wifi.formats import atheros, feitcsi, intel5300, ofdm
from headcount.wifi.formats.base import BaseParser, Format
from headcount.wifi.formats.records import Clock, address_text, signed_pairs

# A frame has its length, then this magic number and version, and then its number of segments.
MAGIC = struct.pack("<IH", 0x20150315, 1)
HEADER_BYTES = 11

# A frame that claims more is taken for damage. One with baseband samples can be large.
LONGEST_FRAME = 2**24

# The codes of the devices.
IWL5300 = 0x5300
QCA9300 = 0x9300
USRP = 0x1234
AX200_AND_AX210 = (0x2000, 0x2100)

# For each version of the CSI segment, its header, with only these fields unpacked: the device, the
# packet's format, its width, the subcarriers, the receiving antennas, and the values' bytes.
CSI_HEADERS = {
    1: struct.Struct("<HbH20xHxB2xI"),
    2: struct.Struct("<HbH20xHxB4xI"),
    3: struct.Struct("<HbH20xHxB6xI"),
    4: struct.Struct("<HxbH20xHxB6xI"),
}

# Packet formats from this code on are 802.11ax.
HE = 3

# For each version of the basic segment, where the noise floor lies. The RSSI follows it, and counts
# from it before version 3.
NOISE_FLOOR_AT = {1: 21, 2: 23, 3: 27}

# The sender's address lies this far into the WiFi frame that follows the segments.
SENDER_AT = 10

MOST_ANTENNAS = 8
LARGEST_VALUE = 1e12


class _Kind(NamedTuple):
    """What the packets of one capture share."""

    device: int
    packet_format: int
    width_mhz: int
    subcarriers: int
    rx: int
    value_bytes: int
    mhz: int
    sender: int


class _Packet(NamedTuple):
    kind: _Kind
    tick_us: int
    rssi_dbm: float
    values: bytes


def recognises(head: bytes) -> bool:
    """Tells whether a file starts with a PicoScenes frame."""
    return head[4:].startswith(MAGIC)


class Parser(BaseParser):
    """Turns a PicoScenes file's bytes into blocks of packets."""

    def __init__(self) -> None:
        self._clock, self._rest = Clock(), b""

    def feed(self, data: bytes, *, complete: bool) -> Block:
        found = [*map(_packet, self._frames(data, complete=complete))]
        packets = [packet for packet in found if packet]
        skipped, captures = len(found) - len(packets), []
        if not packets:
            return Block([], skipped)
        time_s, resets = self._clock.advance(np.array([packet.tick_us for packet in packets]))
        rssi_dbm = np.array([packet.rssi_dbm for packet in packets], np.float32)
        by_kind = defaultdict(list)
        for row, packet in enumerate(packets):
            by_kind[packet.kind].append(row)
        for kind, rows in by_kind.items():
            try:
                csi, subcarriers, data_indices = _decoded(kind, [packets[i].values for i in rows])
            except (ValueError, LookupError):
                skipped += len(rows)
                continue
            capture = Capture(
                time_s[rows],
                csi,
                subcarriers=subcarriers,
                rssi_dbm=rssi_dbm[rows],
                carrier_hz=1e6 * kind.mhz or None,
                channel=ofdm.channel_at(kind.mhz),
                transmitter=address_text(kind.sender),
                data_indices=data_indices,
            )
            captures.append(capture)
        return Block(captures, skipped, resets)

    def _frames(self, data: bytes, *, complete: bool) -> Iterator[bytes]:
        """Yields each frame, and no bytes for each damaged stretch."""
        data, at = self._rest + data, 0
        while at < len(data):
            end = at + 4 + int.from_bytes(data[at : at + 4], "little")
            is_sound = data.startswith(MAGIC, at + 4) and HEADER_BYTES < end - at < LONGEST_FRAME
            if not complete and (len(data) - at < HEADER_BYTES or (is_sound and end > len(data))):
                break
            if is_sound and end <= len(data):
                yield data[at:end]
                at = end
                continue
            yield b""
            following = data.find(MAGIC, at + 5) - 4
            at = following if following > at else len(data)
        self._rest = data[at:]


FORMAT = Format("picoscenes", "PicoScenes", recognises, Parser)


def _packet(frame: bytes) -> _Packet | None:
    """Returns what a frame holds, or None if it is damaged or of an unknown version."""
    segments, at = {}, HEADER_BYTES
    try:
        for _ in range(frame[HEADER_BYTES - 1]):
            length, name_bytes = struct.unpack_from("<IB", frame, at)
            name, version = struct.unpack_from(f"<{name_bytes}sH", frame, at + 5)
            segments[name.rstrip(b"\0")] = version, frame[at + 7 + name_bytes : at + 4 + length]
            at += 4 + length
        (basic_version, basic), (version, csi) = segments[b"RxSBasic"], segments[b"CSI"]
        tick_us, mhz = struct.unpack_from("<2xI4xH", basic)
        noise_dbm, rssi = struct.unpack_from("bb", basic, NOISE_FLOOR_AT[basic_version])
        header = CSI_HEADERS[version]
        sender = int.from_bytes(frame[at + SENDER_AT :][:6], "big")
        kind = _Kind(*header.unpack_from(csi), mhz, sender)  # type: ignore[call-arg]
    except (struct.error, LookupError):
        return None
    values = csi[header.size :][: kind.value_bytes]
    if len(values) < kind.value_bytes or not (kind.subcarriers and 0 < kind.rx <= MOST_ANTENNAS):
        return None
    return _Packet(kind, tick_us, rssi + noise_dbm * (basic_version < 3), values)


def _decoded(
    kind: _Kind, stored: list[bytes]
) -> tuple[Complexes, Integers | None, Integers | None]:
    """Returns packets' values, their subcarriers and their `data_indices`, or raises ValueError."""
    rx, width, is_he = kind.rx, kind.subcarriers, kind.packet_format >= HE
    if kind.device == IWL5300 and width == intel5300.SUBCARRIERS:
        is_wide = kind.width_mhz > 20
        subcarriers = intel5300.SUBCARRIERS_40_MHZ if is_wide else intel5300.SUBCARRIERS_20_MHZ
        return _packed(kind, stored, part_bits=8, gap_bits=3), subcarriers, None
    if kind.device == QCA9300 and width in (56, 114):
        return _packed(kind, stored, part_bits=10, gap_bits=0), *atheros.layout(width)
    if kind.device in AX200_AND_AX210 and width in feitcsi.SIZES:
        parts = np.frombuffer(b"".join(stored), "<i2").astype(np.float32)
        csi = parts.view(np.complex64).reshape(len(stored), -1, rx, width).transpose(0, 2, 1, 3)
        return csi, feitcsi.subcarriers_of(width, is_he), feitcsi.data_indices_of(width, is_he)
    if kind.device == USRP:
        return _of_usrp(kind, stored), np.frombuffer(stored[0], "<i2", width).astype(int), None
    raise ValueError("its device is unknown")


def _packed(kind: _Kind, stored: list[bytes], *, part_bits: int, gap_bits: int) -> Complexes:
    """Unpacks each subcarrier's links, which follow a gap. The two cards order them differently."""
    pair_bits, rx, is_intel = 2 * part_bits, kind.rx, kind.device == IWL5300
    tx = (8 * kind.value_bytes // kind.subcarriers - gap_bits) // (pair_bits * rx)
    if not 0 < tx <= MOST_ANTENNAS:
        raise ValueError("its values do not fit its antennas")
    links = np.arange(rx * tx).reshape(rx, tx) if is_intel else np.arange(rx * tx).reshape(tx, rx).T
    padding = bytes(8)
    starts = len(padding) + kind.value_bytes * np.arange(len(stored))
    return signed_pairs(
        np.frombuffer(b"".join([padding, *stored]), np.uint8),
        8 * starts[:, None, None] + gap_bits + pair_bits * links,
        pairs=kind.subcarriers,
        step_bits=gap_bits + pair_bits * rx * tx,
        part_bits=part_bits,
        real_first=is_intel,
    )


def _of_usrp(kind: _Kind, stored: list[bytes]) -> Complexes:
    """Reads the subcarriers' numbers, and then a matrix of doubles that states its own shape."""
    first = 2 * kind.subcarriers
    size_type, axes = {b"1": "<u4", b"2": "<u8"}[stored[0][first + 3 :][:1]], stored[0][first + 4]
    shape = np.frombuffer(stored[0], size_type, axes, first + 5)
    first += 5 + shape.nbytes + 4
    values = np.array([np.frombuffer(each[first:], "<c16") for each in stored])
    if stored[0][first - 1 : first] == b"C":  # The subcarrier varies fastest.
        values = values.reshape(len(stored), kind.rx, -1, kind.subcarriers)
    else:
        values = values.reshape(len(stored), kind.subcarriers, -1, kind.rx).transpose(0, 3, 2, 1)
    if values.size == 0 or not (np.abs(values) < LARGEST_VALUE).all():
        raise ValueError("its values are not finite")
    return values.astype(np.complex64)
