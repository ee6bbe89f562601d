"""The processor that turns a source's windows into the size of its seated crowd."""

import threading
from collections import deque
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from headcount.core.arrays import Booleans, Floats
from headcount.core.method import Processor
from headcount.core.model import Model, arrays_of
from headcount.core.records import Count, Flag, flags_where
from headcount.core.results import Result
from headcount.wifi.seated import clarity
from headcount.wifi.seated.autoencoder import disturbed
from headcount.wifi.seated.bandwidth import LEAST_RATE_HZ, STEPS, BandwidthMeter
from headcount.wifi.seated.matching import EDGES_HZ, MOST_PEOPLE, Prior, histogram
from headcount.wifi.seated.radios import nearest_radio
from headcount.wifi.seated.spectrogram import STEPS_PER_S
from headcount.wifi.windowing import LEAST_FILLED_SHARE, Window

# No count is given, and no prior is made, from fewer seconds of bandwidths than this.
FEWEST_S = 10

# A change of crowd is tested only with this many seconds on each side.
FEWEST_CHANGE_S = 3 * FEWEST_S

# The count comes from at most this many windows: five minutes.
MEMORY_WINDOWS = 75

# The last 40 s are compared with the rest, and alone are kept if the crowd has changed.
RECENT_WINDOWS = 10

# The prior is chosen for the radio over this many windows, since the first may be cut short.
CHOOSING_WINDOWS = 3

# After more windows than this with no signal, the crowd is forgotten.
SILENT_WINDOWS = 8

# Bandwidths above this share of the packet rate share one bin, since noise is measured there.
SEEN_SHARE_OF_RATE = 0.3

# A slower window is flagged `low_rate`. It leaves room for a sender of 75 packets/s to vary.
FULL_RATE_HZ = 70

# A prior from film or the simulator says nothing of this radio, so ranges widen by this ratio.
UNCALIBRATED_RATIO = 1.5

# Anomalies up to this far apart are one disturbance.
LULL_S = 3

# A disturbance longer than this is a passer-by.
PASSING_S = 5

# This much more is left out at each end of a passer-by.
MARGIN_S = 1

# Radios that share a model would otherwise each build its prior at once.
_building = threading.Lock()


@lru_cache(maxsize=16)
def prior_of(model: Model, limit_hz: float, divergence: str) -> Prior:
    """Returns a model's prior for a radio that sees bandwidths up to `limit_hz`."""
    person_hz, empty_hz = (arrays_of(model)[name] for name in ("person_hz", "empty_hz"))
    masking, speed_ratios = model.card.get("masking", 0), model.card.get("speed_ratios", [1])
    return Prior(person_hz, empty_hz, limit_hz, divergence, masking, speed_ratios)


def passing(anomalous: Booleans) -> Booleans:
    """Returns the steps to leave out: the anomalous ones, short lulls between, and both ends.

    A walker also slows, turns and fades, and then looks like a fidget.
    """
    found, steps = anomalous.copy(), np.flatnonzero(anomalous)
    for run in np.split(steps, np.flatnonzero(np.diff(steps) > LULL_S * STEPS_PER_S) + 1):
        if len(run):
            margin = MARGIN_S * STEPS_PER_S * (np.ptp(run) > PASSING_S * STEPS_PER_S)
            found[max(run[0] - margin, 0) : run[-1] + margin] = True
    return found


@dataclass
class _WindowBandwidths:
    """One window's bandwidths, a row for each ratio of power, its anomalous steps and its rate."""

    by_ratio_hz: Floats
    anomalous: Booleans
    rate_hz: float

    @property
    def bandwidths_hz(self) -> Floats:
        return self.by_ratio_hz[0]


class SeatedCounter(Processor[Window]):
    """A model's running state for one source: at most five minutes of bandwidths."""

    def __init__(self, model: Model, divergence: str) -> None:
        self._all_radios, self._model, self._divergence = model, model, divergence
        self._meter = BandwidthMeter(is_keen=model.card.get("keen", False))
        self._has_begun = False
        self._heard: deque[_WindowBandwidths] = deque(maxlen=MEMORY_WINDOWS)
        self._silent, self._disturbed = 0, False
        self.edges_hz: Floats = np.empty(0)
        self.observed: Floats = np.empty(0)
        self.fitted: Floats = np.empty(0)

    def update(self, window: Window) -> list[Result[Window]]:
        """Takes the next window, and returns the count so far with its flags."""
        card, self._has_begun = self._model.card, True
        flags = {
            Flag.NO_SIGNAL: window.filled_share <= LEAST_FILLED_SHARE,
            Flag.LOW_RATE: window.filled_share > LEAST_FILLED_SHARE
            and window.rate_hz < FULL_RATE_HZ,
            Flag.SIMULATED: window.simulated or (card["simulated"] and not card["uncalibrated"]),
        }
        heard = window.usable and window.rate_hz >= LEAST_RATE_HZ
        if heard and len(self._heard) < CHOOSING_WINDOWS:
            self._model = nearest_radio(self._all_radios, window)
        ratios = clarity.RATIOS if clarity.GAINS in arrays_of(self._all_radios) else [1]
        people = self.count_from(self._meter.above(window, ratios), window.rate_hz * heard, flags)
        return [Result(window, **people._asdict())]

    def finish(self) -> list[Result[Window]]:
        """Says of a source that was shorter than one window that it is still learning."""
        no_time = Window(0, None, length_s=0)
        return [] if self._has_begun else [Result(no_time, flags=(Flag.LEARNING.value,))]

    def count_from(self, bandwidths_hz: Floats, rate_hz: float, flags: dict[Flag, bool]) -> Count:
        """Takes the next window's bandwidths, and returns the count so far.

        `rate_hz` is 0 for a window that says nothing. The count is corrected for the room only if
        the bandwidths have a row for each of `clarity.RATIOS`.
        """
        count = low = high = None
        card = self._model.card
        self._silent = 0 if rate_hz else self._silent + 1
        if self._silent > SILENT_WINDOWS:
            self._heard.clear()
        if rate_hz:
            self._hear(np.atleast_2d(bandwidths_hz), rate_hz)
            count, low, high = self._estimate() or (None, None, None)
            flags = flags | {Flag.DISTURBED: self._disturbed, Flag.LEARNING: count is None}
        if low is not None and high is not None and (card["uncalibrated"] or card.get("filmed")):
            low, high = int(low / UNCALIBRATED_RATIO), round(high * UNCALIBRATED_RATIO)
        flags = flags | {
            Flag.AT_LIMIT: count == MOST_PEOPLE,
            Flag.UNCALIBRATED: card["uncalibrated"],
        }
        return Count(count, low, high, flags_where(flags))

    def _hear(self, by_ratio_hz: Floats, rate_hz: float) -> None:
        """Keeps a window's bandwidths, and marks anomalies in it and in the one before."""
        before = self._heard[-1] if self._heard else None
        both = np.r_[before.bandwidths_hz if before else np.zeros(STEPS), by_ratio_hz[0]]
        bad = disturbed(arrays_of(self._model), both)
        if before:
            before.anomalous |= bad[:STEPS]
        self._heard.append(_WindowBandwidths(by_ratio_hz, bad[STEPS:], rate_hz))

    def _estimate(self) -> tuple[int, int, int] | None:
        """Returns the count with its low and high, or None if too little has been heard."""
        rate_hz = min(
            np.median([each.rate_hz for each in self._heard]), self._model.card["rate_hz"]
        )
        limit_hz = max(EDGES_HZ[SEEN_SHARE_OF_RATE * rate_hz >= EDGES_HZ], default=0)
        with _building:
            prior = prior_of(self._model, limit_hz, self._divergence)
        all_hz = np.concatenate([each.bandwidths_hz for each in self._heard])
        left_out = passing(np.concatenate([each.anomalous for each in self._heard]))
        kept, self._disturbed = np.isfinite(all_hz) & ~left_out, bool(left_out[-STEPS:].any())
        older, recent = (
            histogram(all_hz[part][kept[part]], prior.edges_hz)
            for part in (slice(-RECENT_WINDOWS * STEPS), slice(-RECENT_WINDOWS * STEPS, None))
        )
        if _has_changed(prior, older, recent):
            self._heard = deque([*self._heard][-RECENT_WINDOWS:], MEMORY_WINDOWS)
            older = 0 * older
        if (seen := older + recent).sum() < FEWEST_S * STEPS_PER_S:
            return None
        gain = self._gain(kept[-len(self._heard) * STEPS :])
        corrected = clarity.multiplied(seen, gain)
        self.observed = seen / seen.sum()
        self.fitted = clarity.multiplied(prior.fitted(corrected), 1 / gain)
        self.edges_hz = prior.edges_hz
        return prior.count(corrected), *prior.range(corrected)

    def _gain(self, kept: Booleans) -> float:
        """Returns the factor on the count for how clearly this room shows the `kept` steps."""
        gains = arrays_of(self._model).get(clarity.GAINS)
        if gains is None or len(self._heard[-1].by_ratio_hz) == 1:
            return 1
        by_ratio_hz = np.hstack([each.by_ratio_hz for each in self._heard])
        return clarity.gain_at(clarity.shares_of(by_ratio_hz[:, kept]), gains)


def _has_changed(prior: Prior, older: Floats, recent: Floats) -> bool:
    """Tells whether no one crowd, in any trial, gave the estimates of both histograms."""
    if min(older.sum(), recent.sum()) < FEWEST_CHANGE_S * STEPS_PER_S:
        return False
    lows, highs = zip(*(prior.range(part, tail=0) for part in (older, recent)), strict=True)
    return max(lows) > min(highs)
