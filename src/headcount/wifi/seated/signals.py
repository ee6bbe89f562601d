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
    first = np.ascontiguousarray(csi[:, :, 0], np.complex64)
    real, imag = _steady_products(first.view(np.float32).reshape(len(csi), -1), csi.shape[1] - 1)
    power = (np.abs(first[::8]) ** 2).mean(axis=0)
    means = real[::4].mean(axis=0), imag[::4].mean(axis=0)
    scale = np.hypot(*means) * np.sqrt(power[1:] + power[:-1]).ravel() + 1e-12
    imag *= means[0] / scale
    real *= means[1] / scale
    return np.subtract(imag, real, out=imag)


@compiled
def _steady_products(parts: Floats, pairs: int) -> tuple[Floats, Floats]:
    """Each antenna times the conjugate of the one before, at a steady gain and with no jumps.

    At 2.4 GHz, an Intel 5300's antennas jump by quarter turns between packets.
    """
    tones = parts.shape[1] // (2 * pairs + 2)
    streams, packets = pairs * tones, len(parts)
    real, imag = np.empty((packets, streams), np.float32), np.empty((packets, streams), np.float32)
    usual_re, usual_im = np.zeros(streams, np.float32), np.zeros(streams, np.float32)
    along, across = np.empty(streams, np.float32), np.empty(streams, np.float32)
    for packet in range(packets):
        re, im, power = real[packet], imag[packet], np.float32(0)
        lower, upper = parts[packet], parts[packet, 2 * tones :]
        for k in range(streams):
            re[k] = upper[2 * k] * lower[2 * k] + upper[2 * k + 1] * lower[2 * k + 1]
            im[k] = upper[2 * k + 1] * lower[2 * k] - upper[2 * k] * lower[2 * k + 1]
        for k in range(streams):
            power += re[k] * re[k] + im[k] * im[k]
            along[k] = re[k] * usual_re[k] + im[k] * usual_im[k]
            across[k] = im[k] * usual_re[k] - re[k] * usual_im[k]
        gain = np.float32(1 / np.sqrt(power + 1e-12))
        for first in range(0, streams, tones):
            ahead = aside = np.float32(0)
            for k in range(np.uint64(first), np.uint64(first + tones)):
                ahead, aside = ahead + along[k], aside + across[k]
            cos, sin = gain if ahead >= 0 else -gain, np.float32(0)
            if abs(aside) > abs(ahead):
                cos, sin = np.float32(0), -gain if aside > 0 else gain
            for k in range(np.uint64(first), np.uint64(first + tones)):
                re[k], im[k] = re[k] * cos - im[k] * sin, re[k] * sin + im[k] * cos
        for k in range(streams):
            usual_re[k] += np.float32(0.3) * (re[k] - usual_re[k])
            usual_im[k] += np.float32(0.3) * (im[k] - usual_im[k])
    return real, imag
