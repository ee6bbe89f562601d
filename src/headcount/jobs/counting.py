from collections.abc import Iterable, Iterator
from pathlib import Path

from headcount.core.files import PathLike
from headcount.core.labels import as_paths
from headcount.core.model import Model
from headcount.core.readings import Reading
from headcount.jobs.inputs import files_in
from headcount.jobs.models import chosen_model
from headcount.methods import METHODS, find_method


def count(
    source: PathLike | Iterable[PathLike],
    *more: PathLike,
    model: Model | PathLike | None = None,
    method: str | None = None,
) -> Iterator[Reading]:
    """One reading for every 4 s of each capture. A folder stands for the captures in it.

    Files are read as the readings are taken, so a bad one raises `HeadcountError` only then.
    """
    chosen = chosen_model(model, method)
    sources = [*as_paths(source), *map(Path, more)]
    kind, counter = METHODS[chosen.method].reads, find_method(chosen.method)
    files = (path for each in sources for path in files_in(each, kind))
    return (reading for path in files for reading in counter.count(path, chosen))
