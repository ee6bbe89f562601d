"""What the readers share: finding complete records among damage, and decoding values and clocks."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from headcount.core.arrays import Booleans, Bytes, Complexes, Floats, Integers
from headcount.core.compiled import compiled, compiled_step

# The longest record and a little of the next, which is enough to tell whether one is complete.
LOOKAHEAD_BYTES = 2**17 + 2**12

# A record that ends in this many zeros, and has another zero after it, was cut and padded.
PADDING_BYTES = 16

# Most radios count microseconds in 32 bits, which wrap every 71.6 minutes.
PERIOD_US = 2**32

# A longer step between packets is checked for a garbled tick, a wrap or a reset.
USUAL_STEP_US = 10**6

# A counter that falls has wrapped if that implies a step up to this long, and otherwise was reset.
LONGEST_WRAP_US = 60 * 10**6


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def scan_records(data: Bytes, size_at: Callable[[Bytes, int, int], int], setting: int) -> Integers:
    """Returns the start and end of each likely record, as (records, 2).

    `size_at(data, at, setting)` gives the size of a record at a byte, or 0 where none can begin.
    """
    found, records, at = np.empty((len(data) // 12 + 1, 2), np.int64), 0, 0
    size = size_at(data, 0, setting)
    while at < len(data) and records < len(found):
        following = 0
        if size:
            found[records, 0], found[records, 1] = at, at + size
            records += 1
            following = size_at(data, at + size, setting)
        # Unless another follows, this one may be cut, and the next begin inside it.
        at += size if following else 1
        size = following if following else size_at(data, at, setting)
    return found[:records]


@compiled_step
def uint_at(data: Bytes, at: int, size: int, big_endian: int) -> int:
    """Returns the unsigned number of `size` bytes at one place, which must lie within the data."""
    value: Any = 0
    for index in range(size):
        value = value << 8 | np.int64(data[at + (index if big_endian else size - 1 - index)])
    return value


class Records(NamedTuple):
    """Some bytes, the start of each complete record in them, and the number of damaged parts."""

    data: Bytes
    starts: Integers
    skipped: int


class Framer:
    """Cuts a stream into complete records. `find` is a compiled call of `scan_records`."""

    def __init__(self, find: Callable[[Bytes], Integers]) -> None:
        self._find, self._rest, self._lost = find, b"", False

    def records(self, chunk: bytes | memoryview, *, complete: bool) -> Records:
        """Returns the next chunk's records. Unless it is `complete`, its end waits for more."""
        data = np.frombuffer(self._rest + chunk if self._rest else chunk, np.uint8)
        starts, ends = self._find(data).T
        nexts = np.append(starts[1:], len(data))[: len(starts)]
        valid = ends <= nexts
        for index in np.flatnonzero(ends < nexts):  # zero padding may have begun inside it
            valid[index] = data[ends[index] - PADDING_BYTES : ends[index] + 1].any()
        used = len(data)
        if not complete:
            # The last record waits to be judged by what follows it.
            unsure = (ends > len(data) - LOOKAHEAD_BYTES) & (ends != nexts)
            unsure[-1:] = ends[-1:] > len(data) - LOOKAHEAD_BYTES
            used = int(starts[unsure.argmax()]) if unsure.any() else len(data) - LOOKAHEAD_BYTES
            used = max(used, 0)
        valid &= starts < used
        damaged = np.append(starts[valid], used) > np.append(0, ends[valid])
        skipped = int(damaged.sum()) - bool(self._lost and damaged[0])
        self._rest, self._lost = data[used:].tobytes(), bool(damaged[-1]) if used else self._lost
        return Records(data, starts[valid], skipped)


def group_rows(*columns: Integers | Booleans) -> Iterator[tuple[list[int], Integers]]:
    """Yields each distinct row of the columns, with the indices at which it stands."""
    keys = np.column_stack(columns)
    if len(keys) and (keys == keys[0]).all():
        yield keys[0].tolist(), np.arange(len(keys))
    elif len(keys):
        order = np.lexsort(keys.T)
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1):
            yield keys[rows[0]].tolist(), rows


@compiled
def uints_at(data: Bytes, starts: Integers, size: int, big_endian: int = 0) -> Integers:
    """Returns the unsigned number of `size` bytes at each start, or 0 past the data's end."""
    values = np.zeros(len(starts), np.int64)
    for index, at in enumerate(starts):
        if 0 <= at <= len(data) - size:
            values[index] = uint_at(data, at, size, big_endian)
    return values


def rows_at(data: Integers, starts: Integers, size: int) -> NDArray[Any]:
    """Returns the `size` values from each start, as (starts, size)."""
    return np.lib.stride_tricks.sliding_window_view(data, size)[starts]


def address_text(address: int) -> str | None:
    """Returns a MAC address as text, or None for the zeros of a radio that gives none."""
    return address.to_bytes(6, "big").hex(":") if address else None


def signed_pairs(
    data: Bytes,
    first_bits: Integers,
    *,
    pairs: int,
    step_bits: int,
    part_bits: int,
    real_first: bool = True,
) -> Complexes:
    """Returns a row of `pairs` complex values from each of `first_bits`, lowest bit first.

    Each value is two signed parts of `part_bits`, which is 16 at most, and values are `step_bits`
    apart. A header of 8 bytes or more must come before the first.
    """
    row_bits = (pairs - 1) * step_bits + 2 * part_bits
    assert 64 <= first_bits.min() <= first_bits.max() <= 8 * len(data) - row_bits
    # A word at every byte, so that one load holds a whole pair.
    words = np.ndarray(len(data) - 7, "<i8", data, strides=1)
    values = np.empty((*first_bits.shape, pairs), np.complex64)
    parts = values.view(np.float32).reshape(first_bits.size, -1)
    _unpack(words, first_bits.ravel(), step_bits, part_bits, real_first, parts)
    return values


@compiled
def widen_shorts(data: Bytes, starts: Integers, parts: Floats) -> None:
    """Fills each row of `parts` with the little-endian 16-bit numbers from its start byte."""
    for row, start in enumerate(starts):
        stored = data[start : start + 2 * parts.shape[1]]
        for at in range(len(stored) // 2):
            parts[row, at] = np.int16(stored[2 * at] | np.int32(stored[2 * at + 1]) << 8)


@compiled
def _unpack(
    words: Integers, firsts: Integers, step: int, bits: int, real_first: bool, parts: Floats
) -> None:
    """Fills each row of `parts` with the real and imaginary parts that start at its first bit."""
    real_gap, imaginary_gap = (bits, 0) if real_first else (0, bits)
    tops = np.empty(parts.shape[1] // 2, np.int32)
    for row in range(len(firsts)):
        for pair in range(len(tops)):
            last = firsts[row] + pair * step + 2 * bits - 1
            tops[pair] = words[np.uint64((last >> 3) - 7)] >> 25 + (last & 7)
        # On its own, this loop becomes vector instructions.
        for pair in range(len(tops)):
            parts[row, 2 * pair] = np.int32(np.int32(tops[pair] << real_gap) >> 32 - bits)
            parts[row, 2 * pair + 1] = np.int32(np.int32(tops[pair] << imaginary_gap) >> 32 - bits)


class Clock:
    """Turns a radio's microsecond counter, which may wrap, reset or be garbled, into seconds."""

    def __init__(self, period_us: int = PERIOD_US) -> None:
        self._period_us, self._elapsed_us = period_us, 0
        self._recent: Integers | None = None
        # This much is known to have passed before the next tick, even if the counter was reset.
        self.least_step_s = 0.0

    def advance(self, ticks: Integers) -> tuple[Floats, int]:
        """Returns each tick's seconds since the very first, and the number of steps back.

        No time passes across a step back.
        """
        period, ticks = self._period_us, ticks.astype(np.int64) % self._period_us
        ticks = np.concatenate([ticks[[0, 0]] if self._recent is None else self._recent, ticks])
        steps_us, resets = np.diff(ticks), 0
        if steps_us.min() < 0 or steps_us.max() > USUAL_STEP_US:
            # One tick far from neighbours that agree with each other has lost a digit.
            lone = steps_us[:-1] % period > USUAL_STEP_US
            at = np.flatnonzero(lone & ((ticks[2:] - ticks[:-2]) % period < USUAL_STEP_US))
            ticks[at + 1] = ticks[at]
            signed_us = np.diff(ticks)
            steps_us = signed_us % period
            back = steps_us > np.where(signed_us < 0, LONGEST_WRAP_US, period // 2)
            steps_us[back], resets = 0, int(back[1:].sum())
        if self._recent is not None:
            steps_us[1] = max(steps_us[1], round(1e6 * self.least_step_s))
        elapsed_us = self._elapsed_us + np.cumsum(steps_us[1:])
        self._recent, self._elapsed_us, self.least_step_s = ticks[-2:], int(elapsed_us[-1]), 0.0
        return elapsed_us / 1e6, resets
