"""This module finds and checks the model that a call asks for."""

import os
from pathlib import Path

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike
from headcount.core.model import Model, damaged, read_model
from headcount.methods import find_method, method_names


def load_model(path: PathLike) -> Model:
    """Reads a model.

    Args:
        path: A file that `Model.save` or `headcount train` wrote. If there is no such file, it may
            be the name of a method that ships a model.

    Example:
        >>> headcount.load_model("heads").method
        'heads'
    """
    if str(path) in method_names() and not os.path.isfile(path):  # noqa: PTH113
        return find_method(str(path)).default_model()
    model = read_model(Path(path))
    if model.method not in method_names():
        raise HeadcountError(
            f"{path} is a model for the method {model.method!r}, which this Headcount lacks. "
            "Upgrade Headcount, or install the package that has the method."
        )
    try:
        find_method(model.method).check(model)
    except (LookupError, TypeError, ValueError) as error:
        raise damaged(Path(path), error) from error
    return model


def chosen_model(model: Model | PathLike | None, method: str | None, default: str = "") -> Model:
    """Returns the model that was given, or else the default one of `method` or of `default`."""
    if model is not None and method is not None:
        raise UsageError("Give a model or a method, not both: a model knows its method.")
    if model is None:
        return find_method(method or default).default_model()
    return model if isinstance(model, Model) else load_model(model)
