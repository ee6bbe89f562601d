"""A simulated room, as an Intel 5300 would log it."""

import math
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Complexes, Floats
from headcount.core.errors import UsageError
from headcount.core.files import replacing
from headcount.core.progress import progress
from headcount.wifi.formats.intel5300 import encode_simulated
from headcount.wifi.simulation.channel import channel, seated_echoes
from headcount.wifi.simulation.room import (
    CARRIER_HZ,
    SUBCARRIER_OFFSETS_HZ,
    Habits,
    Room,
    build_room,
    passer_by,
    place_people,
    seat_person,
)

ACTIVITIES = ("walking", "sitting", "raising-hand", "fidgeting")

# A room with fidgeting people uses the seated paper's carrier.
SEATED_CARRIER_HZ = 5.32e9

# A passer-by's time is cut into passes of up to this long.
PASS_S = 10.0

# Each pass fades in and out over this time.
FADE_S = 1.0

# These limits bound the time and the disk that one simulation takes.
MOST_PEOPLE = 50
MOST_SECONDS = 86_400
MOST_RATE_HZ = 1000
MOST_PACKETS = 10_000_000

# Packets are made this many at a time. It also decides which random numbers each gets.
CHUNK_PACKETS = 1000

# The RMS of the empty room's values, which leaves room for peaks within 8 bits.
TYPICAL_VALUE = 30.0

# The RMS of the noise, as a share of the empty room's.
NOISE_SHARE = 0.02

# The card's automatic gain moves in steps of this size.
GAIN_STEP_DB = 1.0

# The gain is set anew this often.
GAIN_JUMPS_PER_S = 0.5


class Scene(NamedTuple):
    """Some people for some time.

    `activities` are dealt to the people in turn. A passer-by is not one of the `people`.
    """

    people: int
    seconds: float
    activities: Sequence[str] = ("walking",)
    passer_by_s: float = 0
    habits: Habits = Habits()


def simulate(path: Path, scenes: Sequence[Scene], *, rate_hz: float, room: int, seed: int) -> int:
    """Writes the scenes one after another, and returns how many packets that took."""
    casts = [_activities_by_person(scene) for scene in scenes]
    _check_size(sum(scene.seconds for scene in scenes), rate_hz, min(room, seed))
    is_seated = any(_name(each) == "fidgeting" for scene in scenes for each in scene.activities)
    place = build_room(room, SEATED_CARRIER_HZ if is_seated else CARRIER_HZ)
    rng = np.random.default_rng([seed, 1])
    strength = float(np.sqrt((np.abs(channel(place, [], np.zeros(1))) ** 2).mean()))
    # The last packet is at the very end, so that the last window is whole.
    ends = [math.ceil(s * rate_hz) + 1 for s in np.cumsum([scene.seconds for scene in scenes])]
    with replacing(path) as file:
        for scene, cast, first, end in zip(scenes, casts, [0, *ends], ends, strict=False):
            channel_at = _scene_channel(place, scene, cast, first / rate_hz, rng)
            for start in progress(range(first, end, CHUNK_PACKETS), "Simulating"):
                numbers = np.arange(start, min(start + CHUNK_PACKETS, end))
                late = rng.uniform(0, 0.1, len(numbers)) * (numbers > 0)
                time_s = (numbers + late) / rate_hz
                csi = _as_measured(channel_at(time_s) / strength, len(numbers), rate_hz, rng)
                file.write(encode_simulated(time_s, csi[:, :, None], first=start))
    return ends[-1]


def _scene_channel(
    room: Room, scene: Scene, cast: list[str], start_s: float, rng: np.random.Generator
) -> Callable[[Floats], Complexes]:
    """Places a scene's people, and returns the function from times to their channel."""
    people = place_people(room, [each for each in cast if each != "fidgeting"], rng)
    crowd = [
        seat_person(room, scene.habits, scene.seconds, rng) for _ in range(cast.count("fidgeting"))
    ]
    passes = math.ceil(scene.passer_by_s / PASS_S)
    walker = passer_by(room, rng) if passes else None

    def channel_at(time_s: Floats) -> Complexes:
        total = channel(room, people, time_s if people else time_s[:1])
        if crowd:
            total = total + seated_echoes(room, crowd, time_s - start_s)
        if walker:
            turn_s = scene.seconds / passes
            inside_s = scene.passer_by_s / passes / 2 - abs(
                (time_s - start_s) % turn_s - turn_s / 2
            )
            if (near := np.clip(inside_s / FADE_S, 0, 1)).any():
                echo = channel(room, [walker], time_s) - channel(room, [], time_s[:1])
                total = total + near[:, None, None] * echo
        return total

    return channel_at


def _as_measured(
    csi: Complexes, packets: int, rate_hz: float, rng: np.random.Generator
) -> Complexes:
    """Returns a channel as the card reports it, as (packets, antennas, subcarriers).

    That adds noise, steps of automatic gain, each packet's own phase and delay, and 8-bit rounding.
    """
    noise = rng.standard_normal((packets, *csi.shape[1:], 2), np.float32).view(np.complex64)
    held = np.cumsum(rng.random(packets) < GAIN_JUMPS_PER_S / rate_hz)
    gain_db = GAIN_STEP_DB * rng.integers(-1, 2, held[-1] + 1)[held] + rng.normal(0, 0.1, packets)
    cycles = rng.random((packets, 1)) + rng.normal(0, 20e-9, (packets, 1)) * SUBCARRIER_OFFSETS_HZ
    card = TYPICAL_VALUE * 10 ** (gain_db[:, None] / 20) * np.exp(2j * np.pi * cycles)
    measured = (csi + NOISE_SHARE / math.sqrt(2) * noise[..., 0]) * card[:, None]
    return np.clip(np.rint(measured.view(float)), -128, 127).view(complex)


def _name(activity: str) -> str:
    """Returns an activity as `ACTIVITIES` spells it."""
    return "-".join(activity.lower().replace("_", " ").split())


def _activities_by_person(scene: Scene) -> list[str]:
    """Checks a scene, and returns each person's activity."""
    if not 0 <= scene.people <= MOST_PEOPLE:
        raise UsageError(f"People must be from 0 to {MOST_PEOPLE}, not {scene.people}.")
    if scene.passer_by_s and not 0 < scene.passer_by_s <= scene.seconds:
        raise UsageError(f"A passer-by cannot take {scene.passer_by_s:g} of {scene.seconds:g} s.")
    names = list(map(_name, scene.activities))
    for name in names:
        if name not in ACTIVITIES:
            raise UsageError(
                f"There is no activity {name!r}. Choose from: {', '.join(ACTIVITIES)}."
            )
    if len(names) > max(scene.people, 1):
        raise UsageError(f"{len(names)} activities need as many people, not {scene.people}.")
    return list(islice(cycle(names), scene.people))


def _check_size(seconds: float, rate_hz: float, least_number: int) -> None:
    """Raises an error if a simulation's length, rate, room or seed is out of range."""
    if not 0 < seconds <= MOST_SECONDS:
        raise UsageError(f"Seconds must be above 0 and at most {MOST_SECONDS:,}, not {seconds:g}.")
    if not 1 <= rate_hz <= MOST_RATE_HZ:
        raise UsageError(f"The rate must be from 1 to {MOST_RATE_HZ} packets/s, not {rate_hz:g}.")
    if seconds * rate_hz > MOST_PACKETS:
        raise UsageError(
            f"That is {seconds * rate_hz:,.0f} packets, past the limit of {MOST_PACKETS:,}."
        )
    if least_number < 0:
        raise UsageError(f"Rooms and seeds are numbered from 0, not {least_number}.")
