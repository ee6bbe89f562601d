"""This module fits linear discriminant analysis with scikit-learn, and keeps it as two arrays."""

import warnings

import numpy as np

from headcount.core.arrays import Arrays, Floats, Integers

SHAPES = {"weights": "classes features", "biases": "classes"}

# The score of a class that had no examples. It is finite, as all of a model's arrays must be.
NEVER = -1e9
# A feature's spread within a class is taken as at least this share of its whole spread, so that
# one that is constant within each class is not divided by zero.
LEAST_SPREAD_SHARE = 1e-3


def fit_discriminant(
    features: Floats, classes: Integers, *, class_count: int, shrinkage: float
) -> Arrays:
    """Returns the weights and biases that tell the classes of (samples, features) apart.

    Every class is taken as equally likely, however long it was recorded. `shrinkage` runs from 0,
    for the measured covariance, to 1, for a sphere.
    """
    # scikit-learn takes a second to import, which counting need not pay.
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    present, index = np.unique(classes, return_inverse=True)
    means = np.stack([features[classes == each].mean(axis=0) for each in present])
    # Shrinkage pulls towards a sphere, so measure each feature in its spread within a class.
    centre, spread = means.mean(axis=0), (features - means[index]).std(axis=0)
    spread = np.maximum(spread, LEAST_SPREAD_SHARE * features.std(axis=0) + 1e-9)
    weights, biases = np.zeros((class_count, len(centre))), np.full(class_count, NEVER)
    if len(present) in (1, len(classes)):  # nothing to tell apart, or no spread to measure
        biases[present] = 0
        return {"weights": weights, "biases": biases}
    analysis = LinearDiscriminantAnalysis(
        solver="lsqr", shrinkage=shrinkage, priors=np.full(len(present), 1 / len(present))
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Only one sample available")
        analysis.fit((features - centre) / spread, classes)

    slopes = np.linalg.lstsq(analysis.covariance_, analysis.means_.T)[0].T
    weights[present] = slopes / spread
    biases[present] = -0.5 * (slopes * analysis.means_).sum(axis=1) - weights[present] @ centre
    return {"weights": weights, "biases": biases}


def log_likelihoods(arrays: Arrays, features: Floats) -> Floats:
    """Returns the log likelihood of each class, up to a constant, along the last axis."""
    return features @ arrays["weights"].T + arrays["biases"]


def softmax(scores: Floats) -> Floats:
    """Returns the probabilities of log likelihoods, which sum to 1 along the last axis."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
