"""The binary Grey Wolf Optimizer."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from headcount.core.arrays import Booleans

WOLVES, HUNTS, LEADERS = 12, 30, 3


def grey_wolf_search(cost: Callable[[Booleans], float], bits: int, *, seed: int) -> Booleans:
    """The bits of least cost that the pack finds. Every wolf closes in on the best three."""
    rng = np.random.default_rng(seed)
    pack = rng.random((WOLVES, bits)) < 0.5
    pack[0] = True
    costs: dict[bytes, float] = {}
    for hunt in range(HUNTS):
        for wolf in pack:
            if wolf.tobytes() not in costs:
                costs[wolf.tobytes()] = cost(wolf) if wolf.any() else np.inf
        best = sorted(costs, key=costs.__getitem__)[:LEADERS]
        leaders = np.array([np.frombuffer(each, bool) for each in best], float)[:, None]
        reach = 2 * (1 - hunt / HUNTS)
        first, second = rng.random((2, len(leaders), WOLVES, bits))
        distances = np.abs(2 * second * leaders - pack)
        places = (leaders - reach * (2 * first - 1) * distances).mean(axis=0)
        pack = rng.random(places.shape) < expit(10 * (places - 0.5))
    return leaders[0, 0].astype(bool)
