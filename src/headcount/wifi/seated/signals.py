"""From packets to the few signals that hold their movement."""

import numpy as np
from scipy.linalg import eigh

from headcount.core.arrays import Complexes, Floats
from headcount.core.compiled import compiled

COMPONENTS = 5


def movement_signals(csi: Complexes) -> Floats:
    """(packets, 5): principal components of the phase differences, or of one antenna's sizes."""
    if csi.shape[1] > 1:
        streams = phase_differences(csi)
    else:
        streams = np.abs(csi[:, 0, 0])
        streams /= np.maximum(np.linalg.norm(streams, axis=1, keepdims=True), 1e-9)
    streams -= streams.mean(axis=0)
    last = streams.shape[1] - 1
    wanted = max(last + 1 - COMPONENTS, 0), last
    return streams @ eigh(streams.T @ streams, subset_by_index=wanted, check_finite=False)[1]


def phase_differences(csi: Complexes) -> Floats:
    """(packets, streams): each difference from its mean, to first order, scaled to equal noise.

    The angle itself swings wildly where a stream fades, which would look like a fast fidget.
    """
    first = csi[:, :, 0]
    products = np.ascontiguousarray(first[:, 1:] * first[:, :-1].conj())
    _undo_gain_and_quarter_turns(products)
    power, means = (np.abs(first[::8]) ** 2).mean(axis=0), products[::4].mean(axis=0)
    references = means.conj() / (np.abs(means) * np.sqrt(power[1:] + power[:-1]) + 1e-12)
    return np.ascontiguousarray((products * references).imag).reshape(len(csi), -1)


@compiled
def _undo_gain_and_quarter_turns(products: Complexes) -> None:
    """At 2.4 GHz, an Intel 5300's antennas jump by quarter turns between packets."""
    flat = products.view(np.float32)
    recent = np.zeros(flat.shape[1:], np.float32)
    for packet in range(len(flat)):
        gain = np.float32(0)
        for value in flat[packet].ravel():
            gain += value * value
        gain = np.float32(1 / np.sqrt(gain + 1e-12))
        for pair in range(flat.shape[1]):
            now, usual = flat[packet, pair], recent[pair]
            along = across = np.float32(0)
            for tone in range(len(now) // 2):
                re, im = now[2 * tone], now[2 * tone + 1]
                along += re * usual[2 * tone] + im * usual[2 * tone + 1]
                across += im * usual[2 * tone] - re * usual[2 * tone + 1]
            cos, sin = gain if along >= 0 else -gain, np.float32(0)
            if abs(across) > abs(along):
                cos, sin = np.float32(0), -gain if across > 0 else gain
            for tone in range(len(now) // 2):
                re, im = now[2 * tone], now[2 * tone + 1]
                now[2 * tone], now[2 * tone + 1] = re * cos - im * sin, re * sin + im * cos
            for index in range(len(now)):
                usual[index] += np.float32(0.3) * (now[index] - usual[index])
