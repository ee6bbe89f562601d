from collections.abc import Iterable

from headcount.core.files import PathLike
from headcount.core.labels import as_paths, read_labels
from headcount.core.model import Model
from headcount.methods import find_method


def train(method: str, labels: PathLike | Iterable[PathLike], *more: PathLike) -> Model:
    """Fits `method` to one or more labels files. Give each room a file of its own.

    >>> train("wifi", "office/labels.csv").save("office.model")  # doctest: +SKIP
    """
    return find_method(method).train(read_labels([*as_paths(labels), *more]))
