"""XGBoost classifies clips, on the features that a binary Grey Wolf Optimizer selects.

Beyond the paper, its probability is averaged with that of a logistic regression on trajectories.
"""

from collections.abc import Callable, Sequence

import numpy as np
import xgboost
from scipy.special import expit

from headcount.camera.behaviour.features import FEATURES
from headcount.core.arrays import Arrays, Booleans, Floats
from headcount.core.splits import Fold

# The number of boosting rounds.
TREES = 200

# The trees are shallow, slow to learn and subsampled, since there are only a few hundred clips.
SETTINGS = {
    "objective": "binary:logistic",
    "base_score": 0.5,
    "max_depth": 3,
    "eta": 0.04,
    "subsample": 0.7,
    "colsample_bynode": 0.3,
    "max_bin": 32,
    "nthread": 1,
    "seed": 0,
}

# A model file stores the logistic regression under this name, with its bias last. One without it
# is scored by its trees alone.
TRAJECTORY_WEIGHTS = "trajectory_weights"

# The regression's inverse penalty. It was chosen on the fight clips, where 100 does about as well.
INVERSE_PENALTY = 10.0

# The penalty, per clip, of the ridge classifier that scores a choice of features.
RIDGE = 0.2

# A choice costs this much more with all the features than with none, so that fewer win a tie.
FEATURE_COST = 0.01

# The number of independent searches. It was chosen after seeing the folds of the fight clips.
PACKS = 3

# The size of one search's population, and how many times it moves.
WOLVES = 12
ITERATIONS = 30

# The optimiser's alpha, beta and delta wolves.
LEADERS = 3

# The steepness of the sigmoid that turns a wolf's position into the probability of each bit.
TRANSFER_SLOPE = 10


def choose_features(features: Floats, abnormal: Booleans, folds: Sequence[Fold]) -> Booleans:
    """Returns a mask of the columns to keep, of `features` of shape (clips, features).

    Each wolf is scored by a ridge classifier across `folds`, since trees would take minutes.
    """
    ranks = np.argsort(np.argsort(features, axis=0, kind="stable"), axis=0)
    uniform, signs = (ranks / len(ranks) - 0.5) * np.sqrt(12), np.where(abnormal, 1.0, -1.0)
    signs -= signs.mean()
    ridge = RIDGE * len(uniform) * np.eye(uniform.shape[1])
    sums = [(uniform[t].T @ uniform[t] + ridge, uniform[t].T @ signs[t], test) for t, test in folds]

    def cost(chosen: Booleans) -> float:
        """Returns the mean squared error across the folds, plus the cost of the features."""
        error = 0.0
        for products, targets, test in sums:
            weights = np.linalg.solve(products[chosen][:, chosen], targets[chosen])
            error += ((uniform[test][:, chosen] @ weights - signs[test]) ** 2).sum()
        return error / len(signs) + FEATURE_COST * chosen.mean()

    # One pack fits the noise of a few hundred clips, so whatever any of them keeps is kept.
    found = [grey_wolf_search(cost, features.shape[1], seed=seed) for seed in range(PACKS)]
    return np.any(found, axis=0)


def fit_trees(features: Floats, abnormal: Booleans, chosen: Booleans) -> Arrays:
    """Returns a model's arrays, fitted on the `chosen` columns. Both kinds weigh the same."""
    weights = 0.5 / np.where(abnormal, abnormal.mean(), 1 - abnormal.mean())
    examples = xgboost.DMatrix(features[:, chosen], abnormal, weight=weights, nthread=1)
    trees = xgboost.train(SETTINGS, examples, TREES).save_raw("json")
    return {"chosen": chosen, "trees": np.frombuffer(trees, np.uint8)}


def fit_regression(trajectories: Floats, abnormal: Booleans) -> Arrays:
    """Returns the array that a model holds for trajectories. Both kinds weigh the same."""
    # It takes a second to import, and only training needs it.
    from sklearn.linear_model import LogisticRegression

    regression = LogisticRegression(C=INVERSE_PENALTY, class_weight="balanced", max_iter=1000)
    regression.fit(trajectories, abnormal)
    return {TRAJECTORY_WEIGHTS: np.append(regression.coef_, regression.intercept_)}


class Classifier:
    """Runs a model's arrays, and raises ValueError if its trees do not fit its features."""

    def __init__(self, arrays: Arrays) -> None:
        self._chosen, trees = arrays["chosen"].astype(bool), arrays["trees"].tobytes()
        if not trees.startswith(b'{"'):
            raise ValueError("its trees are not JSON")
        self._trees = xgboost.Booster({"nthread": 1}, model_file=bytearray(trees))
        if self._trees.num_features() != self._chosen.sum():
            raise ValueError("its trees do not fit its features")
        self._weights = arrays.get(TRAJECTORY_WEIGHTS)

    @property
    def needs_trajectories(self) -> bool:
        return self._weights is not None

    def probabilities(self, features: Floats) -> Floats:
        """Returns the probability that each row is abnormal.

        A row has all of the paper's features, and then those of trajectories if they are needed.
        """
        by_trees = self._trees.inplace_predict(features[:, :FEATURES][:, self._chosen])
        if self._weights is None:
            return by_trees
        logits = features[:, FEATURES:] @ self._weights[:-1] + self._weights[-1]
        return (by_trees + expit(logits)) / 2


def grey_wolf_search(cost: Callable[[Booleans], float], bits: int, *, seed: int) -> Booleans:
    """Returns the mask of `bits` with the least cost that the pack finds.

    In each iteration, every wolf closes in on the three best masks so far.
    """
    rng = np.random.default_rng(seed)
    pack = rng.random((WOLVES, bits)) < 0.5
    pack[0] = True
    costs: dict[bytes, float] = {}
    for iteration in range(ITERATIONS):
        for wolf in pack:
            if wolf.tobytes() not in costs:
                costs[wolf.tobytes()] = cost(wolf) if wolf.any() else np.inf
        best = sorted(costs, key=costs.__getitem__)[:LEADERS]
        leaders = np.array([np.frombuffer(each, bool) for each in best], float)[:, None]
        reach = 2 * (1 - iteration / ITERATIONS)
        first, second = rng.random((2, len(leaders), WOLVES, bits))
        distances = np.abs(2 * second * leaders - pack)
        places = (leaders - reach * (2 * first - 1) * distances).mean(axis=0)
        pack = rng.random(places.shape) < expit(TRANSFER_SLOPE * (places - 0.5))
    return leaders[0, 0].astype(bool)
