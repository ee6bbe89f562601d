"""From what the user named to the files to count."""

import os
from collections.abc import Iterator
from pathlib import Path

from headcount.core.errors import HeadcountError
from headcount.core.files import reading
from headcount.core.model import looks_like_model
from headcount.wifi.formats import HEAD_BYTES, is_capture


def kind_of(path: Path) -> str | None:
    """From the file's content, never its name."""
    with reading(path) as file:
        head = file.read(HEAD_BYTES)
    if looks_like_model(head):
        return "model"
    return "capture" if is_capture(head) else None


def files_in(source: Path, kind: str) -> list[Path]:
    """A file itself, or each file of `kind` in and below a folder, in order of name."""
    if not os.path.isdir(source):  # noqa: PTH112  (unlike Path's, it takes any text)
        return [source]
    files = [path for path in _walk(source) if _may_be(path, kind)]
    if not files:
        raise HeadcountError(f"{source} is a folder with no {kind} in it. Check the path.")
    return files


def _walk(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise HeadcountError(f"{error.filename} cannot be read: {error.strerror}.") from error

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _may_be(path: Path, kind: str) -> bool:
    if not path.is_file() or path.stat().st_size == 0:
        return False
    try:
        return kind_of(path) == kind
    except HeadcountError:  # unreadable: keep it, so that the user hears of it
        return True
