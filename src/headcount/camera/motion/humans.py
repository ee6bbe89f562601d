"""Human or not, by fuzzy c-means on local descriptors of each silhouette."""

import math
from collections import deque

import cv2
import numpy as np

from headcount.camera.motion.silhouettes import Silhouette
from headcount.core.arrays import Floats

# Log aspect; log height as a share of a person's; and how filled its four bands are, top first.
ARCHETYPES = {
    "walker": (-0.95, 0.0, 0.45, 0.75, 0.6, 0.45),
    "upright block": (-0.9, 0.0, 0.85, 0.95, 0.95, 0.9),
    "pair": (-0.3, 0.1, 0.35, 0.65, 0.55, 0.35),
    "group": (0.4, 0.25, 0.25, 0.55, 0.5, 0.25),
    "vehicle": (0.6, 0.0, 0.6, 0.9, 0.95, 0.75),
    "crate": (0.0, -0.2, 0.9, 0.97, 0.97, 0.9),
    "low thing": (0.3, -1.1, 0.55, 0.75, 0.75, 0.55),
    "scrap": (-0.7, -1.2, 0.6, 0.7, 0.7, 0.6),
}
HUMAN = np.arange(len(ARCHETYPES)) < 4
WEIGHTS = np.array([1.0, 1.3, 1.0, 1.0, 1.2, 1.2])
MOST_SAMPLES, REFIT_EVERY = 600, 200
ARCHETYPE_SAMPLES = 150


def memberships(points: Floats, centres: Floats) -> Floats:
    """(points, centres), with each row summing to 1, for the usual fuzziness of 2."""
    nearness = 1 / (((points[:, None] - centres) ** 2).sum(axis=2) + 1e-9)
    return nearness / nearness.sum(axis=1, keepdims=True)


def fuzzy_c_means(points: Floats, first: Floats, *, anchor: float = 0, steps: int = 10) -> Floats:
    """Centres, starting from `first`. Each is held to its start as if by `anchor` points."""
    centres = first
    for _ in range(steps):
        weights = memberships(points, centres) ** 2
        centres = (weights.T @ points + anchor * first) / (weights.sum(axis=0)[:, None] + anchor)
    return centres


class HumanCheck:
    """Clusters start at archetypes, which name them, and move towards what this scene shows."""

    def __init__(self) -> None:
        self._archetypes = self._centres = np.array(list(ARCHETYPES.values())) * WEIGHTS
        self._samples: deque[Floats] = deque(maxlen=MOST_SAMPLES)
        self._seen = 0

    def membership(self, silhouette: Silhouette, person_px: float | None) -> float:
        """How much it belongs to the human clusters, from 0 to 1."""
        height, width = silhouette.mask.shape
        bands = cv2.resize(silhouette.mask.astype(np.float32), (1, 4), interpolation=cv2.INTER_AREA)
        tallness = math.log(height / person_px) if person_px else 0
        descriptor = np.array([math.log(width / height), tallness, *bands.ravel()]) * WEIGHTS
        self._samples.append(descriptor)
        self._seen += 1
        if self._seen % REFIT_EVERY == 0:
            points = np.array(self._samples)
            self._centres = fuzzy_c_means(points, self._archetypes, anchor=ARCHETYPE_SAMPLES)
        weights = memberships(descriptor[None], self._centres)[0] ** 2
        return float(weights[HUMAN].sum() / weights.sum())
