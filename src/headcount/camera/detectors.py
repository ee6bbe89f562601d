"""From what a user names as the detector to the detector itself."""

import os
from collections.abc import Callable
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import TypeAlias

from headcount.camera.detector import DetectFunction, Detector, FunctionDetector, PictureDetector
from headcount.core.errors import UsageError
from headcount.core.files import PathLike, head_of
from headcount.core.model import Model, damaged, looks_like_model, read_model

DetectorFactory: TypeAlias = Callable[[], Detector]
"""Makes a new detector for each source. It can be sent to another process."""

# Each of these modules has a `new_detector`, which takes a model, or None for its default.
DETECTORS = {
    "people": "headcount.camera.people",
    "motion": "headcount.camera.motion",
    "heads": "headcount.camera.heads",
    "faces": "headcount.camera.faces",
}
DEFAULT_DETECTOR = "people"


def detector_factory(chosen: PathLike | Model | DetectFunction | None) -> DetectorFactory:
    """Checks a detector's name, file, model or function, and returns what makes the detector."""
    if callable(chosen):
        return partial(FunctionDetector, chosen)
    if isinstance(chosen, Model):
        return _of_model(chosen, "The model")
    if not isinstance(chosen := chosen or DEFAULT_DETECTOR, str | os.PathLike):
        raise UsageError(f"A detector is a name, a file or a function, not {chosen!r}.")
    if (name := str(chosen).lower()) in DETECTORS:
        return partial(_new_detector, name, None)
    if not os.path.isfile(chosen):  # noqa: PTH113  (unlike Path's, it takes any text)
        raise UsageError(
            f"There is no detector {str(chosen)!r}. Give a file, or one of: {', '.join(DETECTORS)}."
        )
    if looks_like_model(head_of(path := Path(chosen))):
        return _of_model(read_model(path), str(chosen))
    _new_onnx_detector(path.absolute())
    return partial(_new_onnx_detector, path.absolute())


def _of_model(model: Model, name: str) -> DetectorFactory:
    if model.method not in DETECTORS:
        raise UsageError(f"{name} is for the method {model.method}, which detects nobody.")
    try:
        _new_detector(model.method, model)
    except (LookupError, TypeError, ValueError) as error:
        raise damaged(Path(name), error) from error
    return partial(_new_detector, model.method, model)


def _new_detector(name: str, model: Model | None) -> Detector:
    return import_module(DETECTORS[name]).new_detector(model)


def _new_onnx_detector(path: Path) -> Detector:
    return PictureDetector(_onnx_function(path, path.stat().st_mtime_ns))


@lru_cache(maxsize=4)
def _onnx_function(path: Path, changed_ns: int) -> DetectFunction:
    """Loads a graph once for all cameras, and again if its file has changed."""
    from headcount.camera.onnx_files import OnnxDetector

    return OnnxDetector(path)
