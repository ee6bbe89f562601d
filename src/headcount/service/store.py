"""This module keeps a site's history in SQLite. It holds numbers and names, never a picture."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import astuple
from pathlib import Path
from typing import Any

from headcount.core.errors import HeadcountError
from headcount.service.alerts import Alert
from headcount.service.clock import iso_time

# This is "HCNT" in ASCII. It marks a database as ours, so that no other program's is written to.
APPLICATION_ID = 0x48434E54
# Raise this when older releases could no longer use the database. They then refuse it.
SCHEMA_VERSION = 1
# Readings are summarised by the minute, 5 minutes, hour and day, so that a long chart reads little.
STEPS_S = (60, 300, 3600, 86_400)
# Old readings are deleted this many at a time, so that no write waits long.
PRUNED_AT_ONCE = 2000
SCHEMA = f"""
BEGIN;
CREATE TABLE readings (
    zone TEXT, time_ms INTEGER, count INTEGER, low INTEGER, high INTEGER, flags TEXT,
    people_per_m2 REAL, grade TEXT, PRIMARY KEY (zone, time_ms)
) WITHOUT ROWID;
CREATE TABLE summaries (
    zone TEXT, step_s INTEGER, start_s INTEGER, readings INTEGER, total INTEGER, low INTEGER,
    high INTEGER, most INTEGER, PRIMARY KEY (zone, step_s, start_s)
) WITHOUT ROWID;
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY, zone TEXT, kind TEXT, sensor TEXT, message TEXT, opened_s REAL,
    closed_s REAL
);
CREATE TABLE notes (name TEXT PRIMARY KEY, json TEXT);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""
_SUMMARISE = """
INSERT INTO summaries VALUES (:name, :step_s, :start_s, 1, :count, :low, :high, :count)
ON CONFLICT DO UPDATE SET readings = readings + 1, total = total + :count, low = min(low, :low),
    high = max(high, :high), most = max(most, :count)
"""


class Store:
    """Reads and writes the database. One thread writes, and any may read by its own connection."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._writer = sqlite3.connect(path, timeout=1, check_same_thread=False)
        except sqlite3.Error as error:
            raise HeadcountError(f"{path} cannot be opened: {error}. Check its folder.") from error
        try:
            self._prepare()
        except sqlite3.Error as error:
            self._writer.close()
            raise HeadcountError(f"{path} cannot be used as a site's database: {error}.") from error

    def write(
        self,
        readings: Sequence[Mapping[str, Any]],
        alerts: Sequence[Alert],
        notes: Mapping[str, Any],
    ) -> None:
        """Stores readings with their summaries, alerts and notes, in one transaction.

        Raises sqlite3.Error, in which case nothing was stored.
        """
        with self._writer as database:
            for zone in readings:
                row = {
                    **zone,
                    "time_ms": round(1000 * zone["time_s"]),
                    "flags": " ".join(zone["flags"]),
                }
                database.execute(
                    "INSERT OR IGNORE INTO readings VALUES "
                    "(:name, :time_ms, :count, :low, :high, :flags, :people_per_m2, :grade)",
                    row,
                )
                for step_s in STEPS_S if row["count"] is not None else ():
                    start_s = int(row["time_s"] // step_s) * step_s
                    database.execute(_SUMMARISE, row | {"step_s": step_s, "start_s": start_s})
            database.executemany(
                "REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?)", map(astuple, alerts)
            )
            rows = [(name, json.dumps(note)) for name, note in notes.items()]
            database.executemany("REPLACE INTO notes VALUES (?, ?)", rows)

    def prune(self, zone: str, before_s: float) -> None:
        """Deletes some of a zone's readings from before a Unix time. Their summaries stay."""
        with self._writer as database:
            database.execute(
                "DELETE FROM readings WHERE zone = :zone AND time_ms IN (SELECT time_ms FROM "
                "readings WHERE zone = :zone AND time_ms < :ms ORDER BY time_ms LIMIT :most)",
                {"zone": zone, "ms": 1000 * before_s, "most": PRUNED_AT_ONCE},
            )

    def readings(
        self, zone: str, since_s: float, until_s: float, limit: int
    ) -> list[dict[str, Any]]:
        """Returns a zone's readings between two Unix times, both included, oldest first."""
        rows = self._rows(
            "SELECT time_ms, count, low, high, flags, people_per_m2, grade FROM readings "
            "WHERE zone = ? AND time_ms BETWEEN ? AND ? ORDER BY time_ms LIMIT ?",
            *(zone, round(1000 * since_s), round(1000 * until_s), limit),
        )
        return [
            _history_row(ms / 1000, count, low, high)
            | {"flags": flags.split(), "people_per_m2": density, "grade": grade}
            for ms, count, low, high, flags, density, grade in rows
        ]

    def summaries(
        self, zone: str, since_s: float, until_s: float, limit: int, *, step_s: int
    ) -> list[dict[str, Any]]:
        """Returns a zone's summaries of `step_s` that start between two Unix times, oldest first.

        Each has the mean count, the lowest low, the highest high, and in `most` the highest count.
        """
        rows = self._rows(
            "SELECT start_s, round(1.0 * total / readings, 2), low, high, most FROM summaries "
            "WHERE zone = ? AND step_s = ? AND start_s BETWEEN ? AND ? ORDER BY start_s LIMIT ?",
            *(zone, step_s, since_s, until_s, limit),
        )
        return [_history_row(*row) | {"most": most} for *row, most in rows]

    def alerts(self, *, before_id: int, limit: int, only_open: bool = False) -> list[Alert]:
        """Returns the alerts with ids below `before_id`, newest first. A `limit` of -1 is none."""
        rows = self._rows(
            "SELECT * FROM alerts WHERE id < ? AND (NOT ? OR closed_s IS NULL) "
            "ORDER BY id DESC LIMIT ?",
            *(before_id, only_open, limit),
        )
        return [Alert(*row) for row in rows]

    def note(self, name: str) -> Any:
        """Returns the value that was stored under a name, such as a line's totals, or None."""
        rows = self._rows("SELECT json FROM notes WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def close(self) -> None:
        self._writer.close()

    def _prepare(self) -> None:
        """Refuses a foreign or newer database, and makes the tables in an empty one."""
        [(owner, version, tables)] = self._writer.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if tables and owner != APPLICATION_ID:
            raise sqlite3.DatabaseError("it belongs to another program")
        if version > SCHEMA_VERSION:
            raise sqlite3.DatabaseError(f"its schema, version {version}, needs a newer Headcount")
        self._writer.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        if not tables:
            self._writer.executescript(SCHEMA)

    def _rows(self, query: str, *values: object) -> list[Any]:
        """Returns a query's rows, through a new connection so that any thread may ask."""
        with closing(sqlite3.connect(self._path)) as database:
            return database.execute(query, values).fetchall()


def _history_row(
    time_s: float, count: float | None, low: int | None, high: int | None
) -> dict[str, Any]:
    """Returns the fields that readings and summaries share."""
    return {
        "time_s": time_s,
        "taken_at": iso_time(time_s),
        "count": count,
        "low": low,
        "high": high,
    }
