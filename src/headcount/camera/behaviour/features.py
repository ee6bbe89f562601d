"""The paper's two families of features, for each silhouette and then for the last 2 s.

Lengths are in heights of the silhouette or sizes of the picture, and times in seconds, so that
cameras, frame rates and sizes compare.
"""

import math
from collections import deque
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from headcount.camera.behaviour import particles
from headcount.camera.flow import Flow, FlowMeter
from headcount.camera.motion.foreground import Foreground, first_background
from headcount.camera.motion.silhouettes import Silhouette, silhouettes
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Floats

WINDOW_S, TRACE_S, TRACE_STEPS = 2.0, 0.7, 8
MOST_SILHOUETTES, DIRECTIONS = 5, 8
WAVELET_FEATURES, PARTICLE_FEATURES = 11, 15
EACH = WAVELET_FEATURES + PARTICLE_FEATURES
FEATURES = 2 * EACH
IS_WAVELET = np.tile(np.arange(EACH) < WAVELET_FEATURES, 2)
TINY = 1e-3


class Movement(NamedTuple):
    """`where` is the box of the silhouette that moves most."""

    features: Floats
    where: Floats | None


def haar_bands(signal: Floats) -> Floats:
    """(4, ...): the energy of 8 samples in the Haar wavelet's three octaves, and in their mean."""
    energies = []
    while len(signal) > 1:
        energies.append(((signal[::2] - signal[1::2]) ** 2).sum(axis=0) / 2)
        signal = (signal[::2] + signal[1::2]) / math.sqrt(2)
    return np.array([*energies, signal[0] ** 2])


def wavelet_features(velocities: Floats) -> Floats:
    """How a silhouette's movement divides among frequencies: in its parts, and as a whole."""
    parts = haar_bands(velocities).sum(axis=2).mean(axis=1)
    whole = haar_bands(velocities.mean(axis=1)).sum(axis=1)
    return np.concatenate([parts / (parts.sum() + TINY), np.sqrt(parts), np.sqrt(whole[:3])])


def particle_features(velocities: Floats, gradients: Floats, size: float) -> Floats:
    """How fast its particles go, how they turn, and how the flow shears among them."""
    speeds = np.linalg.norm(velocities, axis=2)
    now, pushes = speeds[0], np.linalg.norm(np.diff(velocities, axis=0), axis=2).mean(axis=0)
    shear = np.linalg.norm(gradients, axis=(1, 2))
    angles = np.arctan2(velocities[0, :, 1], velocities[0, :, 0]) * DIRECTIONS / (2 * np.pi)
    ways = np.bincount(np.rint(angles).astype(int) % DIRECTIONS, now) / (now.sum() + TINY)
    along = (velocities[1:] * velocities[:-1]).sum() / ((speeds[1:] * speeds[:-1]).sum() + TINY)
    fast = np.sort([now, pushes, shear])[:, int(0.9 * len(now))]
    return np.array(
        [
            *(now.mean(), size * now.mean(), size * fast[0], *fast[1:], size * fast[1]),
            np.abs(gradients[:, 0, 0] + gradients[:, 1, 1]).mean(),  # divergence
            np.abs(gradients[:, 1, 0] - gradients[:, 0, 1]).mean(),  # curl
            np.linalg.norm(velocities[0].mean(axis=0)) / (now.mean() + TINY),  # coherence
            np.linalg.norm(velocities.sum(axis=0), axis=1).sum() / (speeds.sum() + TINY),
            along,
            -ways @ np.log(ways + TINY),
            np.abs(velocities[..., 1]).sum() / (speeds.sum() + TINY),
            (now > 0.3).mean(),  # the density of moving particles
            size,
        ]
    )


class MovementMeter:
    """Measures the mean and the peak of each feature over the last 2 s."""

    def __init__(self, first_frames: Sequence[SteadyFrame]) -> None:
        self._foreground, self._flow = Foreground(first_background(first_frames)), FlowMeter()
        self._flows = deque[Flow](maxlen=2 * TRACE_STEPS)
        self._recent = deque[tuple[float, Floats]]()

    def movement(self, steady: SteadyFrame) -> Movement | None:
        """Returns the next frame's movement, or None if no new measurement is due."""
        if steady.new_scene:
            self._foreground = Foreground(steady.rgb)
        if flow := self._flow.flow(steady):
            self._flows.append(flow)
        if not flow or sum(each.step_s for each in self._flows) < TRACE_S:
            return None
        mask = self._foreground.mask(steady, np.empty((0, 4)))
        bodies = list(islice(silhouettes(mask, person_px=len(mask) / 3), MOST_SILHOUETTES))
        now = _pooled(bodies, list(self._flows)[-TRACE_STEPS:], math.sqrt(mask.size))
        self._recent.append((steady.time_s, now.features))
        while self._recent[0][0] < steady.time_s - WINDOW_S + TRACE_S:
            self._recent.popleft()
        steps = np.array([features for _, features in self._recent])
        return now._replace(features=np.r_[steps.mean(axis=0), steps.max(axis=0)])


def _pooled(bodies: Sequence[Silhouette], flows: Sequence[Flow], picture_px: float) -> Movement:
    """The silhouettes that move most weigh most."""
    if not bodies:
        return Movement(np.zeros(EACH), None)
    # Paths are resampled to fixed times, so that each octave is the same at any frame rate.
    ages_s = np.cumsum([flow.step_s for flow in reversed(flows)])
    even = np.searchsorted(ages_s, (np.arange(TRACE_STEPS) + 0.5) * TRACE_S / TRACE_STEPS)
    rows, weights = [], []
    for body in bodies:
        height_px, seeds = max(len(body.mask), picture_px / 12), particles.seeds(body)
        paths = particles.velocities(seeds, flows)[even.clip(0, len(flows) - 1)] / height_px
        gradients = particles.gradients(seeds, flows[-1], max(round(height_px / 12), 2))
        size = height_px / picture_px
        rows.append(np.r_[wavelet_features(paths), particle_features(paths, gradients, size)])
        weights.append(body.mask.sum() * (np.abs(paths[0]).mean() * size + TINY))
    return Movement(np.average(rows, axis=0, weights=weights), bodies[int(np.argmax(weights))].box)
