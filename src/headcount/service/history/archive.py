"""Reading a site's history. Any thread or process may, while the site writes."""

import json
import math
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from headcount.core.arrays import Floats
from headcount.service.alerts import Alert
from headcount.service.clock import iso_time
from headcount.service.history import packs
from headcount.service.history.packs import DAY_MS, READINGS, SLOTS, Facts, Kind
from headcount.service.history.slots import LONGEST_HOLD_MS, every_slot, slots_of


def advice_on(error: sqlite3.Error) -> str:
    """Returns what went wrong with the database and, if it is damaged or gone, what to do."""
    if "unable to open" in str(error):
        return "the database was deleted or replaced. Restore a backup if you have one, and restart"
    if "malformed" in str(error) or "not a database" in str(error):
        return (
            f"the database is damaged ({error}). Stop the site, move the file away, and restore a "
            "backup, or save what is left with sqlite3's .recover"
        )
    return str(error)


class Archive:
    """Answers each question through a new connection. Any of them may raise sqlite3.Error.

    `capacities` are the zones' own, by which the time over capacity is summed.
    """

    def __init__(self, path: Path, capacities: Mapping[str, int | None] | None = None) -> None:
        self.path, self.capacities = path, capacities or {}

    def facts(self, kind: Kind, zone: str, start_s: float, end_s: float) -> Facts:
        """Returns a zone's facts from one Unix time up to another, oldest first."""
        with self._snapshot() as database:
            return _facts(database, kind, zone, round(1000 * start_s), round(1000 * end_s))

    def slots(self, zone: str, start_s: int, end_s: int) -> Facts:
        """Returns the sums for each slot from one Unix time up to another."""
        start_ms, end_ms = 1000 * start_s, 1000 * end_s
        with self._snapshot() as database:
            parts = [_packed(database, SLOTS, zone, start_ms, end_ms)]
            around_ms = start_ms - LONGEST_HOLD_MS, end_ms + LONGEST_HOLD_MS
            recent = unpacked_facts(database, READINGS.without_texts(), zone, *around_ms)
        parts.append(slots_of(recent, self.capacities.get(zone)))
        return every_slot(_between(packs.joined(parts), start_ms, end_ms), start_s, end_s)

    def heard_s(self, sensor: str) -> Floats:
        """Returns the Unix times between which a sensor was heard, as (spans, 2)."""
        query = "SELECT start_ms, end_ms FROM heard WHERE sensor = ? ORDER BY start_ms"
        return np.reshape(self._rows(query, sensor), (-1, 2)) / 1000

    def readings(
        self, zone: str, since_s: float, until_s: float, limit: int
    ) -> list[dict[str, Any]]:
        """Returns a zone's readings between two Unix times, both included, oldest first."""
        between_ms = round(1000 * since_s), round(1000 * until_s) + 1
        with self._snapshot() as database:
            facts = _facts(database, READINGS, zone, *between_ms, limit)
        rows = zip(*(facts[name][:limit].tolist() for name in READINGS.columns), strict=True)
        return [
            _history_row(ms / 1000, _rounded(count), _rounded(low), _rounded(high))
            | {"flags": flags.split(), "people_per_m2": _rounded(density, 3), "grade": grade}
            for ms, count, _, low, high, density, flags, grade in rows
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

    def summarised_span_s(
        self, zone: str, since_s: float, until_s: float, *, step_s: int
    ) -> tuple[int, int] | None:
        """Returns the start of the first of `summaries` and the end of the last, if it has any."""
        [(start_s, end_s)] = self._rows(
            "SELECT min(start_s), max(start_s + step_s) FROM summaries "
            "WHERE zone = ? AND step_s = ? AND start_s BETWEEN ? AND ?",
            *(zone, step_s, since_s, until_s),
        )
        return None if start_s is None else (start_s, end_s)

    def summaries_between(self, zone: str, edges_s: Sequence[int]) -> list[dict[str, Any]]:
        """Returns a summary for each step between Unix times, such as local midnights."""
        step_s = 300 if any(edge_s % 3600 for edge_s in edges_s) else 3600
        query = (
            "SELECT ?3, round(1.0 * sum(total) / sum(readings), 2), min(low), max(high), max(most) "
            "FROM summaries WHERE zone = ?1 AND step_s = ?2 AND start_s >= ?3 AND start_s < ?4"
        )
        with self._snapshot() as database:
            steps = pairwise(edges_s)
            rows = [database.execute(query, (zone, step_s, *step)).fetchone() for step in steps]
        return [_history_row(*row) | {"most": most} for *row, most in rows if most is not None]

    def alerts(self, *, before_id: int, limit: int, only_open: bool = False) -> list[Alert]:
        """Returns the alerts with ids below `before_id`, newest first. A `limit` of -1 is none."""
        rows = self._rows(
            "SELECT * FROM alerts WHERE id < ? AND (NOT ? OR closed_s IS NULL) "
            "ORDER BY id DESC LIMIT ?",
            *(before_id, only_open, limit),
        )
        return [Alert(*row) for row in rows]

    def alert_totals(self, start_s: float, end_s: float) -> list[tuple[str, str, int, float]]:
        """Returns each zone and kind, with how many alerts were open in a period, and how long."""
        return self._rows(
            "SELECT zone, kind, count(*), "
            "sum(min(coalesce(closed_s, ?2), ?2) - max(opened_s, ?1)) FROM alerts "
            "WHERE opened_s < ?2 AND coalesce(closed_s, ?2) > ?1 GROUP BY zone, kind",
            *(start_s, end_s),
        )

    def note(self, name: str) -> Any:
        """Returns the value that was stored under a name, such as a line's totals, or None."""
        rows = self._rows("SELECT json FROM notes WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._snapshot() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _snapshot(self) -> Iterator[sqlite3.Connection]:
        """Yields a connection that sees no later write, so no fact is seen packed and unpacked."""
        with closing(existing_database(self.path)) as database:
            database.execute("BEGIN")
            yield database


def existing_database(path: Path) -> sqlite3.Connection:
    """Opens a database, and never makes an empty one in place of one that is gone."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)


def unpacked_facts(
    database: sqlite3.Connection, kind: Kind, zone: str, start_ms: int, end_ms: int, limit: int = -1
) -> Facts:
    """Returns the facts that still stand in their kind's own table."""
    rows = database.execute(
        f"SELECT {', '.join(kind.columns)} FROM {kind.name} "
        "WHERE zone = ? AND time_ms >= ? AND time_ms < ? ORDER BY time_ms LIMIT ?",
        (zone, start_ms, end_ms, limit),
    )
    return packs.from_rows(kind, rows.fetchall())


def _facts(
    database: sqlite3.Connection, kind: Kind, zone: str, start_ms: int, end_ms: int, least: int = -1
) -> Facts:
    """Returns the facts in a time, or only enough to hold the `least` first of them."""
    parts = [_packed(database, kind, zone, start_ms, end_ms, least)]
    parts.append(unpacked_facts(database, kind, zone, start_ms, end_ms, least))
    return _between(packs.joined(parts), start_ms, end_ms)


def _packed(
    database: sqlite3.Connection, kind: Kind, zone: str, start_ms: int, end_ms: int, least: int = -1
) -> Facts:
    rows = database.execute(
        "SELECT day, length, texts, data FROM packs "
        "WHERE zone = ? AND kind = ? AND day BETWEEN ? AND ? ORDER BY day",
        (zone, kind.name, start_ms // DAY_MS, (end_ms - 1) // DAY_MS),
    )
    stored, found = list[packs.Pack](), 0
    for day, length, texts, data in rows:
        if stored and 0 <= least <= found and day != stored[-1][0]:
            break
        stored.append((day, length, texts, data))
        # The first day's facts may all lie before the start.
        found += length * (day * DAY_MS >= start_ms)
    return packs.unpacked(kind, stored)


def _between(facts: Facts, start_ms: int, end_ms: int) -> Facts:
    return packs.chosen(facts, slice(*facts["time_ms"].searchsorted([start_ms, end_ms])))


def _rounded(number: float, digits: int | None = None) -> Any:
    return None if math.isnan(number) else round(number, digits)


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
