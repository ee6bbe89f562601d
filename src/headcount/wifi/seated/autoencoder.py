"""The paper's filter for passers-by: 2 s of bandwidth, rebuilt through 32 hidden units."""

import numpy as np
from scipy.special import expit

from headcount.core.arrays import Arrays, Booleans, Floats
from headcount.wifi.seated.matching import synthetic_crowds
from headcount.wifi.seated.spectrogram import STEPS_PER_S

INPUTS, HIDDEN = 2 * STEPS_PER_S, 32
SHAPES = {
    "encoder": "inputs hidden",
    "encoder_bias": "hidden",
    "decoder": "hidden inputs",
    "decoder_bias": "inputs",
    "top_hz": "",
    "threshold": "",
}
PEOPLE, CROWDS, EPOCHS, BATCH, RATE = 20, 400, 20, 100, 0.01
L2, SPARSITY, SPARSITY_WEIGHT = 1e-5, 0.2, 0.01
TOP_SHARE, USUAL_SHARE = 0.98, 0.99
HIGHEST_INPUT = 1.5
"""So that a long spell of fast movement is stranger than one glitch of any height."""


def fit_autoencoder(person_hz: Floats) -> Arrays:
    """On synthetic crowds of 1 to 20, by Adam."""
    rng = np.random.default_rng(0)
    crowds = [
        synthetic_crowds(person_hz, people=PEOPLE, steps=INPUTS, rng=rng) for _ in range(CROWDS)
    ]
    segments_hz = np.vstack(crowds).astype(np.float32)
    # Outputs end at the top of what is usual, so a faster mover cannot be rebuilt.
    top_hz = max(np.quantile(segments_hz, TOP_SHARE), np.float32(10))
    sizes = (INPUTS, HIDDEN), HIDDEN, (HIDDEN, INPUTS), INPUTS
    weights = [rng.normal(0, 0.05, size).astype(np.float32) for size in sizes]
    means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
    batches = rng.integers(len(segments_hz), size=(EPOCHS * len(segments_hz) // BATCH, BATCH))
    for step, batch in enumerate(batches, 1):
        slopes = gradients(weights, np.minimum(segments_hz[batch] / top_hz, HIGHEST_INPUT))
        rate = RATE * (1 - step / len(batches)) * (1 - 0.99**step) ** 0.5
        for values, slope, mean, square in zip(weights, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            values -= rate * mean / (np.sqrt(square) + 1e-8)
    arrays: Arrays = dict(zip(SHAPES, [*weights, np.array(top_hz)], strict=False))
    return arrays | {"threshold": np.array(np.quantile(errors(arrays, segments_hz), USUAL_SHARE))}


def gradients(weights: list[Floats], inputs: Floats) -> list[Floats]:
    """Of the mean squared error, the L2 penalty, and the units' KL divergence from `SPARSITY`."""
    encoder, encoder_bias, decoder, decoder_bias = weights
    hidden = expit(inputs @ encoder + encoder_bias)
    outputs = expit(hidden @ decoder + decoder_bias)
    outer = 2 * (outputs - inputs) * outputs * (1 - outputs) / inputs.size
    active = hidden.mean(axis=0).clip(1e-4, 1 - 1e-4)
    sparse = SPARSITY_WEIGHT * ((1 - SPARSITY) / (1 - active) - SPARSITY / active) / hidden.size
    inner = (outer @ decoder.T + sparse) * hidden * (1 - hidden)
    return [
        *(inputs.T @ inner + L2 * encoder, inner.sum(axis=0)),
        *(hidden.T @ outer + L2 * decoder, outer.sum(axis=0)),
    ]


def errors(arrays: Arrays, segments_hz: Floats) -> Floats:
    inputs = np.minimum(segments_hz / arrays["top_hz"], HIGHEST_INPUT)
    hidden = expit(inputs @ arrays["encoder"] + arrays["encoder_bias"])
    return ((expit(hidden @ arrays["decoder"] + arrays["decoder_bias"]) - inputs) ** 2).mean(axis=1)


def disturbed(arrays: Arrays, bandwidths_hz: Floats) -> Booleans:
    """Whether each step lies in 2 s that are rebuilt badly."""
    windows = np.lib.stride_tricks.sliding_window_view(np.nan_to_num(bandwidths_hz), INPUTS)[::20]
    found = np.zeros(len(bandwidths_hz), bool)
    for start in 20 * np.flatnonzero(errors(arrays, windows) > arrays["threshold"]):
        found[start : start + INPUTS] = True
    return found
