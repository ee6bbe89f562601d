"""A job's files on several cores or machines, with results in the order of the inputs."""

import logging
import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from itertools import islice
from multiprocessing import get_context
from typing import Any, Generic, Protocol

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.sources import Source
from headcount.core.threads import children_use_one_thread
from headcount.jobs.running import Job, Record
from headcount.jobs.worker import Done, die_with_parent, install, work

TRIES = 3
IN_FLIGHT_PER_CORE = 4


class Workers(Protocol):
    @property
    def cores(self) -> int: ...

    def submit(self, source: Source) -> Any: ...

    def result(self, source: Source, task: Any) -> Done: ...

    def close(self) -> None: ...


def replayed(done: Done) -> Iterator[Any]:
    """What the file would have given here: its records, its warnings, and then its error."""
    yield from done.records
    for warning in done.warnings:
        logging.getLogger(__name__).warning("%s", warning)
    if done.error:
        raise done.error


def in_order(workers: Workers, sources: Iterable[Source]) -> Iterator[tuple[Source, Iterator[Any]]]:
    waiting, rest = deque[tuple[Source, Any]](), iter(sources)
    with closing(workers):
        while True:
            room = max(IN_FLIGHT_PER_CORE * workers.cores - len(waiting), 0)
            waiting.extend((source, workers.submit(source)) for source in islice(rest, room))
            if not waiting:
                return
            source, task = waiting.popleft()
            yield source, replayed(workers.result(source, task))


def killed_its_workers(source: Source) -> Done:
    return Done(
        [], [], HeadcountError(f"{source} stopped every worker that took it. Try it alone.")
    )


class LocalWorkers(Generic[Record]):
    def __init__(self, job: Job[Record], cores: int) -> None:
        try:
            pickle.dumps(job)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise UsageError(
                f"With jobs, a function must be defined at the top level of a module: {error}"
            ) from error
        self._job, self.cores = job, cores
        self._pool = self._started(cores)

    def submit(self, source: Source) -> Any:
        try:
            with children_use_one_thread():  # A pool starts its processes as tasks come.
                return self._pool.submit(work, "", source)
        except BrokenProcessPool:
            self._pool = self._started(self.cores)
            return self.submit(source)

    def result(self, source: Source, task: Any) -> Done:
        for _ in range(TRIES):
            try:
                return task.result()
            except BrokenProcessPool:  # one death fails every task in flight
                task = self.submit(source)
        return self._alone(source)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _alone(self, source: Source) -> Done:
        """So that a file is not blamed for what its neighbour did."""
        with self._started(1) as pool:
            try:
                pool.submit(int).result()
            except BrokenProcessPool:
                raise HeadcountError(
                    "No worker process can start. In a script, use jobs only under: "
                    'if __name__ == "__main__":'
                ) from None
            try:
                return pool.submit(work, "", source).result()
            except BrokenProcessPool:
                return killed_its_workers(source)

    def _started(self, cores: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(cores, get_context("spawn"), _begin, (self._job,))


def _begin(job: Job[Any]) -> None:
    die_with_parent()
    install("", job)
