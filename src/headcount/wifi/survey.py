"""What a capture file holds, from one pass in bounded memory."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from headcount.wifi.formats import format_of, stream

GAP_S = 1.0


@dataclass
class Survey:
    format: str
    shapes: Counter[tuple[int, ...]] = field(default_factory=Counter)
    skipped: int = 0
    clock_resets: int = 0
    last_s: float = 0.0
    gaps: int = 0
    gaps_s: float = 0.0
    simulated: bool = False

    @property
    def packets(self) -> int:
        return self.shapes.total()

    @property
    def shape(self) -> tuple[int, ...]:
        """The commonest (rx, tx, subcarriers)."""
        return self.shapes.most_common(1)[0][0]

    @property
    def rate_hz(self) -> float | None:
        return (self.packets - 1) / self.last_s if self.last_s else None


def survey(path: Path, *, warn: bool = True) -> Survey:
    found = Survey(format_of(path).name)
    for block in stream(path, warn=warn):
        found.skipped += block.skipped
        found.clock_resets += block.clock_resets
        found.simulated |= block.simulated
        if not block.captures:
            continue
        for capture in block.captures:
            found.shapes[capture.csi.shape[1:]] += len(capture.time_s)
        time_s = np.sort(np.concatenate([capture.time_s for capture in block.captures]))
        steps_s = np.diff(time_s, prepend=found.last_s)
        found.gaps += int((steps_s > GAP_S).sum())
        found.gaps_s += float(steps_s[steps_s > GAP_S].sum())
        found.last_s = float(time_s[-1])
    return found
