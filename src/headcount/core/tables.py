"""Every CSV that users write, read as they really save it."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from headcount.core.errors import HeadcountError
from headcount.core.files import open_input

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

LIMIT_MB = 64
HEADER_WITHIN_LINES = 50
SEPARATORS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


@dataclass(frozen=True, slots=True)
class Row:
    """`place` names the file and the row as a spreadsheet numbers it."""

    place: str
    cells: Mapping[str, str]
    separator: str

    def error(self, cause: str) -> HeadcountError:
        return HeadcountError(f"{self.place}: {cause}")

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str, *, whole: bool = False) -> float | None:
        """The cell's value with either decimal mark, or None if it is empty."""
        if not (typed := self.text(column)):
            return None
        plain = " ".join(typed.split()).replace("−", "-")
        if grouped := _GROUPED.fullmatch(plain):
            mark = grouped[1]
            if mark in "' " or grouped[2] or grouped[3]:
                plain = plain.replace(mark, "")
            elif self._could_group_thousands(mark, whole=whole):
                raise self.error(
                    f"{column} {typed!r} could be {plain.replace(mark, '')} or "
                    f"{float(plain.replace(mark, '.')):g}. Write it with no thousands mark, "
                    "and with fewer or more than three decimals."
                )
        plain = plain.replace(",", ".")
        if not _NUMBER.fullmatch(plain) or not math.isfinite(value := float(plain)):
            raise self.error(f"{column} is {typed!r}. Write a plain number.")
        if whole and not value.is_integer():
            raise self.error(f"{column} is {typed!r}. Write a whole number.")
        return value

    def _could_group_thousands(self, mark: str, *, whole: bool) -> bool:
        # Semicolons go with decimal commas, and commas with decimal points.
        if mark == ",":
            return self.separator != ";"
        return whole and self.separator == ";"


def _decoded(path: Path) -> "CharsetMatch":
    from charset_normalizer import from_bytes  # slow to load, and counting reads no table

    with open_input(path, limit_mb=LIMIT_MB) as file:
        matches = from_bytes(file.read(), cp_isolation=ENCODINGS)
    if not matches:
        raise HeadcountError(f"{path} is not a text table. Save it as CSV, in UTF-8.")
    # The best comes first, but a few Chinese words in valid UTF-8 can score below Windows-1252.
    return max(matches, key=lambda match: match.encoding == "utf_8" and match.multi_byte_usage > 0)


def read_lines(path: Path) -> Iterator[str]:
    return io.StringIO(str(_decoded(path)), newline=None)


def as_text(value: object) -> str:
    """Text that a spreadsheet would run gets a leading quote, as does any that starts with one."""
    if isinstance(value, tuple | list):
        value = " ".join("unknown" if part is None else str(part) for part in value)
    if not isinstance(value, str):
        return "" if value is None else str(value)
    value = value.encode(errors="backslashreplace").decode()
    is_code = value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("'", "\t", "\r")
    return f"'{value}" if is_code else value


def with_row(path: Path, cells: Mapping[str, object], *, aliases: Mapping[str, str]) -> bytes:
    """A table with one more row, in its own separator and encoding. Its first cell is the key."""
    lines, encoding = [",".join(cells) + "\n"], "utf_8"
    if path.exists() and path.stat().st_size:
        decoded = _decoded(path)
        lines, encoding = list(io.StringIO(str(decoded), newline="")), decoded.encoding
        encoding += "_sig" * (decoded.bom and encoding == "utf_8")
    number, separator, header = _find_header(path, iter(lines), next(iter(cells)))
    columns, top = [aliases.get(name, name) for name in header], lines[number - 1].rstrip("\r\n")
    added = [name for name in cells if name not in columns]
    end = lines[number - 1][len(top) :] or "\n"
    lines[number - 1] = separator.join([top, *added]) + end
    text = io.StringIO(newline="")
    text.write("".join(lines).rstrip("\r\n") + end)
    row = [as_text(cells.get(name)) for name in columns + added]
    csv.writer(text, delimiter=separator, lineterminator=end).writerow(row)
    try:
        return text.getvalue().encode(encoding)
    except UnicodeError:
        return text.getvalue().encode("utf_8_sig")


def read_table(
    path: Path, *, key: str, aliases: Mapping[str, str], allow_repeats: bool = False
) -> Iterator[Row]:
    """The rows below the first line that has a column called `key`.

    Column names are lowered and joined by underscores, so "Start (s)" is `start_s`.
    """
    lines = read_lines(path)
    try:
        header_row, separator, header = _find_header(path, lines, key)
        columns = [aliases.get(name, name) for name in header]
        records = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for number, record in enumerate(records, header_row + 1):
            cells = [cell.strip() for cell in record]
            row = Row(f"{path}, row {number}", dict(zip(columns, cells, strict=False)), separator)
            if not any(cells) or _is_remark(cells) or _is_header(row, cells, key, header):
                continue
            _check_cells(row, cells, columns)
            if not allow_repeats:
                _check_repeats(row, cells, columns)
            yield row
    except csv.Error as error:
        raise HeadcountError(f"{path} is not a readable table: {error}.") from error


def _find_header(path: Path, lines: Iterator[str], key: str) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, HEADER_WITHIN_LINES), 1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = [column_name(cell) for cell in cells]
            if key in names and len(names) > 1 and not _is_title(names, key):
                return number, separator, names
        if line.strip().strip('"').lower() == key:
            return number, ",", [key]
    raise HeadcountError(
        f"{path} has no header with a column called {key!r} "
        f"in its first {HEADER_WITHIN_LINES} lines. Add one, such as: {key},count"
    )


def column_name(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _is_title(names: list[str], key: str) -> bool:
    return not any(name and name != key for name in names)


def _is_remark(cells: list[str]) -> bool:
    return cells[0].startswith("# ") or (cells[0].startswith("#") and not any(cells[1:]))


def _is_header(row: Row, cells: list[str], key: str, header: list[str]) -> bool:
    return row.text(key).lower() == key and [column_name(cell) for cell in cells] == header


def _check_cells(row: Row, cells: list[str], columns: list[str]) -> None:
    if any(cells[len(columns) :]):
        raise row.error(
            f"it has {len(cells)} cells under {len(columns)} columns. "
            f"Put quotes around any value that contains {row.separator!r}."
        )
    if any("\n" in cell and cell.count(row.separator) >= len(columns) for cell in cells):
        raise row.error("a quote opens here and swallows the rows below. Close or remove it.")


def _check_repeats(row: Row, cells: list[str], columns: list[str]) -> None:
    for column, cell in zip(columns, cells, strict=False):
        if column and cell != row.cells[column]:
            raise row.error(f"two columns are called {column!r}, and they differ. Rename one.")
