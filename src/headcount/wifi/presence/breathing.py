"""Breathing: a steady rhythm in the channel, too faint to show on any one subcarrier.

Most of a radio's noise moves all subcarriers together, so whitening by its covariance leaves the
rhythm in plain view. A peak then counts as far as it stands over the spectrum on both sides of it.
"""

from functools import cache

import numpy as np

from headcount.core.arrays import Floats

# Packets are averaged in steps of this length.
STEPS_PER_S = 10

# A spectrum is of up to the first time, and of at least the second. One is taken this often.
LONGEST_S = 30
SHORTEST_S = 16
EVERY_S = 2

# Spectra have a value for each of these rates. Peaks are sought between the two bounds.
RATES_PER_MIN = np.arange(2.0, 44.0)
SLOWEST_PER_MIN = 7
FASTEST_PER_MIN = 36

# A peak is compared with the rates that lie this far to each side of it.
FLANK_PER_MIN = (3, 7)

# This share of the usual variance is added to each term's, so that the covariance can be inverted.
SHRINKAGE = 0.05

# The band-pass filter is the change in a running mean of the first length, over the second.
SMOOTHED_STEPS = 5
CHANGE_STEPS = 8

# A fidget is turned down to the usual power, as measured over this many steps.
FIDGET_STEPS = 15

# Evidence is a mean of the peaks' z-scores over about this long.
EVIDENCE_S = 20

# In hours of simulated noise, with and without drift, evidence does not reach the first. Once
# someone has been found, the second is enough to show that they are still there.
CLEAR_EVIDENCE = 3.4
FAINT_EVIDENCE = 2.2

_APART_PER_MIN = RATES_PER_MIN - RATES_PER_MIN[:, None]
_IS_SOUGHT = (RATES_PER_MIN >= SLOWEST_PER_MIN) & (RATES_PER_MIN <= FASTEST_PER_MIN)


class BreathingMeter:
    """Follows the evidence for each breathing rate, over a spell in which nobody walks."""

    def __init__(self) -> None:
        self._seconds: list[Floats] = []
        self._evidence = np.zeros(len(RATES_PER_MIN))
        self._powers = np.ones(len(RATES_PER_MIN))
        self.heard_s = 0

    @property
    def evidence(self) -> float:
        """How clearly the likeliest rate stands out, in deviations of a spectrum of noise."""
        return float(self._evidence.max())

    @property
    def breaths_per_min(self) -> float | None:
        """The latest spectrum's peak, if it lies at a rate whose evidence is clear."""
        best = int(self._evidence.argmax())
        peak = best - 3 + int(self._powers[max(best - 3, 0) : best + 4].argmax())
        if self.evidence < CLEAR_EVIDENCE or abs(peak - best) == 3:
            return None
        before, top, after = np.log(self._powers[peak - 1 : peak + 2])
        return float(RATES_PER_MIN[peak] + (before - after) / (2 * (before - 2 * top + after)))

    def add(self, steps: Floats) -> None:
        """Takes the next second, as `in_steps` gives it."""
        self._seconds = [*self._seconds[1 - LONGEST_S :], steps]
        self.heard_s += 1
        if self.heard_s >= SHORTEST_S and self.heard_s % EVERY_S == 0:
            spectra = _spectra(_without_fidgets(_band_passed(whitened(np.vstack(self._seconds)))))
            self._powers = (np.abs(spectra) ** 2).sum(axis=1) + 1e-30
            scores = _IS_SOUGHT * _prominences(self._powers) * np.sqrt(_dimensions(spectra))
            self._evidence += (scores - self._evidence) * EVERY_S / EVIDENCE_S


def in_steps(time_s: Floats, shapes: Floats, start_s: float, seconds: int = 1) -> Floats:
    """Returns the mean of the packets in each step. A step with none takes the one before."""
    edges = time_s.searchsorted(start_s + np.arange(seconds * STEPS_PER_S + 1) / STEPS_PER_S)
    ends = np.maximum(edges[1:], 1)
    starts = np.minimum(edges[:-1], ends - 1)
    sums = np.vstack([np.zeros(shapes.shape[1]), shapes.cumsum(axis=0, dtype=float)])
    return (sums[ends] - sums[starts]) / (ends - starts)[:, None]


def whitened(steps: Floats) -> Floats:
    """Returns (steps, terms) in axes along which the noise from step to step is alike."""
    changes = np.diff(steps, axis=0)
    covariance = changes.T @ changes / len(changes)
    ridge = SHRINKAGE * np.median(covariance.diagonal()) + 1e-12
    factor = np.linalg.cholesky(covariance + ridge * np.eye(len(covariance)))
    return (steps - steps.mean(axis=0)) @ np.linalg.inv(factor).T


def _band_passed(steps: Floats) -> Floats:
    sums = steps.cumsum(axis=0)
    means = sums[SMOOTHED_STEPS:] - sums[:-SMOOTHED_STEPS]
    return means[CHANGE_STEPS:] - means[:-CHANGE_STEPS]


def _without_fidgets(steps: Floats) -> Floats:
    powers = np.convolve(np.einsum("st,st->s", steps, steps), np.ones(FIDGET_STEPS), "same") + 1e-30
    return steps * np.minimum(np.median(powers) / powers, 1)[:, None]


def _spectra(steps: Floats) -> Floats:
    """Returns each term's complex spectrum, as (rates, terms)."""
    parts = _waves(len(steps)) @ (steps - steps.mean(axis=0))
    return parts[0] + 1j * parts[1]


@cache
def _waves(steps: int) -> Floats:
    angles = 2 * np.pi * np.outer(RATES_PER_MIN / 60, np.arange(steps) / STEPS_PER_S)
    return np.stack([np.cos(angles), np.sin(angles)]) * np.sqrt(np.hanning(steps + 2)[1:-1])


def _prominences(powers: Floats) -> Floats:
    """Returns the log of each rate's power over the mean of its two flanks."""
    return np.log(powers / (_flanks() @ powers))


@cache
def _flanks() -> Floats:
    nearest, farthest = FLANK_PER_MIN
    sides = [(way >= nearest) & (way <= farthest) for way in (_APART_PER_MIN, -_APART_PER_MIN)]
    return np.mean([side / side.sum(axis=1, keepdims=True).clip(1) for side in sides], axis=0)


def _dimensions(spectra: Floats) -> float:
    """Returns in how many independent ways the channel varies. With more, chance peaks are lower.

    Random directions in n dimensions have a mean squared cosine of 1/n.
    """
    directions = spectra / (np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-30)
    cosines_sq = np.abs(directions @ directions.conj().T) ** 2
    return 1 / max(cosines_sq[FLANK_PER_MIN[0] + 1 < _APART_PER_MIN].mean(), 1 / spectra.shape[1])
