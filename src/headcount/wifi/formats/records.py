"""What the readers share: finding whole records among damage, and sorting them into runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from headcount.core.arrays import Booleans, Bytes, Integers
from headcount.core.compiled import compiled
from headcount.wifi.capture import UNKNOWN, Block

LOOKAHEAD_BYTES = 2**17 + 2**12
"""The longest record and a little of the next: enough to tell whether a record is whole."""
PADDING_BYTES = 16


class BaseParser(ABC):
    @abstractmethod
    def feed(self, data: bytes, *, whole: bool) -> Block:
        """Takes a source's next bytes. `whole` says that no record runs on past them."""

    def finish(self, data: bytes = b"") -> Block:
        """Takes a source's last bytes, and also gives what was held back."""
        return self.feed(data, whole=True)


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def walk(data: Bytes, size_at: Callable[[Bytes, int, int], int], setting: int) -> Integers:
    """The start and end of each likely record. `size_at` gives 0 where none can begin."""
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


@compiled
def number(data: Bytes, at: int, size: int, big_endian: int) -> int:
    value: Any = 0
    for index in range(size):
        value = value << 8 | np.int64(data[at + (index if big_endian else size - 1 - index)])
    return value


class Records(NamedTuple):
    data: Bytes
    starts: Integers
    skipped: int


class Framer:
    """Cuts a stream into whole records. `find` is a compiled call of `walk`."""

    def __init__(self, find: Callable[[Bytes], Integers]) -> None:
        self._find, self._rest, self._lost = find, b"", False

    def records(self, chunk: bytes | memoryview, *, whole: bool) -> Records:
        data = np.frombuffer(self._rest + chunk if self._rest else chunk, np.uint8)
        starts, ends = self._find(data).T
        nexts = np.append(starts[1:], len(data))[: len(starts)]
        sound = ends <= nexts
        for index in np.flatnonzero(ends < nexts):  # zero padding may have begun inside it
            sound[index] = data[ends[index] - PADDING_BYTES : ends[index] + 1].any()
        used = len(data)
        if not whole:
            # The last record waits to be judged by what follows it.
            unsure = (ends > len(data) - LOOKAHEAD_BYTES) & (ends != nexts)
            unsure[-1:] = ends[-1:] > len(data) - LOOKAHEAD_BYTES
            used = int(starts[unsure.argmax()]) if unsure.any() else len(data) - LOOKAHEAD_BYTES
            used = max(used, 0)
        sound &= starts < used
        damaged = np.append(starts[sound], used) > np.append(0, ends[sound])
        skipped = int(damaged.sum()) - bool(self._lost and damaged[0])
        self._rest, self._lost = data[used:].tobytes(), bool(damaged[-1]) if used else self._lost
        return Records(data, starts[sound], skipped)


def alike(*columns: Integers | Booleans) -> Iterator[tuple[list[int], Integers]]:
    """Each different row of the columns, with the indices at which it stands."""
    keys = np.column_stack(columns)
    if len(keys) and (keys == keys[0]).all():
        yield keys[0].tolist(), np.arange(len(keys))
    elif len(keys):
        order = np.lexsort(keys.T)
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1):
            yield keys[rows[0]].tolist(), rows


@compiled
def numbers(data: Bytes, starts: Integers, size: int, big_endian: int = 0) -> Integers:
    """The unsigned number at each start, or 0 where the data is too short."""
    values = np.zeros(len(starts), np.int64)
    for index, at in enumerate(starts):
        if 0 <= at <= len(data) - size:
            values[index] = number(data, at, size, big_endian)
    return values


def rows_at(data: Integers, starts: Integers, size: int) -> NDArray[Any]:
    return np.lib.stride_tricks.sliding_window_view(data, size)[starts]


def address_text(address: int) -> str:
    return address.to_bytes(6, "big").hex(":") if address else UNKNOWN
