"""The database's tables, and the migration from each older version."""

import sqlite3
from collections.abc import Mapping

import numpy as np

from headcount.service.history import packs
from headcount.service.history.packs import DAY_MS, SLOTS, Facts, Kind
from headcount.service.history.slots import slots_of_spans

# This is "HCNT" in ASCII. It marks a database as ours, so that no other program's is written to.
APPLICATION_ID = 0x48434E54

# Raise this when older releases could no longer use the database. They then refuse it.
SCHEMA_VERSION = 2

VERSION_1 = f"""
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
PRAGMA application_id = {APPLICATION_ID}
"""

# A fact stands in the table of its kind for about an hour, and then moves to its day's pack.
VERSION_2 = """
ALTER TABLE readings ADD COLUMN occupied INTEGER;
ALTER TABLE alerts ADD COLUMN peak REAL;
ALTER TABLE alerts ADD COLUMN acknowledged_s REAL;
CREATE TABLE outbox (receiver TEXT, json TEXT, UNIQUE (receiver, json));
CREATE TABLE crossings (zone TEXT, time_ms INTEGER, direction INTEGER, line INTEGER, sensor TEXT);
CREATE INDEX crossings_by_time ON crossings (zone, time_ms);
CREATE TABLE visits (zone TEXT, time_ms INTEGER, stay_s REAL, sensor TEXT);
CREATE INDEX visits_by_time ON visits (zone, time_ms);
CREATE TABLE cells (
    zone TEXT, time_ms INTEGER, cell INTEGER, person_s REAL, sensor TEXT,
    PRIMARY KEY (zone, time_ms, sensor, cell)
) WITHOUT ROWID;
CREATE TABLE heard (
    sensor TEXT, start_ms INTEGER, end_ms INTEGER, PRIMARY KEY (sensor, start_ms)
) WITHOUT ROWID;
CREATE TABLE packs (zone TEXT, kind TEXT, day INTEGER, length INTEGER, texts TEXT, data BLOB);
CREATE INDEX packs_by_day ON packs (zone, kind, day)
"""


def version_of(database: sqlite3.Connection) -> int:
    """Returns the schema's version, which is 0 if it is empty. Refuses a foreign or newer one."""
    [(owner, version, tables)] = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    )
    if tables and owner != APPLICATION_ID:
        raise sqlite3.DatabaseError("it belongs to another program")
    if version > SCHEMA_VERSION:
        raise sqlite3.DatabaseError(f"its schema, version {version}, needs a newer Headcount")
    return int(version) if tables else 0


def migrate(database: sqlite3.Connection, capacities: Mapping[str, int | None]) -> None:
    """Brings a database to the present version in one transaction, so a kill changes nothing."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        if (version := version_of(database)) == SCHEMA_VERSION:
            return
        for statement in ";".join((VERSION_1, VERSION_2)[version:]).split(";"):
            database.execute(statement)
        for (zone,) in database.execute("SELECT DISTINCT zone FROM summaries").fetchall():
            slots = _slots_of_dropped_readings(database, zone, capacities.get(zone))
            add_to_packs(database, SLOTS, zone, slots)
        database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


def add_to_packs(database: sqlite3.Connection, kind: Kind, zone: str, facts: Facts) -> None:
    """Adds facts to the packs of their days, within the caller's transaction."""
    days = facts["time_ms"] // DAY_MS
    for day in np.unique(days).tolist():
        parts = [take_packs(database, kind, zone, day), packs.chosen(facts, days == day)]
        row = zone, kind.name, day, *packs.packed(kind, day, packs.joined(parts))
        database.execute("INSERT INTO packs VALUES (?, ?, ?, ?, ?, ?)", row)


def take_packs(database: sqlite3.Connection, kind: Kind, zone: str, day: int) -> Facts:
    """Deletes a day's packs, and returns their facts."""
    where, key = "FROM packs WHERE zone = ? AND kind = ? AND day = ?", (zone, kind.name, day)
    stored = database.execute(f"SELECT day, length, texts, data {where}", key).fetchall()
    database.execute(f"DELETE {where}", key)
    return packs.unpacked(kind, stored)


def _slots_of_dropped_readings(
    database: sqlite3.Connection, zone: str, capacity: int | None
) -> Facts:
    """Returns slots for the time of which version 1 kept only each minute's mean and peak."""
    minutes = database.execute(
        "SELECT 1000 * start_s, 1.0 * total / readings, most FROM summaries "
        "WHERE zone = :zone AND step_s = 60 AND 1000 * (start_s + 60) <= "
        "coalesce((SELECT min(time_ms) FROM readings WHERE zone = :zone), 9e18)",
        {"zone": zone},
    ).fetchall()
    starts_ms, means, peaks = np.reshape(minutes, (-1, 3)).T
    # Each peak is a span of no length.
    return slots_of_spans(
        np.tile(starts_ms.astype(np.int64), 2),
        np.repeat([60.0, 0.0], len(minutes)),
        np.r_[means, peaks],
        np.full(2 * len(minutes), np.nan),
        capacity,
    )
