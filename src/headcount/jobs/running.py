"""A job is a checked call to run a method, which takes sources and gives records."""

import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

from headcount.core.errors import HeadcountError, MisplacedError, UsageError
from headcount.core.method import Method, Options
from headcount.core.model import Model
from headcount.core.results import Result
from headcount.core.sources import Address, Source
from headcount.jobs.inputs import check_every_s, files_in
from headcount.jobs.pictures_out import PictureFolder
from headcount.methods import find_method

# Each process loads its own libraries and model, so a mistyped number could fill the memory.
MOST_JOBS = 256

Record = TypeVar("Record")


class Job(ABC, Generic[Record]):
    """Holds a model with its options. It is plain data, so it can travel to other processes."""

    columns: tuple[str, ...]
    """The fields of a record that its row of CSV holds."""

    _misplaced: type[HeadcountError] = HeadcountError
    """What is raised for a source that a line or a zone does not fit."""

    def __init__(
        self,
        model: Model,
        options: Options,
        *,
        every_s: float,
        folders: Sequence[PictureFolder | None] = (),
    ) -> None:
        check_every_s(every_s)
        self.model, self._options, self._every_s = model, options, every_s
        self._folders = [folder for folder in folders if folder]

    @property
    def method(self) -> Method[Any, Any]:
        return find_method(self.model.method)

    @abstractmethod
    def records(self, source: Source) -> Iterator[Record]:
        """Yields the public view of each of a source's results, and writes any pictures."""

    def records_of(self, source: Source) -> Iterator[Record]:
        """Yields the `records`, and blames the source if the memory runs out."""
        try:
            yield from self.records(source)
        except Exception as error:
            if not _is_out_of_memory(error):
                raise
            raise HeadcountError(f"{source} needs more memory than is free.") from error

    def results(self, source: Source) -> Iterator[Result[Any]]:
        """Yields the method's results for one source, and raises an error if there are none."""
        method, result = self.method, None
        samples = method.read(source, self.model, self._options, every_s=self._every_s)
        try:
            for result in method.start(self.model, self._options).run(samples):
                yield result
        except MisplacedError as error:
            raise self._misplaced(f"{source}: {error}") from error
        if result is None:
            raise method.too_short(source)

    def sources_in(self, given: Source) -> Sequence[Source]:
        """Returns the files that the method reads in a folder, or any other source as it is."""
        if not isinstance(given, Path):
            return [given]
        files = files_in(given, self.method.reads)
        for folder in self._folders:
            files = folder.without_its_own(files, given)
        for folder in self._folders:
            folder.reserve_names(files)
        return files

    def all_records(self, given: Sequence[Source], *, jobs: int = 1) -> Iterator[Record]:
        """Returns the records of all that was given, in order, from `jobs` processes."""
        check_batch(given, jobs=jobs)
        sources = (source for each in given for source in self.sources_in(each))
        return (record for _, records in self.by_source(sources, jobs=jobs) for record in records)

    def by_source(
        self, sources: Iterable[Source], *, jobs: int = 1, scheduler: str | None = None
    ) -> Generator[tuple[Source, Iterator[Record]], None, None]:
        """Yields each source with its records, made here, in other processes or on a cluster."""
        if jobs == 1 and not scheduler:
            yield from ((source, self.records_of(source)) for source in sources)
        elif scheduler:
            from headcount.jobs.batch import in_order
            from headcount.jobs.cluster import ClusterWorkers

            yield from in_order(ClusterWorkers(self, scheduler), sources)
        else:
            from headcount.jobs.batch import LocalWorkers, in_order

            yield from in_order(LocalWorkers(self, jobs), sources)


def _is_out_of_memory(error: Exception) -> bool:
    """Tells an allocation's failure, which OpenCV and ONNX Runtime raise as errors of their own."""
    is_said = re.search("bad.alloc|Insufficient memory|Failed to allocate", str(error))
    return isinstance(error, MemoryError) or bool(is_said)


def check_batch(given: Sequence[Source], *, jobs: int, is_batch: bool = False) -> None:
    """Refuses a number of processes that cannot be, and a live source among others."""
    if not isinstance(jobs, int) or not 1 <= jobs <= MOST_JOBS:
        raise UsageError(f"jobs must be a whole number from 1 to {MOST_JOBS}, not {jobs!r}.")
    if any(isinstance(each, Address) for each in given) and (is_batch or jobs > 1):
        raise UsageError("A live source never ends, so it cannot be part of a batch.")
