"""The paper's wavelet and particle features are taken for each silhouette, and pooled over 2 s.

Particles are points in a silhouette, traced back along the optical flow. Lengths are in heights of
the silhouette or sizes of the picture, and times in seconds, so that cameras, frame rates and sizes
compare.
"""

import math
from collections import deque
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from headcount.camera.behaviour.trajectories import TrajectoryMeter
from headcount.camera.flow import Flow, FlowMeter
from headcount.camera.motion.foreground import Foreground, first_background
from headcount.camera.motion.silhouettes import Silhouette, silhouettes
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Floats, Integers

# Features are pooled over this long.
WINDOW_S = 2.0

# A particle is traced back for this long, in this many steps, which give three Haar octaves.
TRACE_S = 0.7
TRACE_STEPS = 8

# Only this many of the largest silhouettes are measured, with up to this many particles each.
MOST_SILHOUETTES = 5
PARTICLES = 150

# In joining a silhouette's parts, the picture is taken to be this many people tall.
PEOPLE_PER_HEIGHT = 3

# A silhouette counts as at least as tall as the picture's size over this.
SMALLEST_HEIGHT_DIVISOR = 12

# The flow's gradients are taken over a silhouette's height divided by this, each way.
GRADIENT_DIVISOR = 12

# The number of bins in the histogram of directions, whose entropy is a feature.
DIRECTIONS = 8

# The quantile of speed, acceleration and shear that stands for the fastest particles.
FAST_QUANTILE = 0.9

# A particle faster than this counts as moving.
MOVING_HEIGHTS_PER_S = 0.3

# The number of features in each family. A clip has the mean and the peak of them all.
WAVELET_FEATURES = 11
PARTICLE_FEATURES = 15
STEP_FEATURES = WAVELET_FEATURES + PARTICLE_FEATURES
FEATURES = 2 * STEP_FEATURES
IS_WAVELET = np.tile(np.arange(STEP_FEATURES) < WAVELET_FEATURES, 2)

# This keeps logarithms and quotients finite when nothing moves.
EPSILON = 1e-3


class Movement(NamedTuple):
    """Holds a moment's features, and in `where` the box of the silhouette that moves most."""

    features: Floats
    where: Floats | None


def haar_bands(signal: Floats) -> Floats:
    """Returns (4, ...): 8 samples' energy in three Haar octaves, finest first, and the mean."""
    energies = []
    while len(signal) > 1:
        energies.append(((signal[::2] - signal[1::2]) ** 2).sum(axis=0) / 2)
        signal = (signal[::2] + signal[1::2]) / math.sqrt(2)
    return np.array([*energies, signal[0] ** 2])


def wavelet_features(velocities: Floats) -> Floats:
    """Returns how a silhouette's movement divides among frequencies, in its parts and as a whole.

    `velocities` is (TRACE_STEPS, particles, 2), in heights a second.
    """
    parts = haar_bands(velocities).sum(axis=2).mean(axis=1)
    whole = haar_bands(velocities.mean(axis=1)).sum(axis=1)
    return np.concatenate([parts / (parts.sum() + EPSILON), np.sqrt(parts), np.sqrt(whole[:3])])


def particle_features(velocities: Floats, gradients: Floats, size: float) -> Floats:
    """Returns how fast a silhouette's particles go, how they turn, and how the flow shears.

    `velocities` is (TRACE_STEPS, particles, 2) and `gradients` is (particles, 2, 2). `size` is the
    silhouette's height as a share of the picture's size.
    """
    speeds = np.linalg.norm(velocities, axis=2)
    now, accelerations = speeds[0], np.linalg.norm(np.diff(velocities, axis=0), axis=2).mean(axis=0)
    shear = np.linalg.norm(gradients, axis=(1, 2))
    angles = np.arctan2(velocities[0, :, 1], velocities[0, :, 0]) * DIRECTIONS / (2 * np.pi)
    histogram = np.bincount(np.rint(angles).astype(int) % DIRECTIONS, now) / (now.sum() + EPSILON)
    along = (velocities[1:] * velocities[:-1]).sum() / ((speeds[1:] * speeds[:-1]).sum() + EPSILON)
    fast = np.sort([now, accelerations, shear])[:, int(FAST_QUANTILE * len(now))]
    return np.array(
        [
            *(now.mean(), size * now.mean(), size * fast[0], *fast[1:], size * fast[1]),
            np.abs(gradients[:, 0, 0] + gradients[:, 1, 1]).mean(),  # divergence
            np.abs(gradients[:, 1, 0] - gradients[:, 0, 1]).mean(),  # curl
            np.linalg.norm(velocities[0].mean(axis=0)) / (now.mean() + EPSILON),  # coherence
            np.linalg.norm(velocities.sum(axis=0), axis=1).sum() / (speeds.sum() + EPSILON),
            along,
            -histogram @ np.log(histogram + EPSILON),
            np.abs(velocities[..., 1]).sum() / (speeds.sum() + EPSILON),
            (now > MOVING_HEIGHTS_PER_S).mean(),  # the density of moving particles
            size,
        ]
    )


class MovementMeter:
    """Measures the mean and the peak of each feature over the last 2 s.

    With `trajectories`, the features of a `TrajectoryMeter` follow them.
    """

    def __init__(self, first_frames: Sequence[SteadyFrame], *, trajectories: bool) -> None:
        self._trajectories = TrajectoryMeter() if trajectories else None
        self._foreground, self._flow = Foreground(first_background(first_frames)), FlowMeter()
        self._flows = deque[Flow](maxlen=2 * TRACE_STEPS)
        self._recent = deque[tuple[float, Floats]]()

    def movement(self, steady: SteadyFrame) -> Movement | None:
        """Returns the next frame's movement, or None if no new measurement is due."""
        if steady.new_scene:
            self._foreground = Foreground(steady.rgb)
        if self._trajectories:
            self._trajectories.update(steady)
        if flow := self._flow.flow(steady):
            self._flows.append(flow)
        if not flow or sum(each.step_s for each in self._flows) < TRACE_S:
            return None
        mask = self._foreground.mask(steady, np.empty((0, 4)))
        bodies = list(
            islice(silhouettes(mask, person_px=len(mask) / PEOPLE_PER_HEIGHT), MOST_SILHOUETTES)
        )
        now = _pooled(bodies, list(self._flows)[-TRACE_STEPS:], math.sqrt(mask.size))
        self._recent.append((steady.time_s, now.features))
        while self._recent[0][0] < steady.time_s - WINDOW_S + TRACE_S:
            self._recent.popleft()
        steps = np.array([features for _, features in self._recent])
        traced = self._trajectories.features() if self._trajectories else np.empty(0)
        return now._replace(features=np.r_[steps.mean(axis=0), steps.max(axis=0), traced])


def _pooled(bodies: Sequence[Silhouette], flows: Sequence[Flow], picture_px: float) -> Movement:
    """Returns the mean of the silhouettes' features, in which those that move most weigh most."""
    if not bodies:
        return Movement(np.zeros(STEP_FEATURES), None)
    # Paths are resampled to fixed times, so that each octave is the same at any frame rate.
    ages_s = np.cumsum([flow.step_s for flow in reversed(flows)])
    even = np.searchsorted(ages_s, (np.arange(TRACE_STEPS) + 0.5) * TRACE_S / TRACE_STEPS)
    rows, weights = [], []
    for body in bodies:
        height_px = max(len(body.mask), picture_px / SMALLEST_HEIGHT_DIVISOR)
        seeds = particle_seeds(body)
        paths = particle_velocities(seeds, flows)[even.clip(0, len(flows) - 1)] / height_px
        gradients = flow_gradients(seeds, flows[-1], max(round(height_px / GRADIENT_DIVISOR), 2))
        size = height_px / picture_px
        rows.append(np.r_[wavelet_features(paths), particle_features(paths, gradients, size)])
        weights.append(body.mask.sum() * (np.abs(paths[0]).mean() * size + EPSILON))
    return Movement(np.average(rows, axis=0, weights=weights), bodies[int(np.argmax(weights))].box)


def particle_seeds(silhouette: Silhouette) -> Integers:
    """Returns (particles, 2): the x and y of pixels spread evenly over a silhouette."""
    rows, columns = np.nonzero(silhouette.mask)
    chosen = np.linspace(0, len(rows) - 1, min(PARTICLES, len(rows))).astype(int)
    return np.column_stack([columns[chosen] + silhouette.left, rows[chosen] + silhouette.top])


def particle_velocities(particles: Integers, flows: Sequence[Flow]) -> Floats:
    """Returns (steps, particles, 2): each path's velocities in pixels a second, newest first."""
    places, found = particles.astype(np.float32), []
    for flow in reversed(flows):
        found.append(_at(flow.velocity, places))
        places -= found[-1] * flow.step_s
    return np.array(found)


def flow_gradients(particles: Integers, flow: Flow, reach_px: float) -> Floats:
    """Returns (particles, 2, 2): the derivatives of velocity along x and y, per second."""
    steps = reach_px * np.eye(2)
    changes = [_at(flow.velocity, particles + s) - _at(flow.velocity, particles - s) for s in steps]
    return np.stack(changes, axis=2) / (2 * reach_px)


def _at(field: Floats, places: Floats) -> Floats:
    """Returns the field's value at the pixel nearest to each (x, y)."""
    x, y = np.clip(np.rint(places), 0, np.subtract(field.shape[1::-1], 1)).astype(int).T
    return field[y, x]
