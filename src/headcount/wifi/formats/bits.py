"""Complex values that are stored as pairs of signed numbers."""

import numpy as np

from headcount.core.arrays import Bytes, Complexes, Floats, Integers
from headcount.core.compiled import compiled


def signed_pairs(
    data: Bytes,
    first_bits: Integers,
    *,
    pairs: int,
    step_bits: int,
    part_bits: int,
    real_first: bool = True,
) -> Complexes:
    """A row of `pairs` from each of `first_bits`. The lowest bit comes first.

    A part has 16 bits at most, and a header of 8 bytes or more must come before the first.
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
    """The quicker case: a row of little-endian 16-bit parts from each start byte."""
    for row, start in enumerate(starts):
        stored = data[start : start + 2 * parts.shape[1]]
        for at in range(len(stored) // 2):
            parts[row, at] = np.int16(stored[2 * at] | np.int32(stored[2 * at + 1]) << 8)


@compiled
def _unpack(
    words: Integers, firsts: Integers, step: int, bits: int, real_first: bool, parts: Floats
) -> None:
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
