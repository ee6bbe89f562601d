"""The verifier is a second stage: an SVM with a Gaussian kernel that scores each candidate."""

from typing import NamedTuple

import numpy as np

from headcount.camera.faces.hog import Window
from headcount.core.arrays import Bytes, Floats

# Descriptors are projected on this many principal components.
DIRECTIONS = 256

# Each is scaled by its variance to this power. That is half-way whitening, since the strongest
# directions are mostly lighting and background.
WHITENING_POWER = -0.25

# A variance counts as at least this share of the largest, so that noise is not blown up.
LEAST_VARIANCE_SHARE = 1e-3

# This many random examples stand in for the support vectors.
BASIS_SIZE = 3000

# The strength of the regularisation, and what is added to its diagonal so that it inverts.
PENALTY = 0.1
JITTER = 1e-3

# The fit takes this many steps, each on the examples that are then inside the margin.
NEWTON_STEPS = 4

# After two steps, only this share of the faces are kept: those that score best.
KEPT_SHARE = 0.7


# The verifier sees a larger window than the scan, in more detail.
WINDOW = Window(columns=9, rows=9, face_px=48)


class Verifier(NamedTuple):
    """Centres and projects descriptors, and then compares them with each row of `basis`.

    Model files store the four arrays under these names.
    """

    centre: Floats
    projection: Floats
    basis: Floats
    coefficients: Floats

    def kernel(self, descriptors: Floats) -> Floats:
        """Returns (descriptors, basis): the kernel between each descriptor and each basis row."""
        return _gaussian_kernel((descriptors - self.centre) @ self.projection, self.basis)

    def scores(self, grey: Bytes, centre_boxes: Floats) -> Floats:
        """Returns the margin of each box, given as its centre's x and y, width and height."""
        described = [WINDOW.describe(grey, x, y, face_px) for x, y, _, face_px in centre_boxes]
        rows = np.array(described, np.float32).reshape(-1, WINDOW.values)
        return self.kernel(rows) @ self.coefficients


def fit_verifier(faces: Floats, negatives: Floats) -> Verifier:
    """Returns a verifier fitted by Newton's method on the squared hinge loss, over a random basis.

    An exact solver would keep tens of thousands of support vectors: too many to ship or to run.
    """
    examples = np.vstack([faces, negatives])
    signs = np.where(np.arange(len(examples)) < len(faces), np.float32(1), np.float32(-1))
    examples -= (centre := examples.mean(axis=0))
    variances, directions = np.linalg.eigh(examples.T @ examples / len(examples))
    variances = np.maximum(variances, LEAST_VARIANCE_SHARE * variances[-1])
    whitened = directions * variances**WHITENING_POWER
    projection = whitened[:, -DIRECTIONS:]
    projection /= np.sqrt(((examples @ projection) ** 2).sum(axis=1).mean())
    points = examples @ projection
    basis = points[np.random.default_rng(0).permutation(len(points))[:BASIS_SIZE]]

    kernel = _gaussian_kernel(points, basis)
    penalty = PENALTY * _gaussian_kernel(basis, basis) + JITTER * np.eye(len(basis))
    kept = active = np.ones(len(signs), bool)
    for step in range(NEWTON_STEPS):
        rows = kernel[active]
        coefficients = np.linalg.solve(rows.T @ rows + penalty, rows.T @ signs[active])
        scores = kernel @ coefficients.astype(np.float32)
        if step == 1:  # faces that are hidden or blurred past knowing teach only false alarms
            kept = (signs < 0) | (scores >= np.quantile(scores[signs > 0], 1 - KEPT_SHARE))
        active = kept & (signs * scores < 1)
    return Verifier(centre, projection, basis, coefficients.astype(np.float32))


def _gaussian_kernel(points: Floats, basis: Floats) -> Floats:
    """Returns (points, basis): exp(−d²) for the distance d between each pair."""
    exponents = points @ (2 * basis.T)
    exponents -= (points**2).sum(axis=1, keepdims=True)
    exponents -= (basis**2).sum(axis=1)
    return np.exp(exponents, out=exponents)
