"""Entries and exits in steps of time. A step in which a door was not watched is unknown."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from headcount.core.arrays import Floats, Integers
from headcount.service.clock import local_time
from headcount.service.history import packs
from headcount.service.history.archive import Archive
from headcount.service.history.packs import CROSSINGS, Facts
from headcount.service.site import Site


def heard_shares(spans_s: Floats, edges_s: Integers, now_s: float) -> Floats:
    """Returns the share of each step, as far as it has passed, that lies within the spans."""
    if len(spans_s) == 0:
        return np.zeros(len(edges_s) - 1)
    times_s = np.maximum.accumulate(spans_s.ravel())  # Spans overlap if the clock was set back.
    totals_s = np.repeat(np.r_[0, (times_s[1::2] - times_s[::2]).cumsum()], 2)[1:-1]
    passed_s = np.diff(np.minimum(edges_s, max(now_s, times_s[-1])))
    return np.diff(np.interp(edges_s, times_s, totals_s)) / np.maximum(passed_s, 1e-9)


def totals(crossings: Facts, edges_s: Integers, heard: Floats) -> tuple[Floats, Floats]:
    """Returns each step's entries and exits, or NaN if nothing was `heard` in it."""
    places = crossings["time_ms"].searchsorted(1000 * edges_s)
    entered = np.diff(np.flatnonzero(crossings["direction"] > 0).searchsorted(places))
    is_known = (heard > 0) | (np.diff(places) > 0)
    return np.where(is_known, entered, np.nan), np.where(
        is_known, np.diff(places) - entered, np.nan
    )


def footfall_rows(
    archive: Archive, site: Site, zone: str, edges: Sequence[int], now_s: float
) -> list[dict[str, Any]]:
    """Returns a zone's footfall in each step between Unix times, as the API gives it."""
    edges_s, doors = np.array(edges), site.doors_of(zone)
    crossings = archive.facts(CROSSINGS, zone, edges[0], edges[-1])
    lines = {(name, line) for name, number in doors.items() for line in range(1, number + 1)}
    lines |= set(zip(crossings["sensor"], map(int, crossings["line"]), strict=True))
    heard = {name: heard_shares(archive.heard_s(name), edges_s, now_s) for name, _ in lines}

    def columns(facts: Facts, shares: Floats) -> list[dict[str, Any]]:
        rows = zip(*totals(facts, edges_s, shares), shares.round(3).tolist(), strict=True)
        return [{"entered": _whole(a), "exited": _whole(b), "known_share": s} for a, b, s in rows]

    whole = columns(crossings, np.mean([heard[name] for name in doors or heard], axis=0))
    by_line = {
        (name, line): columns(
            packs.chosen(crossings, (crossings["sensor"] == name) & (crossings["line"] == line)),
            heard[name],
        )
        for name, line in sorted(lines)
    }
    return [
        {"time_s": start_s, "local_time": local_time(start_s, site.timezone), **whole[step]}
        | {"lines": [{"sensor": s, "line": n, **rows[step]} for (s, n), rows in by_line.items()]}
        for step, start_s in enumerate(edges[:-1])
    ]


def _whole(number: float) -> int | None:
    return None if math.isnan(number) else int(number)
