"""The part that each camera counter writes for itself."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Arrays, Bytes, Floats


class Sighting(NamedTuple):
    """`marks` has a row of x, y, width and height for each candidate, the likeliest first.

    It may hold more than `people`. `too_small` says that heads are at the edge of what is seen.
    `doubtful` is how many more were too faint to be counted.
    """

    people: float
    marks: Floats
    too_small: bool = False
    doubtful: int = 0


Finder: TypeAlias = Callable[[Bytes], Sighting]


class Detector(Hashable, Protocol):
    @property
    def gives_boxes(self) -> bool: ...

    def finder(self, arrays: Arrays) -> Finder:
        """Raises KeyError or ValueError if loaded arrays are not whole."""

    def fit(self, training: Sequence[MarkedPhoto], held_out: Sequence[MarkedPhoto], /) -> Arrays:
        """`held_out` may set a threshold or two, and nothing more."""
