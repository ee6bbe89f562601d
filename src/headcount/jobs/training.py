from collections.abc import Iterable, Sequence

from headcount.core.errors import UsageError
from headcount.core.files import PathLike
from headcount.core.labels import Label, as_paths, read_labels
from headcount.core.model import Model
from headcount.jobs.models import chosen_model
from headcount.methods import find_method


def train(
    method: str,
    labels: PathLike | Iterable[PathLike],
    *more: PathLike,
    adapt: Model | PathLike | None = None,
) -> Model:
    """Fits `method` to one or more labels files. Give each room a file of its own.

    With `adapt`, a `wifi` model from other rooms, the labels need only be the new room's empty.

    >>> train("wifi", "office/labels.csv").save("office.model")  # doctest: +SKIP
    """
    find_method(method)
    return trained(method, read_labels([*as_paths(labels), *more]), adapt)


def trained(method: str, rows: Sequence[Label], adapt: Model | PathLike | None) -> Model:
    trainer = find_method(method)
    if adapt is None:
        return trainer.train(rows)
    if not hasattr(trainer, "adapted"):
        raise UsageError(f"The method {method} cannot adapt a model. Only wifi can.")
    return trainer.adapted(chosen_model(adapt, None), rows)
