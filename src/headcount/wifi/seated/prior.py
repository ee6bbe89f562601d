"""One person's bandwidths, and what crowds made of them look like."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headcount.core.arrays import Floats, Integers
from headcount.core.ranges import WIDEST_TAIL
from headcount.wifi.seated.matching import (
    EDGES_HZ,
    MOST_PEOPLE,
    best_count,
    bin_edges_hz,
    crowd_shares,
    histogram,
)
from headcount.wifi.seated.spectrogram import STEPS_PER_S

TRIALS, STRIDE, STRETCH_S = 120, 25, 30
TRIED_S = np.array([10, 20, 40, 80, 160, 300])
OTHER_PEOPLE = 0.1
"""The deviation of the log of how much a crowd fidgets, beside those in the prior."""


def synthetic_crowds(
    person: NDArray[Any], *, people: int, steps: int, rng: np.random.Generator
) -> NDArray[Any]:
    """(people, steps): row N − 1 is the fastest of N stretches, each from a random start."""
    starts = rng.integers(len(person), size=(people, 1))
    return np.maximum.accumulate(person.take(starts + np.arange(steps), mode="wrap"))


class Prior:
    """Cut to what a radio can see. Its ranges come from counting synthetic crowds."""

    def __init__(
        self, person_hz: Floats, empty_hz: Floats, limit_hz: float, divergence: str, masking: float
    ) -> None:
        self.edges_hz, self._divergence = bin_edges_hz(person_hz, limit_hz), divergence
        self._person_hz, self._empty = person_hz[::STRIDE], histogram(empty_hz, self.edges_hz)
        if self.edges_hz[0] < EDGES_HZ[0]:  # stirring has no part in the power that masks
            masking = 0
        self.crowds = crowd_shares(histogram(person_hz, self.edges_hz), self._empty, masking)
        self._estimates = np.array(list(self._trials()))

    def count(self, seen: Floats) -> int:
        return int(best_count(seen, self.crowds, self._divergence))

    def range(self, seen: Floats, *, tail: float = WIDEST_TAIL) -> tuple[int, int]:
        """Every crowd that could well have given this estimate, after as long a look."""
        count, seconds = self.count(seen), seen.sum() / STEPS_PER_S
        nearest = np.abs(np.log(TRIED_S / seconds) + 0.15).argmin()
        estimates = self._estimates[:, nearest]
        chance = np.minimum((estimates <= count).mean(axis=0), (estimates >= count).mean(axis=0))
        possible = [count, *(np.flatnonzero(chance > tail) + 1).tolist()]
        return min(possible), max(possible)

    def _trials(self) -> Iterator[Integers]:
        """(TRIED_S, crowds) each. The prior is resampled too, so a short one gives wide ranges."""
        rng, per_s = np.random.default_rng(0), STEPS_PER_S // STRIDE
        bins, steps = len(self._empty), TRIED_S[-1] * per_s
        person = np.searchsorted(self.edges_hz, self._person_hz).astype(np.uint8)
        stretch = min(STRETCH_S * per_s, len(person) // 4 + 1)
        spans = np.searchsorted(TRIED_S * per_s, np.arange(steps), "right")
        cells = (spans * MOST_PEOPLE + np.arange(MOST_PEOPLE)[:, None]) * bins
        for _ in range(TRIALS):
            starts = rng.integers(len(person), size=(len(person) // stretch, 1))
            resampled = self._person_hz.take(starts + np.arange(stretch), mode="wrap").ravel()
            cdf = np.cumsum(histogram(resampled, self.edges_hz)) / len(resampled)
            others = np.diff(cdf ** rng.lognormal(0, OTHER_PEOPLE), prepend=0)
            crowds = synthetic_crowds(person, people=MOST_PEOPLE, steps=steps, rng=rng)
            seen = np.bincount((cells + crowds).ravel(), minlength=cells.max() + bins)
            seen = seen.reshape(len(TRIED_S), MOST_PEOPLE, bins)
            yield best_count(
                seen.cumsum(axis=0, dtype=float),
                crowd_shares(others, self._empty),
                self._divergence,
            )
