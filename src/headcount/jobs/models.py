"""Finding the model that a call asks for."""

from pathlib import Path

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike
from headcount.core.model import Model, damaged, read_model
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


def chosen_model(model: Model | PathLike | None, method: str | None) -> Model:
    if model is not None and method is not None:
        raise UsageError("Give a model or a method, not both: a model knows its method.")
    if model is not None:
        return model if isinstance(model, Model) else load_model(model)
    name = method or "wifi"
    find_method(name)
    raise UsageError(
        f"The method {name} is trained for each room, so it needs a model. "
        f"Make one with: headcount train {name} LABELS --out FILE"
    )
