"""This module opens and replaces files, with failures that a user can read."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from headcount.core.errors import HeadcountError

PathLike: TypeAlias = str | os.PathLike[str]

# A file's kind and format are told from this much of its start, and never from its name.
HEAD_BYTES = 2**17


@contextmanager
def open_input(path: Path, *, limit_mb: int | None = None) -> Iterator[BinaryIO]:
    """Opens a file that exists, holds something, and is within `limit_mb`."""
    try:
        if not path.exists():
            raise HeadcountError(f"{path} does not exist. Check the path.")
        if not path.is_file():
            kind = "a folder" if path.is_dir() else "a pipe or a device"
            raise HeadcountError(f"{path} is {kind}. Give a file.")
        size = path.stat().st_size
        if size == 0:
            raise HeadcountError(f"{path} is empty (0 bytes). Record, save or copy it again.")
        if limit_mb is not None and size > limit_mb * 2**20:
            raise HeadcountError(
                f"{path} has {size / 2**20:,.0f} MB, past the limit of {limit_mb:,} MB here."
            )
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise HeadcountError(f"{path} cannot be read: {error.strerror or error}.") from error


def head_of(path: Path) -> bytes:
    """Returns enough of a file's start to tell what it is."""
    with open_input(path) as file:
        return file.read(HEAD_BYTES)


def check_writable(path: Path, *, inputs: Iterable[Path] = ()) -> None:
    """Refuses, before any long work, an output that cannot be written or is one of `inputs`."""
    if path.is_dir():
        raise HeadcountError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise HeadcountError(f"{path} cannot be written: there is no folder {path.parent}.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise HeadcountError(f"{path} is also an input. Give another name for the output.")


@contextmanager
def replacing(path: Path, *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yields a temporary file that replaces `path` at the end, so a failure leaves the old one.

    From its first byte it has no more permissions than `mode`.
    """
    check_writable(path)
    if path.exists() and not path.is_file():
        raise HeadcountError(f"{path} is a pipe or a device. Give the name of a file to write.")
    target = path.resolve()
    partial = target.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except BrokenPipeError:  # about standard output, not about this file
        raise
    except OSError as error:
        raise HeadcountError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        if partial.exists():
            partial.unlink()
