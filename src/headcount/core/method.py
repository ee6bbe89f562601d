"""What a method must offer, to be listed in `headcount.methods`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from headcount.core.addresses import Address, Input
from headcount.core.labels import Label
from headcount.core.model import Model
from headcount.core.readings import Reading
from headcount.core.scores import Evaluation

Source: TypeAlias = Input | NDArray[Any]

EVERY_S = 1.0
"""How often a video is counted, unless the user says otherwise."""


def name_of(source: Source) -> str:
    return str(source) if isinstance(source, Path | Address) else "array"


class Method(Protocol):
    def shipped(self) -> Model | None: ...

    def train(self, labels: Sequence[Label]) -> Model: ...

    def check(self, model: Model) -> None:
        """Raises KeyError, TypeError or ValueError if a loaded model is not whole."""

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        """The labels cut into the smallest parts that a split may separate."""

    def score(self, labels: Sequence[Label], model: Model) -> Iterator[Any]:
        """Each label beside what the model makes of it, seeing nothing outside its span."""

    def evaluation(self, scored: Sequence[Any], /, *, method: str, split: str | None) -> Evaluation:
        """The figures of what `score` gave."""


class CountingMethod(Method, Protocol):
    def count(self, source: Source, model: Model, *, every_s: float) -> Iterator[Reading]: ...
