"""CSI as it is published: named arrays in NumPy's, MATLAB's or HDF5's files. None is unpickled."""

import math
import re
import zipfile
from collections.abc import Callable
from io import BytesIO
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
    import h5py  # It is slow to import.

    datasets: dict[str, Any] = {}

    def visit(name: str, item: Any) -> None:
        # The values of the other kinds lie in files that the user did not name.
        is_array = isinstance(item, h5py.Dataset) and item.shape is not None
        if is_array and not (item.external or item.is_virtual or item.dtype.hasobject):
            datasets[name] = item

    with h5py.File(BytesIO(content)) as file:
        file.visititems(visit)
        _check_size(sum(dataset.nbytes for dataset in datasets.values()))
        arrays = {name: np.asarray(value) for name, value in file.attrs.items()}
        arrays |= {name: _as_complex(np.asarray(each[()])) for name, each in datasets.items()}
    # MATLAB writes its axes in reverse.
    return (
        {name: each.T for name, each in arrays.items()} if content.startswith(b"MATLAB") else arrays
    )


def _as_complex(values: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    is_pair = values.dtype.names == ("real", "imag")
    return values["real"] + 1j * values["imag"] if is_pair else values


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
