"""Labels as `train` and `evaluate` take them: files, or rows in memory."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from headcount.camera.kinds import picture_kind
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike
from headcount.core.labels import ALIASES, Label, label_of, locate, read_labels
from headcount.core.sources import InMemory
from headcount.core.tables import Row, column_name
from headcount.jobs.box_files import read_coco, read_yolo
from headcount.jobs.inputs import as_source


@runtime_checkable
class DataFrame(Protocol):
    """A pandas table, or one row of it, told by its members so that pandas need not be there."""

    ndim: int

    def items(self) -> Any: ...

    def to_dict(self, orient: Any) -> Any: ...


Labels: TypeAlias = PathLike | Iterable[PathLike] | Iterable[Mapping[str, Any]] | DataFrame


def as_labels(*given: Labels) -> list[Label]:
    """Returns the rows of labels files, lists of dicts and DataFrames. Each is one room's."""
    files, tables = list[PathLike](), list[list[Any]]()
    for part in given:
        listed = _listed(part)
        files += [each for each in listed if isinstance(each, str | os.PathLike)]
        if rows := [each for each in listed if not isinstance(each, str | os.PathLike)]:
            tables.append(rows)
    if not files and not tables:
        raise UsageError("Give at least one labels file.")
    labels = [label for path in dict.fromkeys(map(Path, files)) for label in _of_file(path)]
    held = _HeldSources()
    for number, rows in enumerate(tables, 1):
        labels += _of_rows(rows, "The labels" + f" {number}" * (len(tables) > 1), held)
    return labels


def _of_file(path: Path) -> list[Label]:
    """Returns the labels of a CSV file or a YOLO or COCO set. A video is one row with no facts."""
    if os.path.isdir(path) or path.suffix.lower() in (".yaml", ".yml"):  # noqa: PTH112
        return read_yolo(path)
    if path.suffix.lower() == ".json":
        return read_coco(path)
    if picture_kind(path) == "video":
        return [Label(path=path.resolve(), group=str(path), table=str(path), place=str(path))]
    return read_labels(path)


class _HeldSources:
    """Gives one name to each picture or capture in memory, however many rows it has."""

    def __init__(self) -> None:
        self._by_identity: dict[int, InMemory] = {}
        self._named: Counter[str] = Counter()

    def of(self, value: object) -> InMemory:
        if id(value) not in self._by_identity:
            source = as_source(value, self._named)
            assert isinstance(source, InMemory)
            self._by_identity[id(value)] = source
        return self._by_identity[id(value)]


def _listed(part: Labels) -> list[Any]:
    if isinstance(part, DataFrame):
        return part.to_dict("records") if part.ndim == 2 else [dict(part.items())]
    is_one = isinstance(part, str | Mapping) or not isinstance(part, Iterable)
    return [part] if is_one else [*part]  # type: ignore[misc]


def _of_rows(rows: list[Any], table: str, held: _HeldSources) -> Iterator[Label]:
    for number, given in enumerate(rows, 1):
        place = f"{table}, row {number}"
        if not isinstance(given, Mapping):
            raise UsageError(f"{place}: give a dict of columns, not a {type(given).__name__}.")
        names = [column_name(str(name)) for name in given]
        cells = {ALIASES.get(n, n): v for n, v in zip(names, given.values(), strict=True)}
        source = cells.pop("file", None)
        texts = {name: _as_cell(value) for name, value in cells.items()}
        if source is None or isinstance(source, str | os.PathLike):
            row = Row(place, texts | {"file": _as_cell(source)}, ",")
            yield label_of(row, locate(row, Path()), Path(table))
            continue
        try:
            in_memory = held.of(source)
        except UsageError as error:
            raise HeadcountError(f"{place}: {error}") from error
        label = label_of(Row(place, texts, ","), Path(in_memory.name), Path(table))
        yield replace(label, held=in_memory)


def _as_cell(value: object) -> str:
    """Returns a value as a labels file would hold it. Tables mark an empty cell in several ways."""
    if isinstance(value, list | tuple | set):
        return " ".join(map(str, value))
    if value is None or (isinstance(value, float) and math.isnan(value)) or str(value) == "<NA>":
        return ""
    return str(value).strip()
