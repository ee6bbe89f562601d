"""What a method must offer, to be listed in `headcount.methods`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from headcount.core.labels import Label
from headcount.core.model import Model
from headcount.core.readings import Reading
from headcount.core.scores import Outcome


class Method(Protocol):
    def train(self, labels: Sequence[Label]) -> Model: ...

    def check(self, model: Model) -> None:
        """Raises KeyError, TypeError or ValueError if a loaded model is not whole."""

    def count(self, path: Path, model: Model) -> Iterator[Reading]: ...

    def samples(self, labels: Sequence[Label]) -> list[Label]:
        """The labels cut into the smallest parts that a split may separate."""

    def score(self, labels: Sequence[Label], model: Model) -> Iterator[Outcome]:
        """Each label's readings, from a counter that sees nothing outside its span."""
