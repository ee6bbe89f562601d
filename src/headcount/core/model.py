"""A model file is one zip archive of JSON and plain arrays. It holds no code."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from headcount.core.arrays import Arrays
from headcount.core.errors import HeadcountError
from headcount.core.files import PathLike, open_input, replacing

# Raise this when older releases could no longer read a new file. They then ask for an upgrade.
FORMAT_VERSION = 1
# The limit on a model, both packed and unpacked, so that a small archive cannot fill the memory.
LIMIT_MB = 256
CARD = "card.json"


@dataclass(frozen=True, eq=False)
class Model:
    """Holds what a method learnt. `card` says from which data, and how it did on held-out data."""

    card: Mapping[str, Any]
    _arrays: Arrays = field(repr=False)

    @property
    def method(self) -> str:
        """The name of the method that made the model, and that runs it."""
        return str(self.card["method"])

    def save(self, path: PathLike) -> None:
        """Writes the model, replacing an existing file only once the new one is complete."""
        members = {CARD: json.dumps(dict(self.card), indent=2, allow_nan=False).encode()}
        for name, array in sorted(self._arrays.items()):
            np.save(buffer := BytesIO(), array, allow_pickle=False)
            members[f"{name}.npy"] = buffer.getvalue()
        with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
            for name, content in members.items():
                # ZipInfo's fixed date makes equal models equal files.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def new_model(method: str, arrays: Arrays, **card: Any) -> Model:
    """Returns a model that can be saved, for a method's `train` to give.

    Args:
        method: The method's name.
        arrays: What it learnt, as NumPy arrays of numbers by name.
        card: Facts about the model that JSON can hold, such as its `data` and `held_out` figures.

    Example:
        >>> from headcount.extend import new_model
        >>> new_model("lamps", {"threshold": numpy.array(200)}, data={"photos": 9}).card["data"]
        {'photos': 9}
    """
    as_stored = json.loads(json.dumps({"method": method, "format_version": FORMAT_VERSION} | card))
    return Model(as_stored, arrays)


def arrays_of(model: Model) -> Arrays:
    """Returns what a model learnt. Only its own method may rely on what the arrays mean.

    Args:
        model: The model that `start` or `check` was given.

    Example:
        >>> from headcount.extend import arrays_of, new_model
        >>> arrays_of(new_model("lamps", {"threshold": numpy.array(200)}))
        {'threshold': array(200)}
    """
    return model._arrays


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Returns the arrays whose names start with `prefix`, with it taken off."""
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}


def check_shapes(arrays: Arrays, shapes: Mapping[str, str], **lengths: int) -> None:
    """Raises ValueError unless each array has its named axes, such as "states features"."""
    for name, axes in shapes.items():
        array = arrays[name]
        for axis, length in zip(axes.split(), array.shape, strict=True):
            if lengths.setdefault(axis, length) != length:
                raise ValueError(f"{name} has {length} {axis}, not {lengths[axis]}")
        if array.dtype.kind not in "fiub" or not np.isfinite(array).all():
            raise ValueError(f"{name} is not all numbers")


def looks_like_model(head: bytes) -> bool:
    """Tells whether a file starts as a zip archive, as a model does, but not as NumPy's do."""
    first_name = head[30 : 30 + int.from_bytes(head[26:28], "little")]
    return head.startswith(b"PK\x03\x04") and not first_name.endswith(b".npy")


def read_model(path: Path) -> Model:
    """Reads a model file, without checking that its arrays suit its method."""
    foreign = f"{path} is not a Headcount model. Make one with: headcount train"
    with open_input(path, limit_mb=LIMIT_MB) as file:
        if not looks_like_model(file.read(4)):
            raise HeadcountError(foreign)
        try:
            with zipfile.ZipFile(file) as archive:
                if CARD not in archive.namelist():
                    raise HeadcountError(foreign)
                if sum(member.file_size for member in archive.infolist()) > LIMIT_MB * 2**20:
                    raise HeadcountError(f"{path} unpacks past the limit of {LIMIT_MB} MB.")
                card = json.loads(archive.read(CARD))
                _check_version(path, card)
                return Model(card, _read_arrays(archive))
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
            *(KeyError, TypeError, ValueError, MemoryError),
        ) as error:
            raise damaged(path, error) from error


@cache
def shipped_model(path: Path) -> Model:
    """Reads one of the package's own models, once, since it cannot change during a run."""
    return read_model(path)


def damaged(path: Path, cause: Exception) -> HeadcountError:
    """Returns the error for a model that cannot be read whole."""
    return HeadcountError(
        f"{path} is a model that is cut short or damaged ({cause}). Copy or train it again."
    )


def _check_version(path: Path, card: Mapping[str, Any]) -> None:
    """Refuses a card that is of a newer format, or that names no method."""
    if card["format_version"] > FORMAT_VERSION:
        raise HeadcountError(
            f"{path} has model format version {card['format_version']}, which is newer than "
            f"version {FORMAT_VERSION}, the last that this Headcount reads. Upgrade Headcount."
        )
    if not isinstance(card["method"], str):
        raise TypeError("its method is not a name")


def _read_arrays(archive: zipfile.ZipFile) -> Arrays:
    """Returns an archive's arrays by name, and refuses any that needs pickle."""
    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            array = np.lib.format.read_array(BytesIO(archive.read(name)), allow_pickle=False)
            arrays[name.removesuffix(".npy")] = array
    return arrays
