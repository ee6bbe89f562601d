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

MARGIN_S, SHORTEST_S, ENOUGH_S = 1.5, 2 * WINDOW_S, 120


class Span(NamedTuple):
    """In the capture's time. `low` to `high` is the camera's own range."""

    start_s: float
    end_s: float
    count: int  # type: ignore[assignment]
    low: int
    high: int


def steady_spans(seen: Occupancy, clock: Alignment, capture_s: float) -> Iterator[Span]:
    for count, first, end in _runs(_without_blips(seen.counts)):
        start_s = max(float(clock.capture_s(first * STEP_S)) + MARGIN_S, 0)
        end_s = min(float(clock.capture_s(end * STEP_S)) - MARGIN_S, capture_s)
        if count >= 0 and end_s - start_s >= SHORTEST_S:
            low, high = (round(np.nanmedian(each[first:end])) for each in (seen.lows, seen.highs))
            yield Span(round(start_s, 2), round(end_s, 2), count, min(low, count), max(high, count))


def seconds_by_count(spans: list[Span]) -> Counter[int]:
    seconds: Counter[int] = Counter()
    for span in spans:
        seconds[span.count] += round(span.end_s - span.start_s)
    return seconds


def what_to_record(seconds: Mapping[int, float]) -> list[str]:
    counts = range(max([1, *seconds]) + 1)
    return [
        f"{(ENOUGH_S - seconds.get(count, 0)) / 60:.1f} more minutes with {count or 'nobody'} there"
        for count in counts
        if seconds.get(count, 0) < ENOUGH_S
    ]


def _runs(counts: Floats) -> Iterator[tuple[int, int, int]]:
    """Each count, or -1 if unknown, with its first step and its end."""
    end = 0
    for count, run in groupby(np.nan_to_num(counts, nan=-1).astype(int).tolist()):
        first, end = end, end + sum(1 for _ in run)
        yield count, first, end


def _without_blips(counts: Floats) -> Floats:
    """One look that finds one fewer than those around it has missed someone."""
    runs, mended = list(_runs(counts)), counts.copy()
    for (before, *_), (count, first, end), (after, *_) in zip(
        runs, runs[1:], runs[2:], strict=False
    ):
        if before == after == count + 1 > 0 and (end - first) * STEP_S <= 1.5 * COUNT_EVERY_S:
            mended[first:end] = before
    return mended
