"""Whole tables are added to, renamed in and removed from the text of a TOML file.

tomlkit takes the comment above a table for a part of the table before, and would move or lose it.
"""

import tomllib
from collections.abc import Iterator
from itertools import pairwise

import tomlkit


def with_table(text: str, part: str, name: str) -> str:
    """Returns the text with an empty `[part.name]` at its end."""
    return f"{text.rstrip()}\n\n{_header(part, name)}\n"


def with_table_renamed(text: str, part: str, old: str, new: str) -> str:
    """Returns the text with another name in a table's header, whose comment stays."""
    lines = text.splitlines(keepends=True)
    for at, path in list(_headers(lines)):
        if path == [part, old]:
            ends = (end for end in range(len(lines[at]) + 1) if _path_of(lines[at][:end]) == path)
            lines[at] = _header(part, new) + lines[at][next(ends) :]
    return "".join(lines)


def without_table(text: str, part: str, name: str) -> str:
    """Returns the text without a table, the tables below it, and the comment on top of each."""
    lines = text.splitlines(keepends=True)
    starts = [(_with_its_comment(lines, at), path) for at, path in _headers(lines)]
    for (start, path), (end, _) in reversed([*pairwise([*starts, (len(lines), [])])]):
        if path[:2] == [part, name]:
            del lines[start:end]
    return "".join(lines)


def _header(*path: str) -> str:
    return f"[{'.'.join(tomlkit.key(each).as_string() for each in path)}]"


def _with_its_comment(lines: list[str], header_at: int) -> int:
    """Returns the first line of the comment that touches a header, unless it opens the file."""
    start = header_at
    while start > 0 and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return start or header_at


def _headers(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    return ((at, path) for at, line in enumerate(lines) if (path := _path_of(line)))


def _path_of(line: str) -> list[str]:
    """Returns the keys of a line that is a table's header, and otherwise none."""
    try:
        table, path = tomllib.loads(line) if line.lstrip().startswith("[") else {}, []
    except tomllib.TOMLDecodeError:
        return []
    while table and isinstance(table, dict):
        [(key, table)] = table.items()
        path.append(key)
    return path if table == {} else []
