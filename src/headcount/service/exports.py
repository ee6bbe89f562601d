"""`report` and `backup`: a site's history as files, whether or not the site is running."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import replacing
from headcount.jobs.outputs import check_output
from headcount.service.history import schema
from headcount.service.history.archive import Archive, advice_on, existing_database
from headcount.service.site import Site, read_site
from headcount.service.statistics.periods import period_of
from headcount.service.store import Store, unusable


def write_report(path: Path, out: Path, since: str | None, until: str | None) -> dict[str, Any]:
    """Writes the report of the site file at `path`, as a page or as CSV by `out`'s ending."""
    from headcount.service.statistics import report  # Its plots are slow to import.

    if out.suffix.lower() not in (".html", ".htm", ".csv"):
        raise UsageError(f"{out} must end in .html or .csv.")
    site, is_table = _site_with_history(path), out.suffix.lower() == ".csv"
    period = period_of(site, since, until, time.time())
    check_output(out, "table" if is_table else "web page", inputs=[path, site.database])
    try:
        with _archive_of(site) as archive:
            content = (report.table if is_table else report.page)(archive, site, period)
    except sqlite3.Error as error:
        raise unusable(site.database, error) from error
    with replacing(out) as file:
        file.write(content)
    return {"file": str(out), "since": str(period.first), "until": str(period.last)}


def write_backup(path: Path, out: Path) -> dict[str, Any]:
    """Copies the database of the site file at `path` as it is at one moment."""
    database = _site_with_history(path).database
    own = [database.with_name(database.name + ending) for ending in ("", "-wal", "-shm")]
    check_output(out, "database", inputs=[path, *filter(Path.exists, own)])
    if out.with_name(f"{out.name}-wal").exists():
        raise HeadcountError(f"{out} is a database that is in use. Give the backup another name.")
    try:
        with replacing(out) as file:
            _copy(database, Path(file.name))
    except sqlite3.Error as error:
        raise HeadcountError(f"{database} cannot be copied: {advice_on(error)}.") from error
    return {"file": str(out), "size_mb": round(out.stat().st_size / 2**20, 1)}


def _site_with_history(path: Path) -> Site:
    site = read_site(path, for_history=True)
    if not site.database.is_file():
        raise HeadcountError(f"{site.database} does not exist yet. Run: headcount serve {path}")
    return site


def _copy(database: Path, empty: Path) -> None:
    """Copies in one read, where SQLite's own backup would start again at each commit."""
    with closing(existing_database(database)) as source:
        schema.version_of(source)
        source.execute("VACUUM INTO ?", [str(empty.absolute())])


@contextmanager
def _archive_of(site: Site) -> Iterator[Archive]:
    """Yields a site's history. An older version is migrated in a copy, since it may be in use."""
    with closing(existing_database(site.database)) as database:
        is_current = schema.version_of(database) == schema.SCHEMA_VERSION
    if is_current:
        yield Archive(site.database, site.capacities)
        return
    with TemporaryDirectory() as folder:
        _copy(site.database, copy := Path(folder, "copy.db"))
        with closing(Store(copy, site.capacities)) as store:
            list(store.tidy(time.time()))
            yield store
