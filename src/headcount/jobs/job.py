"""What `count` and `describe` share: inputs in, records out, and maybe a picture for each."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from headcount.core.addresses import Address, Input, as_inputs
from headcount.core.files import PathLike
from headcount.core.method import Source
from headcount.core.model import Model
from headcount.jobs.inputs import files_in, kind_of
from headcount.jobs.pictures_out import PictureFolder
from headcount.methods import METHODS

Record = TypeVar("Record")
Given: TypeAlias = PathLike | Iterable[PathLike] | NDArray[Any]


class Job(ABC, Generic[Record]):
    """A checked call. It is plain data, so that it can travel to other processes."""

    def __init__(self, model: Model, folders: Sequence[PictureFolder | None]) -> None:
        self.model, self._folders = model, [folder for folder in folders if folder]

    @abstractmethod
    def records(self, source: Source) -> Iterator[Record]: ...

    def sources_in(self, given: Input) -> list[Input]:
        if isinstance(given, Address):
            return [given]
        files = files_in(given, METHODS[self.model.method].reads)
        for folder in self._folders:
            files = folder.without_its_own(files, given)
        for folder in self._folders:
            folder.reserve_names(files)
        return [*files]

    def all_records(self, given: Given, inputs: Sequence[Input]) -> Iterator[Record]:
        """Of an array, if one was given, and then of `inputs`."""
        arrays = [given] if isinstance(given, np.ndarray) else []
        sources: Iterable[Source] = chain(arrays, (s for i in inputs for s in self.sources_in(i)))
        return (record for source in sources for record in self.records(source))


def inputs_of(given: Given, more: Sequence[PathLike]) -> list[Input]:
    return as_inputs(more) if isinstance(given, np.ndarray) else as_inputs(given) + as_inputs(more)


def picture_name(source: Source) -> tuple[Path, bool]:
    """What its pictures are named after, and whether each needs its time as well."""
    if isinstance(source, Path):
        return source, kind_of(source) == "video"
    return Path("array"), False
