"""Facts as columns, and a day of them packed into a few bytes each."""

import json
import sqlite3
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng  # It unpacks three times as fast as zlib, in the same format.

Facts: TypeAlias = dict[str, NDArray[Any]]
"""Each column by its name. `time_ms` is Unix time, and a number that is unknown is NaN."""

Pack: TypeAlias = tuple[int, int, str, bytes]
"""A UTC day, counted from 1970, and then what `packed` returns for it."""

DAY_MS = 86_400_000


class Kind(NamedTuple):
    """One kind of fact. Each has a zone and a time, and then these columns."""

    name: str
    numbers: tuple[str, ...]
    texts: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return ("time_ms", *self.numbers, *self.texts)

    def without_texts(self) -> "Kind":
        """Returns the kind for a reader who needs only its numbers, which are quicker to unpack."""
        return self._replace(texts=())


READINGS = Kind(
    "readings", ("count", "occupied", "low", "high", "people_per_m2"), ("flags", "grade")
)
# The direction is 1 for an entry, and -1 for an exit.
CROSSINGS = Kind("crossings", ("direction", "line"), ("sensor",))
# A visit's time is that of its end.
VISITS = Kind("visits", ("stay_s",), ("sensor",))
# These are the seconds that people spent in one cell of a camera's grid, in one hour.
CELLS = Kind("cells", ("cell", "person_s"), ("sensor",))
# These are sums of readings, which outlast them. `slots.py` says what each means.
SLOTS = Kind("slots", ("counted_s", "person_s", "over_s", "sensed_s", "occupied_s", "peak"))


def from_rows(kind: Kind, rows: Sequence[Sequence[Any]]) -> Facts:
    """Returns rows, whose values are in the order of the kind's columns, as columns."""
    types = [np.int64, *[np.float32] * len(kind.numbers), *[object] * len(kind.texts)]
    columns = zip(*rows, strict=True) if rows else [()] * len(types)
    return {n: np.array(c, t) for n, c, t in zip(kind.columns, columns, types, strict=True)}


def joined(parts: Sequence[Facts]) -> Facts:
    """Returns the facts of several parts, in order of time."""
    if len(filled := [part for part in parts if len(part["time_ms"])]) == 1:
        facts = filled[0]
    else:
        facts = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    is_in_order = (facts["time_ms"][1:] >= facts["time_ms"][:-1]).all()
    return facts if is_in_order else chosen(facts, facts["time_ms"].argsort(kind="stable"))


def chosen(facts: Facts, rows: NDArray[Any] | slice) -> Facts:
    """Returns some of the facts."""
    return {name: column[rows] for name, column in facts.items()}


def packed(kind: Kind, day: int, facts: Facts) -> tuple[int, str, bytes]:
    """Returns the number of one day's facts, their different texts as JSON, and all else as bytes.

    Each value is a little-endian word of 32 bits: a step in ms, a float, or the index of a text.
    The bytes of a column are sorted by their place in the word, which lets zlib find the repeats.
    """
    texts = list(dict.fromkeys(text for name in kind.texts for text in facts[name]))
    index_of = {text: index for index, text in enumerate(texts)}
    columns = [
        np.diff(facts["time_ms"], prepend=day * DAY_MS).astype("<i4"),
        *(facts[name].astype("<f4") for name in kind.numbers),
        *(np.array([index_of[text] for text in facts[name]], "<i4") for name in kind.texts),
    ]
    planes = b"".join(column.view(np.uint8).reshape(-1, 4).T.tobytes() for column in columns)
    return len(columns[0]), json.dumps(texts), zlib_ng.compress(planes)


def unpacked(kind: Kind, stored: Sequence[Pack]) -> Facts:
    """Returns the facts of any number of packs, one pack after another."""
    days, lengths = np.array([pack[:2] for pack in stored], np.int64).reshape(-1, 2).T
    words = np.empty((len(kind.columns), lengths.sum()), "<i4")
    places, end = words.view(np.uint8).reshape(*words.shape, 4), 0
    facts = dict(zip(kind.numbers, words[1:].view("<f4"), strict=False))
    facts |= {name: np.empty(words.shape[1], object) for name in kind.texts}
    try:
        for _, length, texts, data in stored:
            rows = slice(end, end := end + length)
            planes = np.frombuffer(zlib_ng.decompress(data), np.uint8).reshape(-1, 4, length)
            for place in range(4):
                places[:, rows, place] = planes[: len(words), place]
            np.add.accumulate(words[0, rows], out=words[0, rows])
            for column, name in enumerate(kind.texts, 1 + len(kind.numbers)):
                facts[name][rows] = np.array(json.loads(texts), object)[words[column, rows]]
    except (zlib_ng.error, ValueError, LookupError, TypeError) as error:  # type: ignore[misc]
        raise sqlite3.DatabaseError(f"a day of its {kind.name} is malformed") from error
    return facts | {"time_ms": np.repeat(days * DAY_MS, lengths) + words[0]}
