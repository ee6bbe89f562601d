"""The numbers and text in MATLAB's files of version 5 to 7.

SciPy's reader is not used, since a damaged file can crash the whole process inside it.
"""

import zlib
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from headcount.core.arrays import Arrays
from headcount.wifi.formats.base import ARRAY_LIMIT_MB

Element: TypeAlias = tuple[int, memoryview]
"""An element's type, and its bytes."""

HEADER_BYTES = 128

# The types of elements. Numbers may be stored in a smaller type than that of their array.
MATRIX = 14
COMPRESSED = 15
NUMBER_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}
NUMBER_TYPES |= {12: "i8", 13: "u8", 16: "u1", 17: "u2", 18: "u4"}

# The classes of arrays that are read. Cells, objects and sparse arrays are passed over.
STRUCT = 2
TEXT = 4
NUMERIC = range(6, 16)


def matlab_arrays(content: bytes) -> Arrays:
    """Returns each array by its name. A field of a struct is named STRUCT/FIELD."""
    order = "<" if content[HEADER_BYTES - 2 : HEADER_BYTES] == b"IM" else ">"
    arrays: Arrays = {}
    left_bytes = ARRAY_LIMIT_MB * 2**20
    for element in _elements(memoryview(content)[HEADER_BYTES:], order):
        if element[0] == COMPRESSED:
            unpacked = zlib.decompressobj().decompress(element[1], left_bytes + 1)
            if (left_bytes := left_bytes - len(unpacked)) < 0:
                raise ValueError(f"its arrays are past the limit of {ARRAY_LIMIT_MB:,} MB")
            [element] = _elements(memoryview(unpacked), order)
        arrays |= _arrays_in(element, order)
    return arrays


def _elements(data: memoryview, order: str) -> Iterator[Element]:
    while len(data) >= 8:
        kind, size = np.frombuffer(data, f"{order}u4", 2).tolist()
        if kind >> 16:  # Up to four bytes are kept in the tag itself.
            yield kind & 0xFFFF, data[4:8][: kind >> 16]
            data = data[8:]
        elif size > len(data) - 8:
            raise ValueError("it is cut short or damaged")
        else:
            yield kind, data[8 : 8 + size]
            data = data[8 + size + (0 if kind == COMPRESSED else -size % 8) :]


def _arrays_in(element: Element, order: str, name: str = "") -> Arrays:
    """Returns the array in an element or, if it is one struct, the arrays of its fields."""
    if element[0] != MATRIX or not element[1]:
        return {}
    flags, dimensions, own_name, *parts = _elements(element[1], order)
    kind, name = int(_numbers(flags, order)[0]) & 0xFF, name or _text(own_name[1])
    if kind == TEXT:
        return {name: np.array("".join(map(chr, _numbers(parts[0], order).tolist())))}
    if kind in NUMERIC:
        real, *imaginary = (_numbers(part, order) for part in parts)
        values = real + 1j * imaginary[0] if imaginary else real
        return {name: values.reshape(_numbers(dimensions, order).tolist(), order="F")}
    arrays: Arrays = {}
    if kind == STRUCT and (_numbers(dimensions, order) == 1).all():
        name_bytes, names = int(_numbers(parts[0], order)[0]), parts[1][1]
        for index, field in enumerate(parts[2:]):
            field_name = _text(names[index * name_bytes :][:name_bytes])
            arrays |= _arrays_in(field, order, f"{name}/{field_name}")
    return arrays


def _numbers(element: Element, order: str) -> np.ndarray[Any, Any]:
    if (number_type := NUMBER_TYPES.get(element[0])) is None:
        raise ValueError("it is damaged")
    return np.frombuffer(element[1], order + number_type).astype(number_type)


def _text(data: memoryview) -> str:
    return bytes(data).partition(b"\0")[0].decode("latin-1")
