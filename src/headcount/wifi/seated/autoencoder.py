"""The paper's filter for passers-by: 2 s of bandwidth, rebuilt through 32 hidden units."""

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.misc.optimizers import adam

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

# As in the paper's section 5.4, it learns synthetic crowds of 1 to 20 people.
PEOPLE = 20

# The number of crowds of each size. More take longer to fit.
CROWDS = 400

# Adam's rate warms up to this, and falls to 0 over the epochs, which are fewer than the paper's 50.
LEARNING_RATE = 0.01
EPOCHS = 20
BATCH = 100
MOMENTUM = 0.9
SQUARES_MOMENTUM = 0.99
FIRST_WEIGHT_SPREAD = 0.05

# The weights of the paper's two penalties, and how active the second wants a hidden unit to be.
L2_WEIGHT = 1e-5
SPARSITY_WEIGHT = 0.01
WANTED_ACTIVITY = 0.2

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
    weights = _fitted_weights(np.minimum(segments_hz / top_hz, HIGHEST_INPUT), rng)
    arrays = weights | {"top_hz": np.array(top_hz)}
    return arrays | {"threshold": np.array(np.quantile(errors(arrays, segments_hz), USUAL_SHARE))}


def _fitted_weights(inputs: Floats, rng: np.random.Generator) -> Arrays:
    sizes = [(INPUTS, HIDDEN), (HIDDEN,), (HIDDEN, INPUTS), (INPUTS,)]
    weights = {
        name: rng.normal(0, FIRST_WEIGHT_SPREAD, size).astype(np.float32)
        for name, size in zip(SHAPES, sizes, strict=False)
    }
    batches = rng.integers(len(inputs), size=(EPOCHS * len(inputs) // BATCH, BATCH))
    # Autograd's Adam has no schedule, so its rate is an array that each step changes.
    rate = np.zeros((), np.float32)

    def gradient(tried: Arrays, step: int) -> Arrays:
        warm_share, left_share = 1 - MOMENTUM ** (step + 1), 1 - (step + 1) / len(batches)
        rate[...] = LEARNING_RATE * warm_share * left_share
        return grad(_loss)(tried, inputs[batches[step]])

    fitted = adam(gradient, weights, None, len(batches), rate, b1=MOMENTUM, b2=SQUARES_MOMENTUM)
    return {name: fitted[name].astype(np.float32) for name in weights}


def _loss(weights: Arrays, inputs: Floats) -> float:
    """Returns the mean squared error, plus the L2 and the sparsity penalties."""
    hidden, rebuilt = _layers(weights, inputs)
    squares = anp.sum(weights["encoder"] ** 2) + anp.sum(weights["decoder"] ** 2)
    activity = anp.clip(anp.mean(hidden, axis=0), 1e-4, 1 - 1e-4)
    # Up to a constant, this is each unit's KL divergence from the wanted activity.
    unlike = -WANTED_ACTIVITY * anp.log(activity) - (1 - WANTED_ACTIVITY) * anp.log(1 - activity)
    penalty = L2_WEIGHT * squares / 2 + SPARSITY_WEIGHT * anp.mean(unlike)
    return anp.mean((rebuilt - inputs) ** 2) + penalty


def _layers(weights: Arrays, inputs: Floats) -> tuple[Floats, Floats]:
    hidden = _sigmoid(inputs @ weights["encoder"] + weights["encoder_bias"])
    return hidden, _sigmoid(hidden @ weights["decoder"] + weights["decoder_bias"])


def _sigmoid(values: Floats) -> Floats:
    # Autograd's own `expit` takes half a second to import.
    return (1 + anp.tanh(values / 2)) / 2


def errors(arrays: Arrays, segments_hz: Floats) -> Floats:
    """Returns the mean squared error with which each row of (segments, INPUTS) is rebuilt."""
    inputs = np.minimum(segments_hz / arrays["top_hz"], HIGHEST_INPUT)
    _, rebuilt = _layers(arrays, inputs)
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
