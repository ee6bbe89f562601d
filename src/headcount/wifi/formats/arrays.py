"""CSI as it is published: named arrays in NumPy's, MATLAB's or HDF5's files. None is unpickled."""

import math
import re
import subprocess
import sys
import zipfile
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from headcount.core.arrays import Arrays
from headcount.core.model import looks_like_model
from headcount.wifi.formats.base import ARRAY_LIMIT_MB, ArrayFormat
from headcount.wifi.formats.matlab import matlab_arrays
from headcount.wifi.formats.tables import csv_arrays, recognises_csv

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"

# MATLAB's version 7.3 is HDF5 behind a text header of this size.
MATLAB_HEADER_BYTES = 512

# A damaged file can also make the HDF5 library loop for ever.
HDF5_WITHIN_S = 120


def recognises_npz(head: bytes) -> bool:
    """Tells whether a file is a zip archive whose first member is a NumPy array."""
    return head.startswith(b"PK\x03\x04") and not looks_like_model(head)


def _recognises_hdf5(head: bytes) -> bool:
    return HDF5_MAGIC in (head[:8], head[MATLAB_HEADER_BYTES:][:8])


def _npy(content: bytes) -> Arrays:
    return {"csi": _one_npy(BytesIO(content))}


def _one_npy(file: Any) -> np.ndarray[Any, Any]:
    """Reads an array, whose header is checked first since it may claim any size."""
    is_first = np.lib.format.read_magic(file) == (1, 0)
    header_of = (
        np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = header_of(file)
    if dtype.hasobject:
        raise ValueError("it holds Python objects, which only pickle reads. Save plain numbers")
    _check_size(math.prod(shape) * dtype.itemsize)
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _npz(content: bytes) -> Arrays:
    arrays, refused = {}, None
    with zipfile.ZipFile(BytesIO(content)) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            try:
                arrays[name.removesuffix(".npy")] = _one_npy(BytesIO(archive.read(name)))
            except ValueError as error:  # Such as a dictionary of notes beside the CSI.
                refused = error
    if refused and not any(array.ndim > 1 for array in arrays.values()):
        raise refused
    return arrays


def _hdf5(content: bytes) -> Arrays:
    program = Path(__file__).with_name("hdf5_to_npz.py")
    command = [sys.executable, "-P", str(program), str(ARRAY_LIMIT_MB)]
    try:
        done = subprocess.run(command, input=content, capture_output=True, timeout=HDF5_WITHIN_S)
    except subprocess.TimeoutExpired:
        raise ValueError(f"it was not read within {HDF5_WITHIN_S} s") from None
    if done.returncode:
        *_, last_line = done.stderr.decode(errors="replace").strip().split("\n")
        raise ValueError(last_line.partition("Error: ")[2] or "it is damaged")
    return {name.removesuffix(".h5"): each for name, each in _npz(done.stdout).items()}


def _check_size(size_bytes: int) -> None:
    if size_bytes > ARRAY_LIMIT_MB * 2**20:
        raise ValueError(f"its arrays are past the limit of {ARRAY_LIMIT_MB:,} MB")


def _starting(pattern: bytes) -> Callable[[bytes], bool]:
    return lambda head: re.match(pattern, head) is not None


FORMATS = [
    ArrayFormat("npy", "NumPy", _starting(rb"\x93NUMPY"), _npy),
    ArrayFormat("npz", "NumPy", recognises_npz, _npz),
    ArrayFormat("hdf5", "HDF5", _recognises_hdf5, _hdf5),
    ArrayFormat("mat", "MATLAB", _starting(rb"MATLAB 5"), matlab_arrays),
]
CSV_FORMAT = ArrayFormat("csv", "CSV of numbers", recognises_csv, csv_arrays)
