"""The sum of every path from the transmitter to each receiving antenna."""

from collections.abc import Sequence

import numpy as np

from headcount.core.arrays import Complexes, Floats
from headcount.wifi.simulation.room import (
    LIGHT_M_PER_S,
    PART_ECHOES,
    SUBCARRIER_OFFSETS_HZ,
    Person,
    Room,
    SeatedPerson,
)

# The share of a path's amplitude that a body right on it takes away.
SHADOW_DEPTH = 0.45

# The shadow falls to 1/e of its depth at this distance from the path.
SHADOW_WIDTH_M = 0.25

# Within about 2D²/λ of an antenna a body is no longer a point, and its echo stops growing.
NEAREST_M = 2.0


def channel(room: Room, people: Sequence[Person], time_s: Floats) -> Complexes:
    """Returns the channel as (times, antennas, subcarriers), with a free path of 1 m as 1."""
    sources, kept = room.mirrored(room.transmitter[None])
    direct_m = _distances(sources, room.receivers)
    clear = np.ones((len(time_s), len(sources)))
    total = _echoes(room, room.furniture[None], room.furniture_echoes).sum(axis=1)
    for person in people:
        parts = person(time_s)
        total = total + _echoes(room, parts, PART_ECHOES).sum(axis=1)
        # Only the last leg of a path off a wall is shadowed.
        gap_m = _gaps(parts[:, 0], sources[:, 0], room.receivers[1])
        clear *= 1 - SHADOW_DEPTH * np.exp(-((gap_m / SHADOW_WIDTH_M) ** 2))
    return total + _sum_paths(room, direct_m[None], clear * kept / direct_m[:, 1])


def seated_echoes(room: Room, crowd: Sequence[SeatedPerson], time_s: Floats) -> Complexes:
    """Returns what a seated crowd adds to the channel, by the seated paper's Eq. 1.

    Each part's echo keeps its size, and turns as its path changes.
    """
    at_rest = np.vstack([_echoes(room, each.parts[None], PART_ECHOES)[0] for each in crowd])
    paths_m = np.hstack([each.path_changes_m(time_s) for each in crowd])
    return np.tensordot(_turn(paths_m * room.carrier_hz / LIGHT_M_PER_S), at_rest, 1)


def _echoes(room: Room, points: Floats, strengths: Floats | Complexes) -> Complexes:
    """Returns the paths by way of `points`, as (times, points, antennas, subcarriers).

    `points` is (times, points, 3). Each leg is straight, or comes off a wall.
    """
    out = _leg(room, points, *room.mirrored(room.transmitter[None]))
    back = _leg(room, points, *room.mirrored(room.receivers))
    return strengths[:, None, None].astype(np.complex64) * out * back


def _leg(room: Room, points: Floats, ends: Floats, kept: Floats) -> Complexes:
    """Returns the summed paths between each point and some antennas, with their images in the
    walls.
    """
    lengths_m = _distances(points[:, :, None, None], ends)
    return _sum_paths(room, lengths_m, kept / np.maximum(lengths_m[..., 0], NEAREST_M))


def _sum_paths(room: Room, lengths_m: Floats, amplitudes: Floats) -> Complexes:
    """Returns (..., antennas, subcarriers) from `lengths_m` of shape (..., paths, antennas).

    Over 20 MHz, the antennas share one delay.
    """
    delays_s = lengths_m / LIGHT_M_PER_S
    carriers = amplitudes[..., None].astype(np.float32) * _turn(delays_s * room.carrier_hz)
    return carriers.swapaxes(-1, -2) @ _turn(delays_s[..., :1] * SUBCARRIER_OFFSETS_HZ)


def _turn(cycles: Floats) -> Complexes:
    """Returns the phasor of a delay of this many cycles."""
    radians = (-2 * np.pi * cycles).astype(np.float32)
    turned = np.empty(radians.shape, np.complex64)
    turned.real, turned.imag = np.cos(radians), np.sin(radians)
    return turned


def _distances(first: Floats, second: Floats) -> Floats:
    apart = first - second
    return np.sqrt(np.einsum("...i,...i", apart, apart))


def _gaps(points: Floats, starts: Floats, end: Floats) -> Floats:
    """Returns the metres from each point to each straight path, as (points, starts)."""
    paths = end - starts
    along = ((points[:, None] - starts) * paths).sum(axis=2) / (paths**2).sum(axis=1)
    return _distances(points[:, None], starts + np.clip(along, 0, 1)[..., None] * paths)
