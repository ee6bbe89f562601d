"""`train`: a model from labelled recordings."""

from collections.abc import Sequence

from headcount.core.files import PathLike
from headcount.core.labels import Label
from headcount.core.model import Model
from headcount.jobs.labels import Labels, as_labels
from headcount.jobs.models import chosen_model
from headcount.methods import find_method


def train(
    method: str, labels: Labels, *more: Labels, adapt: Model | PathLike | None = None
) -> Model:
    """Fits a method to labelled recordings, and tests it on parts that it holds out.

    Args:
        method: The method's name, such as "wifi".
        labels: A labels file or a list of them; or one file's rows, as a list of dicts or a
            DataFrame. A row's `file` may then be a `wifi.Capture`, an RGB array or a PIL image.
            For `people`, it may also be a video, a YOLO set's folder or a COCO file.
        more: Further labels. Give each room its own.
        adapt: A `wifi` model of other rooms, or "wifi" for the shipped one. The labels then need
            only be the new room's empty.

    Example:
        >>> rows = [
        ...     {"file": headcount.simulate(people, seed=people), "count": people}
        ...     for people in (0, 1, 2)
        ... ]
        >>> model = headcount.train("wifi", rows)
        >>> model.card["held_out"]["mae"] < 0.3
        True
        >>> model.save("office.model")
    """
    find_method(method)
    return trained(method, as_labels(labels, *more), adapt)


def trained(method: str, rows: Sequence[Label], adapt: Model | PathLike | None) -> Model:
    """Returns the model of rows that have been read."""
    if adapt is None:
        return find_method(method).train(rows)
    return find_method(method).adapt(chosen_model(adapt, None), rows)
