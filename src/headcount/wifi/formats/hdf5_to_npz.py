"""A program that turns HDF5 on standard input into a NumPy archive on standard output.

It runs in a process of its own, since a damaged file can crash the HDF5 library. Its argument is
the limit in MB. It imports nothing of Headcount, so that it starts quickly.
"""

import sys
from io import BytesIO
from typing import Any

import h5py
import numpy as np


def arrays_in(content: bytes, limit_mb: int) -> dict[str, Any]:
    """Returns a file's datasets by their paths, and the attributes of its root."""
    datasets: dict[str, Any] = {}

    def visit(name: str, item: Any) -> None:
        # The values of the other kinds lie in files that the user did not name.
        is_array = isinstance(item, h5py.Dataset) and item.shape is not None
        if is_array and not (item.external or item.is_virtual or item.dtype.hasobject):
            datasets[name] = item

    with h5py.File(BytesIO(content)) as file:
        file.visititems(visit)
        if sum(dataset.nbytes for dataset in datasets.values()) > limit_mb * 2**20:
            raise ValueError(f"its arrays are past the limit of {limit_mb:,} MB")
        arrays = {name: np.asarray(value) for name, value in file.attrs.items()}
        arrays |= {name: _as_complex(np.asarray(each[()])) for name, each in datasets.items()}
    is_reversed = content.startswith(b"MATLAB")
    return {
        name: (each.T if is_reversed else each).view(each.dtype.str)
        for name, each in arrays.items()
        if each.dtype.kind in "biufcU"
    }


def _as_complex(values: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    is_pair = values.dtype.names == ("real", "imag")
    return values["real"] + 1j * values["imag"] if is_pair else values


if __name__ == "__main__":
    found = arrays_in(sys.stdin.buffer.read(), int(sys.argv[1]))
    # With its ending, no name can be taken for one of the function's own arguments.
    np.savez(archive := BytesIO(), **{f"{name}.h5": each for name, each in found.items()})
    sys.stdout.buffer.write(archive.getbuffer())
