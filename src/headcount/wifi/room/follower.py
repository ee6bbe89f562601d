"""Beliefs that build up over time, from the past alone."""

from collections import deque

import numpy as np

from headcount.core.arrays import Arrays, Floats
from headcount.core.discriminant import log_likelihoods, softmax
from headcount.core.model import under
from headcount.wifi.learning.examples import Clues
from headcount.wifi.room.movement import LEVELS

CHANGE_CHANCE = 0.02
"""That the class changes between two windows."""

LEVEL_WINDOWS = 6
LEVEL_JUMP = 1.0
STILL_LEVEL = -6.2
FREEDOM = 8
ROOM_SPREADS = (0.2, 0.45)
"""How much the same people's log level of movement differs between rooms, for each level."""


class RoomFollower:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        classes = len(arrays["biases"])
        self._belief = np.full(classes, 1 / classes)
        self._levels: deque[Floats] = deque(maxlen=LEVEL_WINDOWS)

    def belief(self, clues: Clues) -> Floats:
        """One step of a hidden Markov model's forward filter."""
        evidence = self._arrays["movement_trust"] * log_likelihoods(self._arrays, clues.features)
        if pattern := under(f"links{len(clues.profile)}/", self._arrays):
            static = log_likelihoods(pattern, clues.profile.ravel())
            evidence += self._arrays["pattern_trust"] * static
        prior = (1 - CHANGE_CHANCE) * self._belief + CHANGE_CHANCE / len(self._belief)
        self._belief = softmax(np.log(prior) + evidence)
        return self._belief

    def belief_elsewhere(self, clues: Clues) -> Floats:
        """From the level of movement alone, the one feature that carries over between rooms."""
        levels = clues.features[LEVELS]
        if self._levels and abs(levels[0] - np.mean(self._levels, axis=0)[0]) > LEVEL_JUMP:
            self._levels.clear()
        self._levels.append(levels)
        # A gain set over all links is comparable only between radios with as many links.
        which = 0 if f"links{len(clues.profile)}/biases" in self._arrays else 1
        means, scatter = self._arrays["levels"][:, which], self._arrays["level_scatter"][which]
        if "level_shift" in self._arrays:
            means = means + (means > STILL_LEVEL) * self._arrays["level_shift"][:, which]
        level = np.mean(self._levels, axis=0)[which]
        variance = ROOM_SPREADS[which] ** 2 + scatter**2 / len(self._levels)
        # Student's t: a level that fits no class spreads the belief, where a bell would not.
        scores = -(FREEDOM + 1) / 2 * np.log1p((level - means) ** 2 / (FREEDOM * variance))
        # Stillness is alike in every room, so clear movement rules it out however weak it is.
        too_still = (means < STILL_LEVEL) & (level > np.maximum(means + LEVEL_JUMP, STILL_LEVEL))
        return softmax(np.where(too_still, scores - 30, scores))
