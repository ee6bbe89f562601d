from pathlib import Path

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from headcount import Reading
from headcount.core.discriminant import fit_discriminant, log_likelihoods, softmax
from headcount.core.labels import Label
from headcount.core.ranges import calibrated_tail, central_range
from headcount.core.scores import Outcome, evaluation


def outcome(truth, count, low, high, *, silent=False):
    reading = Reading(source="", time_s=4, method="m", count=count, low=low, high=high)
    return Outcome(Label(path=Path(), count=truth), reading, silent)


def test_an_unknown_count_is_a_miss_unless_the_window_was_silent():
    outcomes = [
        outcome(2, 2, 1, 3),
        outcome(5, 2, 2, 3),
        outcome(1, None, None, None),
        outcome(1, None, None, None, silent=True),
    ]
    result = evaluation(outcomes, method="m", split=None)
    assert (result.samples, result.unknown, result.mae, result.mean_width) == (4, 2, 1.5, 1.5)
    assert (result.exact, result.coverage, result.rmse) == pytest.approx((1 / 3, 1 / 3, 4.5**0.5))


def test_an_overconfident_belief_is_widened_to_cover_new_truths():
    rng, counts = np.random.default_rng(0), np.arange(30)
    guesses = rng.uniform(10, 20, 2000)
    truths = np.rint(guesses + rng.normal(0, 2, 2000)).astype(int)
    beliefs = softmax(-((counts - guesses[:, None]) ** 2))

    def coverage(tail):
        low, high = np.array([central_range(b, counts, tail=tail) for b in beliefs[1000:]]).T
        return np.mean((low <= truths[1000:]) & (truths[1000:] <= high))

    assert coverage(0.05) < 0.6
    assert 0.87 < coverage(calibrated_tail(beliefs[:1000], counts, truths[:1000])) < 0.93


@pytest.mark.parametrize("class_count", [2, 4])
def test_stored_discriminant_agrees_with_scikit_learn(class_count):
    classes = np.arange(200) % class_count
    features = np.random.default_rng(0).normal(classes[:, None], 2, (200, 3)) * [1, 50, 0.1]
    arrays = fit_discriminant(features, classes, class_count=class_count, shrinkage=0)
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(features, classes)
    beliefs = softmax(log_likelihoods(arrays, features))
    np.testing.assert_allclose(beliefs, expected.predict_proba(features), atol=1e-9)
