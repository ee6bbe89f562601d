"""`convert`: any capture as arrays, with its times and all else that is known of it."""

import re
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from headcount.core.arrays import Arrays
from headcount.core.errors import UsageError
from headcount.core.files import replacing
from headcount.jobs.outputs import check_output
from headcount.wifi.capture import Capture
from headcount.wifi.sources import read

# These are stored wherever the radio gives them.
FACTS = ("subcarriers", "data_indices", "carrier_hz", "channel", "transmitter", "epoch_s")


def convert(source: Path, out: Path, **choices: Any) -> dict[str, Any]:
    """Writes a capture in the format that `out` ends in. `choices` are those of `wifi.read`."""

    if (write := WRITERS.get(out.suffix.lower())) is None:
        raise UsageError(f"{out} must end in one of: {', '.join(WRITERS)}.")
    check_output(out, "file of arrays", inputs=[source])
    capture = read(source, **choices)
    with replacing(out) as file:
        write(file, _arrays_of(capture))
    return {"file": str(out), "shape": list(capture.csi.shape), "duration_s": capture.duration_s}


def _arrays_of(capture: Capture) -> Arrays:
    values = {name: getattr(capture, name) for name in ("csi", "time_s", "rssi_dbm", *FACTS)}
    values["simulated"] = int(capture.simulated)
    return {name: np.asarray(value) for name, value in values.items() if value is not None}


def _write_npz(file: BinaryIO, arrays: Arrays) -> None:
    # Written straight to a disk that fills, an older NumPy's archive prints a traceback.
    np.savez_compressed(archive := BytesIO(), **arrays)  # type: ignore[arg-type]
    file.write(archive.getbuffer())


def _write_mat(file: BinaryIO, arrays: Arrays) -> None:
    from scipy.io import savemat  # It is slow to import.

    savemat(file, arrays, do_compression=True)


def _write_csv(file: BinaryIO, arrays: Arrays) -> None:
    """Writes a row for each packet, under a line of `# name = values` for each other fact."""
    csi = arrays["csi"]
    columns = {name: arrays[name] for name in ("time_s", "rssi_dbm") if name in arrays}
    notes = {name: each for name, each in arrays.items() if name not in ("csi", *columns)}
    for name, value in (notes | {"shape": np.array(csi.shape[1:])}).items():
        # A name from another tool's file must not open a cell of its own in a spreadsheet.
        text = re.sub(r"[^\w .:+-]", "_", " ".join(map(str, value.ravel().tolist())))
        file.write(f"# {name} = {text}\n".encode())
    places = np.ndindex(csi.shape[1:])
    header = [*columns, *(f"{part}_{r}_{t}_{s}" for r, t, s in places for part in ("re", "im"))]
    parts = np.ascontiguousarray(csi, np.complex64).reshape(len(csi), -1).view(np.float32)
    formats = ["%.6f"] + ["%.9g"] * (len(header) - 1)
    table = np.column_stack([*columns.values(), parts])
    np.savetxt(file, table, formats, ",", header=",".join(header), comments="")


WRITERS: dict[str, Callable[[BinaryIO, Arrays], None]] = {
    ".npz": _write_npz,
    ".mat": _write_mat,
    ".csv": _write_csv,
}
