"""Seated people who fidget, each in their own time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Floats, Integers
from headcount.wifi.simulation.room import Room

PART_CHANCES = (0.2, 0.55, 0.25)
PART_SPEEDS = np.array([0.5, 1.0, 0.7])
FASTEST_M_PER_S = 0.8
BREATH_M = 0.003


class Habits(NamedTuple):
    """`variety` is the deviation, between people, of the logarithm of their pause and speed."""

    pause_s: float = 14.0
    length_s: float = 1.6
    speed_m_per_s: float = 0.25
    variety: float = 0.15


@dataclass(frozen=True, eq=False)
class Fidgeter:
    """`parts` are the torso, a hand and a knee at rest. The other arrays have a row per fidget."""

    parts: Floats
    breath_hz: float
    starts_s: Floats
    lengths_s: Floats
    moved: Integers
    swings: Integers
    peaks_m_per_s: Floats

    def path_changes_m(self, time_s: Floats) -> Floats:
        """(times, parts): Eq. 1's ψ times the integral of each part's speed."""
        last = np.maximum(np.searchsorted(self.starts_s, time_s) - 1, 0)
        done = np.clip((time_s - self.starts_s[last]) / self.lengths_s[last], 0, 1)
        # Each swing is a bell of speed, and goes back the way that the one before it came.
        swings = self.swings[last]
        out = 1 - np.abs(1 - (done * swings) % 2)
        reach_m = self.peaks_m_per_s * self.lengths_s / self.swings / 2
        ways_m = np.eye(len(self.parts))[self.moved] * reach_m[:, None]
        lasting_m = ways_m * (self.swings % 2)[:, None]
        changes_m = (np.cumsum(lasting_m, axis=0) - lasting_m)[last]
        changes_m += ways_m[last] * (out - np.sin(2 * np.pi * out) / (2 * np.pi))[:, None]
        changes_m[:, 0] += 2 * BREATH_M * np.sin(2 * np.pi * self.breath_hz * time_s)
        return changes_m


def seat_fidgeter(room: Room, habits: Habits, until_s: float, rng: np.random.Generator) -> Fidgeter:
    torso = np.append(rng.uniform(0.15, 0.85, 2) * room.size_m[:2], 0.9)
    parts = torso + np.array([[0, 0, 0], [0.3, 0, -0.15], [0.2, 0.3, -0.4]])
    own_pause, own_speed = rng.lognormal(0, habits.variety, 2)
    fidgets = int(3 * until_s / (habits.pause_s * own_pause)) + 30
    lengths_s = habits.length_s * rng.lognormal(0, 0.35, fidgets)
    ends_s = np.cumsum(lengths_s + rng.exponential(habits.pause_s * own_pause, fidgets))
    moved = rng.choice(len(parts), fidgets, p=PART_CHANCES)
    speeds = habits.speed_m_per_s * own_speed * PART_SPEEDS[moved] * rng.lognormal(0, 0.45, fidgets)
    psi = 2 * np.cos(rng.uniform(0, 0.9, fidgets)) * rng.choice([-1, 1], fidgets)
    return Fidgeter(
        parts,
        breath_hz=rng.uniform(0.2, 0.32),
        starts_s=ends_s - lengths_s - 2 * habits.pause_s,
        lengths_s=lengths_s,
        moved=moved,
        swings=rng.integers(1, 4, fidgets),
        peaks_m_per_s=psi * np.minimum(speeds, FASTEST_M_PER_S),
    )
