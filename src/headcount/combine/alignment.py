"""The offset and drift between two clocks, from the changes that both sensors saw."""

import math
from typing import NamedTuple

import numpy as np
from scipy import signal

from headcount.core.arrays import Floats

# Both sensors' levels of activity are sampled this often, which is the offset's resolution.
STEP_S = 0.25

# An offset farther than this from the best one is a rival, and not the same match.
APART_S = 5.0

# An offset at which the recordings overlap for less than this is not considered.
LEAST_OVERLAP_S = 45.0

# The clocks' rates may differ by this share, which covers 29.97 frames/s taken for 30.
MOST_DRIFT = 1.1e-3

# At most this many drifts are tried on each side of none, which bounds the time.
MOST_DRIFTS = 40

# A match is sure only with this many times the evidence of its best rival.
LEAD = 1.5

# Correlations are capped at this, because Fisher's transform of 1 is infinite.
MOST_CORRELATION = 0.95

# A match of no more changes than this is no evidence, since one change fits anywhere.
FEWEST_EVENTS = 1.5


class Timescale(NamedTuple):
    """A kind of change to match: one of `change_s`, in levels up to `busy_share` of their range.

    With `enough` evidence, unrelated recordings of a few minutes match about one time in fifty.
    """

    change_s: float
    busy_share: float
    enough: float


# Someone steps through a door, or wanders in from afar.
TIMESCALES = Timescale(1.0, 0.4, 2.75), Timescale(3.0, 0.8, 3.5)


class Alignment(NamedTuple):
    """The capture's time is `offset_s` + (1 + `drift`) × the video's.

    `evidence` is 1 for a match that is just enough, and `rival` is that of the best other offset.
    """

    offset_s: float
    drift: float = 0.0
    evidence: float = math.inf
    rival: float = 0.0

    @property
    def certainty(self) -> float:
        """A share that is 0 if another offset fits as well, and 1 if no other fits at all."""
        return max(1 - self.rival / self.evidence, 0) if self.evidence > 0 else 0

    @property
    def is_sure(self) -> bool:
        """Whether the evidence is enough, and well ahead of its rival's."""
        return self.evidence >= max(1, LEAD * self.rival)

    def capture_s(self, video_s: Floats | float) -> Floats:
        """Returns the capture's time at each of the video's times."""
        return self.offset_s + (1 + self.drift) * np.asarray(video_s)


def align(
    radio: Floats, camera: Floats, *, between_s: tuple[float, float] = (-math.inf, math.inf)
) -> Alignment:
    """Returns the alignment of a radio's and a camera's activity, with an offset in `between_s`.

    Both have one level for every `STEP_S`, which is NaN where it is unknown.
    """
    drift = _drift(_capped(radio, TIMESCALES[-1].busy_share), camera, between_s)
    camera = _stretched(camera, drift)
    offsets_s, found = _offsets_s(radio, camera), []
    for timescale in TIMESCALES:
        capped = _capped(radio, timescale.busy_share)
        evidence = (
            _match(capped, camera, timescale.change_s)
            * _agreement(capped, camera)
            / timescale.enough
        )
        evidence *= offsets_s.clip(*between_s) == offsets_s
        offset_s = float(offsets_s[evidence.argmax()])
        rival = evidence[np.abs(offsets_s - offset_s) > APART_S].max(initial=0)
        found.append(Alignment(offset_s, drift, float(evidence.max()), float(rival)))
    return max(found, key=lambda each: (each.is_sure, each.evidence))


def _drift(radio: Floats, camera: Floats, between_s: tuple[float, float]) -> float:
    """Returns the drift at which the changes match best.

    It is tried in steps that move the video's end by a second, or as finely as time allows.
    """
    heard, seen = (_changes(levels, TIMESCALES[-1].change_s) for levels in (radio, camera))

    def best_match(drift: float) -> float:
        offsets_s = _offsets_s(heard, stretched := _stretched(seen, drift))
        matches = _sums(heard, stretched)
        return float(matches[offsets_s.clip(*between_s) == offsets_s].max(initial=0))

    tries = min(int(MOST_DRIFT * len(camera) * STEP_S), MOST_DRIFTS)
    drifts = [step * MOST_DRIFT / max(tries, 1) for step in range(-tries, tries + 1)]
    return max(sorted(drifts, key=abs), key=best_match)


def _stretched(camera: Floats, drift: float) -> Floats:
    """Returns the camera's levels, resampled to a clock that runs 1 + `drift` times as fast."""
    return np.interp(np.arange(len(camera) * (1 + drift)) / (1 + drift), range(len(camera)), camera)


def _offsets_s(radio: Floats, camera: Floats) -> Floats:
    """Returns the offset of each value that `_sums` gives."""
    return signal.correlation_lags(len(radio), len(camera)) * STEP_S


def _capped(radio: Floats, busy_share: float) -> Floats:
    """Returns a radio's levels, capped at `busy_share` of their range.

    Above that they show only how near the antennas someone walks, which no camera sees.
    """
    if np.isnan(radio).all():
        return radio
    quiet, busy = np.nanquantile(radio, [0.05, 0.95])
    return np.minimum(radio, quiet + busy_share * (busy - quiet))


def _match(radio: Floats, camera: Floats, change_s: float) -> Floats:
    """Returns how well the changes match at each offset, in standard errors."""
    radio, camera = _changes(radio, change_s), _changes(camera, change_s)
    in_radio, in_camera = np.ones(len(radio)), np.ones(len(camera))
    radio_power, camera_power = _sums(radio**2, in_camera), _sums(in_radio, camera**2).clip(1e-9)
    correlation = _sums(radio, camera) / np.sqrt(radio_power.clip(1e-9) * camera_power)
    # A match says as much as there were changes to match: one alone fits anywhere.
    events = camera_power**2 / _sums(in_radio, camera**4).clip(1e-6) * STEP_S / change_s
    events *= camera_power > 1e-3
    return np.arctanh(correlation.clip(0, MOST_CORRELATION)) * np.sqrt(
        4 * (events - FEWEST_EVENTS).clip(0)
    )


def _agreement(radio: Floats, camera: Floats) -> Floats:
    """Returns the levels' correlation at each offset, or 0 where they hardly overlap."""
    in_radio, in_camera = np.isfinite(radio) / 1.0, np.isfinite(camera) / 1.0
    radio, camera = np.nan_to_num(radio), np.nan_to_num(camera)
    steps = _sums(in_radio, in_camera).clip(1)
    radio_mean, camera_mean = _sums(radio, in_camera) / steps, _sums(in_radio, camera) / steps
    radio_variance = (_sums(radio**2, in_camera) / steps - radio_mean**2).clip(1e-6)
    camera_variance = (_sums(in_radio, camera**2) / steps - camera_mean**2).clip(1e-6)
    covariance = _sums(radio, camera) / steps - radio_mean * camera_mean
    correlation = covariance / np.sqrt(radio_variance * camera_variance)
    return correlation.clip(0, 1) * (steps * STEP_S >= LEAST_OVERLAP_S)


def _changes(levels: Floats, change_s: float) -> Floats:
    """Returns the mean of the next `change_s` less that of the last, or 0 if either is unknown."""
    steps = round(change_s / STEP_S)
    padded = np.pad(levels, steps, constant_values=np.nan)
    return np.nan_to_num(np.convolve(padded, np.r_[[1] * steps, 0, [-1] * steps] / steps, "valid"))


def _sums(radio: Floats, camera: Floats) -> Floats:
    """Returns the sum of the two signals' products at each offset: their cross-correlation."""
    return signal.correlate(radio, camera, method="fft")
