"""The stretches in which a camera's count is steady and sure, and what is still to record."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np

from headcount.camera.occupancy import COUNT_EVERY_S, Occupancy
from headcount.combine.alignment import STEP_S, Alignment
from headcount.core.arrays import Floats
from headcount.wifi.windowing import WINDOW_S

# This much is cut from each end of a span, since the change and the clocks are not exact.
MARGIN_S = 1.5

# A span is kept only if it holds two windows.
SHORTEST_S = 2 * WINDOW_S

# Advice asks for this many seconds of each count.
ENOUGH_S = 120

# A dip of one person that is no longer than this comes from one counted frame.
LONGEST_BLIP_S = 1.5 * COUNT_EVERY_S


class Span(NamedTuple):
    """A stretch of one count, in the capture's time. `low` to `high` is the camera's own range."""

    start_s: float
    end_s: float
    count: int  # type: ignore[assignment]
    low: int
    high: int


def steady_spans(seen: Occupancy, clock: Alignment, capture_s: float) -> Iterator[Span]:
    """Yields each long stretch of one known count that lies in the capture's `capture_s`."""
    for count, first, end in _runs(_without_blips(seen.counts)):
        start_s = max(float(clock.capture_s(first * STEP_S)) + MARGIN_S, 0)
        end_s = min(float(clock.capture_s(end * STEP_S)) - MARGIN_S, capture_s)
        if count >= 0 and end_s - start_s >= SHORTEST_S:
            low, high = (round(np.nanmedian(each[first:end])) for each in (seen.lows, seen.highs))
            yield Span(round(start_s, 2), round(end_s, 2), count, min(low, count), max(high, count))


def seconds_by_count(spans: list[Span]) -> Counter[int]:
    """Returns the whole seconds that the spans hold of each count."""
    seconds: Counter[int] = Counter()
    for span in spans:
        seconds[span.count] += round(span.end_s - span.start_s)
    return seconds


def what_to_record(seconds: Mapping[int, float]) -> list[str]:
    """Returns a phrase for each count, from nobody to the most seen, that has too little time."""
    counts = range(max([1, *seconds]) + 1)
    return [
        f"{(ENOUGH_S - seconds.get(count, 0)) / 60:.1f} more minutes with {count or 'nobody'} there"
        for count in counts
        if seconds.get(count, 0) < ENOUGH_S
    ]


def _runs(counts: Floats) -> Iterator[tuple[int, int, int]]:
    """Yields each run's count, or -1 if it is unknown, with its first step and its end."""
    end = 0
    for count, run in groupby(np.nan_to_num(counts, nan=-1).astype(int).tolist()):
        first, end = end, end + sum(1 for _ in run)
        yield count, first, end


def _without_blips(counts: Floats) -> Floats:
    """Returns the counts with each brief dip of one filled in: the camera missed someone."""
    runs, mended = list(_runs(counts)), counts.copy()
    for (before, *_), (count, first, end), (after, *_) in zip(
        runs, runs[1:], runs[2:], strict=False
    ):
        if before == after == count + 1 > 0 and (end - first) * STEP_S <= LONGEST_BLIP_S:
            mended[first:end] = before
    return mended
