"""This module turns what a user gave into the sources that a method reads."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from PIL import Image

from headcount.camera.kinds import DRAWING_MARK, picture_kind
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike, head_of
from headcount.core.model import looks_like_model
from headcount.core.sources import InMemory, Source, as_input

if TYPE_CHECKING:
    from headcount.wifi.capture import Capture

OneSource: TypeAlias = "PathLike | np.ndarray[Any, Any] | Image.Image | Capture"
Sources: TypeAlias = "OneSource | Iterable[OneSource]"

# Our drawings carry their mark in a JPEG comment, which comes just after the file's first header.
DRAWING_MARK_WITHIN_BYTES = 100

log = logging.getLogger(__name__)


def check_every_s(every_s: float) -> None:
    """Refuses a time between frames, in seconds, that is negative or not finite."""
    if not 0 <= every_s < math.inf:
        raise UsageError(f"The time between frames must be 0 s or more, not {every_s}.")


def as_sources(*given: Sources) -> list[Source]:
    """Returns paths, addresses, pictures and captures, alone or in lists, as sources."""
    listed = [each for part in given for each in (part if _is_a_list(part) else [part])]  # type: ignore[union-attr]
    named: Counter[str] = Counter()
    return [as_source(each, named) for each in listed]


def as_source(given: object, named: Counter[str]) -> Source:
    """Returns one source. Those in memory are named after their type, and counted in `named`."""
    if isinstance(given, str | os.PathLike):
        return as_input(given)
    if isinstance(given, np.ndarray | Image.Image):
        name, kind = "array" if isinstance(given, np.ndarray) else "image", "photo"
    else:
        from headcount.wifi.capture import Capture

        if not isinstance(given, Capture):
            raise UsageError(
                "Give a path, a live address, an RGB array, a PIL image or a Capture, "
                f"not a {type(given).__name__}."
            )
        name = kind = "capture"
    named[name] += 1
    return InMemory(name if named[name] == 1 else f"{name}-{named[name]}", kind, given)


def _is_a_list(given: object) -> bool:
    """Tells whether something holds several sources. Text and arrays are single ones."""
    return isinstance(given, Iterable) and not isinstance(given, str | bytes | np.ndarray)


def kind_of(path: Source) -> str | None:
    """Returns photo, video, capture, model or None, from a file's content and never its name."""
    if not isinstance(path, Path):
        return path.kind
    head = head_of(path)
    if looks_like_model(head):
        return "model"
    if kind := picture_kind(path):
        return kind
    from headcount.wifi.formats import is_capture  # Numba is slow to import

    return "capture" if is_capture(head) else None


def files_in(source: Path, kinds: Sequence[str]) -> list[Path]:
    """Returns a file itself, or the files of those kinds in and below a folder, sorted by name."""
    if not os.path.isdir(source):  # noqa: PTH112  (unlike Path's, it takes any text)
        return [source]
    files = [path for path in walk(source) if _may_be_of_kind(path, kinds)]
    if not files:
        raise HeadcountError(f"{source} is a folder with no {' or '.join(kinds)} in it.")
    return files


def walk(folder: Path) -> Iterator[Path]:
    """Yields the files in and below a folder, in order of name, and passes over hidden ones."""

    def fail(error: OSError) -> None:
        raise HeadcountError(f"{error.filename} cannot be read: {error.strerror}.") from error

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def is_drawing(path: Path) -> bool:
    """Tells whether a file is a picture that Headcount drew, and so is not an input."""
    return DRAWING_MARK in head_of(path)[:DRAWING_MARK_WITHIN_BYTES]


def _may_be_of_kind(path: Path, kinds: Sequence[str]) -> bool:
    """Tells whether a file that was found in a folder should be read as one of `kinds`."""
    if not path.is_file():
        return False
    if path.stat().st_size == 0:
        import mimetypes  # Only an empty file needs it, so no other run pays for it.

        if (mimetypes.guess_type(path.name)[0] or "").startswith(("image/", "video/")):
            log.warning("%s is empty (0 bytes), so it is passed over.", path)
        return False
    try:
        return kind_of(path) in kinds and not is_drawing(path)
    except HeadcountError:  # unreadable: keep it, so that the user hears of it
        return True
