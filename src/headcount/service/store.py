"""Writing a site's history to SQLite. It holds numbers and names, never a picture or a path."""

import json
import logging
import os
import sqlite3
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from headcount.core.errors import HeadcountError
from headcount.service.alerts import Alert
from headcount.service.history import packs, schema
from headcount.service.history.archive import Archive, advice_on, unpacked_facts
from headcount.service.history.packs import CELLS, CROSSINGS, DAY_MS, READINGS, SLOTS, VISITS, Kind
from headcount.service.history.slots import LONGEST_HOLD_MS, slots_of

# Readings are summarised by the minute, 5 minutes, hour and day, so that a long chart reads little.
STEPS_S = (60, 300, 3600, 86_400)

# While the disk fails, this many facts of each kind wait in memory, and older ones are lost.
MOST_UNSTORED = 100_000

TABLED_KINDS = (READINGS, CROSSINGS, VISITS, CELLS)

_ADD_TO_SUMMARY = """
ON CONFLICT (zone, step_s, start_s) DO UPDATE SET readings = readings + excluded.readings,
    total = total + excluded.total, low = min(low, excluded.low), high = max(high, excluded.high),
    most = max(most, excluded.most)
"""

log = logging.getLogger(__name__)

_waiting = partial(deque[Any], maxlen=MOST_UNSTORED)


class Message(NamedTuple):
    """Holds an alert's fields as JSON, for one receiver."""

    receiver: str
    json: str

    @classmethod
    def of(cls, receiver: str, alert: Mapping[str, Any]) -> "Message":
        return cls(receiver, json.dumps(alert))

    @property
    def alert(self) -> dict[str, Any]:
        return json.loads(self.json)


@dataclass
class Batch:
    """Holds all that waits to be stored in one transaction.

    Crossings and visits are rows of their tables. `cells` has the seconds for each zone, hour, cell
    and sensor, and `heard` the end for each sensor and start. Times are Unix times in ms.
    """

    readings: deque[Mapping[str, Any]] = field(default_factory=_waiting)
    alerts: deque[Alert] = field(default_factory=_waiting)
    crossings: deque[tuple[str, int, int, int, str]] = field(default_factory=_waiting)
    visits: deque[tuple[str, int, float, str]] = field(default_factory=_waiting)
    cells: dict[tuple[str, int, int, str], float] = field(
        default_factory=lambda: defaultdict(float)
    )
    heard: dict[tuple[str, int], int] = field(default_factory=dict)
    to_send: deque[Message] = field(default_factory=_waiting)
    sent: deque[Message] = field(default_factory=_waiting)
    notes: dict[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())


class Store(Archive):
    """An archive that one thread also writes to. A write that raises sqlite3.Error did nothing."""

    def __init__(self, path: Path, capacities: Mapping[str, int | None] | None = None) -> None:
        super().__init__(path, capacities)
        try:
            self._writer = sqlite3.connect(path, timeout=1, check_same_thread=False)
        except sqlite3.Error as error:
            raise HeadcountError(f"{path} cannot be opened: {error}. Check its folder.") from error
        try:
            schema.version_of(self._writer)
            self._writer.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            schema.migrate(self._writer, self.capacities)
        except sqlite3.Error as error:
            self._writer.close()
            raise unusable(path, error) from error
        self._file = path.stat()

    def check_file(self) -> None:
        """Raises sqlite3.Error if the file is gone, since SQLite would write on into nothing."""
        with suppress(OSError):
            if os.path.samestat(self.path.stat(), self._file):
                return
        raise sqlite3.OperationalError("unable to open database file")

    def write(self, batch: Batch) -> None:
        """Stores a batch, with the summaries of its readings."""
        readings = [
            {**zone, "time_ms": round(1000 * zone["time_s"]), "flags": " ".join(zone["flags"])}
            for zone in batch.readings
        ]
        summaries = (
            (r["name"], s, int(r["time_s"] // s) * s, r["count"], r["low"], r["high"], r["count"])
            for r in readings
            if r["count"] is not None
            for s in STEPS_S
        )
        with self._writer as database:
            add = database.executemany
            add(
                "INSERT OR IGNORE INTO readings VALUES "
                "(:name, :time_ms, :count, :low, :high, :flags, :people_per_m2, :grade, :occupied)",
                readings,
            )
            add(
                f"INSERT INTO summaries VALUES (?, ?, ?, 1, ?, ?, ?, ?) {_ADD_TO_SUMMARY}",
                summaries,
            )
            add("REPLACE INTO alerts VALUES (?,?,?,?,?,?,?,?,?)", map(astuple, batch.alerts))
            add("INSERT OR IGNORE INTO outbox VALUES (?, ?)", batch.to_send)
            add("DELETE FROM outbox WHERE receiver = ? AND json = ?", batch.sent)
            add("INSERT INTO crossings VALUES (?, ?, ?, ?, ?)", batch.crossings)
            add("INSERT INTO visits VALUES (?, ?, ?, ?)", batch.visits)
            add(
                "INSERT INTO cells (zone, time_ms, cell, sensor, person_s) VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT (zone, time_ms, sensor, cell) "
                "DO UPDATE SET person_s = person_s + excluded.person_s",
                _as_rows(batch.cells),
            )
            add("REPLACE INTO heard VALUES (?, ?, ?)", _as_rows(batch.heard))
            notes = ((name, json.dumps(note)) for name, note in batch.notes.items())
            add("REPLACE INTO notes VALUES (?, ?)", notes)

    def waiting_messages(self) -> list[Message]:
        """Returns the messages that have not been sent, oldest first."""
        return [Message(*row) for row in self._rows("SELECT * FROM outbox ORDER BY rowid")]

    def tidy(self, pack_before_s: float, drop_before_s: float | None = None) -> Iterator[None]:
        """Packs older facts and drops expired readings, of every zone that it ever had.

        It yields after each short transaction, so that its caller can get on with other work.
        """
        before_ms = round(1000 * max(pack_before_s, drop_before_s or 0))
        for kind in TABLED_KINDS:
            for zone in self._zones_in(kind.name):
                while self._pack_oldest_day(kind, zone, before_ms):
                    yield
        if drop_before_s is not None:
            for zone in self._zones_in("packs"):
                self._drop_readings(zone, round(1000 * drop_before_s))
                yield

    def rename(self, old: str, new: str) -> None:
        """Gives a zone the history of its former name, beside any that it has."""
        names = {"old": old, "new": new}
        with self._writer as database:
            for table in ("alerts", "packs", *(kind.name for kind in TABLED_KINDS)):
                database.execute(
                    f"UPDATE OR IGNORE {table} SET zone = :new WHERE zone = :old", names
                )
            database.execute(
                "INSERT INTO summaries SELECT :new, step_s, start_s, readings, total, low, high, "
                f"most FROM summaries WHERE zone = :old {_ADD_TO_SUMMARY}",
                names,
            )
            database.execute("DELETE FROM summaries WHERE zone = :old", names)
            database.execute(
                "UPDATE OR IGNORE notes SET name = 'doors ' || :new WHERE name = 'doors ' || :old",
                names,
            )

    def close(self) -> None:
        self._writer.close()

    def _zones_in(self, table: str) -> list[str]:
        return [zone for (zone,) in self._writer.execute(f"SELECT DISTINCT zone FROM {table}")]

    def _pack_oldest_day(self, kind: Kind, zone: str, before_ms: int) -> bool:
        """Moves one day's facts from before a time to their pack, and tells if there were any."""
        older = f"FROM {kind.name} WHERE zone = ? AND time_ms < ?"
        with self._writer as database:
            [(first_ms,)] = database.execute(f"SELECT min(time_ms) {older}", (zone, before_ms))
            if first_ms is None:
                return False
            end_ms = min(before_ms, (first_ms // DAY_MS + 1) * DAY_MS)
            facts = unpacked_facts(database, kind, zone, first_ms, end_ms)
            schema.add_to_packs(database, kind, zone, facts)
            if kind is READINGS:
                following = unpacked_facts(
                    database, kind, zone, end_ms, end_ms + LONGEST_HOLD_MS, 1
                )
                ending = (
                    following if len(following["time_ms"]) else packs.chosen(facts, slice(-1, None))
                )
                slots = slots_of(packs.joined([facts, ending]), self.capacities.get(zone))
                schema.add_to_packs(database, SLOTS, zone, slots)
            database.execute(f"DELETE {older}", (zone, end_ms))
        return True

    def _drop_readings(self, zone: str, before_ms: int) -> None:
        """Deletes a zone's packed readings from before a time. Their sums and summaries stay."""
        with self._writer as database:
            whole_days = database.execute(
                "DELETE FROM packs WHERE zone = ? AND kind = ? AND day < ?",
                (zone, READINGS.name, before_ms // DAY_MS),
            ).rowcount
            facts = schema.take_packs(database, READINGS, zone, before_ms // DAY_MS)
            kept = packs.chosen(facts, facts["time_ms"] >= before_ms)
            schema.add_to_packs(database, READINGS, zone, kept)
        if whole_days > 1:
            log.warning("%s: %d days of readings are past keep_readings_days.", zone, whole_days)


def unusable(path: Path, error: sqlite3.Error) -> HeadcountError:
    """Returns the error for a database that fails as it is opened or read."""
    return HeadcountError(f"{path} cannot be used as a site's database: {advice_on(error)}.")


def _as_rows(values: Mapping[Any, object]) -> Iterator[tuple[object, ...]]:
    return ((*key, value) for key, value in values.items())
