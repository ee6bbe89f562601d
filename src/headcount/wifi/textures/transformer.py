"""TF-LPMCC's features for scikit-learn."""

import math
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_array
from threadpoolctl import ThreadpoolController

from headcount.core.arrays import Floats
from headcount.wifi.textures.features import AVERAGE_PACKETS, FREQUENCIES, NAMES, window_features

# The most rows of a wavelet image, which bounds its memory.
MOST_FREQUENCIES = 1000

_THREAD_POOLS = ThreadpoolController()


class TextureFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Amplitudes of shape (windows, subcarriers, packets) to the paper's 20 features per window.

    Packets must be evenly spaced, at `rate_hz`. `frequencies` is the paper's J. Nothing is learnt
    in `fit`. Like scikit-learn's own transformers, it raises ValueError for bad input.

    >>> make_pipeline(TextureFeatures(rate_hz=1000), LinearDiscriminantAnalysis())  # doctest: +SKIP
    """

    def __init__(self, rate_hz: float, frequencies: int = FREQUENCIES) -> None:
        self.rate_hz = rate_hz
        self.frequencies = frequencies

    def fit(self, X: ArrayLike, y: object = None) -> Self:  # noqa: N803
        """Checks the amplitudes, and returns the transformer unchanged."""
        self._checked(X)
        return self

    def transform(self, X: ArrayLike) -> Floats:  # noqa: N803
        """Returns (windows, 20) features, from (windows, subcarriers, packets)."""
        windows, rate_hz = self._checked(X), self.rate_hz
        # The matrices are so small that BLAS's other threads would only wait, and spin.
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            rows = [
                window_features(w, rate_hz=rate_hz, frequencies=self.frequencies) for w in windows
            ]
        return np.stack(rows)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Returns the names of the 20 features."""
        return np.array(NAMES, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _checked(self, amplitudes: ArrayLike) -> Floats:
        """Returns the amplitudes as floats, or raises ValueError for them or a parameter."""
        if not (isinstance(self.rate_hz, Real) and 0 < self.rate_hz < math.inf):
            raise ValueError(f"rate_hz must be a number above 0, not {self.rate_hz!r}.")
        frequencies = self.frequencies
        if not (isinstance(frequencies, Integral) and 2 <= frequencies <= MOST_FREQUENCIES):
            raise ValueError(
                f"frequencies must be a whole number from 2 to {MOST_FREQUENCIES}, "
                f"not {frequencies!r}."
            )
        if np.iscomplexobj(amplitudes):
            raise ValueError("X is complex. Give amplitudes: abs(csi).")
        shape = np.shape(amplitudes)
        if len(shape) != 3 or 0 in shape or shape[2] <= AVERAGE_PACKETS:
            raise ValueError(
                "X must have the shape (windows, subcarriers, packets), with more than "
                f"{AVERAGE_PACKETS} packets, not {shape}."
            )
        return check_array(amplitudes, dtype=[np.float64, np.float32], order="C", allow_nd=True)
