"""The paper's filter for passers-by: 2 s of bandwidth, rebuilt through 32 hidden units."""

import warnings
from typing import Any

import numpy as np
from scipy.special import expit

from headcount.core.arrays import Arrays, Booleans, Floats
from headcount.wifi.seated.matching import synthetic_crowds
from headcount.wifi.seated.spectrogram import STEPS_PER_S

# As in the paper's section 5.4, a segment is 2 s of bandwidths, and the hidden layer has 32 units.
INPUTS = 2 * STEPS_PER_S
HIDDEN = 32

# The axes of each array that a model stores.
SHAPES = {
    "encoder": "inputs hidden",
    "encoder_bias": "hidden",
    "decoder": "hidden inputs",
    "decoder_bias": "inputs",
    "top_hz": "",
    "threshold": "",
}

# A model that has an array of this name clips its linear outputs to 0 and 1. In one that has not,
# such as the shipped model, they pass through a sigmoid.
LINEAR_OUTPUT = "linear_output"

# As in the paper's section 5.4, it learns synthetic crowds of 1 to 20 people, for 50 epochs.
PEOPLE = 20
EPOCHS = 50

# The number of crowds of each size. More take longer to fit.
CROWDS = 400

# The settings of scikit-learn's Adam: segments in a batch, learning rate and L2 penalty.
BATCH = 100
LEARNING_RATE = 0.003
L2 = 1e-3

# The network's outputs end at this quantile of the training bandwidths, or at LEAST_TOP_HZ if that
# is higher, so that a faster mover cannot be rebuilt.
TOP_SHARE = 0.98
LEAST_TOP_HZ = 10

# A segment is an anomaly if it is rebuilt worse than this share of the training segments. The
# paper's threshold, 1.5 times their mean error, can reject ordinary fidgets.
USUAL_SHARE = 0.99

# Inputs end at this multiple of the top, so that a long spell of fast movement is stranger than
# one glitch of any height.
HIGHEST_INPUT = 1.5

# The steps from one tested segment to the next: 0.2 s.
HOP_STEPS = 20


def fit_autoencoder(person_hz: Floats) -> Arrays:
    """Returns the arrays of `SHAPES`, fitted to synthetic crowds of one person's bandwidths."""
    rng = np.random.default_rng(0)
    crowds = [
        synthetic_crowds(person_hz, people=PEOPLE, steps=INPUTS, rng=rng) for _ in range(CROWDS)
    ]
    segments_hz = np.vstack(crowds).astype(np.float32)
    top_hz = max(np.quantile(segments_hz, TOP_SHARE), np.float32(LEAST_TOP_HZ))
    network = _fitted_network(np.minimum(segments_hz / top_hz, HIGHEST_INPUT))
    arrays: Arrays = {
        "encoder": network.coefs_[0],
        "encoder_bias": network.intercepts_[0],
        "decoder": network.coefs_[1],
        "decoder_bias": network.intercepts_[1],
        "top_hz": np.array(top_hz),
        LINEAR_OUTPUT: np.array(1.0),
    }
    return arrays | {"threshold": np.array(np.quantile(errors(arrays, segments_hz), USUAL_SHARE))}


def _fitted_network(inputs: Floats) -> Any:
    """Returns a scikit-learn network whose outputs rebuild the rows of `inputs`, up to 1."""
    # scikit-learn is slow to import, and counting does not need it.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    network = MLPRegressor(
        hidden_layer_sizes=(HIDDEN,),
        activation="logistic",
        alpha=L2,
        batch_size=BATCH,
        learning_rate_init=LEARNING_RATE,
        max_iter=EPOCHS,
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the epochs are fixed on purpose
        # It turns Ctrl-C into a warning, and would give a half-fitted network.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            return network.fit(inputs, np.minimum(inputs, 1))
        except UserWarning as warning:
            raise warning.__context__ or warning from None


def errors(arrays: Arrays, segments_hz: Floats) -> Floats:
    """Returns the mean squared error with which each row of (segments, INPUTS) is rebuilt."""
    inputs = np.minimum(segments_hz / arrays["top_hz"], HIGHEST_INPUT)
    hidden = expit(inputs @ arrays["encoder"] + arrays["encoder_bias"])
    outputs = hidden @ arrays["decoder"] + arrays["decoder_bias"]
    rebuilt = outputs.clip(0, 1) if LINEAR_OUTPUT in arrays else expit(outputs)
    return ((rebuilt - inputs) ** 2).mean(axis=1)


def disturbed(arrays: Arrays, bandwidths_hz: Floats) -> Booleans:
    """Tells of each step whether it lies in a segment of 2 s that is rebuilt badly."""
    windows = np.lib.stride_tricks.sliding_window_view(np.nan_to_num(bandwidths_hz), INPUTS)[
        ::HOP_STEPS
    ]
    found = np.zeros(len(bandwidths_hz), bool)
    for start in HOP_STEPS * np.flatnonzero(errors(arrays, windows) > arrays["threshold"]):
        found[start : start + INPUTS] = True
    return found
