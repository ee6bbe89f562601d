"""The crowd whose bandwidths, by the paper's Eq. 4, are most like those observed, and its range."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headcount.core.arrays import Floats, Integers
from headcount.core.ranges import WIDEST_TAIL
from headcount.wifi.seated.bandwidth import SLOW_MOVEMENT_HZ
from headcount.wifi.seated.spectrogram import STEPS_PER_S

# Every crowd from nobody to this many is tried.
MOST_PEOPLE = 30

# The edges of the histograms' bins, which widen with frequency. Below the first, a second is quiet.
EDGES_HZ = np.array(
    [3.75, 5.25, 7.25, 9.25, 11.75, 14.75, 18.25, 22.25, 27.25, 33.25, 41.25, 52.25]
)

# A prior that fidgets for less than this share of its time also gets a bin for slow movement.
FEWEST_FIDGETS = 0.02

# The share of seconds that no crowd explains. Without it, one of them would rule every crowd out.
STRAY_SHARE = 0.004

# What each slower mover adds to the odds that a fast one is lost in the last 5% of the power. It
# was chosen on simulated crowds, as docs/methods/wifi-seated.md says.
MASKING = 0.2

# A crowd may fidget this many times as fast as the prior's people. The best fit is taken, so that
# speed does not pass for size.
SPEED_RATIOS = (1.0, 0.85, 1.2, 0.7, 1.4)

# The number of synthetic crowds of each size from whose estimates the ranges come.
TRIALS = 120

# Trials use every 25th bandwidth. Neighbouring ones come from nearly the same second.
STRIDE = 25

# The prior is resampled in blocks of this length, which keeps each fidget in one piece.
STRETCH_S = 30

# The lengths of observation that are tried, up to the five minutes that a counter remembers.
TRIED_S = np.array([10, 20, 40, 80, 160, 300])

# The nearest length is chosen with this bias, in its log, to the shorter, whose range is wider.
SHORTER_TRIAL_BIAS = 0.15

# The deviation of the log of how much a crowd fidgets, beside the people in the prior.
OTHER_PEOPLE = 0.1


def _kl(seen: Floats, expected: Floats) -> Floats:
    """Returns the Kullback–Leibler divergence of `seen` from `expected`, along the last axis."""
    return (seen * np.log(np.maximum(seen, 1e-12) / expected)).sum(axis=-1)


DIVERGENCES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "kl": _kl,
    "jensen-shannon": lambda p, q: (_kl(p, (p + q) / 2) + _kl(q, (p + q) / 2)) / 2,
    "total-variation": lambda p, q: np.abs(p - q).sum(axis=-1) / 2,
    "bhattacharyya": lambda p, q: -np.log(np.sqrt(p * q).sum(axis=-1)),
}


def bin_edges_hz(prior_hz: Floats, limit_hz: float) -> Floats:
    """Returns the edges of the bins for a prior. Bandwidths past `limit_hz` share the last bin."""
    edges_hz = EDGES_HZ[: max((limit_hz >= EDGES_HZ).sum(), 1)]
    # Slow movement is a poor guide, since a crowd's adds up. It is used only for want of fidgets.
    seldom = (prior_hz > edges_hz[0]).mean() < FEWEST_FIDGETS
    return np.r_[SLOW_MOVEMENT_HZ / 2, edges_hz] if seldom else edges_hz


def histogram(bandwidths_hz: Floats, edges_hz: Floats) -> Floats:
    """Returns the number of bandwidths in each bin, with one bin more than there are edges."""
    return np.bincount(np.searchsorted(edges_hz, bandwidths_hz), minlength=len(edges_hz) + 1) / 1.0


def crowd_shares(person: Floats, empty: Floats, masking: float = 0) -> Floats:
    """Returns each bin's share of the time for each crowd, as (MOST_PEOPLE + 1, bins).

    `person` and `empty` are histograms with one person and with nobody. With no `masking`, this is
    Eq. 4.
    """
    person, empty = person / person.sum(), empty / empty.sum()
    room_cdf = np.maximum(np.cumsum(empty), 1e-6)
    # The fastest mover sets the bandwidth, people fidget independently, and the room counts once.
    person_cdf = np.maximum.accumulate(np.minimum(np.cumsum(person) / room_cdf, 1))
    people = np.arange(MOST_PEOPLE + 1)[:, None]
    slower_movers = (people - 1).clip(0) * (person_cdf - person_cdf[0])
    cdfs = room_cdf * person_cdf ** (people / (1 + masking * slower_movers))
    return (1 - STRAY_SHARE) * np.diff(cdfs, prepend=0) + STRAY_SHARE / len(person)


def best_count(seen: Floats, crowds: Floats, divergence: str) -> Integers:
    """Returns the nearest crowd's size, for each histogram along the last axis of `seen`."""
    shares = seen / seen.sum(axis=-1, keepdims=True)
    return DIVERGENCES[divergence](shares[..., None, :], crowds).argmin(axis=-1)


def synthetic_crowds(
    person: NDArray[Any], *, people: int, steps: int, rng: np.random.Generator
) -> NDArray[Any]:
    """Returns (people, steps), whose row N − 1 is the maximum of N random stretches."""
    starts = rng.integers(len(person), size=(people, 1))
    return np.maximum.accumulate(person.take(starts + np.arange(steps), mode="wrap"))


def _faster(person_hz: Floats, ratio: float) -> Floats:
    """Returns bandwidths with each fidget's multiplied by `ratio`. A fidget stays one."""
    slowest_hz = EDGES_HZ[0]
    return np.where(
        person_hz > slowest_hz, np.maximum(ratio * person_hz, slowest_hz + 0.01), person_hz
    )


class Prior:
    """One person's bandwidths, cut to what a radio can see, and the crowds that they predict.

    Its ranges come from counting synthetic crowds.
    """

    def __init__(
        self,
        person_hz: Floats,
        empty_hz: Floats,
        limit_hz: float,
        divergence: str,
        masking: float,
        speed_ratios: Sequence[float],
    ) -> None:
        self.edges_hz, self._divergence = bin_edges_hz(person_hz, limit_hz), divergence
        self._person_hz, self._empty = person_hz[::STRIDE], histogram(empty_hz, self.edges_hz)
        if self.edges_hz[0] < EDGES_HZ[0]:  # slow movement has no part in the power that masks
            masking = 0
        people = (histogram(_faster(person_hz, ratio), self.edges_hz) for ratio in speed_ratios)
        self._crowds = np.vstack([crowd_shares(each, self._empty, masking) for each in people])
        self._estimates = np.array(list(self._trials()))

    def count(self, seen: Floats) -> int:
        """Returns the size of the crowd that is nearest to a histogram."""
        return int(best_count(seen, self._crowds, self._divergence)) % (MOST_PEOPLE + 1)

    def fitted(self, seen: Floats) -> Floats:
        """Returns that crowd's share of the time in each bin."""
        return self._crowds[best_count(seen, self._crowds, self._divergence)]

    def range(self, seen: Floats, *, tail: float = WIDEST_TAIL) -> tuple[int, int]:
        """Returns the least and most people who could well give this estimate in this time."""
        count, seconds = self.count(seen), seen.sum() / STEPS_PER_S
        nearest = np.abs(np.log(TRIED_S / seconds) + SHORTER_TRIAL_BIAS).argmin()
        estimates = self._estimates[:, nearest]
        chance = np.minimum((estimates <= count).mean(axis=0), (estimates >= count).mean(axis=0))
        possible = [count, *(np.flatnonzero(chance > tail) + 1).tolist()]
        return min(possible), max(possible)

    def _trials(self) -> Iterator[Integers]:
        """Yields each trial's estimates of synthetic crowds, as (len(TRIED_S), MOST_PEOPLE).

        The prior is resampled too, so a short one gives wide ranges.
        """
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
