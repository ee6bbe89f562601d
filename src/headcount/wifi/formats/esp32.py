"""The lines that ESP32 firmware prints, wherever they stand among other text."""

import base64
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from headcount.core.arrays import Booleans, Bytes, Complexes, Floats, Integers
from headcount.core.compiled import compiled, compiled_step
from headcount.wifi.capture import Block, Capture, packets_at
from headcount.wifi.formats import ofdm
from headcount.wifi.formats.base import BaseParser, Format, LiveLines
from headcount.wifi.formats.records import Clock, address_text, group_rows, rows_at

# Every line of CSI starts with this.
MARK = b"CSI_DATA"

# `record` writes this line where nothing came for a while, since a board that restarts forgets its
# clock.
SILENCE = b"HEADCOUNT_SILENCE_S,%.6f\n"

# An unfinished line of more bytes than this is not kept for the next chunk.
LONGEST_LINE = 2**14

# Each firmware's layout is known by its number of columns: ESP32-CSI-Tool, esp-csi, esp-csi on a C5
# or C6, and the esp-radar console, which had no columns of gain until 2024.
TOOL = 26
ESP_CSI = 25
C_SERIES = 15
RADAR = 30
OLD_RADAR = 28

# For each layout: its number of columns, and then the columns of the address, the clock, the
# length, the RSSI, the channel and the secondary channel. The last is -1 if it has none.
LAYOUTS = np.array(
    [
        [TOOL, 2, 18, 24, 3, 16, 17],
        [ESP_CSI, 2, 18, 22, 3, 16, 17],
        [C_SERIES, 2, 9, 12, 3, 8, -1],
        [RADAR, 5, 21, 27, 6, 19, 20],
        [OLD_RADAR, 5, 21, 25, 6, 19, 20],
    ]
)

# For ESP-IDF's codes of a secondary channel above and below: the subcarrier, counted from the
# primary channel's centre, that is the centre of both.
WIDE_CENTRES = {1: 32, 2: -32}

# For each number of values from a C5 or C6, which centres them: the highest occupied subcarrier.
CENTRED_HIGHEST = {53: 26, 57: 28, 64: 26, 117: 58, 128: 58, 245: 122, 256: 122}

_MARK = np.frombuffer(MARK, np.uint8)
_LINE = re.compile(rb"CSI_DATA[,;\t](.{,80}[,;\t])?\w*[,;\t](\w\w:){5}\w\w[,;\t]")
_TOOL_LINE = re.compile(rb"CSI_DATA.[A-Z]+.(\w\w:){5}")
_SILENCES = re.compile(rb"HEADCOUNT_SILENCE_S,(\d{1,9}\.\d+)\r?\n")
# ESP32-CSI-Tool's recorder adds the Unix time after each line's values.
_WALL_CLOCK = re.compile(rb'\]"?[,;\t](\d{10}(?:\.\d+)?)\s')
_BASE64 = re.compile(rb'(CSI_DATA,(?:[^,\n]*,){26,28})"?([A-Za-z\d+/]{16,}=*)')


def recognises(head: bytes) -> bool:
    """Tells whether a file's first bytes hold a line of CSI from any ESP32 firmware."""
    return _LINE.search(_ascii(head)) is not None


def recognises_tool(head: bytes) -> bool:
    """Tells whether a file's first bytes hold a line from ESP32-CSI-Tool."""
    return _TOOL_LINE.search(_ascii(head)) is not None


class Parser(BaseParser):
    """Turns text into blocks of packets, and passes over whatever else the text holds."""

    def __init__(self) -> None:
        self._clock, self._rest = Clock(), b""

    def feed(self, data: bytes, *, complete: bool) -> Block:
        text = self._rest + _ascii(data)
        used = len(text) if complete else max(text.rfind(b"\n") + 1, text.rfind(MARK))
        used = used if len(text) - used < LONGEST_LINE else len(text) - len(MARK)
        text, self._rest = text[:used], text[used:]
        first, *others = _SILENCES.split(text) if b"H" in text else [text]
        blocks = [self._block(first)]
        for seconds, part in zip(others[::2], others[1::2], strict=True):
            self._clock.least_step_s += float(seconds)
            blocks.append(self._block(part))
        captures = [each for block in blocks for each in block.captures]
        return Block(captures, sum(b.skipped for b in blocks), sum(b.clock_resets for b in blocks))

    def _block(self, text: bytes) -> Block:
        """Returns the packets in complete lines that have no silence between them."""
        if b"[" not in text:
            text = _BASE64.sub(_as_array, text)
        lines, values, skipped = _parse(np.frombuffer(text, np.uint8), LAYOUTS, _MARK)
        if len(lines) == 0:
            return Block([], skipped)
        layouts, senders, ticks, starts, lengths, rssi, channels, secondaries = lines.T
        rssi_dbm = np.where(rssi < 0, np.float32(np.nan), rssi.astype(np.int8))
        (time_s, resets), captures = self._clock.advance(ticks), []
        keys = layouts, senders, lengths, channels, secondaries
        for (layout, sender, length, channel, secondary), rows in group_rows(*keys):
            stored = rows_at(values, starts[rows], length)
            if (layout, length) == (C_SERIES, 106) and np.isin(stored[:, 1::2] >> 4, (0, -1)).all():
                stored = (stored[:, :104:2] & 255 | stored[:, 1:104:2] << 8) << 4 >> 4  # 12 bits
            captures += captures_of(
                time_s[rows],
                stored,
                rssi_dbm[rows],
                transmitter=address_text(sender),
                channel=channel,
                layout=layout,
                secondary=secondary,
            )
        if noted := _WALL_CLOCK.search(text, 0, LONGEST_LINE):
            captures = [replace(each, epoch_s=float(noted[1]) - time_s[0]) for each in captures]
        return Block(captures, skipped, resets)


def _tick_us(line: bytes) -> int | None:
    """Returns the board's clock in a line, or None if the line is garbled."""
    cells = line[line.find(MARK) :].partition(b"[")[0].split(b",")
    ticks = [cells[clock] for columns, _, clock, *_ in LAYOUTS.tolist() if columns == len(cells)]
    return int(ticks[0]) if ticks and re.fullmatch(rb"-?\d{1,10}", ticks[0]) else None


_LIVE = LiveLines(MARK, endings=(b"]", b'"', b"="), silence_line=SILENCE, tick_us=_tick_us)
TOOL_FORMAT = Format("esp32-csi-tool", "ESP32", recognises_tool, Parser, _LIVE)
ESP_CSI_FORMAT = Format("esp-csi", "ESP32", recognises, Parser, _LIVE)


def captures_of(
    time_s: Floats,
    stored: Integers,
    rssi_dbm: Floats,
    *,
    transmitter: str | None,
    channel: int,
    layout: int = ESP_CSI,
    secondary: int = 0,
) -> list[Capture]:
    """Returns the packets in the chip's own buffers, as one capture for each order of subcarriers.

    `stored` has a row for each packet, with each imaginary part before its real part.
    """
    csi: Complexes = np.empty((len(stored), 1, 1, stored.shape[1] // 2), np.complex64)
    csi.real[:, 0, 0], csi.imag[:, 0, 0], bins = stored[:, 1::2], stored[:, ::2], csi.shape[3]
    carrier_hz = ofdm.carrier_hz(channel)
    capture = Capture(
        time_s,
        csi,
        rssi_dbm=rssi_dbm,
        carrier_hz=carrier_hz,
        channel=channel if carrier_hz else None,
        transmitter=transmitter,
        data_indices=np.arange(2, bins),  # the first word can be invalid
    )
    if layout == C_SERIES and bins == 128:
        kinds = group_rows(_are_two_fields(stored))
        return [_centred(packets_at(capture, rows), fields=1 + two) for (two,), rows in kinds]
    if layout == C_SERIES:
        return [_centred(capture, fields=2 if bins in (114, 234) else 1)]
    if layout in (RADAR, OLD_RADAR) or bins < 64:
        return [capture]
    return [
        replace(
            capture if len(rows) == len(csi) else packets_at(capture, rows),
            subcarriers=_subcarriers(bins, bool(is_centred), secondary),
            data_indices=(ofdm.data_subcarriers(26) + 32 * is_centred) % 64,
        )
        for (is_centred,), rows in group_rows(_are_centred(stored))
    ]


def one_capture_of(time_s: Floats, stored: Integers) -> Capture:
    """Returns buffers that another tool saved, in their commonest order of subcarriers."""
    wide, unknown = stored.astype(np.int16), np.full(len(stored), np.nan, np.float32)
    captures = captures_of(time_s, wide, unknown, transmitter=None, channel=0)
    usual = max(captures, key=lambda capture: len(capture.time_s))
    csi = (wide[:, 1::2] + 1j * wide[:, ::2])[:, None, None]
    return Capture(time_s, csi, subcarriers=usual.subcarriers, data_indices=usual.data_indices)


def _centred(capture: Capture, *, fields: int) -> Capture:
    """Numbers the subcarriers of a C5 or C6, and takes the data from the first of its fields."""
    if (bins := capture.csi.shape[3] // fields) not in CENTRED_HIGHEST:
        return capture
    indices = ofdm.data_subcarriers(CENTRED_HIGHEST[bins], he=bins > 128) + bins // 2
    subcarriers = np.tile(np.arange(bins) - bins // 2, fields)
    return replace(capture, subcarriers=subcarriers, data_indices=indices[indices >= 2])


def _are_two_fields(stored: Integers) -> Booleans:
    """Tells of each buffer of 128 values whether it is twice 20 MHz, as under STBC, or 40 MHz.

    Only two fields have nulls at their own centres, and this wide a null between them.
    """
    return ~np.asarray(stored.reshape(len(stored), -1, 2)[:, [32, 61, 67, 96]].any(axis=(1, 2)))


@compiled
def _are_centred(stored: Integers) -> Booleans:
    """Tells of each buffer of 64 values or more whether it is centred, and not in FFT order.

    Every packet starts with the legacy field, whose nulls then lie at its edges, not its middle.
    """
    centred = np.empty(len(stored), np.bool_)
    for row in range(len(stored)):
        middle = edges = 0
        for at in range(14):
            middle += abs(stored[row, 58 + at])
            edges += abs(stored[row, 4 + at if at < 6 else 114 + at])
        centred[row] = middle > edges
    return centred


def _subcarriers(bins: int, is_centred: bool, secondary: int) -> Integers | None:
    """Returns each value's subcarrier, from the primary channel's centre, or None if unknown.

    A buffer holds up to three training fields, one after another, so the numbers repeat.
    """
    legacy = np.arange(-32, 32) if is_centred else ofdm.fft_order(64)
    if is_centred and bins == 192:  # the second field is 40 MHz wide
        centre = WIDE_CENTRES.get(secondary)
        return None if centre is None else np.concatenate([legacy, ofdm.fft_order(128) + centre])
    return np.tile(legacy, bins // 64) if bins in (64, 128, 192) else None


def _ascii(data: bytes) -> bytes:
    """Drops zero bytes. The lines are ASCII, so that reads UTF-16 of either order, and padding."""
    return data.replace(b"\0", b"")


def _as_array(line: re.Match[bytes]) -> bytes:
    """Returns a line of the radar console with its base64 written out as an array."""
    with suppress(ValueError):
        return line[1] + str(np.frombuffer(base64.b64decode(line[2]), np.int8).tolist()).encode()
    return line[0]


@compiled_step
def _is_mark(text: Bytes, at: int, mark: Bytes) -> bool:
    """Tells whether the mark starts here, with a comma, semicolon or tab after it."""
    if at + len(mark) >= len(text):
        return False
    for index in range(len(mark)):
        if text[at + index] != mark[index]:
            return False
    return text[at + len(mark)] in (44, 59, 9)


@compiled_step
def _integer(text: Bytes, at: int, end: int) -> int:
    """Returns the decimal number in `text[at:end]` modulo 2³², or -1 if it is not one."""
    negative = at < end and text[at] == 45
    value: Any = 0
    for index in range(at + negative, end):
        if not 48 <= text[index] <= 57:
            return -1
        value = 10 * value + np.int64(text[index]) - 48
    return (-value if negative else value) % 2**32 if 0 < end - at < 12 else -1


@compiled_step
def _address(text: Bytes, at: int, end: int) -> int:
    """Returns the MAC address in `text[at:end]` as a number, or -1 if it is not one."""
    value: Any = 0
    for index in range(end - at):
        letter = np.int64(text[at + index]) | 32
        if index % 3 != 2:
            if not (48 <= letter <= 57 or 97 <= letter <= 102):
                return -1
            value = (value << 4 | letter % 16 + 9 * (letter > 57)) % 2**48
    return value if end - at == 17 else -1


@compiled_step
def _array(text: Bytes, at: int, values: Integers, first: int) -> tuple[int, int, int]:
    """Reads numbers up to a closing bracket into `values`, from the index `first`.

    Returns where it stopped, how many it read or -1 if they are garbled, and the bits of their
    sizes.
    """
    value: Any = 0
    count = reach = digits = negative = 0
    for index in range(at, len(text)):
        letter = np.int64(text[np.uint64(index)])
        if letter >= 48 and letter <= 57:
            value, digits = 10 * value + letter - 48, digits + 1
        elif letter == 45 and digits + negative == 0:
            negative = 1
        elif (letter != 32 and letter != 44 and letter != 93) or digits > 5 or negative > digits:
            return index, -1, reach
        else:
            if digits and first + count < len(values):
                values[np.uint64(first + count)] = value - 2 * negative * value
                count, reach = count + 1, reach | abs(value - negative)
            if letter == 93:
                return index, count, reach
            value = digits = negative = 0
    return len(text), -1, reach


@compiled
def _parse(text: Bytes, layouts: Integers, mark: Bytes) -> tuple[Integers, Integers, int]:
    """Returns a row for each valid line, all their values, and the number of damaged lines.

    A row holds the layout, address, clock, first value, number of values, RSSI, channel and
    secondary channel. Each of the last three is -1 if it is absent or garbled.
    """
    lines, values = np.empty((len(text) // 40 + 1, 8), np.int64), np.empty(len(text) // 2, np.int16)
    starts = np.empty(40, np.int64)
    at = found = used = skipped = 0
    while at < len(text):
        if text[at] != 67 or not _is_mark(text, at, mark):
            at += 1
            continue
        columns, at, starts[0] = 1, at + 1, at
        while at < len(text) and text[at] not in (91, 10, 13) and columns < len(starts):
            if text[at] == 67 and _is_mark(text, at, mark):
                break
            if text[at] in (44, 59, 9):
                starts[columns], columns = at + 1, columns + 1
            at += 1
        skipped += columns > 2 or at == len(text)  # a header's last column has the mark's name
        for layout, address, clock, length, rssi, channel, secondary in layouts:
            if layout == columns and at < len(text) and text[at] == 91:
                sender = _address(text, starts[address], starts[address + 1] - 1)
                tick = _integer(text, starts[clock], starts[clock + 1] - 1)
                stated = _integer(text, starts[length], starts[length + 1] - 1)
                at, count, reach = _array(text, at + 1, values, used)
                # A board may print its legacy field alone, and state the length of all three.
                fits = count == stated or (layout == TOOL and count == 128 and stated > 128)
                valid = fits and count >= 48 and count % 2 == 0 and min(sender, tick) >= 0
                if valid and reach < (128 if layout == TOOL else 2**15) and found < len(lines):
                    # Assigning to a slice would add two seconds to the first run's compiling.
                    row = lines[found]
                    row[0], row[1], row[2], row[3], row[4] = layout, sender, tick, used, count
                    for place, column in enumerate((rssi, channel, secondary)):
                        row[5 + place] = -1
                        if column >= 0:
                            end = starts[column + 1] - 1
                            row[5 + place] = _integer(text, starts[column], end)
                    found, used, skipped = found + 1, used + count, skipped - 1
    return lines[:found], values[:used], skipped
