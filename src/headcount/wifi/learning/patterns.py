"""A room's static pattern: each link's mean amplitude over the subcarriers.

It is how a model knows whether it is still in the room that it was trained in.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.optimize import linear_sum_assignment

from headcount.core.arrays import Arrays, Floats, Integers
from headcount.core.model import check_shapes
from headcount.wifi.learning.learner import Example

# A profile keeps this many terms of the cosine transform, which is its smooth part.
TERMS = 10

# Links are put in another order only if that divides the squared distance by this much.
REORDER_GAIN = 2

# This share of the mean variance is added to each term's, so that the covariance can be inverted.
SHRINKAGE = 0.01

# The least deviation of a term, as a share of the mean amplitude. Very clean recordings would
# otherwise make any change a drift.
LEAST_SPREAD = 0.003


class Match(NamedTuple):
    """A Mahalanobis distance, about 1 for a training window, and the links' order in training."""

    distance: float
    order: Integers


def profile(amplitude: Floats) -> Floats:
    """Returns the smooth part of each link's mean amplitude, as (links, TERMS)."""
    mean = amplitude.mean(axis=1, dtype=np.float64)
    return dct(mean, norm="ortho")[:, :TERMS] / math.sqrt(mean.shape[1])


def by_links(examples: Sequence[Example]) -> dict[int, list[Example]]:
    """Returns the examples, grouped by their number of links."""
    grouped: dict[int, list[Example]] = {}
    for example in examples:
        grouped.setdefault(len(example.features.profile), []).append(example)
    return grouped


def fit_patterns(examples: Sequence[Example]) -> Arrays:
    """Returns each class's mean profile and a whitening matrix, for each number of links."""
    arrays = {}
    for links, group in by_links(examples).items():
        profiles = np.stack([example.features.profile for example in group])
        classes, index = np.unique([example.class_index for example in group], return_inverse=True)
        means = np.stack([profiles[index == each].mean(axis=0) for each in range(len(classes))])
        departures = (profiles - means[index]).reshape(-1, TERMS)
        covariance = departures.T @ departures / len(departures)
        covariance += (SHRINKAGE * covariance.trace() / TERMS + LEAST_SPREAD**2) * np.eye(TERMS)
        arrays[f"links{links}/patterns"] = means
        arrays[f"links{links}/whitening"] = np.linalg.cholesky(np.linalg.inv(covariance))
    return arrays


def check_patterns(arrays: Arrays) -> None:
    """Raises KeyError or ValueError if the arrays of loaded patterns are not whole."""
    for links in trained_links(arrays):
        shapes = {"patterns": "patterns links terms", "whitening": "terms terms"}
        named = {f"links{links}/{name}": axes for name, axes in shapes.items()}
        check_shapes(arrays, named, links=links, terms=TERMS)


def trained_links(arrays: Arrays) -> list[int]:
    """Returns each number of links for which a model has patterns."""
    return [
        int(found[1]) for name in arrays if (found := re.fullmatch(r"links(\d+)/patterns", name))
    ]


def nearest_pattern(arrays: Arrays, seen: Floats) -> Match:
    """Returns a profile's match to the closest class, with links paired as they fit best."""
    if (patterns := arrays.get(f"links{len(seen)}/patterns")) is None:
        return Match(math.inf, np.arange(len(seen)))
    departures = (seen[None, None] - patterns[:, :, None]) @ arrays[f"links{len(seen)}/whitening"]
    costs = (departures**2).mean(axis=3)
    pairings = [linear_sum_assignment(cost) for cost in costs]
    squares = [cost[pairing].mean() for cost, pairing in zip(costs, pairings, strict=True)]
    best = int(np.argmin(squares))
    # Links that look alike swap by chance, so keep the given order unless another is far better.
    as_given = np.diagonal(costs, axis1=1, axis2=2).mean(axis=1).min()
    order = pairings[best][1] if squares[best] < as_given / REORDER_GAIN else np.arange(len(seen))
    return Match(math.sqrt(squares[best]), order)
