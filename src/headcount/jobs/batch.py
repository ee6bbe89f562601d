"""A job's files on several cores or machines, with results in the order of the inputs."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any, Generic, Protocol

from headcount.core.errors import HeadcountError
from headcount.core.threads import use_one_thread
from headcount.jobs.job import Job, Record
from headcount.jobs.worker import Done, die_with_parent, install, work

TRIES = 3
IN_FLIGHT_PER_CORE = 4


class Workers(Protocol):
    @property
    def cores(self) -> int: ...

    def submit(self, path: Path) -> Any: ...

    def result(self, path: Path, task: Any) -> Done: ...

    def close(self) -> None: ...


def replayed(done: Done) -> Iterator[Any]:
    """What the file would have given here: its records, its warnings, and then its error."""
    yield from done.records
    for warning in done.warnings:
        logging.getLogger(__name__).warning("%s", warning)
    if done.error:
        raise done.error


def in_order(workers: Workers, files: Iterable[Path]) -> Iterator[tuple[Path, Iterator[Any]]]:
    waiting, rest = deque[tuple[Path, Any]](), iter(files)
    with closing(workers):
        while True:
            room = max(IN_FLIGHT_PER_CORE * workers.cores - len(waiting), 0)
            waiting.extend((path, workers.submit(path)) for path in islice(rest, room))
            if not waiting:
                return
            path, task = waiting.popleft()
            yield path, replayed(workers.result(path, task))


def killed_its_workers(path: Path) -> Done:
    return Done([], [], HeadcountError(f"{path} stopped every worker that took it. Try it alone."))


class LocalWorkers(Generic[Record]):
    def __init__(self, job: Job[Record], cores: int) -> None:
        self._job, self.cores = job, cores
        use_one_thread()
        self._pool = self._started(cores)

    def submit(self, path: Path) -> Any:
        try:
            return self._pool.submit(work, "", path)
        except BrokenProcessPool:
            self._pool = self._started(self.cores)
            return self.submit(path)

    def result(self, path: Path, task: Any) -> Done:
        for _ in range(TRIES):
            try:
                return task.result()
            except BrokenProcessPool:  # one death fails every task in flight
                task = self.submit(path)
        return self._alone(path)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _alone(self, path: Path) -> Done:
        """So that a file is not blamed for what its neighbour did."""
        with self._started(1) as pool:
            try:
                return pool.submit(work, "", path).result()
            except BrokenProcessPool:
                return killed_its_workers(path)

    def _started(self, cores: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(cores, get_context("spawn"), _begin, (self._job,))


def _begin(job: Job[Any]) -> None:
    die_with_parent()
    install("", job)
