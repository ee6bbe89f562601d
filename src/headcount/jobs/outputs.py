"""The checks on an output's name, before any long work and before anything is replaced."""

import codecs
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypeAlias

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import check_writable, head_of
from headcount.jobs.inputs import kind_of

Kind: TypeAlias = Literal[
    "picture",
    "video",
    "capture",
    "file of arrays",
    "model",
    "web page",
    "table",
    "database",
    "binary file",
]


def check_output(path: Path, kind: Kind, *, inputs: Iterable[Path] = ()) -> None:
    """Refuses an output that cannot be written, is an input, or would replace another kind of file.

    The last is what happens when its name is forgotten before a list of inputs.
    """
    check_writable(path, inputs=inputs)
    if path.is_file() and path.stat().st_size and (found := _kind_of_existing(path)) != kind:
        raise HeadcountError(
            f"{path} is a {found}, and is not replaced by a {kind}. "
            "Give the output a name of its own."
        )


def check_apart(outputs: Iterable[Path | None]) -> None:
    """Refuses two outputs that are one file, however each is spelt."""
    taken = set()
    for output in filter(None, outputs):
        if (real := os.path.normcase(output.resolve())) in taken:
            raise UsageError(f"{output} is named for two outputs. Give each a file of its own.")
        taken.add(real)


def _kind_of_existing(path: Path) -> Kind:
    head, kind = head_of(path), kind_of(path)
    if kind == "capture":
        from headcount.wifi.formats import is_of_arrays

        return "file of arrays" if is_of_arrays(head) else "capture"
    if kind == "photo" or head.startswith(b"%PDF") or b"<svg" in head[:400]:
        return "picture"
    if kind == "video" or kind == "model":
        return "video" if kind == "video" else "model"
    if head.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return "web page"
    if head.startswith(b"SQLite format 3"):
        return "database"
    is_wide_text = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "binary file" if b"\0" in head[:1024] and not is_wide_text else "table"
