"""A box-shaped room with furniture and antennas, and people who walk, sit or fidget in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from headcount.core.arrays import Complexes, Floats, Integers
from headcount.wifi.formats.intel5300 import SUBCARRIERS_20_MHZ

LIGHT_M_PER_S = 299_792_458.0

# The centre of channel 6.
CARRIER_HZ = 2.437e9

# The Intel 5300's subcarriers, which are multiples of 312.5 kHz from the carrier.
SUBCARRIER_OFFSETS_HZ = 312_500.0 * SUBCARRIERS_20_MHZ

# The antennas stand as high as the seated paper's.
ANTENNA_HEIGHT_M = 1.0

# Every room is this high.
CEILING_M = 2.8

# The number of still reflectors, at random places.
FURNITURE = 14

# A wall keeps this share of a wave's amplitude, and turns it over.
WALL_REFLECTION = -0.55

# A person is a function from times to (times, parts, 3) positions: a torso, a hand and a knee.
Person: TypeAlias = Callable[[Floats], Floats]

# Each part's echo, set so that one walker moves the channel about as much as in real captures.
PART_ECHOES = np.array([0.55, 0.2, 0.17])

UP = np.array([0.0, 0.0, 1.0])

# The chance that a fidget is of the torso, the hand or the knee.
PART_CHANCES = (0.2, 0.55, 0.25)

# Each part's usual speed in a fidget, as a share of the hand's.
PART_SPEEDS = np.array([0.5, 1.0, 0.7])

# No fidget is faster than this.
FASTEST_M_PER_S = 0.8

# A seated torso breathes this far each way.
BREATH_M = 0.003


@dataclass(frozen=True, eq=False)
class Room:
    """A room and its antennas. Positions are (x, y, z) in metres from one corner of the floor."""

    size_m: Floats
    transmitter: Floats
    receivers: Floats
    furniture: Floats
    furniture_echoes: Complexes
    carrier_hz: float

    def mirrored(self, antennas: Floats) -> tuple[Floats, Floats]:
        """Returns antennas and their images in the four walls, and the amplitude each keeps."""
        images = np.tile(antennas, (5, 1, 1))
        for index, (axis, far) in enumerate([(0, 0), (0, 1), (1, 0), (1, 1)], 1):
            images[index, :, axis] = 2 * far * self.size_m[axis] - antennas[:, axis]
        return images, np.array([1.0] + [WALL_REFLECTION] * 4)


def build_room(number: int, carrier_hz: float = CARRIER_HZ) -> Room:
    """Returns the room of a number. Room 0 is the TF-LPMCC paper's 3.5 × 5 m; others are larger."""
    rng = np.random.default_rng([number, 0])
    floor_m = np.array([3.5, 5.0]) * (rng.uniform(1, 1.7, 2) if number else 1)
    size_m = np.append(floor_m, CEILING_M)
    ends = np.column_stack([rng.uniform(0.25, 0.75, 2), [0.05, 0.95]]) * floor_m
    transmitter, middle = np.column_stack([ends, [ANTENNA_HEIGHT_M] * 2])
    receivers = middle + np.outer([-1, 0, 1], [LIGHT_M_PER_S / carrier_hz / 2, 0, 0])
    echoes = rng.normal(0, 0.3, 2 * FURNITURE).view(np.complex128)
    furniture = rng.uniform(0, size_m, (FURNITURE, 3))
    return Room(size_m, transmitter, receivers, furniture, echoes, carrier_hz)


def place_people(room: Room, activities: Sequence[str], rng: np.random.Generator) -> list[Person]:
    """Returns a person for each activity. Walkers follow one another round a loop."""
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
    """Returns someone who walks briskly round the room."""
    return _walker(room, rng.uniform(1.1, 1.4), rng.uniform(0, 2 * np.pi), rng)


def _seat(room: Room, number: int) -> Floats:
    """Returns a seat's position.

    Seats fill in a fixed order, evenly over the middle of the floor.
    """
    shares = (0.3 + number * np.array([0.7549, 0.5698])) % 1
    return np.append((0.25 + 0.5 * shares) * room.size_m[:2], 0.9)


def _wander(rng: np.random.Generator, *, hz: float) -> Callable[[Floats], Floats]:
    """Returns a smooth random function of time, of unit deviation, that never repeats."""
    rates, phases = 2 * np.pi * hz * rng.uniform(0.3, 1.7, 4), rng.uniform(0, 2 * np.pi, 4)
    return lambda time_s: np.sin(time_s[:, None] * rates + phases).sum(axis=1) / np.sqrt(2)


def _walker(room: Room, speed_m_per_s: float, start: float, rng: np.random.Generator) -> Person:
    """Returns someone who walks round an ellipse, from the angle `start`, with swinging limbs."""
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
    """Returns someone who sits, breathes and sways, and may raise a hand again and again."""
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


class Habits(NamedTuple):
    """How a crowd fidgets: the usual pause between fidgets, their length and their speed.

    `variety` is the deviation, between people, of the logarithm of their pause and speed.
    """

    pause_s: float = 14.0
    length_s: float = 1.6
    speed_m_per_s: float = 0.25
    variety: float = 0.15


@dataclass(frozen=True, eq=False)
class SeatedPerson:
    """Someone who sits and fidgets.

    `parts` are the torso, a hand and a knee at rest. The other arrays have a row for each fidget.
    """

    parts: Floats
    breath_hz: float
    starts_s: Floats
    lengths_s: Floats
    moved: Integers
    swings: Integers
    peaks_m_per_s: Floats

    def path_changes_m(self, time_s: Floats) -> Floats:
        """Returns Eq. 1's ψ times the integral of each part's speed, as (times, parts)."""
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


def seat_person(
    room: Room, habits: Habits, until_s: float, rng: np.random.Generator
) -> SeatedPerson:
    """Returns someone at a random seat, with fidgets that last until `until_s` at least."""
    torso = np.append(rng.uniform(0.15, 0.85, 2) * room.size_m[:2], 0.9)
    parts = torso + np.array([[0, 0, 0], [0.3, 0, -0.15], [0.2, 0.3, -0.4]])
    own_pause, own_speed = rng.lognormal(0, habits.variety, 2)
    fidgets = int(3 * until_s / (habits.pause_s * own_pause)) + 30
    lengths_s = habits.length_s * rng.lognormal(0, 0.35, fidgets)
    ends_s = np.cumsum(lengths_s + rng.exponential(habits.pause_s * own_pause, fidgets))
    moved = rng.choice(len(parts), fidgets, p=PART_CHANCES)
    speeds = habits.speed_m_per_s * own_speed * PART_SPEEDS[moved] * rng.lognormal(0, 0.45, fidgets)
    psi = 2 * np.cos(rng.uniform(0, 0.9, fidgets)) * rng.choice([-1, 1], fidgets)
    return SeatedPerson(
        parts,
        breath_hz=rng.uniform(0.2, 0.32),
        starts_s=ends_s - lengths_s - 2 * habits.pause_s,
        lengths_s=lengths_s,
        moved=moved,
        swings=rng.integers(1, 4, fidgets),
        peaks_m_per_s=psi * np.minimum(speeds, FASTEST_M_PER_S),
    )
