"""Finding the model that a call asks for."""

from pathlib import Path

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike
from headcount.core.model import Model, arrays_of, damaged, read_model
from headcount.methods import METHODS, find_method


def load_model(path: PathLike) -> Model:
    """Reads a file that `Model.save` or `headcount train` wrote."""
    model = read_model(Path(path))
    if model.method not in METHODS:
        raise HeadcountError(
            f"{path} is a model for the method {model.method!r}, which this Headcount lacks. "
            "Upgrade Headcount."
        )
    try:
        find_method(model.method).check(model)
    except (LookupError, TypeError, ValueError) as error:
        raise damaged(Path(path), error) from error
    return model


def with_settings(model: Model, **settings: str | None) -> Model:
    """A copy whose card has other values for the settings that its method has."""
    given = {name: value for name, value in settings.items() if value is not None}
    for name in given.keys() - model.card.keys():
        raise UsageError(f"The method {model.method} has no {name} to choose.")
    return Model({**model.card, **given}, arrays_of(model)) if given else model


def chosen_model(model: Model | PathLike | None, method: str | None) -> Model:
    if model is not None and method is not None:
        raise UsageError("Give a model or a method, not both: a model knows its method.")
    if model is not None:
        return model if isinstance(model, Model) else load_model(model)
    name = method or "heads"
    if shipped := find_method(name).shipped():
        return shipped
    raise UsageError(
        f"The method {name} is trained on your own recordings, so it needs a model. "
        f"Make one with: headcount train {name} LABELS --out FILE"
    )
