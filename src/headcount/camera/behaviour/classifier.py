"""XGBoost, on the features that a Grey Wolf search picks."""

from collections.abc import Sequence

import numpy as np
import xgboost

from headcount.camera.behaviour.wolves import grey_wolf_search
from headcount.core.arrays import Arrays, Booleans, Floats
from headcount.core.splits import Fold

TREES = 200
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
RIDGE, FEATURE_COST, PACKS = 0.2, 0.01, 3


def choose_features(features: Floats, abnormal: Booleans, folds: Sequence[Fold]) -> Booleans:
    """Each wolf is judged by a ridge classifier across `folds`: trees would take minutes."""
    ranks = np.argsort(np.argsort(features, axis=0, kind="stable"), axis=0)
    even, signs = (ranks / len(ranks) - 0.5) * np.sqrt(12), np.where(abnormal, 1.0, -1.0)
    signs -= signs.mean()
    ridge = RIDGE * len(even) * np.eye(even.shape[1])
    sums = [(even[t].T @ even[t] + ridge, even[t].T @ signs[t], test) for t, test in folds]

    def cost(chosen: Booleans) -> float:
        error = 0.0
        for products, targets, test in sums:
            weights = np.linalg.solve(products[chosen][:, chosen], targets[chosen])
            error += ((even[test][:, chosen] @ weights - signs[test]) ** 2).sum()
        return error / len(signs) + FEATURE_COST * chosen.mean()

    # One pack fits the noise of a few hundred clips, so whatever any of them keeps is kept.
    found = [grey_wolf_search(cost, features.shape[1], seed=seed) for seed in range(PACKS)]
    return np.any(found, axis=0)


def fit_trees(features: Floats, abnormal: Booleans, chosen: Booleans) -> Arrays:
    """Both kinds weigh the same, however rare one is."""
    weights = 0.5 / np.where(abnormal, abnormal.mean(), 1 - abnormal.mean())
    examples = xgboost.DMatrix(features[:, chosen], abnormal, weight=weights, nthread=1)
    trees = xgboost.train(SETTINGS, examples, TREES).save_raw("json")
    return {"chosen": chosen, "trees": np.frombuffer(trees, np.uint8)}


class Classifier:
    def __init__(self, arrays: Arrays) -> None:
        self._chosen, trees = arrays["chosen"].astype(bool), arrays["trees"].tobytes()
        if not trees.startswith(b'{"'):
            raise ValueError("its trees are not JSON")
        self._trees = xgboost.Booster({"nthread": 1}, model_file=bytearray(trees))
        if self._trees.num_features() != self._chosen.sum():
            raise ValueError("its trees do not fit its features")

    def chances(self, features: Floats) -> Floats:
        return self._trees.inplace_predict(features[:, self._chosen])
