"""What a capture holds, from one pass in bounded memory."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from headcount.wifi.capture import Block
from headcount.wifi.selection import MOST_FEEDS

GAP_S = 1.0


@dataclass
class Survey:
    shapes: Counter[tuple[int, ...]] = field(default_factory=Counter)
    transmitters: Counter[str] = field(default_factory=Counter)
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
        return (self.packets - 1) / self.last_s if self.last_s and self.packets > 1 else None


def survey(blocks: Iterable[Block]) -> Survey:
    found, heard_s = Survey(), 0.0
    for block in blocks:
        found.skipped += block.skipped
        found.clock_resets += block.clock_resets
        found.simulated |= block.simulated
        found.last_s = max(found.last_s, block.end_s)
        for run in block.runs:
            found.shapes[run.csi.shape[1:]] += len(run.time_s)
            listed = run.transmitter in found.transmitters or len(found.transmitters) < MOST_FEEDS
            found.transmitters[run.transmitter if listed else "others"] += len(run.time_s)
        time_s = np.sort(np.concatenate([[heard_s], *(run.time_s for run in block.runs)]))
        steps_s, heard_s = np.diff(time_s), time_s[-1]
        found.gaps += int((steps_s > GAP_S).sum())
        found.gaps_s += float(steps_s[steps_s > GAP_S].sum())
    return found
