"""A prior from captures of one seated person, or from film of one by Carson's rule (Eq. 3)."""

import logging
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError
from headcount.core.files import head_of
from headcount.core.labels import Label
from headcount.core.landmarks import LONGEST_STEP_S, Landmarks
from headcount.core.model import Model, new_model
from headcount.core.progress import progress
from headcount.wifi import labelled
from headcount.wifi.formats import is_capture
from headcount.wifi.seated.autoencoder import fit_autoencoder
from headcount.wifi.seated.bandwidth import (
    LEAST_RATE_HZ,
    POWER_SHARE,
    BandwidthMeter,
    needs_keen_meter,
)
from headcount.wifi.seated.counter import FEWEST_S
from headcount.wifi.seated.matching import (
    MASKING,
    SPEED_RATIOS,
    best_count,
    bin_edges_hz,
    crowd_shares,
    histogram,
    synthetic_crowds,
)
from headcount.wifi.seated.spectrogram import STEPS_PER_S

# A film's carrier is the paper's, unless its row gives another.
CARRIER_GHZ = 5.32

# A prior from film alone stands for the paper's packet rate.
FILM_RATE_HZ = 200.0

# A shorter prior gives wide ranges, and a warning.
ADVISED_S = 600

# A prior is a day at most, which bounds the size of its model.
MOST_S = 86_400

# The card's held-out error is of synthetic crowds of up to this many, each seen for this long, and
# this many of each size from each half of the prior.
TESTED_PEOPLE = 13
TESTED_S = 180
TESTED_CROWDS = 20

# The ψ of Eq. 1 at its largest: a reflected path changes twice as fast as the body moves.
PSI = 2

# The speed of light turns the carrier into a wavelength.
LIGHT_M_PER_S = 299_792_458

# Landmarks are resampled to this even rate, whatever the film's own.
LANDMARK_RATE_HZ = 30

# The deviation of the Gaussian low-pass filter on positions. It halves the power at 2.7 Hz.
SMOOTHING_S = 0.05

# A point that is slower only jitters, and the bandwidth of its speed is that of the noise.
STILL_M_PER_S = 0.04

log = logging.getLogger(__name__)


def train(labels: Sequence[Label], filmed: Callable[[Label], Landmarks]) -> Model:
    """Returns a model from rows of one person, in captures or on film, and of the empty room."""
    table, rows = labels[0].table, [label for label in labels if (label.count or 0) <= 1]
    if len(rows) < len(labels):
        log.warning("%s: a prior is of one person, so rows with more are left out.", table)
    rows.sort(key=lambda label: (label.group, label.path, label.start_s))
    captures = [label for label in rows if label.held or is_capture(head_of(label.path))]
    spans, surveys = labelled.checked(captures)
    films = [label for label in rows if label not in captures and label.count != 0]
    person = [_of_film(label, filmed) for label in progress(films, "Measuring movement")]
    singles, empties = ([span for span in spans if span.count == count] for count in (1, 0))
    rate_hz = labelled.commonest_rate_hz(surveys) if singles else FILM_RATE_HZ
    is_keen = needs_keen_meter(rate_hz)
    person += _of_captures(singles, is_keen=is_keen)
    person_hz = np.concatenate([np.empty(0), *person])
    _check_enough(table, person_hz)
    return model_of(
        person_hz,
        np.concatenate([[0], *_of_captures(empties, is_keen=is_keen)]),
        data={"files": sorted({label.path.name for label in rows})},
        filmed=bool(films),
        transmitters=labelled.transmitters(surveys),
        simulated=any(found.simulated for found in surveys.values()),
        rate_hz=rate_hz,
        keen=is_keen,
    )


def model_of(person_hz: Floats, empty_hz: Floats, **card: Any) -> Model:
    """Returns the model for the bandwidths, 100 a second, of one person and of an empty room."""
    # Halves of a hertz are finer than the spectrogram, and pack well.
    person_hz, empty_hz = ((np.rint(2 * x) / 2).clip(0, 200) for x in (person_hz, empty_hz))
    arrays = {"person_hz": person_hz.astype("f4"), "empty_hz": empty_hz.astype("f4")}
    settings = {
        "masking": MASKING,
        "speed_ratios": SPEED_RATIOS,
        "uncalibrated": False,
        "simulated": False,
    }
    return new_model(
        "wifi-seated",
        arrays | fit_autoencoder(person_hz),
        **settings | card,
        prior_s=len(person_hz) // STEPS_PER_S,
        held_out=_held_out(person_hz),
    )


def _of_film(label: Label, filmed: Callable[[Label], Landmarks]) -> Floats:
    """Returns the bandwidths in Hz that a row's filmed person would have caused."""
    try:
        landmarks = filmed(label)
    except HeadcountError as error:
        raise label.error(str(error)) from error
    return carson_bandwidths_hz(landmarks, 1e9 * (label.carrier_ghz or CARRIER_GHZ))


def _of_captures(spans: Sequence[Label], *, is_keen: bool) -> list[Floats]:
    """Returns the known bandwidths in Hz of each window of the spans."""
    meters = {span.place: BandwidthMeter(is_keen=is_keen) for span in spans}
    found: dict[str, list[Floats]] = {span.place: [] for span in spans}
    for label, window in labelled.labelled_windows(spans):
        bandwidths_hz = meters[label.place].bandwidths_hz(window)
        found[label.place].append(bandwidths_hz[np.isfinite(bandwidths_hz)])
    return [part for parts in found.values() for part in parts]


def _check_enough(table: str, person_hz: Floats) -> None:
    """Raises an error unless the bandwidths can make a prior, and warns if they are few."""
    seconds = len(person_hz) / STEPS_PER_S
    if not FEWEST_S <= seconds <= MOST_S:
        raise HeadcountError(
            f"{table} gives {seconds:.0f} s of one seated person, and a prior takes from "
            f"{FEWEST_S} s to a day. Give captures at {LEAST_RATE_HZ} packets/s or more with a "
            "count of 1, videos, or landmark files."
        )
    if not person_hz.any():
        raise HeadcountError(f"{table} shows no movement at all. Sit nearer, or record for longer.")
    if seconds < ADVISED_S:
        log.warning(
            "%s gives only %.0f s of one person, so ranges will be wide. Record %d s or more.",
            *(table, seconds, ADVISED_S),
        )


def _held_out(person_hz: Floats) -> dict[str, Any]:
    """Returns the card's figures. Each half is the prior for crowds made from the other."""
    rng, halves, errors = np.random.default_rng(0), np.array_split(person_hz, 2), []
    edges_hz, steps = bin_edges_hz(person_hz, np.inf), TESTED_S * STEPS_PER_S // 10
    for known, unseen in (halves, halves[::-1]):
        crowds = crowd_shares(histogram(known, edges_hz), histogram(np.zeros(1), edges_hz))
        for _ in range(TESTED_CROWDS):
            made = synthetic_crowds(unseen[::10], people=TESTED_PEOPLE, steps=steps, rng=rng)
            counts = best_count(np.array([histogram(row, edges_hz) for row in made]), crowds, "kl")
            errors += np.abs(counts - np.arange(1, TESTED_PEOPLE + 1)).tolist()
    against = f"synthetic crowds of 1 to {TESTED_PEOPLE}"
    return {
        "split": "time",
        "against": against,
        "samples": len(errors),
        "mae": round(fmean(errors), 4),
    }


def speeds_m_per_s(landmarks: Landmarks) -> Floats:
    """Returns the speeds as (points, times), at an even rate. An unseen point's is NaN."""
    time_s = landmarks.time_s
    even_s = np.arange(0, time_s[-1], 1 / LANDMARK_RATE_HZ)
    points = np.array([[np.interp(even_s, time_s, a) for a in p] for p in landmarks.points_m.T])
    after = np.searchsorted(time_s, even_s).clip(1)
    points[..., time_s[after] - time_s[after - 1] > LONGEST_STEP_S] = np.nan
    velocities = ndimage.gaussian_filter1d(
        points, SMOOTHING_S * LANDMARK_RATE_HZ, order=1, mode="nearest"
    )
    return np.linalg.norm(velocities, axis=0) * LANDMARK_RATE_HZ


def carson_bandwidths_hz(landmarks: Landmarks, carrier_hz: float) -> Floats:
    """Returns the bandwidth of each second in which someone is seen, 100 times a second."""
    if landmarks.time_s[-1] < 1.5:
        return np.empty(0)
    widest, bins_hz = [], np.arange(LANDMARK_RATE_HZ // 2 + 1)
    for speeds in speeds_m_per_s(landmarks):
        seconds = sliding_window_view(speeds, LANDMARK_RATE_HZ)
        power = np.cumsum(np.abs(np.fft.rfft(seconds)) ** 2, axis=1)
        own_hz = bins_hz[(power < POWER_SHARE * power[:, -1:]).sum(axis=1)]
        fastest = seconds.max(axis=1)
        widest.append(
            fastest * PSI * carrier_hz / LIGHT_M_PER_S + own_hz * (fastest > STILL_M_PER_S)
        )
    found = np.fmax.reduce(widest)
    found = found[np.isfinite(found)]
    return found[
        np.arange(len(found) * STEPS_PER_S // LANDMARK_RATE_HZ) * LANDMARK_RATE_HZ // STEPS_PER_S
    ]
