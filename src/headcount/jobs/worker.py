"""What runs in another process, or on another machine."""

import logging
import os
import signal
import threading
from dataclasses import replace
from multiprocessing import parent_process
from pathlib import Path
from typing import Any, NamedTuple

from headcount.core.errors import HeadcountError
from headcount.core.sources import Source
from headcount.jobs.running import Job

jobs: dict[str, Job[Any]] = {}


class Done(NamedTuple):
    records: list[Any]
    warnings: list[str]
    error: HeadcountError | None


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.warnings: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.warnings.append(record.getMessage())


def install(name: str, job: Job[Any]) -> None:
    jobs[name] = job


def work(name: str, source: Source, folder: Path = Path()) -> Done:
    """`folder` is where the caller stands. Records name the file as the caller did."""
    log, collector, records = logging.getLogger("headcount"), _Collector(), []
    log.addHandler(collector)
    try:
        for record in jobs[name].records(folder / source if isinstance(source, Path) else source):
            records.append(replace(record, source=str(source)))
    except HeadcountError as error:
        return Done(records, collector.warnings, error)
    finally:
        log.removeHandler(collector)
    return Done(records, collector.warnings, None)


def die_with_parent() -> None:
    """Ctrl-C is the parent's to handle, and a killed parent leaves no workers behind."""

    def wait() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
