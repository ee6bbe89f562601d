"""The labels file: one CSV that says what is true of each file, or of a span of it."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike
from headcount.core.sources import InMemory
from headcount.core.tables import Row, read_table

# A larger count is taken for a slip.
MOST_PEOPLE = 1_000_000

# People round a recording's length up, so a span may end this long after its file.
END_TOLERANCE_S = 1.0

MODEL_LABELLED = "model-labelled"
ALIASES = {"start": "start_s", "end": "end_s", "filename": "file", "file_name": "file"}

# A class is of people if its name has one of the first words, and none of the second.
PERSON_WORDS = {"person", "people", "human", "pedestrian"}
OTHER_THING_WORDS = {"no", "non", "not", "face", "head", "hand", "crossing", "sign", "light"}


class Door(NamedTuple):
    """A line (x1, y1, x2, y2) in pixels, and how many truly crossed it each way."""

    line: tuple[float, ...]
    entered: int
    exited: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Label:
    """What one row says is true. `end_s` is None for "to the end", and `table` is its file.

    Each of `marks` is a head's centre and size: x, y, width and height, the last two maybe NaN.
    Only a model-labelled row has a `teacher_range`. If its photo or capture is `held` in memory,
    `path` only names it.
    """

    path: Path
    count: int | None = None
    activity: str = ""
    abnormal: bool | None = None
    keywords: tuple[str, ...] = ()
    marks: tuple[tuple[float, ...], ...] = ()
    start_s: float = 0.0
    end_s: float | None = None
    teacher_range: tuple[int, int] | None = None
    transmitter: str | None = None
    rate_hz: float | None = None
    array: str | None = None
    axes: str | None = None
    carrier_ghz: float | None = None
    aspect: float | None = None
    door: Door | None = None
    group: str = ""
    table: str = ""
    place: str = ""
    held: InMemory | None = None

    @property
    def source(self) -> Path | InMemory:
        return self.held or self.path

    @property
    def state(self) -> tuple[int, str]:
        """The class that a counter learns: how many people, doing what.

        A row with an activity and no count stands in the class of that activity with count 0.
        """
        if self.count is None and not self.activity:
            raise self.error("it has no count. Write how many people were there, under `count`.")
        return self.count or 0, self.activity

    @property
    def true_count(self) -> int:
        """The count, for a method that cannot do without one."""
        if self.count is None:
            raise self.error("it has no count. Write how many people were there, under `count`.")
        return self.count

    @property
    def stratum(self) -> tuple[int, str, bool]:
        """What a split spreads evenly over its folds."""
        return self.count or 0, self.activity, bool(self.abnormal)

    def error(self, cause: str) -> HeadcountError:
        return HeadcountError(f"{self.place}: {cause}")

    def within(self, duration_s: float) -> "Label":
        """Returns the label with a known end, checked against its file's length."""
        end_s = duration_s if self.end_s is None else self.end_s
        if self.start_s >= duration_s or end_s > duration_s + END_TOLERANCE_S:
            span = f"{self.start_s:g} s to " + ("the end" if self.end_s is None else f"{end_s:g} s")
            raise self.error(
                f"the span from {span} runs past the end of {self.path.name}, "
                f"which lasts {duration_s:.1f} s. Correct start_s or end_s."
            )
        return replace(self, end_s=min(end_s, duration_s))


def read_labels(tables: PathLike | Iterable[PathLike]) -> list[Label]:
    """Returns the rows of one or more labels files."""
    paths = [Path(tables)] if isinstance(tables, str | os.PathLike) else [*map(Path, tables)]
    if not paths:
        raise UsageError("Give at least one labels file.")
    return [label for table in dict.fromkeys(paths) for label in _read_one(table)]


def by_file(labels: Sequence[Label]) -> dict[Path, list[Label]]:
    """Returns the labels of each file, in the order in which the files first appear."""
    files: dict[Path, list[Label]] = {}
    for label in labels:
        files.setdefault(label.path, []).append(label)
    return files


def _read_one(table: Path) -> list[Label]:
    found: dict[str, Path] = {}
    labels = []
    for row in read_table(table, key="file", aliases=ALIASES):
        if (name := row.text("file")) not in found:
            found[name] = locate(row, table.parent)
        labels.append(label_of(row, found[name], table))
    if not labels:
        raise HeadcountError(f"{table} has a header but no rows. Add a row for each file.")
    return labels


def label_of(row: Row, path: Path, table: Path) -> Label:
    """Returns what one row of `table` says about the file at `path`."""
    count = row.number("count", whole=True)
    if count is not None and not 0 <= count <= MOST_PEOPLE:
        raise row.error(f"count is {count:.0f}. Write a number from 0 to {MOST_PEOPLE:,}.")
    start_s, end_s = row.number("start_s") or 0.0, row.number("end_s")
    if start_s < 0:
        raise row.error(f"start_s is {start_s:g}. Times count from 0, at the file's start.")
    if end_s is not None and end_s <= start_s:
        raise row.error(f"end_s ({end_s:g}) is not after start_s ({start_s:g}).")
    return Label(
        path=path,
        count=None if count is None else int(count),
        activity=_folded(row.text("activity")),
        abnormal=_abnormal(row),
        keywords=words_in(row.text("keywords")),
        marks=_marks(row),
        start_s=start_s,
        end_s=end_s,
        teacher_range=_teacher_range(row, int(count or 0)),
        transmitter=row.text("transmitter") or None,
        rate_hz=_between(row, "rate_hz", 0.01, 1e5),
        array=row.text("array") or None,
        axes=row.text("axes") or None,
        carrier_ghz=_between(row, "carrier_ghz", 0.5, 100),
        aspect=_between(row, "aspect", 0.1, 10),
        door=_door_if_any(row),
        group=_folded(row.text("group")) or str(path),
        table=str(table),
        place=row.place,
    )


def names_a_person(name: object) -> bool:
    """Tells whether a detector's or a set's class is of people, by its name."""
    words = {w.lower().removesuffix("s") for w in re.findall("[A-Z]?[a-z]+|[A-Z]+", str(name))}
    return bool(words & PERSON_WORDS) and not words & OTHER_THING_WORDS


def words_in(text: str) -> tuple[str, ...]:
    """Returns the different words of a text, in lower case and in order."""
    return tuple(sorted(set(re.findall(r"[^\s,;]+", _folded(text)))))


def _teacher_range(row: Row, count: int) -> tuple[int, int] | None:
    if not _folded(row.text("labelled_by")).startswith("model"):
        return None
    low, high = (_between(row, column, 0, MOST_PEOPLE) for column in ("low", "high"))
    return min(count if low is None else int(low), count), max(int(high or 0), count)


def _between(row: Row, column: str, least: float, most: float) -> float | None:
    if (value := row.number(column)) is not None and not least <= value <= most:
        raise row.error(f"{column} is {value:g}. Write a number from {least:g} to {most:g}.")
    return value


def _door_if_any(row: Row) -> Door | None:
    """Returns a row's door. Beside other facts, these columns may belong to another tool."""
    if not (row.text("entered") or row.text("exited")):
        return None
    try:
        return _door(row)
    except HeadcountError:
        if any(map(row.text, ("count", "activity", "label", "x", "keywords"))):
            return None
        raise


def _door(row: Row) -> Door:
    totals = []
    for column in ("entered", "exited"):
        if (total := row.number(column, whole=True)) is None or not 0 <= total <= MOST_PEOPLE:
            raise row.error(f"{column} is {row.text(column)!r}. Write how many crossed, or 0.")
        totals.append(int(total))
    typed = row.text("line").strip("()[] ")
    # Commas part the numbers, unless spaces or semicolons do. Then they are decimal marks.
    parts = re.split(r",?[\s;]+,?", typed)
    parts = parts if len(parts) == 4 else re.split(r"[\s,;]+", typed)
    if len(parts) != 4:
        raise row.error(f"line is {typed!r}. Write its ends as four numbers: X1 Y1 X2 Y2.")
    ends = [replace(row, cells={"line": part}).number("line") or 0.0 for part in parts]
    return Door(tuple(ends), *totals)


def _abnormal(row: Row) -> bool | None:
    # Other tools write their own things under `label`, so only methods that need it complain.
    return {"normal": False, "abnormal": True}.get(_folded(row.text("label")))


def _marks(row: Row) -> tuple[tuple[float, ...], ...]:
    x, y, width, height = (row.number(column) for column in "xywh")
    if x is None and y is None and width is None and height is None:
        return ()
    if x is None or y is None:
        raise row.error("a head needs both x and y.")
    if min(width or 0, height or 0) < 0:
        raise row.error("w and h cannot be negative.")
    # Public sets have a few boxes of no size. They still mark a head.
    return ((x, y, width, height),) if width and height else ((x, y, math.nan, math.nan),)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.lower().split()))


def locate(row: Row, folder: Path) -> Path:
    """Finds a file named as on any system: with either slash, and in any letter case."""
    if not (name := row.text("file")):
        raise row.error("it names no file.")
    if os.path.isfile(folder / name):  # noqa: PTH113  (unlike Path's, it takes any text)
        return (folder / name).resolve()
    typed = PureWindowsPath(name)
    # A path from another computer's drive counts if it ends with a path beside the labels.
    firsts = range(1, len(typed.parts)) if typed.drive else [0]
    for first in firsts:
        if (path := _follow(folder, typed.parts[first:])) and path.is_file():
            return path.resolve()
    raise row.error(f"there is no file {name!r}. Paths start from {folder.absolute()}")


def _follow(path: Path, parts: Sequence[str]) -> Path | None:
    for part in parts:
        if not path.is_dir():
            return None
        names = [".."] + [entry.name for entry in path.iterdir()]
        alike = [part] if part in names else [n for n in names if _folded(n) == _folded(part)]
        if len(alike) != 1:
            return None
        path /= alike[0]
    return path


def name_from(table: Path, path: Path) -> str:
    """Returns the name by which a labels file lists `path`, in a form that no spreadsheet runs."""
    try:
        name = Path(os.path.relpath(path.resolve(), table.resolve().parent)).as_posix()
    except ValueError:  # on another drive
        return str(path.resolve())
    return name if name[0].isalnum() or name[0] == "." else f"./{name}"
