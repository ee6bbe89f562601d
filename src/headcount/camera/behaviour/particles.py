"""Particles in a silhouette, traced back along the optical flow."""

from collections.abc import Sequence

import numpy as np

from headcount.camera.flow import Flow
from headcount.camera.motion.silhouettes import Silhouette
from headcount.core.arrays import Floats, Integers

PARTICLES = 150


def seeds(silhouette: Silhouette) -> Integers:
    """(particles, 2): x and y, spread evenly over it."""
    rows, columns = np.nonzero(silhouette.mask)
    chosen = np.linspace(0, len(rows) - 1, min(PARTICLES, len(rows))).astype(int)
    return np.column_stack([columns[chosen] + silhouette.left, rows[chosen] + silhouette.top])


def velocities(particles: Integers, flows: Sequence[Flow]) -> Floats:
    """(steps, particles, 2): each particle's velocity along its own path, the newest first."""
    places, found = particles.astype(np.float32), []
    for flow in reversed(flows):
        found.append(_at(flow.velocity, places))
        places -= found[-1] * flow.step_s
    return np.array(found)


def gradients(particles: Integers, flow: Flow, reach_px: float) -> Floats:
    """(particles, 2, 2): the change of each part of the velocity along x and y, per second."""
    steps = reach_px * np.eye(2)
    changes = [_at(flow.velocity, particles + s) - _at(flow.velocity, particles - s) for s in steps]
    return np.stack(changes, axis=2) / (2 * reach_px)


def _at(field: Floats, places: Floats) -> Floats:
    x, y = np.clip(np.rint(places), 0, np.subtract(field.shape[1::-1], 1)).astype(int).T
    return field[y, x]
