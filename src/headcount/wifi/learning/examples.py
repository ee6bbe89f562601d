"""What a learner is shown of one window."""

from dataclasses import dataclass
from typing import NamedTuple

from headcount.core.arrays import Floats, Integers
from headcount.core.labels import Label


class Clues(NamedTuple):
    """What one window shows. `profile` has a row for each link, and `features` may have too."""

    features: Floats
    profile: Floats

    def in_order(self, links: Integers) -> "Clues":
        features = self.features[links] if self.features.ndim == 2 else self.features
        return Clues(features, self.profile[links])


@dataclass(frozen=True, eq=False)
class Example:
    """`label` spans the window. `kind` numbers its class: one state in one labels file."""

    label: Label
    clues: Clues
    kind: int = 0
