"""Each person is a few reflecting points that move."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from headcount.core.arrays import Floats
from headcount.wifi.simulation.room import Room

Person: TypeAlias = Callable[[Floats], Floats]
"""From times to positions of shape (times, parts, 3): the torso, then a hand, then a knee."""

PART_ECHOES = np.array([0.55, 0.2, 0.17])
"""Set so that one walker moves the channel about as much as in real captures."""

UP = np.array([0.0, 0.0, 1.0])


def place_people(room: Room, activities: Sequence[str], rng: np.random.Generator) -> list[Person]:
    """One person for each entry. As in the paper, walkers follow one another round a loop."""
    speed_m_per_s, lead = rng.uniform(0.9, 1.1), rng.uniform(0, 2 * np.pi)
    walkers = activities.count("walking")
    people = [
        _walker(room, speed_m_per_s, lead + 2 * np.pi * place / walkers, rng)
        for place in range(walkers)
    ]
    seated = [activity for activity in activities if activity != "walking"]
    for seat, activity in enumerate(seated):
        people.append(_sitter(_seat(room, seat), rng, raises_hand=activity == "raising-hand"))
    return people


def passer_by(room: Room, rng: np.random.Generator) -> Person:
    return _walker(room, rng.uniform(1.1, 1.4), rng.uniform(0, 2 * np.pi), rng)


def _seat(room: Room, number: int) -> Floats:
    """Seats fill in a fixed order, spread evenly over the middle of the floor."""
    shares = (0.3 + number * np.array([0.7549, 0.5698])) % 1
    return np.append((0.25 + 0.5 * shares) * room.size_m[:2], 0.9)


def _wander(rng: np.random.Generator, *, hz: float) -> Callable[[Floats], Floats]:
    """A smooth random signal of unit deviation that never repeats."""
    rates, phases = 2 * np.pi * hz * rng.uniform(0.3, 1.7, 4), rng.uniform(0, 2 * np.pi, 4)
    return lambda time_s: np.sin(time_s[:, None] * rates + phases).sum(axis=1) / np.sqrt(2)


def _walker(room: Room, speed_m_per_s: float, start: float, rng: np.random.Generator) -> Person:
    centre, radii_m = room.size_m[:2] / 2, 0.33 * room.size_m[:2]
    stride_hz, lag, swerve = rng.uniform(0.85, 0.95), _wander(rng, hz=0.08), _wander(rng, hz=0.15)

    def positions(time_s: Floats) -> Floats:
        angle = start + (speed_m_per_s * time_s + 0.1 * lag(time_s)) / radii_m.mean()
        outward = np.column_stack([np.cos(angle), np.sin(angle)])
        floor = centre + outward * (radii_m + 0.05 * swerve(time_s)[:, None])
        torso = np.column_stack([floor, np.full(len(time_s), 1.15)])
        forward = np.column_stack([-outward[:, 1], outward[:, 0], np.zeros(len(time_s))])
        swing = forward * np.sin(2 * np.pi * stride_hz * time_s)[:, None]
        hand, knee = torso + 0.2 * swing - 0.3 * UP, torso - 0.18 * swing - 0.65 * UP
        return np.stack([torso, hand, knee], axis=1)

    return positions


def _sitter(seat: Floats, rng: np.random.Generator, *, raises_hand: bool) -> Person:
    facing = rng.uniform(0, 2 * np.pi)
    forward = np.array([np.cos(facing), np.sin(facing), 0])
    seat = seat + rng.normal(0, 0.01, 3)
    breath_hz, raise_hz = rng.uniform(0.22, 0.32), rng.uniform(0.45, 0.55)
    sway, fidget, rush = _wander(rng, hz=0.05), _wander(rng, hz=0.3), _wander(rng, hz=0.05)

    def positions(time_s: Floats) -> Floats:
        lean_m = 0.004 * np.sin(2 * np.pi * breath_hz * time_s) + 0.003 * sway(time_s)
        lift_m = 0.003 * fidget(time_s)
        if raises_hand:
            lift_m += 0.35 * (1 - np.cos(2 * np.pi * raise_hz * time_s + 0.5 * rush(time_s)))
        torso = seat + np.outer(lean_m, forward)
        hand = seat + 0.3 * forward - 0.15 * UP + np.outer(lift_m, UP + 0.3 * forward)
        knee = np.broadcast_to(seat + 0.4 * forward - 0.4 * UP, torso.shape)
        return np.stack([torso, hand, knee], axis=1)

    return positions
