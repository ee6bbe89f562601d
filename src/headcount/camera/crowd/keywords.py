"""Semantic keyword transfer: a photo takes words from its nearest labelled photos of its class."""

from collections.abc import Sequence

import numpy as np

from headcount.core.arrays import Arrays, Floats, Integers

NEIGHBOURS, LEAST_VOTE = 7, 0.5
MOST_WORDS = 1000
SHAPES = {
    "photos": "photos features",
    "spread": "features",
    "classes": "photos",
    "tags": "photos words",
}


def fit_keywords(
    features: Floats, classes: Integers, words: Sequence[Sequence[str]]
) -> tuple[Arrays, list[str]]:
    known, spread = sorted({word for each in words for word in each}), features.std(axis=0) + 1e-3
    tags = np.array([[word in each for word in known] for each in words], bool)
    photos = (features / spread).astype(np.float32)
    return {"photos": photos, "spread": spread, "classes": classes, "tags": tags}, known


def votes(arrays: Arrays, features: Floats, density: int) -> Floats:
    """For each word, from 0 to 1. With no labelled photo of the class, the nearest class serves."""
    apart = np.abs(arrays["classes"] - density)
    alike = np.flatnonzero(apart == apart.min())
    distances = ((arrays["photos"][alike] - features / arrays["spread"]) ** 2).mean(axis=1)
    nearest = np.argsort(distances, kind="stable")[:NEIGHBOURS]
    weights = 1 / (distances[nearest] + 1e-3) ** 2
    return weights @ arrays["tags"][alike[nearest]] / weights.sum()
