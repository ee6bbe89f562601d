"""These support vector machines are fitted by scikit-learn, and kept as plain arrays."""

import numpy as np

from headcount.core.arrays import Arrays, Floats, Integers

# A model file stores its kernel as an index into this, so the order cannot change.
KERNELS = ("linear", "polynomial", "gaussian")

# The degree of the polynomial kernel.
DEGREE = 3

# The arrays of one SVM in a model file, each with the names of its axes.
SHAPES = {
    "centre": "features",
    "spread": "features",
    "support": "support features",
    "weights": "support machines",
    "biases": "machines",
    "classes": "machines",
    "kernel": "",
}


def fit_svm(features: Floats, classes: Integers, *, kernel: str, cost: float) -> Arrays:
    """Returns the arrays of one machine for each class against the rest.

    `features` is (samples, features), and `cost` is C. Every class weighs the same.
    """
    from sklearn.svm import SVC

    centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    points = ((features - centre) / spread).astype(np.float16)  # as it will be stored
    present, index, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    wide = points.astype(np.float32)
    gram = _kernel_matrix(wide, wide, KERNELS.index(kernel))
    weights, biases = np.zeros((len(points), len(present)), np.float32), np.zeros(len(present))
    for column, each in enumerate(present if len(present) > 1 else ()):
        machine = SVC(C=cost, kernel="precomputed")
        machine.fit(gram, classes == each, (sizes.mean() / sizes)[index])
        weights[machine.support_, column] = machine.dual_coef_[0]
        biases[column] = machine.intercept_[0]
    used = weights.any(axis=1)
    return {
        "centre": centre,
        "spread": spread,
        "support": points[used],
        "weights": weights[used],
        "biases": biases,
        "classes": present,
        "kernel": np.array(KERNELS.index(kernel)),
    }


def margins(svm: Arrays, features: Floats) -> Floats:
    """Returns (samples, machines): each machine's decision value for each row of features."""
    points = ((features - svm["centre"]) / svm["spread"]).astype(np.float32)
    gram = _kernel_matrix(points, svm["support"].astype(np.float32), int(svm["kernel"]))
    return gram @ svm["weights"] + svm["biases"]


def classify(svm: Arrays, features: Floats) -> Integers:
    """Returns the class whose machine gives each row of features the largest margin."""
    return svm["classes"][margins(svm, features).argmax(axis=1)]


def _kernel_matrix(points: Floats, support: Floats, kernel: int) -> Floats:
    """Returns (points, support): the kernel of each pair, with gamma = 1 / features."""
    products = points @ (support.T / points.shape[1])
    if KERNELS[kernel] == "gaussian":
        products *= 2
        products -= (points**2).mean(axis=1, keepdims=True)
        products -= (support**2).mean(axis=1)
        return np.exp(products, out=products)
    return (products + 1) ** DEGREE if KERNELS[kernel] == "polynomial" else products
