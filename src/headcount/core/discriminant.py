"""Linear discriminant analysis, fitted by scikit-learn and kept as two arrays."""

import warnings

import numpy as np

from headcount.core.arrays import Arrays, Floats, Integers

SHAPES = {"weights": "classes features", "biases": "classes"}
NEVER = -1e9
"""The score of a class that had no examples."""


def fit_discriminant(
    features: Floats, classes: Integers, *, class_count: int, shrinkage: float
) -> Arrays:
    """Every class is taken as equally likely, however long it was recorded."""
    # scikit-learn takes a second to import, which counting need not pay.
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    present, index = np.unique(classes, return_inverse=True)
    means = np.stack([features[classes == each].mean(axis=0) for each in present])
    # Shrinkage pulls towards a sphere, so measure each feature in its spread within a class.
    centre, spread = means.mean(axis=0), (features - means[index]).std(axis=0)
    spread = np.maximum(spread, 1e-3 * features.std(axis=0) + 1e-9)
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
    """One score per class, up to a constant."""
    return features @ arrays["weights"].T + arrays["biases"]


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
