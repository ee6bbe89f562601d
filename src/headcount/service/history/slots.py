"""Readings as sums over slots of five minutes, so that every figure is weighted by time.

A slot has the seconds in which the count was known (`counted_s`), their sum of people (`person_s`),
those over the capacity (`over_s`), those in which it was known whether anyone was there
(`sensed_s`), those in which someone was (`occupied_s`), and the highest count (`peak`).
"""

import numpy as np

from headcount.core.arrays import Floats, Integers
from headcount.service.history.packs import SLOTS, Facts

# Every time zone's offset is a multiple of this, so local days and hours are whole slots.
SLOT_S = 300
SLOT_MS = 1000 * SLOT_S

# A reading holds until the next, unless that comes later than any sensor's may. The site was then
# stopped, and the time between them is unknown.
LONGEST_HOLD_MS = 70_000


def slots_of(readings: Facts, capacity: int | None) -> Facts:
    """Returns the sums of readings that follow one another. The last only ends the one before."""
    starts_ms, steps_ms = readings["time_ms"][:-1], np.diff(readings["time_ms"])
    held_ms = np.where(steps_ms <= LONGEST_HOLD_MS, steps_ms, 0)
    within_ms = np.minimum(held_ms, SLOT_MS - starts_ms % SLOT_MS)
    runs_over = within_ms < held_ms
    rows = np.r_[np.arange(len(starts_ms)), np.flatnonzero(runs_over)]
    return slots_of_spans(
        np.r_[starts_ms, (starts_ms + within_ms)[runs_over]],
        np.r_[within_ms, (held_ms - within_ms)[runs_over]] / 1000,
        readings["count"][rows],
        readings["occupied"][rows],
        capacity,
    )


def slots_of_spans(
    starts_ms: Integers, seconds: Floats, counts: Floats, occupied: Floats, capacity: int | None
) -> Facts:
    """Returns the sums of spans that each lie in one slot."""
    people, is_counted = np.nan_to_num(counts), ~np.isnan(counts)
    spans = {
        "time_ms": starts_ms,
        "counted_s": seconds * is_counted,
        "person_s": seconds * people,
        "over_s": seconds * (people > (np.inf if capacity is None else capacity)),
        "sensed_s": seconds * (is_counted | ~np.isnan(occupied)),
        "occupied_s": seconds * ((people > 0) | (occupied == 1)),
        "peak": people,
    }
    slots, places = np.unique(starts_ms // SLOT_MS, return_inverse=True)
    return {"time_ms": slots * SLOT_MS} | _summed(spans, places, len(slots))


def every_slot(slots: Facts, start_s: int, end_s: int) -> Facts:
    """Returns one row for each slot between two Unix times. Those with no reading hold zeros."""
    time_ms = 1000 * np.arange(start_s, end_s, SLOT_S)
    places = (slots["time_ms"] - 1000 * start_s) // SLOT_MS
    return {"time_ms": time_ms} | _summed(slots, places, len(time_ms))


def _summed(parts: Facts, places: Integers, length: int) -> Facts:
    sums = {name: np.bincount(places, parts[name], length) for name in SLOTS.numbers[:-1]}
    np.maximum.at(peak := np.zeros(length, np.float32), places, parts["peak"].astype(np.float32))
    return sums | {"peak": peak}
