"""Stray packets, which are unlike their neighbours: spoiled ones, and those of a second sender.

A body changes the channel smoothly, or else in every packet. A stray differs far more from the
packets around it than those do from one another.
"""

import numpy as np

from headcount.core.arrays import Booleans, Complexes, Floats

# A packet is compared with those this many places before and after it, so a short burst stands out.
NEIGHBOUR_PLACES = (1, 2, 3, 5)

# Its median distance from them is compared with this quantile of that of so many packets around it.
# Movement comes in spurts, which a lower quantile would take for strays.
LOCAL_QUANTILE = 0.75
LOCAL_PACKETS = 31

# It is a stray at this many times their distance, but not below this share of the mean amplitude.
STRAY_RATIO = 3.0
LEAST_STRAY_CHANGE = 0.03

# A real channel, another sender's too, is smooth across its subcarriers. A stray is spoiled if its
# roughness is this many times that of a sound packet, and this much more.
SPOILED_ROUGHNESS_RATIO = 3.0
LEAST_SPOILED_ROUGHNESS = 0.05


def unit_amplitude(csi: Complexes) -> Floats:
    """Returns the amplitudes as (packets, links, subcarriers), with each packet's RMS set to 1."""
    amplitude = np.abs(csi).reshape(len(csi), -1, csi.shape[-1])
    amplitude /= np.sqrt((amplitude**2).mean(axis=(1, 2), keepdims=True)) + 1e-30
    return amplitude


def are_strays(amplitude: Floats) -> Booleans:
    """Tells which packets are strays, given what `unit_amplitude` makes of one sender's packets."""
    rows, packets = amplitude.reshape(len(amplitude), -1), len(amplitude)
    if packets < 2 * max(NEIGHBOUR_PLACES):
        return np.zeros(packets, bool)
    squares = np.empty((packets, 2 * len(NEIGHBOUR_PLACES)), np.float32)
    for column, places in enumerate(NEIGHBOUR_PLACES):
        # Every row has an RMS of 1, so a product gives the mean squared difference.
        apart = 2 - 2 * np.einsum("ps,ps->p", rows[places:], rows[:-places]) / rows.shape[1]
        # At an end, the neighbour on the other side stands in for the one that is missing.
        squares[:, 2 * column] = np.concatenate([apart[:places], apart])
        squares[:, 2 * column + 1] = np.concatenate([apart, apart[-places:]])
    own = _quantiles(squares, 0.5)
    if own.max() < LEAST_STRAY_CHANGE**2:
        return np.zeros(packets, bool)
    length = min(LOCAL_PACKETS, packets)
    firsts = np.clip(np.arange(packets) - length // 2, 0, packets - length)
    usual = _quantiles(own[firsts[:, None] + np.arange(length)], LOCAL_QUANTILE)
    return own > np.maximum(STRAY_RATIO**2 * usual, LEAST_STRAY_CHANGE**2)


def are_spoiled(csi: Complexes, strays: Booleans) -> Booleans:
    """Tells of each of the `strays` whether it holds noise, and not some other channel."""
    sound = np.flatnonzero(~strays)
    nearest = sound[sound.searchsorted(np.flatnonzero(strays)).clip(max=len(sound) - 1)]
    most = SPOILED_ROUGHNESS_RATIO * _roughness(csi[nearest]) + LEAST_SPOILED_ROUGHNESS
    return _roughness(csi[strays]) > most


def _roughness(csi: Complexes) -> Floats:
    """Returns how unlike each packet's neighbouring subcarriers are, from 0 to 1 for noise."""
    lower, upper = csi[..., :-1], csi[..., 1:]
    alike = 2 * upper * lower.conj() / (np.abs(lower) ** 2 + np.abs(upper) ** 2 + 1e-30)
    return 1 - np.abs(alike.mean(axis=3)).mean(axis=(1, 2))


def _quantiles(rows: Floats, share: float) -> Floats:
    return np.sort(rows)[:, int(share * (rows.shape[1] - 1))]
