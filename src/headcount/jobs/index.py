"""`search` keeps an index of a folder's photos in the user's cache: only numbers and words."""

import hashlib
import json
import logging
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import platformdirs

from headcount.core.progress import progress

# Entries are saved in batches of this many, so an interrupted search loses little.
COMMIT_EVERY = 20


log = logging.getLogger(__name__)


def indexed(
    folder: Path, files: Iterable[Path], version: str, entry_of: Callable[[Path], Any]
) -> dict[Path, Any]:
    """Returns each file's entry, calling `entry_of` only for new and changed files.

    An entry must be something that JSON can hold. Each `version` has an index of its own.
    """
    key = hashlib.sha256(os.fsencode(folder.resolve()) + version.encode()).hexdigest()[:32]
    path = platformdirs.user_cache_path("headcount") / f"search-{key}.db"
    known = _stored(path)
    stamps = {file: _stamp(folder, file) for file in files}
    fresh: list[tuple[bytes, bytes]] = []
    for file in progress([file for file in stamps if stamps[file] not in known], "Indexing"):
        known[stamps[file]] = entry_of(file)
        fresh.append((stamps[file], zlib.compress(json.dumps(known[stamps[file]]).encode())))
        if len(fresh) == COMMIT_EVERY:
            _change(path, "REPLACE INTO entries VALUES (?, ?)", fresh)
            fresh = []
    _change(path, "REPLACE INTO entries VALUES (?, ?)", fresh)
    gone = [(stamp,) for stamp in known.keys() - stamps.values()]
    _change(path, "DELETE FROM entries WHERE stamp = ?", gone)
    return {file: known[stamp] for file, stamp in stamps.items()}


def _stamp(folder: Path, file: Path) -> bytes:
    """Returns a key that changes whenever the file's name, size or times do."""
    stat = file.stat()
    return os.fsencode(
        f"{file.relative_to(folder)} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    )


def _stored(path: Path) -> dict[bytes, Any]:
    """Returns the saved entries by stamp. A damaged index is thrown away.

    Compression adds a checksum, so that damage is seen.
    """
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as database:
            rows = database.execute("SELECT stamp, entry FROM entries")
            return {stamp: json.loads(zlib.decompress(entry)) for stamp, entry in rows}
    except (sqlite3.Error, zlib.error, TypeError, ValueError):
        with suppress(OSError):
            path.unlink()
        return {}


def _change(path: Path, statement: str, rows: list[Any]) -> None:
    """Runs an SQL statement for each row, and only warns if the index cannot be written."""
    if not rows:
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS entries (stamp PRIMARY KEY, entry)")
            database.executemany(statement, rows)
    except (OSError, sqlite3.Error) as error:
        log.warning(
            "The index in %s cannot be saved (%s), so searches stay slow.", path.parent, error
        )
