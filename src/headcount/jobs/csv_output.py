"""This module writes the CSV of `--out` a row at a time, so that a broken run can be resumed."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TextIO, TypeVar

from headcount.core.errors import HeadcountError
from headcount.core.files import head_of, replacing
from headcount.core.records import field_values
from headcount.core.tables import as_text

SourceT = TypeVar("SourceT")


class CsvOutput:
    """Writes records as rows of CSV, and with `resume` carries on after those already there.

    An older file stays whole until `finish`. Meanwhile, rows go to a `.partial` beside it.
    """

    def __init__(self, path: Path, columns: Sequence[str], *, resume: bool, method: str) -> None:
        self._path, self._columns, self._method = path, list(columns), method
        self._partial = path.with_name(f"{path.name}.partial")
        self._finished_sources: Counter[str] = Counter()
        self._file: TextIO | None = None
        self.replaces_a_file = path.exists() and (not resume or self._partial.exists())
        self._target = self._partial if self.replaces_a_file else path
        if path.exists() and not path.is_file():
            raise HeadcountError(f"{path} is a pipe or a device. Give the name of a file to write.")
        # A file that was cut within its header starts afresh.
        start = (
            head_of(self._target) if self._target.exists() and self._target.stat().st_size else b""
        )
        self._resumed = resume and not ",".join(columns).encode().startswith(start)
        if self._resumed:
            self._keep_finished_sources()

    def unfinished(self, sources: Iterable[SourceT]) -> Iterator[SourceT]:
        """Yields the sources whose rows are not yet in the file."""
        for source in sources:
            self._finished_sources[name := as_text(str(source))] -= 1
            if self._finished_sources[name] < 0:
                yield source

    def add(self, record: Any) -> None:
        """Writes a record's row and flushes it. The first one opens the file."""
        with self._writing():
            if self._file is None:
                mode: Literal["a", "w"] = "a" if self._resumed else "w"
                self._file = self._target.open(mode, encoding="utf-8", newline="")
                csv.writer(self._file).writerows([] if self._resumed else [self._columns])
            values = field_values(record)
            csv.writer(self._file).writerow(as_text(values.get(name)) for name in self._columns)
            self._file.flush()

    def finish(self, *, keep_older: bool) -> None:
        """Closes the file, and puts it in place of an older one unless `keep_older` is set."""
        with self._writing():
            if self._file:
                self._file.close()
            if self.replaces_a_file and (self._file or self._resumed) and not keep_older:
                self._partial.replace(self._path.resolve())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Turns a failure to write into an error that a user can read."""
        try:
            yield
        except OSError as error:
            raise HeadcountError(f"{self._target} cannot be written: {error.strerror}.") from error

    def _keep_finished_sources(self) -> None:
        """Rewrites the file without its last source's rows, which may be cut short.

        A source's rows end where the name in the first column changes, or where the time in the
        second starts again, as it does for a file that was given twice.
        """
        with replacing(self._target) as out, self._target.open("rb") as old:
            text = io.TextIOWrapper(old, "utf-8-sig", "replace", newline="")
            rows = csv.reader(text)
            kept = io.TextIOWrapper(out, "utf-8", newline="", write_through=True)
            try:
                if (header := next(rows, [])) != self._columns:
                    raise csv.Error(f"its header is {','.join(header)[:60]!r}")
                csv.writer(kept).writerow(header)
                run: list[list[str]] = []
                for row in (row for row in rows if len(row) == len(header)):
                    if "method" in header and row[header.index("method")] != self._method:
                        raise csv.Error(f"it has rows of another method than {self._method}")
                    if run and (row[0] != run[-1][0] or float(row[1]) <= float(run[0][1])):
                        csv.writer(kept).writerows(run)
                        self._finished_sources[run[0][0]] += 1
                        run = []
                    run.append(row)
            except (csv.Error, ValueError) as error:
                raise HeadcountError(
                    f"{self._target} is not as this command wrote it ({error}), so it cannot be "
                    "resumed. Give another name."
                ) from error
            finally:
                kept.detach()
