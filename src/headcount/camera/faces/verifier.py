"""A second look at each of the scan's hits, by an SVM with a Gaussian kernel."""

from typing import NamedTuple

import numpy as np

from headcount.camera.faces.scanning import Hits
from headcount.camera.faces.window import Window
from headcount.core.arrays import Bytes, Floats

WINDOW = Window(columns=9, rows=9, face_px=48)
DIRECTIONS, BASIS_SIZE = 256, 3000
PENALTY, NEWTON_STEPS, KEPT_SHARE = 0.1, 4, 0.7


class Verifier(NamedTuple):
    """Descriptors are centred and projected, then compared with each row of `basis`."""

    centre: Floats
    projection: Floats
    basis: Floats
    coefficients: Floats

    def likeness(self, descriptors: Floats) -> Floats:
        return _kernel((descriptors - self.centre) @ self.projection, self.basis)

    def scores(self, grey: Bytes, hits: Hits) -> Floats:
        described = [WINDOW.describe(grey, x, y, face_px) for x, y, _, face_px in hits.marks]
        rows = np.array(described, np.float32).reshape(-1, WINDOW.values)
        return self.likeness(rows) @ self.coefficients


def fit_verifier(faces: Floats, negatives: Floats) -> Verifier:
    """Newton's method on the squared hinge loss, over a random basis.

    An exact solver would keep tens of thousands of support vectors: too many to ship or to run.
    """
    examples = np.vstack([faces, negatives])
    signs = np.where(np.arange(len(examples)) < len(faces), np.float32(1), np.float32(-1))
    examples -= (centre := examples.mean(axis=0))
    variances, directions = np.linalg.eigh(examples.T @ examples / len(examples))
    # Half-way whitening: the strongest directions are mostly lighting and background.
    whitened = directions * np.maximum(variances, 1e-3 * variances[-1]) ** -0.25
    projection = whitened[:, -DIRECTIONS:]
    projection /= np.sqrt(((examples @ projection) ** 2).sum(axis=1).mean())
    points = examples @ projection
    basis = points[np.random.default_rng(0).permutation(len(points))[:BASIS_SIZE]]

    likeness = _kernel(points, basis)
    penalty = PENALTY * _kernel(basis, basis) + 1e-3 * np.eye(len(basis))
    kept = active = np.ones(len(signs), bool)
    for step in range(NEWTON_STEPS):
        rows = likeness[active]
        coefficients = np.linalg.solve(rows.T @ rows + penalty, rows.T @ signs[active])
        scores = likeness @ coefficients.astype(np.float32)
        if step == 1:  # faces that are hidden or blurred past knowing teach only false alarms
            kept = (signs < 0) | (scores >= np.quantile(scores[signs > 0], 1 - KEPT_SHARE))
        active = kept & (signs * scores < 1)
    return Verifier(centre, projection, basis, coefficients.astype(np.float32))


def _kernel(points: Floats, basis: Floats) -> Floats:
    exponents = points @ (2 * basis.T)
    exponents -= (points**2).sum(axis=1, keepdims=True)
    exponents -= (basis**2).sum(axis=1)
    return np.exp(exponents, out=exponents)
