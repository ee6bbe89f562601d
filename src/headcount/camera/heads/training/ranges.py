"""The ranges of `heads` are fitted here, and measured on sources that each fit left out."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from headcount.camera.heads.doubt import WIDEST_MARGIN, Doubt, range_ends
from headcount.camera.heads.evidence import ADDED_PEOPLE, CROWD_FEATURES, CROWD_TERMS, Evidence
from headcount.core.arrays import Booleans, Floats
from headcount.core.ranges import COVERAGE, WIDEST_TAIL

# The strength of the penalty on the weights of standardised features. With more, the ranges must
# all be wider to hold dense crowds that are left out.
L2_PENALTY = 1e-3

# This is the same for the weights of terms, which it spreads over those that tell the same.
TERM_PENALTY = 0.1

# The pinball loss's corner is rounded over this much relative error. At a sharp one the optimiser
# stops early, and a small change of data then doubles some ranges.
CORNER_WIDTH = 0.01

# The factors on the margins that are tried.
GAINS = np.geomspace(0.7, 3, 60)

# The further factors on the terms of crowds that are tried.
CROWD_GAINS = np.geomspace(1, 2, 30)

# A source with this many photos weighs half as much as a large one.
FEW_PHOTOS = 20

# A new source is one draw from many, so the ranges aim this far above their coverage.
SPARE_COVERAGE = 0.045

# Each end of a range may miss this share of counts, on average over the sources that are left out.
MEAN_TAIL = (1 - COVERAGE - SPARE_COVERAGE) / 2

# It may miss these shares at any one source, of familiar pictures and of others. Most of those
# others are simulated, of a kind that the networks trained on, so they are held to more.
FAMILIAR_TAIL = WIDEST_TAIL
UNFAMILIAR_TAIL = MEAN_TAIL


class Trial(NamedTuple):
    """Holds the evidence of a photo with its true count, and whether a poor camera took it.

    A trial that `is_part` is of a part of a photo. Those are left out with their source, but must
    be covered apart from it, or their number would hide its misses.
    """

    evidence: Evidence
    truth: int
    source: str
    is_poor: bool
    is_part: bool = False


def source_weight(photos: int) -> float:
    """Returns what a source weighs in a fit. One with a handful of photos must not decide."""
    return photos / (photos + FEW_PHOTOS)


def fit_ranges(doubt: Doubt, trials: Sequence[Trial]) -> tuple[Doubt, Floats]:
    """Returns the whole model, and each trial's (low, high) when its source was left out."""
    flagged = np.array([doubt.is_unfamiliar(each.evidence) for each in trials])
    familiar, unfamiliar = [*compress(trials, ~flagged)], [*compress(trials, flagged)]
    terms = np.array([each.evidence.terms() for each in familiar])
    features = np.array([doubt.features(each.evidence) for each in unfamiliar])
    weights, margins = np.zeros_like(doubt.weights), np.empty((len(trials), 2))
    term_weights, term_gains, weighed = _calibrated(_BY_TERMS, terms, familiar)
    term_gains = term_gains * _crowd_gains(term_gains * weighed, familiar)
    # Too few held-out crowds are overcounted to show that their margin below may be the narrower.
    term_gains[CROWD_TERMS, 0] = term_gains[CROWD_TERMS, :].max(axis=1)
    margins[~flagged] = (term_gains * weighed).sum(axis=1)
    weights[1], gains, weighed = _calibrated(_BY_FEATURES, features, unfamiliar)
    weights[1, 0] += np.log(gains)
    margins[flagged] = gains * np.exp(weighed.sum(axis=1))
    ranges = range_ends(np.array([each.evidence.people for each in trials]), margins)
    widened = [each.evidence.widened(*ends) for each, ends in zip(trials, ranges, strict=True)]
    return doubt._replace(weights=weights, term_weights=term_gains * term_weights), np.rint(widened)


class _Form(NamedTuple):
    """Says how margins follow from inputs, and the share that an end may miss at one source.

    `fit` gives weights of shape (inputs, 2), from each trial's inputs, error and share. `margins`
    is applied to the weighted sums. With `may_be_blurred`, a picture may have lost its crowd.
    """

    fit: Callable[[Floats, Floats, Floats], Floats]
    margins: Callable[[Floats], Floats]
    source_tail: float
    may_be_blurred: bool


def _calibrated(
    form: _Form, inputs: Floats, trials: Sequence[Trial]
) -> tuple[Floats, Floats, Floats]:
    """Returns weights, and the gain on each margin that covers left-out sources.

    It also returns the inputs as weighed without their source, of shape (trials, inputs, 2).
    """
    people = np.array([each.evidence.people for each in trials])
    truths, sources = (np.array([each[field] for each in trials]) for field in (1, 2))
    photos = Counter(sources.tolist())
    shares = np.array([source_weight(photos[source]) / photos[source] for source in sources])
    errors = _errors(people, truths)
    weighed = np.empty((*inputs.shape, 2))
    for source in photos:
        rest = sources != source
        fitted = form.fit(inputs[rest], errors[rest], shares[rest])
        weighed[~rest] = inputs[~rest, :, None] * fitted
    margins = form.margins(weighed.sum(axis=1))
    misses = _misses(people, truths, GAINS[:, None, None] * margins)
    # A new source is far more often undercounted than overcounted, so each end has its own gain.
    low, high = (_least_gain(misses[..., end], trials, shares, form) for end in (0, 1))
    return form.fit(inputs, errors, shares), GAINS[[low, high]], weighed


def _least_gain(misses: Booleans, trials: Sequence[Trial], shares: Floats, form: _Form) -> int:
    """Returns the index of the least gain that serves, given one end's misses as (gains, photos).

    A crowd that a poor camera or an enlarged part blurs out of sight is beyond every range, so it
    counts in the average alone.
    """
    is_enough = misses @ shares <= MEAN_TAIL * shares.sum()
    are_lost = misses[-1] & [each.is_part or form.may_be_blurred for each in trials]
    is_enough &= _excess_misses(misses & ~are_lost, trials, form.source_tail) == 0
    return int(is_enough.argmax()) if is_enough.any() else -1


def _crowd_gains(weighed: Floats, trials: Sequence[Trial]) -> Floats:
    """Returns (terms, 2): the least further gains on the terms of crowds that serve every source.

    The gain on all terms excuses each part that it cannot reach, since reaching it would widen the
    ranges of sparse scenes too. Here a part is excused only if it is beyond WIDEST_MARGIN.
    """
    people, truths = np.array([(each.evidence.people, each.truth) for each in trials]).T
    gains = np.ones((len(CROWD_GAINS), weighed.shape[1]))
    gains[:, CROWD_TERMS] = CROWD_GAINS[:, None]
    misses = _misses(people, truths, np.einsum("gt,nte->gne", gains, weighed))
    misses &= (np.abs(_errors(people, truths)) <= WIDEST_MARGIN)[:, None]
    return gains[_excess_misses(misses, trials, FAMILIAR_TAIL).argmin(axis=0)].T


def _errors(people: Floats, truths: Floats) -> Floats:
    """Returns the logarithm of each truth over its count, which is what a margin must reach."""
    return np.log((truths + ADDED_PEOPLE) / (people + ADDED_PEOPLE))


def _misses(people: Floats, truths: Floats, margins: Floats) -> Booleans:
    """Tells which ends miss the truth, given margins of shape (gains, photos, 2)."""
    ranges = np.rint(range_ends(people, margins))
    return np.stack([truths < ranges[..., 0], truths > ranges[..., 1]], axis=2)


def _excess_misses(misses: Booleans, trials: Sequence[Trial], tail: float) -> Floats:
    """Sums over sources the misses beyond this share of each. `misses` is (gains, photos, ...)."""
    groups = [(each.source, each.is_part) for each in trials]
    excess = np.zeros(misses[:, 0].shape)
    for group, photos in Counter(groups).items():
        if photos >= FEW_PHOTOS:
            missed = misses[:, [each == group for each in groups]].sum(axis=1)
            # Without rounding, 5% of twenty photos is a hair under one.
            excess += (missed - round(tail * photos, 6)).clip(0)
    return excess


def _fit_terms(terms: Floats, errors: Floats, shares: Floats) -> Floats:
    """Returns (terms, 2), by quantile regression of the errors, with both signs pooled.

    Few held-out crowds are overcounted, too few to set the margin below by themselves. No weight is
    negative, so no sign of doubt can narrow a range, on any source.
    """
    terms, errors = np.r_[terms, terms], np.r_[errors, -errors]
    shares = np.r_[shares, shares] / (2 * shares.sum())
    scales = np.sqrt(shares @ terms**2) + 1e-6
    scaled = terms / scales

    def penalised(weights: Floats) -> tuple[float, Floats]:
        loss, slopes = _pinball(scaled @ weights, errors, shares)
        penalty = TERM_PENALTY * float(weights @ weights)
        return loss + penalty, slopes @ scaled + 2 * TERM_PENALTY * weights

    fitted = minimize(penalised, 0 * scales, jac=True, bounds=[(0, None)] * len(scales)).x / scales
    return np.column_stack([fitted, fitted])


def _fit_features(features: Floats, errors: Floats, shares: Floats) -> Floats:
    """Returns (features, 2), by quantile regression of the errors below and above the count."""
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    mean[0], spread[0] = 0, 1
    standard, shares = (features - mean) / spread, shares / shares.sum()

    def penalised(weights: Floats, beyond: Floats) -> tuple[float, Floats]:
        margins = np.exp((standard @ weights).clip(-9, 9))
        (loss, slopes), held = _pinball(margins, beyond, shares), np.r_[0, weights[1:]]
        gradient = (slopes * margins) @ standard + 2 * L2_PENALTY * held
        return loss + L2_PENALTY * held @ held, gradient

    start = -np.eye(features.shape[1])[0]
    # Few held-out photos are of large crowds, too few to show that those are counted more surely.
    bounds = [(0 if i in CROWD_FEATURES else None, None) for i in range(len(start))]
    sides = [minimize(penalised, start, (s * errors,), jac=True, bounds=bounds).x for s in (-1, 1)]
    fitted = np.transpose(sides) / spread[:, None]
    fitted[0] -= mean @ fitted
    return fitted


def _pinball(margins: Floats, errors: Floats, shares: Floats) -> tuple[float, Floats]:
    """Returns a loss that is least if WIDEST_TAIL of errors pass their margins, and its slopes."""
    excess = (errors - margins) / CORNER_WIDTH
    losses = WIDEST_TAIL * margins + CORNER_WIDTH * np.logaddexp(0, excess)
    return float(shares @ losses), shares * (WIDEST_TAIL - expit(excess))


_BY_TERMS = _Form(_fit_terms, np.asarray, FAMILIAR_TAIL, may_be_blurred=False)
_BY_FEATURES = _Form(_fit_features, np.exp, UNFAMILIAR_TAIL, may_be_blurred=True)
