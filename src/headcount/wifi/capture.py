"""Packets of channel state information, whichever radio recorded them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Complexes, Floats, Integers

UNKNOWN = "unknown"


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
        return float(self.time_s[-1] - self.time_s[0]) or (None if len(self.time_s) > 1 else 0.0)


@dataclass(frozen=True, eq=False)
class Run(Capture):
    """Of one transmitter. `tones` are the subcarriers that carry data, in order of frequency."""

    transmitter: str = UNKNOWN
    tones: Integers | None = None


class Block(NamedTuple):
    """The next stretch of a source, as one run for each transmitter and packet shape in it.

    The source's clock has reached `until_s`, if that is later than its last packet.
    """

    captures: Sequence[Run]
    skipped: int = 0
    clock_resets: int = 0
    simulated: bool = False
    until_s: float = 0.0

    @property
    def end_s(self) -> float:
        return float(max([self.until_s, *(run.time_s[-1] for run in self.captures)]))


def join_commonest_shape(captures: Iterable[Capture]) -> Capture | None:
    """The packets of the commonest shape, joined."""
    shapes: dict[tuple[int, ...], list[Capture]] = {}
    for capture in captures:
        if len(capture.time_s):
            shapes.setdefault(capture.csi.shape[1:], []).append(capture)
    if not shapes:
        return None
    parts = shapes[max(shapes, key=lambda s: (sum(len(c.time_s) for c in shapes[s]), s))]
    if len(parts) == 1:
        return parts[0]
    time_s = np.concatenate([part.time_s for part in parts])
    return _in_order_of_time(time_s, np.concatenate([part.csi for part in parts]))


def _in_order_of_time(time_s: Floats, csi: Complexes) -> Capture:
    order = np.argsort(time_s, kind="stable") if (np.diff(time_s) < 0).any() else slice(None)
    return Capture(time_s[order], csi[order])
