"""A batch runs a job's files in worker processes, and gives the records in the inputs' order.

The first half of this module runs in a worker, here or on another machine, and the second half in
the process that started the batch. `cluster` has the workers of a Dask cluster.
"""

import logging
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice
from multiprocessing import Pipe, get_context
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.sources import Source
from headcount.core.threads import children_use_one_thread
from headcount.jobs.running import Job

# One worker's death fails every task in flight, so a file gets this many tries before it is
# suspected, and run alone.
TRIES = 3
# Files are submitted this far ahead, so that one slow file does not idle the other cores, and the
# results that wait for it stay few.
IN_FLIGHT_PER_CORE = 4

# A worker's jobs by name. A cluster's worker may serve several batches, and a local one serves one.
_installed_jobs: dict[str, Job[Any]] = {}
_LOCAL_JOB = "local"


class TaskResult(NamedTuple):
    """Holds what a worker made of one source: its records, its warnings, and any error."""

    records: list[Any]
    warnings: list[str]
    error: HeadcountError | None

    def replay(self) -> Iterator[Any]:
        """Yields the records, logs the warnings and raises the error, as a serial run would."""
        yield from self.records
        for warning in self.warnings:
            logging.getLogger(__name__).warning("%s", warning)
        if self.error:
            raise self.error


class _WarningCollector(logging.Handler):
    """Keeps the warnings of the thread that made it, since a worker may run several tasks."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.warnings: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.warnings.append(record.getMessage())


def install_job(name: str, job: Job[Any]) -> None:
    """Keeps a job in this worker, so that its model travels once and not with every file."""
    _installed_jobs[name] = job


def uninstall_job(name: str) -> None:
    """Frees a job in this worker, if it has it."""
    _installed_jobs.pop(name, None)


def run_task(name: str, source: Source, folder: Path = Path()) -> TaskResult:
    """Runs an installed job on one source.

    `folder` is the caller's working directory. Records name the file as the caller did.
    """
    log, collector, records = logging.getLogger("headcount"), _WarningCollector(), []
    located = folder / source if isinstance(source, Path) else source
    log.addHandler(collector)
    try:
        for record in _installed_jobs[name].records_of(located):
            records.append(replace(record, source=str(source)))
    except HeadcountError as error:
        return TaskResult(records, collector.warnings, error)
    finally:
        log.removeHandler(collector)
    return TaskResult(records, collector.warnings, None)


def _prepare_local_worker(job: Job[Any], lifeline: Connection) -> None:
    """Installs the job, leaves Ctrl-C to the parent, and exits once the parent lets go or dies."""

    def exit_with_parent() -> None:
        wait([lifeline])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    install_job(_LOCAL_JOB, job)


class Workers(Protocol):
    """Runs one job's tasks elsewhere: in local processes, or on a cluster."""

    @property
    def cores(self) -> int:
        """The number of tasks that can run at once."""

    def submit(self, source: Source) -> Any:
        """Starts the task of one source, and returns its future."""

    def result(self, source: Source, task: Any) -> TaskResult:
        """Waits for a task, and returns its result even if a worker died on the way."""

    def close(self) -> None:
        """Drops the tasks that are not finished, and lets the workers go."""


def in_order(
    workers: Workers, sources: Iterable[Source]
) -> Generator[tuple[Source, Iterator[Any]], None, None]:
    """Yields each source with its records, in the order given, and then closes the workers."""
    waiting, rest = deque[tuple[Source, Any]](), iter(sources)
    with closing(workers):
        while True:
            room = max(IN_FLIGHT_PER_CORE * workers.cores - len(waiting), 0)
            waiting.extend((source, workers.submit(source)) for source in islice(rest, room))
            if not waiting:
                return
            source, task = waiting.popleft()
            yield source, workers.result(source, task).replay()


def killed_its_workers(source: Source) -> TaskResult:
    """Returns the result of a source on which every worker died."""
    return TaskResult(
        [], [], HeadcountError(f"{source} stopped every worker that took it. Try it alone.")
    )


class LocalWorkers:
    """Runs a job in a pool of processes on this machine, and starts a new pool if one dies."""

    def __init__(self, job: Job[Any], cores: int) -> None:
        try:
            pickle.dumps(job)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise UsageError(
                f"With jobs, a function must be defined at the top level of a module: {error}"
            ) from error
        self._job, self.cores = job, cores
        self._their_end, self._lifeline = Pipe(duplex=False)
        self._pool = self._new_pool(cores)

    def submit(self, source: Source) -> Any:
        try:
            with children_use_one_thread():  # A pool starts its processes as tasks come.
                return self._pool.submit(run_task, _LOCAL_JOB, source)
        except BrokenProcessPool:
            self._pool = self._new_pool(self.cores)
            return self.submit(source)

    def result(self, source: Source, task: Any) -> TaskResult:
        for _ in range(TRIES):
            try:
                return task.result()
            except BrokenProcessPool:
                task = self.submit(source)
        return self._run_alone(source)

    def close(self) -> None:
        self._lifeline.close()  # A running task would otherwise be finished first.
        self._pool.shutdown(cancel_futures=True)
        self._their_end.close()

    def _run_alone(self, source: Source) -> TaskResult:
        """Runs a source in a process of its own, so that it is not blamed for a neighbour."""
        pool = self._new_pool(1)
        with ExitStack() as ending:
            ending.callback(pool.shutdown, wait=False)
            try:
                pool.submit(int).result()
            except BrokenProcessPool:
                raise HeadcountError(
                    "No worker process can start. In a script, use jobs only under: "
                    'if __name__ == "__main__":'
                ) from None
            try:
                return pool.submit(run_task, _LOCAL_JOB, source).result()
            except BrokenProcessPool:
                return killed_its_workers(source)

    def _new_pool(self, cores: int) -> ProcessPoolExecutor:
        given = self._job, self._their_end
        return ProcessPoolExecutor(cores, get_context("spawn"), _prepare_local_worker, given)
