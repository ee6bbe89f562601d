"""Packets of channel state information, whichever radio recorded them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Complexes, Floats


@dataclass(frozen=True, eq=False)
class Capture:
    """Packets of one shape.

    `time_s` counts from the file's first packet, by the radio's own clock, and never steps back.
    `csi[packet, rx, tx, subcarrier]` holds the radio's values, unscaled, in order of antenna.
    """

    time_s: Floats
    csi: Complexes = field(repr=False)

    @property
    def duration_s(self) -> float | None:
        """None if the radio's clock stood still."""
        return float(self.time_s[-1] - self.time_s[0]) or None


class Block(NamedTuple):
    """The next stretch of a source, as one capture for each packet shape in it."""

    captures: Sequence[Capture]
    skipped: int = 0
    clock_resets: int = 0
    simulated: bool = False


def commonest(captures: Iterable[Capture]) -> Capture | None:
    """The packets of the commonest shape, joined. Each shape's captures must come in order."""
    shapes: dict[tuple[int, ...], list[Capture]] = {}
    for capture in captures:
        if len(capture.time_s):
            shapes.setdefault(capture.csi.shape[1:], []).append(capture)
    if not shapes:
        return None
    parts = shapes[max(shapes, key=lambda s: (sum(len(c.time_s) for c in shapes[s]), s))]
    if len(parts) == 1:
        return parts[0]
    return Capture(
        np.concatenate([part.time_s for part in parts]),
        np.concatenate([part.csi for part in parts]),
    )
