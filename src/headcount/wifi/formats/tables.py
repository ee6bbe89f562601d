"""CSI in plain CSV: a row for each packet, with or without a header."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Arrays
from headcount.core.tables import HEADER_WITHIN_LINES, column_name, text_of

# A row with fewer numbers than this is of some other kind of table.
FEWEST_VALUES = 16

# These are tried in turn. None stands for any white space.
SEPARATORS = (";", "\t", "|", ",", None)

# What a header may call the two parts of a complex value.
PART_NAMES = (("re", "im"), ("real", "imag"), ("i", "q"))

# `convert` keeps what is the same for all packets in lines of this form, above the header.
_NOTE = re.compile(r"# (\w+) = ([\w .:+-]*)")


class _Table(NamedTuple):
    """How a table is laid out. `first` is the index of its first line of numbers."""

    separator: str | None
    header: list[str]
    first: int


def recognises_csv(head: bytes) -> bool:
    """Tells whether a file starts with rows of many numbers, under a header that numbers them."""
    table = _table(head.replace(b"\0", b"").decode("latin-1").removeprefix("ï»¿").splitlines())
    stems = Counter(map(_stem, table.header if table else []))
    return table is not None and (not stems or max(stems.values()) >= FEWEST_VALUES // 2)


def csv_arrays(content: bytes) -> Arrays:
    """Returns an array for each run of numbered columns, each other column, and each note."""
    lines = text_of(content).splitlines()
    if (table := _table(lines)) is None:
        raise ValueError("it has no rows of numbers")
    numeric = [_number(cell) is not None for cell in _cells(lines[table.first], table.separator)]
    values = np.array([*_rows(lines, table, numeric)])
    values = values if values.imag.any() else values.real
    names = [name for name, kept in zip(table.header, numeric, strict=False) if kept]
    arrays = _by_name(values, names) if names else _unnamed(values)
    for note in filter(None, map(_NOTE.fullmatch, lines[: table.first])):
        numbers = [_number(word) for word in note[2].split()]
        arrays[note[1]] = np.array(note[2]) if None in numbers else np.array(numbers).real
    if "shape" in arrays and "csi" in arrays:
        arrays["csi"] = arrays["csi"].reshape(len(values), *arrays.pop("shape").astype(int))
    return arrays


def _table(lines: Sequence[str]) -> _Table | None:
    for index, line in enumerate(islice(lines, HEADER_WITHIN_LINES)):
        for separator in SEPARATORS if not line.startswith("#") else ():
            cells = _cells(line, separator)
            numbers = [_number(cell) for cell in cells]
            known = [number for number in numbers if number is not None]
            if len(known) < max(FEWEST_VALUES, 0.8 * len(cells)):
                continue
            if known[-FEWEST_VALUES:] == [known[-1] - n for n in range(FEWEST_VALUES)][::-1]:
                break  # A header that only numbers its columns, as pandas writes.
            above = [
                _cells(each.lstrip("# "), separator)
                for each in lines[:index]
                if each.strip(",; \t")
            ]
            has_header = bool(above) and len(above[-1]) == len(cells)
            return _Table(separator, [*map(column_name, above[-1])] if has_header else [], index)
    return None


def _cells(line: str, separator: str | None) -> list[str]:
    cells = line.rstrip(f"{separator or ''} ").split(separator)
    return cells if separator == "," else [cell.replace(",", ".") for cell in cells]


def _number(cell: str) -> complex | None:
    with suppress(ValueError):
        return complex(re.sub(r"i\b", "j", cell.strip('"')).replace(" ", "").replace("+-", "-"))
    return None


def _rows(lines: Sequence[str], table: _Table, numeric: Sequence[bool]) -> Iterator[np.ndarray]:
    for number, line in enumerate(lines[table.first :], table.first + 1):
        if not line.strip(",;| \t") or line.startswith("#"):
            continue
        cells = _cells(line, table.separator)
        if len(cells) != len(numeric):
            raise ValueError(f"line {number} has {len(cells)} cells, and the first {len(numeric)}")
        cells = [cell for cell, kept in zip(cells, numeric, strict=True) if kept]
        try:
            yield np.array(cells, float)
        except ValueError:
            numbers = [*map(_number, cells)]
            if None in numbers:
                cell = cells[numbers.index(None)]
                raise ValueError(f"line {number} has {cell!r} in place of a number") from None
            yield np.array(numbers)


def _stem(name: str) -> str:
    """Returns a column's name without its numbers, or "csi" if it is only a number."""
    return re.sub(r"[\d_]+", "_", name).strip("_") or ("csi" if name else "index")


def _by_name(values: np.ndarray, names: Sequence[str]) -> Arrays:
    stems = np.array([*map(_stem, names)])
    arrays = {stem: values[:, stems == stem] for stem in dict.fromkeys(stems.tolist())}
    for real, imaginary in PART_NAMES:
        for name in [each for each in arrays if real in each.split("_")]:
            other = "_".join(imaginary if word == real else word for word in name.split("_"))
            if other in arrays and arrays[other].shape == arrays[name].shape:
                arrays["csi"] = arrays.pop(name) + 1j * arrays.pop(other)
    return {name: each[:, 0].real if each.shape[1] == 1 else each for name, each in arrays.items()}


def _unnamed(values: np.ndarray) -> Arrays:
    """Returns the values, less a first column that only rises and a second half of phases."""
    arrays = {}
    if (
        len(values) > FEWEST_VALUES
        and (np.diff(values[:, 0].real) >= 0).all()
        and np.ptp(values[:, 0].real)
    ):
        arrays["time"], values = values[:, 0].real, values[:, 1:]
    first, second = np.array_split(values, 2, axis=1)
    is_halved = first.shape == second.shape and not np.iscomplexobj(values)
    if is_halved and first.min() >= 0 > second.min() and np.abs(second).max() <= 2 * np.pi:
        values = first
    return arrays | {"csi": values}
