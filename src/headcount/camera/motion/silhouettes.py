"""Silhouettes are connected regions of the foreground. Fuzzy c-means tells which are human."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from headcount.core.arrays import Bytes, Floats

# A region with fewer pixels, or fewer rows, than these is noise.
SMALLEST_AREA_PX = 30
SMALLEST_HEIGHT_PX = 8

# Only this many of the largest regions are taken, which bounds the time for a frame.
MOST_SILHOUETTES = 100

# Parts are joined by a closing that reaches a person's height over these, down and across.
JOIN_DOWN_DIVISOR = 10
JOIN_ACROSS_DIVISOR = 50

# A silhouette is a ghost if its outline is this many times as sharp in the background.
GHOST_EDGES = 1.5
_SQUARE = np.ones((3, 3), np.uint8)

# The clusters' starting points; the paper names none. Each has its log aspect, its log height as a
# share of a person's, and how filled its four bands are, top first. The first four are human.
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
HUMAN_ARCHETYPES = 4

# What each of those six values weighs in a distance.
WEIGHTS = np.array([1.0, 1.3, 1.0, 1.0, 1.2, 1.2])

# The clusters are fitted to this many of the latest silhouettes, each time this many are new.
MOST_SAMPLES = 600
REFIT_EVERY = 200

# Each cluster is held to its archetype as if by this many silhouettes.
ARCHETYPE_SAMPLES = 150


@dataclass(frozen=True, eq=False)
class Silhouette:
    """Holds one region. `mask` covers its box, and is 1 inside it. A `cut` one touches an edge."""

    left: int
    top: int
    mask: Bytes
    cut: bool = False

    @property
    def box(self) -> Floats:
        """Returns its left, top, width and height in pixels."""
        return np.array([self.left, self.top, *self.mask.shape[::-1]], float)

    @property
    def fill(self) -> float:
        """Returns the share of its box that it covers."""
        return cv2.countNonZero(self.mask) / self.mask.size

    def part_of(self, picture: Bytes) -> Bytes:
        """Returns the part of a picture that its box covers."""
        return picture[self.top :, self.left :][: self.mask.shape[0], : self.mask.shape[1]]


def silhouettes(mask: Bytes, *, person_px: float) -> Iterator[Silhouette]:
    """Yields a mask's regions, the largest first, given a person's height in pixels.

    Parts above one another are joined, since a belt or a rail can cut a body in two.
    """
    down, across = round(person_px / JOIN_DOWN_DIVISOR), round(person_px / JOIN_ACROSS_DIVISOR)
    kernel = np.ones((2 * down + 1, 2 * across + 1), np.uint8)
    joined = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, kernel)
    outlines, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:MOST_SILHOUETTES]:
        left, top, width, height = cv2.boundingRect(outline)
        if height >= SMALLEST_HEIGHT_PX:
            own = np.zeros((height, width), np.uint8)
            cv2.drawContours(own, [outline], 0, (1,), cv2.FILLED, offset=(-left, -top))
            own &= mask[top : top + height, left : left + width]
            room = left, top, mask.shape[1] - left - width, mask.shape[0] - top - height
            if cv2.countNonZero(own) >= SMALLEST_AREA_PX:
                yield Silhouette(left, top, own, cut=min(room) <= 1)


def is_ghost(silhouette: Silhouette, rgb: Bytes, background: Bytes) -> bool:
    """Tells whether a silhouette is only the place that something has left.

    Its outline's edges are then in the background, and not in the frame.
    """
    outline = cv2.morphologyEx(silhouette.mask, cv2.MORPH_GRADIENT, _SQUARE)

    def edges(picture: Bytes) -> float:
        steps = cv2.morphologyEx(silhouette.part_of(picture), cv2.MORPH_GRADIENT, _SQUARE)
        return sum(cv2.mean(steps, outline))

    return edges(background) > GHOST_EDGES * edges(rgb)


def memberships(points: Floats, centres: Floats) -> Floats:
    """Returns (points, centres), with each row summing to 1, for the usual fuzziness of 2."""
    apart = points[:, None] - centres
    nearness = 1 / (np.einsum("pcv,pcv->pc", apart, apart) + 1e-9)
    return nearness / nearness.sum(axis=1, keepdims=True)


def fuzzy_c_means(points: Floats, first: Floats, *, anchor: float = 0, steps: int = 10) -> Floats:
    """Returns the centres, starting from `first`. Each is held there as if by `anchor` points."""
    centres = first
    for _ in range(steps):
        weights = memberships(points, centres) ** 2
        centres = (weights.T @ points + anchor * first) / (weights.sum(axis=0)[:, None] + anchor)
    return centres


class HumanCheck:
    """Clusters silhouettes, starting at archetypes and moving towards what this scene shows."""

    def __init__(self) -> None:
        self._archetypes = self._centres = np.array(list(ARCHETYPES.values())) * WEIGHTS
        self._samples: deque[Floats] = deque(maxlen=MOST_SAMPLES)
        self._seen = 0

    def membership(self, silhouette: Silhouette, person_px: float | None) -> float:
        """Returns how much a silhouette belongs to the human clusters, from 0 to 1.

        `person_px` is a person's height at its place, if known. The silhouette is also learnt from.
        """
        height, width = silhouette.mask.shape
        bands = cv2.resize(silhouette.mask.astype(np.float32), (1, 4), interpolation=cv2.INTER_AREA)
        tallness = math.log(height / person_px) if person_px else 0
        descriptor = np.array([math.log(width / height), tallness, *bands.flat]) * WEIGHTS
        self._samples.append(descriptor)
        self._seen += 1
        if self._seen % REFIT_EVERY == 0:
            points = np.array(self._samples)
            self._centres = fuzzy_c_means(points, self._archetypes, anchor=ARCHETYPE_SAMPLES)
        weights = (memberships(descriptor[None], self._centres)[0] ** 2).tolist()
        return sum(weights[:HUMAN_ARCHETYPES]) / sum(weights)
