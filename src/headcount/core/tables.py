"""This module reads and extends users' CSV files, in any separator, encoding and decimal mark."""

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

# A table is decoded whole, in memory, so its size has a limit.
LIMIT_MB = 64
# Titles and notes may stand above the header, for up to this many lines.
HEADER_WITHIN_LINES = 50
# These are tried in this order, until one gives a header.
SEPARATORS = ",;\t|"
# The guess is held to what spreadsheets and editors save, since a short file fits many others.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]

# The patterns are compiled at first use, since every command imports this and few read a table.
_NUMBER = r"(?ai)[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?"
# A number that may have a thousands mark. The groups are the mark, more thousands, and decimals.
_GROUPED = r"[+-]?[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?"


@dataclass(frozen=True, slots=True)
class Row:
    """Holds one row's cells by column. `place` names the file, and the row's number in it."""

    place: str
    cells: Mapping[str, str]
    separator: str

    def error(self, cause: str) -> HeadcountError:
        """Returns an error that names this row."""
        return HeadcountError(f"{self.place}: {cause}")

    def text(self, column: str) -> str:
        """Returns a cell's text, which is empty if there is no such column."""
        return self.cells.get(column, "")

    def number(self, column: str, *, whole: bool = False) -> float | None:
        """Returns a cell's value with either decimal mark, or None if it is empty."""
        if not (typed := self.text(column)):
            return None
        plain = " ".join(typed.split()).replace("−", "-")
        if grouped := re.fullmatch(_GROUPED, plain):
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
        if not re.fullmatch(_NUMBER, plain) or not math.isfinite(value := float(plain)):
            raise self.error(f"{column} is {typed!r}. Write a plain number.")
        if whole and not value.is_integer():
            raise self.error(f"{column} is {typed!r}. Write a whole number.")
        return value

    def _could_group_thousands(self, mark: str, *, whole: bool) -> bool:
        """Tells whether a lone mark before three digits is ambiguous in this table."""
        # Semicolons go with decimal commas, and commas with decimal points.
        if mark == ",":
            return self.separator != ";"
        return whole and self.separator == ";"


def _decoded(path: Path) -> "CharsetMatch":
    """Returns a file's text with its likeliest encoding."""
    with open_input(path, limit_mb=LIMIT_MB) as file:
        if (match := _likeliest(file.read())) is None:
            raise HeadcountError(f"{path} is not a text table. Save it as CSV, in UTF-8.")
    return match


def _likeliest(content: bytes) -> "CharsetMatch | None":
    from charset_normalizer import from_bytes  # slow to load, and counting reads no table

    # The best comes first, but a few Chinese words in valid UTF-8 can score below Windows-1252.
    matches = from_bytes(content, cp_isolation=ENCODINGS)
    return max(
        matches, key=lambda m: m.encoding == "utf_8" and m.multi_byte_usage > 0, default=None
    )


def text_of(content: bytes) -> str:
    """Returns bytes as text in their likeliest encoding, which is empty if they are not text."""
    return str(_likeliest(content) or "")


def read_lines(path: Path) -> Iterator[str]:
    """Returns the lines of a text file, whatever its encoding and line ends."""
    return io.StringIO(str(_decoded(path)), newline=None)


def as_text(value: object) -> str:
    """Returns a value as a cell of CSV that is safe to open in a spreadsheet.

    Text that would run as a formula gets a leading quote, as does any that starts with one.
    """
    if isinstance(value, tuple | list):
        value = " ".join(map(_part_as_text, value))
    if not isinstance(value, str):
        return "" if value is None else str(value)
    value = value.encode(errors="backslashreplace").decode()
    is_code = value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("'", "\t", "\r")
    return f"'{value}" if is_code else value


def _part_as_text(part: object) -> str:
    """Returns one of a cell's several values. A range is LOW..HIGH, unlike any date."""
    if isinstance(part, tuple):
        return "..".join(map(str, part))
    return "unknown" if part is None else str(part)


def with_row(path: Path, cells: Mapping[str, object], *, aliases: Mapping[str, str]) -> bytes:
    """Returns a table's bytes with one more row, in its own separator and encoding.

    The first of `cells` names the column by which the header is found. Missing columns are added,
    and a missing file gives a new table.
    """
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
    """Yields the rows below the first line that has a column called `key`.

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
    """Returns the header's line number from 1, its separator and its column names."""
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
    """Returns a header's cell in lower case, with its words joined by underscores."""
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _is_title(names: list[str], key: str) -> bool:
    """Tells whether a line holds nothing but the key, as a title above the header may."""
    return not any(name and name != key for name in names)


def _is_remark(cells: list[str]) -> bool:
    """Tells whether a row is a comment, and not a value that starts with #."""
    return cells[0].startswith("# ") or (cells[0].startswith("#") and not any(cells[1:]))


def _is_header(row: Row, cells: list[str], key: str, header: list[str]) -> bool:
    """Tells whether a row repeats the header, as in tables that were joined."""
    return row.text(key).lower() == key and [column_name(cell) for cell in cells] == header


def _check_cells(row: Row, cells: list[str], columns: list[str]) -> None:
    """Refuses a row that has too many cells, or a quote that was never closed."""
    if any(cells[len(columns) :]):
        raise row.error(
            f"it has {len(cells)} cells under {len(columns)} columns. "
            f"Put quotes around any value that contains {row.separator!r}."
        )
    if any("\n" in cell and cell.count(row.separator) >= len(columns) for cell in cells):
        raise row.error("a quote opens here and swallows the rows below. Close or remove it.")


def _check_repeats(row: Row, cells: list[str], columns: list[str]) -> None:
    """Refuses a row in which two columns of one name differ."""
    for column, cell in zip(columns, cells, strict=False):
        if column and cell != row.cells[column]:
            raise row.error(f"two columns are called {column!r}, and they differ. Rename one.")
