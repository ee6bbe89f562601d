"""Windows of 4 s, cut by the radio's clock, because real packets come in bursts."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError
from headcount.core.readings import Reading
from headcount.wifi.capture import Block, Capture, commonest

WINDOW_S = 4.0
SLOT_S = 0.5
FEWEST_PACKETS = 16
MOST_PACKETS = 100_000
END_SLACK_S = 0.05
"""A window is whole if the last packet is this close to its end: the next was not yet due."""


@dataclass(frozen=True, eq=False)
class Window:
    """`capture` holds the window's packets of its commonest shape, or is None in a gap."""

    start_s: float
    capture: Capture | None
    simulated: bool = False

    @property
    def end_s(self) -> float:
        return self.start_s + WINDOW_S

    @property
    def time_s(self) -> Floats:
        return self.capture.time_s if self.capture else np.empty(0)

    @property
    def rate_hz(self) -> float:
        return len(self.time_s) / WINDOW_S

    @cached_property
    def filled_share(self) -> float:
        """The share of its half seconds that have a packet."""
        return len(np.unique((self.time_s - self.start_s) // SLOT_S)) * SLOT_S / WINDOW_S

    @property
    def usable(self) -> bool:
        return len(self.time_s) >= FEWEST_PACKETS and self.filled_share > 0.5

    @cached_property
    def amplitude(self) -> Floats:
        """(links, packets, subcarriers), with each packet's gain, over all its links, set to 1."""
        assert self.capture is not None
        packets, *_, subcarriers = self.capture.csi.shape
        amplitude = np.abs(self.capture.csi).reshape(packets, -1, subcarriers)
        amplitude /= np.sqrt((amplitude**2).mean(axis=(1, 2), keepdims=True))
        return amplitude.transpose(1, 0, 2)


class WindowCounter(Protocol):
    """A model's running state for one source."""

    def reading(self, window: Window) -> Reading: ...


def cut_windows(
    blocks: Iterable[Block],
    source: object,
    spans: Sequence[tuple[float, float]] = ((0.0, math.inf),),
    *,
    hop_s: float = WINDOW_S,
) -> Iterator[tuple[int, Window]]:
    """Every whole window of each (start, end) span, with the span's index, in one pass."""
    made = [0] * len(spans)
    held: list[Capture] = []
    now_s, simulated = 0.0, False

    def next_start_s(span: int) -> float:
        start_s = spans[span][0] + made[span] * hop_s
        return start_s if start_s + WINDOW_S <= spans[span][1] + 1e-6 else math.inf

    def finished(by_s: float) -> Iterator[tuple[int, Window]]:
        for span in range(len(spans)):
            while (start_s := next_start_s(span)) + WINDOW_S < by_s:
                inside = (_between(capture, start_s, start_s + WINDOW_S) for capture in held)
                yield span, Window(start_s, commonest(map(_heard, inside)), simulated)
                made[span] += 1

    for block in blocks:
        held += block.runs
        now_s = max(now_s, block.end_s)
        simulated |= block.simulated
        yield from finished(now_s)
        needed_s = min(map(next_start_s, range(len(spans))))
        held = [_between(c, needed_s, math.inf) for c in held if c.time_s[-1] >= needed_s]
        if sum(len(capture.time_s) for capture in held) > MOST_PACKETS:
            raise HeadcountError(
                f"{source} has over {MOST_PACKETS:,} packets in {WINDOW_S:g} s, which is past the "
                "limit. Its clock has probably stopped; record it again."
            )
    if now_s == 0:
        raise no_clock(source)
    yield from finished(now_s + END_SLACK_S + 1e-6)


def no_clock(source: object) -> HeadcountError:
    return HeadcountError(
        f"{source} has no running clock: all its packets have one time, so it cannot be cut "
        f"into windows of {WINDOW_S:g} s. Record it again."
    )


def _between(capture: Capture, start_s: float, end_s: float) -> Capture:
    first, last = np.searchsorted(capture.time_s, [start_s, end_s])
    return Capture(capture.time_s[first:last], capture.csi[first:last])


def _heard(capture: Capture) -> Capture:
    """Without packets that are all zero, which would read as a perfectly still room."""
    heard = capture.csi.any(axis=(1, 2, 3))
    return capture if heard.all() else Capture(capture.time_s[heard], capture.csi[heard])
