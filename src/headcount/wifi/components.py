"""The principal components of CSI hold what moves, and leave most of the noise."""

from scipy.linalg.lapack import ssyevx

from headcount.core.arrays import Floats


def strongest_directions(covariance: Floats, number: int) -> Floats:
    """Returns up to so many of the strongest eigenvectors as columns, the strongest last."""
    # The lowest index counts from 1. `scipy.linalg.eigh` spends as long on its checks.
    return ssyevx(covariance, range="I", il=max(len(covariance) + 1 - number, 1))[1]
