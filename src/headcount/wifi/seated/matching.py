"""The crowd whose bandwidths, by Eq. 4, are most like those observed."""

from collections.abc import Callable

import numpy as np

from headcount.core.arrays import Floats, Integers
from headcount.wifi.seated.bandwidth import STIRRING_HZ

MOST_PEOPLE = 30
EDGES_HZ = np.array(
    [3.75, 5.25, 7.25, 9.25, 11.75, 14.75, 18.25, 22.25, 27.25, 33.25, 41.25, 52.25]
)
"""Below the first, a second counts as quiet."""
FEWEST_FIDGETS = 0.02
STRAY_SHARE = 0.004
"""Of seconds that no crowd explains. Without it, one of them would rule every crowd out."""
MASKING = 0.2
"""What each slower mover adds to the odds that a fast one is lost in the last 5% of the power."""


def _kl(seen: Floats, expected: Floats) -> Floats:
    return (seen * np.log(np.maximum(seen, 1e-12) / expected)).sum(axis=-1)


DIVERGENCES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "kl": _kl,
    "jensen-shannon": lambda p, q: (_kl(p, (p + q) / 2) + _kl(q, (p + q) / 2)) / 2,
    "total-variation": lambda p, q: np.abs(p - q).sum(axis=-1) / 2,
    "bhattacharyya": lambda p, q: -np.log(np.sqrt(p * q).sum(axis=-1)),
}


def bin_edges_hz(prior_hz: Floats, limit_hz: float) -> Floats:
    """A slow radio cannot tell fast fidgets apart, so they share its last bin."""
    edges_hz = EDGES_HZ[: max((limit_hz >= EDGES_HZ).sum(), 1)]
    # Slow stirring is a poor guide, since a crowd's adds up. It is used only for want of fidgets.
    seldom = (prior_hz > edges_hz[0]).mean() < FEWEST_FIDGETS
    return np.r_[STIRRING_HZ / 2, edges_hz] if seldom else edges_hz


def histogram(bandwidths_hz: Floats, edges_hz: Floats) -> Floats:
    return np.bincount(np.searchsorted(edges_hz, bandwidths_hz), minlength=len(edges_hz) + 1) / 1.0


def crowd_shares(person: Floats, empty: Floats, masking: float = 0) -> Floats:
    """(0 to MOST_PEOPLE, bins), from histograms with one person and with nobody.

    With no `masking`, this is Eq. 4.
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
    """For each row of `seen`, a histogram."""
    shares = seen / seen.sum(axis=-1, keepdims=True)
    return DIVERGENCES[divergence](shares[..., None, :], crowds).argmin(axis=-1)
