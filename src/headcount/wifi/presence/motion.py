"""How much the channel moves beyond the radio's own noise, with nothing learnt beforehand.

Noise makes two packets differ alike at any lag, and a body makes them differ more with time. So
the difference between neighbouring packets is the noise floor, measured afresh every second.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Floats

# A link is described by terms of its amplitudes' cosine transform: the lowest, which bodies move,
# and as many of the highest, which hold only noise.
TERMS = 12

# Motion is measured over the first time, or up to the second if that holds too few packets.
SHORTEST_SPAN_S = 1.0
LONGEST_SPAN_S = 2.0
ENOUGH_PACKETS = 40
FEWEST_PACKETS = 8

# Packets this far apart differ by movement, but hardly by breathing or drift.
LAGS_S = np.array([0.2, 0.3, 0.4, 0.5])

# Differences are taken at this quantile. Most pairs must then have changed, which a stray packet,
# a step, or a radio that flips between two gains does not bring about.
QUANTILE = 0.25

# On a slow radio a walker changes even neighbouring packets. Noise is then taken to be at most this
# many times that of the highest terms, or the least noise if that is more. Quiet takes of five
# kinds of radio reach 1.8 times.
SLOW_STEP_S = 0.03
MOST_SMOOTH_NOISE_RATIO = 2.0
LEAST_SLOW_NOISE = 0.02

# Changes are RMS, as shares of the mean amplitude. One is movement from the first size on a radio
# with no noise, from the second on any radio, and between them from this many times the noise.
FAINTEST_CHANGE = 0.01
PLAIN_CHANGE = 0.024
NOISE_MULTIPLE = 2.0

# Movement that has begun carries on at this share of that size.
CARRYING_ON_SHARE = 0.7

# However large it is, it must be this share of the noise, or it may be chance.
LEAST_NOISE_SHARE = 0.75

# A crowd of walkers changes the channel by this much.
FULL_CHANGE = 0.25


class Motion(NamedTuple):
    """The change that movement made, and the radio's noise, in the units of `FAINTEST_CHANGE`."""

    change: float
    noise: float

    def is_moving(self, *, was_moving: bool) -> bool:
        least = min(max(NOISE_MULTIPLE * self.noise, FAINTEST_CHANGE), PLAIN_CHANGE)
        least *= CARRYING_ON_SHARE if was_moving else 1
        return self.change > max(least, LEAST_NOISE_SHARE * self.noise)

    @property
    def level(self) -> float:
        """The change on a log scale, from 0 at the faintest to 1 for a crowd."""
        faintest = CARRYING_ON_SHARE * FAINTEST_CHANGE
        ratio = max(self.change / faintest, 1)
        return min(math.log(ratio) / math.log(FULL_CHANGE / faintest), 1)


def shapes_of(amplitude: Floats) -> Floats:
    """Returns each packet's lowest and highest terms, as (packets, 2, links × terms).

    `amplitude` is (links, packets, subcarriers). Each link's gain is taken out, and the distance
    between two packets' terms is an RMS change.
    """
    links, packets, subcarriers = amplitude.shape
    gains = np.sqrt(np.einsum("lps,lps->lp", amplitude, amplitude) * links + 1e-12)
    shapes = amplitude @ _cosines(subcarriers) / gains[..., None]
    return shapes.reshape(links, packets, 2, -1).transpose(1, 2, 0, 3).reshape(packets, 2, -1)


@cache
def _cosines(subcarriers: int) -> Floats:
    places, orders = (np.arange(subcarriers) + 0.5) / subcarriers, np.arange(subcarriers)
    cosines = np.cos(np.pi * np.outer(places, np.r_[orders[:TERMS], orders[-TERMS:]]))
    return (cosines / np.linalg.norm(cosines, axis=0)).astype(np.float32)


def motion_in(time_s: Floats, shapes: Floats, end_s: float) -> Motion | None:
    """Returns the motion in the packets just before `end_s`, or None if there are too few."""
    earliest, usual, end = time_s.searchsorted(
        end_s - np.array([LONGEST_SPAN_S, SHORTEST_SPAN_S, 0])
    )
    span = slice(max(min(usual, end - ENOUGH_PACKETS), earliest), end)
    time_s, smooth, rough = time_s[span], shapes[span, 0], shapes[span, 1]
    later = time_s.searchsorted(time_s + LAGS_S[:, None])
    has_later = later < len(time_s)
    if len(time_s) < FEWEST_PACKETS or has_later.sum() < FEWEST_PACKETS:
        return None
    noise = _usual_change(smooth[1:] - smooth[:-1])
    if noise > LEAST_SLOW_NOISE and time_s[-1] - time_s[0] > SLOW_STEP_S * len(time_s):
        most = MOST_SMOOTH_NOISE_RATIO * _usual_change(rough[1:] - rough[:-1])
        noise = min(noise, max(most, LEAST_SLOW_NOISE))
    far = _usual_change(smooth[later[has_later]] - smooth[has_later.nonzero()[1]])
    return Motion(math.sqrt(max(far**2 - noise**2, 0)), noise)


def _usual_change(differences: Floats) -> float:
    squares = np.einsum("pt,pt->p", differences, differences)
    rank = int(QUANTILE * len(squares))
    return math.sqrt(np.partition(squares, rank)[rank] / 2)
