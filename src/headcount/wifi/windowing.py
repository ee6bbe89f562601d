"""Windows of packets, cut by the radio's clock, because real packets come in bursts."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError
from headcount.core.sources import time_text
from headcount.wifi.capture import Block, Capture, join_commonest_shape, packets_at
from headcount.wifi.strays import are_strays, unit_amplitude

# The length of window that the counting methods take, as in the TF-LPMCC paper.
WINDOW_S = 4.0

# A window is cut into slots of this length, to tell how much of it has a signal.
SLOT_S = 0.5

# A window has a signal if more than this share of its slots hold a packet.
LEAST_FILLED_SHARE = 0.5

# A window with a signal is usable if it has this many packets a second.
LEAST_RATE_HZ = 4.0
FEWEST_PACKETS = round(LEAST_RATE_HZ * WINDOW_S)

# More packets a second than this mean a stopped clock, and would fill the memory.
MOST_RATE_HZ = 25_000

# A window is whole if the last packet is this close to its end: the next was not yet due.
END_SLACK_S = 0.05

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Window:
    """A stretch of one radio's packets.

    `capture` holds the packets of the commonest shape and channel, without strays, or is None in a
    gap. `source` names the radio in errors, and `taken_at` is the wall clock's time, for a live
    one or a file that notes it. Where several boards are heard, `other_nodes` has a window for each
    of the others.
    """

    start_s: float
    capture: Capture | None
    simulated: bool = False
    length_s: float = WINDOW_S
    source: str = "The capture"
    taken_at: str | None = None
    other_nodes: tuple["Window", ...] = ()
    _with_strays: Capture | None = None

    @property
    def end_s(self) -> float:
        """The time at which it ends, by the radio's clock."""
        return self.start_s + self.length_s

    @property
    def time_s(self) -> Floats:
        """The time of each of its packets. It is empty in a gap."""
        return self.capture.time_s if self.capture else np.empty(0)

    @property
    def rate_hz(self) -> float:
        """Its mean number of packets a second."""
        return len(self.time_s) / self.length_s

    @cached_property
    def filled_share(self) -> float:
        """The share of its half seconds that have a packet."""
        slots = np.unique((self.time_s - self.start_s) // SLOT_S)
        return len(slots) / math.ceil(self.length_s / SLOT_S)

    @property
    def usable(self) -> bool:
        """Whether it has enough packets, spread widely enough, to be counted."""
        return self.rate_hz >= LEAST_RATE_HZ and self.filled_share > LEAST_FILLED_SHARE

    @cached_property
    def amplitude(self) -> Floats:
        """The amplitudes as (links, packets, subcarriers), with each packet's RMS set to 1."""
        assert self.capture is not None
        return unit_amplitude(self.capture.csi).transpose(1, 0, 2)


class WindowCutter:
    """Cuts a source's blocks into every whole window of each (start, end) span, in one pass."""

    def __init__(
        self,
        source: object,
        spans: Sequence[tuple[float, float]] = ((0.0, math.inf),),
        *,
        length_s: float = WINDOW_S,
        hop_s: float | None = None,
    ) -> None:
        self._source, self._spans = source, spans
        self._length_s, self._hop_s = length_s, hop_s or length_s
        self._made = [0] * len(spans)
        self._held: list[Capture] = []
        self._now_s, self._simulated = 0.0, False
        self._channels: dict[str | None, list[int]] = defaultdict(list)

    def add(self, block: Block) -> Iterator[tuple[int, Window]]:
        """Yields the windows that this block completes, each after the index of its span."""
        self._held += block.captures
        self._now_s = max(self._now_s, block.end_s)
        self._simulated |= block.simulated
        yield from self._finished(self._now_s)
        needed_s = min(map(self._next_start_s, range(len(self._spans))))
        self._held = [
            _between(each, needed_s, math.inf) for each in self._held if each.time_s[-1] >= needed_s
        ]
        most_packets = round(MOST_RATE_HZ * self._length_s)
        if sum(len(capture.time_s) for capture in self._held) > most_packets:
            raise HeadcountError(
                f"{self._source} has over {most_packets:,} packets in {self._length_s:g} s, which "
                "is past the limit. Its clock has probably stopped; record it again. "
                "Arrays with no clock need --rate-hz."
            )

    def cut(self, blocks: Iterable[Block]) -> Iterator[tuple[int, Window]]:
        """Yields the windows of all of a source's blocks."""
        for block in blocks:
            yield from self.add(block)
        if self._now_s == 0:
            raise no_clock(self._source)
        yield from self._finished(self._now_s + END_SLACK_S + 1e-6)

    def _next_start_s(self, span: int) -> float:
        """Returns the start of a span's next window, or infinity if it has no more."""
        first_s, last_s = self._spans[span]
        start_s = first_s + self._made[span] * self._hop_s
        return start_s if start_s + self._length_s <= last_s + 1e-6 else math.inf

    def _finished(self, by_s: float) -> Iterator[tuple[int, Window]]:
        """Yields the windows that end before `by_s`, each after the index of its span."""
        for span in range(len(self._spans)):
            while (start_s := self._next_start_s(span)) + self._length_s < by_s:
                yield span, self._window(start_s)
                self._made[span] += 1

    def _window(self, start_s: float) -> Window:
        """Returns the window of the transmitter with the most packets, which holds any others."""
        heard: dict[str | None, list[Capture]] = defaultdict(list)
        for held in self._held:
            inside = _without_zero_packets(_between(held, start_s, start_s + self._length_s))
            if len(inside.time_s):
                heard[held.transmitter].append(inside)
        gap = Window(start_s, None, self._simulated, self._length_s, str(self._source))
        windows = [
            _without_strays(replace(gap, capture=join_commonest_shape(self._of_one_channel(parts))))
            for parts in heard.values()
        ]
        first, *others = sorted(windows, key=lambda each: -len(each.time_s)) or [gap]
        if first.capture and (epoch_s := first.capture.epoch_s):
            first = replace(first, taken_at=time_text(epoch_s + first.end_s))
        return replace(first, other_nodes=tuple(others)) if others else first

    def _of_one_channel(self, parts: list[Capture]) -> list[Capture]:
        """Returns a transmitter's packets of its commonest channel, and warns once of a new one.

        Another channel has other amplitudes, so a window with both would seem to move.
        """
        packets = Counter[int | None]()
        for part in parts:
            packets[part.channel] += len(part.time_s)
        [(channel, _)] = packets.most_common(1)
        if channel and channel not in (known := self._channels[parts[0].transmitter]):
            if known:
                log.warning(
                    "%s: channel %d became %d at %.0f s. Set the router to one channel.",
                    *(self._source, known[-1], channel, _first_on(channel, parts)),
                )
            known.append(channel)
        return [part for part in parts if part.channel == channel]


def _first_on(channel: int, parts: list[Capture]) -> float:
    return min(part.time_s[0] for part in parts if part.channel == channel)


def _without_strays(window: Window) -> Window:
    assert window.capture is not None
    strays = are_strays(window.amplitude.transpose(1, 0, 2))
    if not strays.any():
        return window
    return replace(window, capture=packets_at(window.capture, ~strays), _with_strays=window.capture)


def with_strays(window: Window) -> Window:
    """Returns a window with its strays put back, for a method that needs evenly spaced packets."""
    return replace(window, capture=window._with_strays) if window._with_strays else window


def no_clock(source: object) -> HeadcountError:
    """Returns the error for a capture whose clock stood still."""
    return HeadcountError(
        f"{source} has no running clock: all its packets have one time, so it cannot be cut "
        "into windows. Record it again or, if it holds arrays, give their rate with --rate-hz."
    )


def _between(capture: Capture, start_s: float, end_s: float) -> Capture:
    """Returns the packets from `start_s` up to, but not at, `end_s`."""
    first, last = np.searchsorted(capture.time_s, [start_s, end_s])
    return packets_at(capture, slice(first, last))


def _without_zero_packets(capture: Capture) -> Capture:
    """Leaves out packets that are all zero, which would read as a perfectly still room."""
    heard = np.asarray(capture.csi.any(axis=(1, 2, 3)))
    return capture if heard.all() else packets_at(capture, heard)
