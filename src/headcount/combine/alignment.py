"""The offset and drift between two clocks, from the changes that both sensors saw."""

import math
from typing import NamedTuple

import numpy as np
from scipy import signal

from headcount.core.arrays import Floats

STEP_S = 0.25
CHANGE_S, APART_S, LEAST_OVERLAP_S = 3.0, 5.0, 45.0
MOST_DRIFT, MOST_DRIFTS = 1.1e-3, 40
BUSY_SHARE = 0.6
ENOUGH = [(5.0, 1.45, 0.3), (3.2, 1.75, 0.88)]
"""Evidence, its ratio to the rival's, and agreement. A few changes will do if all else fits."""


class Alignment(NamedTuple):
    """The capture's time is `offset_s` + (1 + `drift`) × the video's.

    `evidence` is the match in standard errors, and `rival` that of the best other offset.
    `agreement` is the correlation of the two levels themselves.
    """

    offset_s: float
    drift: float = 0.0
    evidence: float = math.inf
    rival: float = 0.0
    agreement: float = 1.0

    @property
    def certainty(self) -> float:
        """0 if another offset fits as well, and 1 if no other fits at all."""
        return max(1 - self.rival / self.evidence, 0) if self.evidence > 0 else 0

    @property
    def is_sure(self) -> bool:
        return any(
            self.evidence >= max(evidence, lead * self.rival) and self.agreement >= agreement
            for evidence, lead, agreement in ENOUGH
        )

    def capture_s(self, video_s: Floats | float) -> Floats:
        return self.offset_s + (1 + self.drift) * np.asarray(video_s)


def changes(levels: Floats) -> Floats:
    """The mean of the next seconds less that of the last. It is 0 where either is unknown."""
    steps = round(CHANGE_S / STEP_S)
    padded = np.pad(levels, steps, constant_values=np.nan)
    return np.nan_to_num(np.convolve(padded, np.r_[[1] * steps, 0, [-1] * steps] / steps, "valid"))


def align(
    radio: Floats, camera: Floats, *, between_s: tuple[float, float] = (-math.inf, math.inf)
) -> Alignment:
    """Both are levels of activity, one for every `STEP_S`, and NaN where unknown."""
    # Drifts are tried in steps that move the video's end by a second, or as finely as time allows.
    tries = min(int(MOST_DRIFT * len(camera) * STEP_S), MOST_DRIFTS)
    drifts = np.arange(-tries, tries + 1) * MOST_DRIFT / max(tries, 1)
    drifts = drifts[np.argsort(np.abs(drifts), kind="stable")]
    radio = _capped(radio)
    seen = changes(radio)
    found = [_at_drift(seen, changes(camera), drift, between_s) for drift in drifts.tolist()]
    best = max(found, key=lambda each: each.evidence)
    steps = best.capture_s(np.arange(len(camera)) * STEP_S) / STEP_S
    heard = np.interp(steps, range(len(radio)), radio, np.nan, np.nan)
    both = np.isfinite(heard) & np.isfinite(camera)
    varies = both.any() and heard[both].std() > 0 and camera[both].std() > 0
    return best._replace(
        agreement=float(np.corrcoef(heard[both], camera[both])[0, 1]) if varies else 0
    )


def _capped(radio: Floats) -> Floats:
    """Above some level, it shows only how near the antennas someone walks, which no camera sees."""
    if np.isnan(radio).all():
        return radio
    quiet, busy = np.nanquantile(radio, [0.05, 0.95])
    return np.minimum(radio, quiet + BUSY_SHARE * (busy - quiet))


def _at_drift(
    radio: Floats, camera: Floats, drift: float, between_s: tuple[float, float]
) -> Alignment:
    camera = np.interp(
        np.arange(len(camera) * (1 + drift)) / (1 + drift), range(len(camera)), camera
    )

    def summed(first: Floats, second: Floats) -> Floats:
        return signal.correlate(first, second, method="fft")

    in_radio, in_camera = np.ones(len(radio)), np.ones(len(camera))
    radio_power, camera_power = summed(radio**2, in_camera), summed(in_radio, camera**2).clip(1e-9)
    correlation = summed(radio, camera) / np.sqrt(radio_power.clip(1e-9) * camera_power)
    # A match says as much as there were changes to match: one alone fits anywhere.
    events = camera_power**2 / summed(in_radio, camera**4).clip(1e-6) * STEP_S / CHANGE_S
    evidence = np.arctanh(correlation.clip(0, 0.95)) * np.sqrt(4 * (events - 1.5).clip(0))
    offsets_s = signal.correlation_lags(len(radio), len(camera)) * STEP_S
    allowed = (summed(in_radio, in_camera) * STEP_S >= LEAST_OVERLAP_S) & (camera_power > 1e-3)
    evidence *= allowed & (offsets_s >= between_s[0]) & (offsets_s <= between_s[1])
    best = int(evidence.argmax())
    rival = evidence[np.abs(offsets_s - offsets_s[best]) > APART_S].max(initial=0)
    return Alignment(float(offsets_s[best]), drift, float(evidence[best]), float(rival))
