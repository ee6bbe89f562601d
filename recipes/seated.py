"""Makes the shipped `wifi-seated` priors from simulated people, for each kind of radio."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Floats
from headcount.core.model import Model, arrays_of
from headcount.wifi.capture import Capture
from headcount.wifi.seated import clarity
from headcount.wifi.seated.bandwidth import BandwidthMeter
from headcount.wifi.seated.counter import SeatedCounter
from headcount.wifi.seated.method import SHIPPED_PATH
from headcount.wifi.seated.radios import joined
from headcount.wifi.seated.training import model_of
from headcount.wifi.simulation.recording import Scene, simulate
from headcount.wifi.sources import read, windows

PEOPLE, SECONDS, RATE_HZ = 40, 180, 200


class Radio(NamedTuple):
    rate_hz: float = RATE_HZ
    antennas: int = 3


PAPERS_RADIO = Radio()

# An ESP32 has one antenna, and over its usual serial line it prints 78 packets/s.
OTHER_RADIOS = (Radio(78), Radio(78, 1), Radio(125, 1), Radio(RATE_HZ, 1))
PEOPLE_FOR_OTHER_RADIOS = 100

# These crowds set the gains for faint and clear rooms.
CROWDS = [*range(3, 14)] * 10
FIRST_CROWD_SEED = 1000

# The benchmark's crowds sit in the first so many rooms. Each recording here has a later one.
TEST_ROOMS = 5


def simulated_capture(scene: Scene, seed: int, radio: Radio, *, room: int) -> Capture:
    with TemporaryDirectory() as folder:
        path = Path(folder, "a.dat")
        simulate(path, [scene], rate_hz=radio.rate_hz, room=room, seed=seed)
        capture = read(path)
    return replace(capture, csi=capture.csi[:, : radio.antennas])


def bandwidths_hz(capture: Capture, *, is_keen: bool = False) -> Floats:
    meter = BandwidthMeter(is_keen=is_keen)
    return np.concatenate([meter.bandwidths_hz(window) for window in windows(capture)])


def prior_for(radio: Radio, people: int) -> Model:
    scene = Scene(1, SECONDS, ["fidgeting"])
    captures = (
        simulated_capture(scene, seed, radio, room=TEST_ROOMS + seed) for seed in range(people)
    )
    person_hz = np.concatenate([bandwidths_hz(capture) for capture in captures])
    data = {
        "name": "Simulated people at 5.32 GHz, and no real one",
        "made_by": "headcount simulate --activity fidgeting",
        "terms": "MIT",
    }
    card = {"data": [data], "simulated": True, "uncalibrated": True}
    card |= {"rate_hz": radio.rate_hz, "has_phase": radio.antennas > 1}
    model = model_of(person_hz[np.isfinite(person_hz)], np.zeros(1), **card)
    return Model(model.card, arrays_of(model) | {clarity.GAINS: gains_for(model, radio)})


def gains_for(model: Model, radio: Radio) -> Floats:
    """Returns the correction of a prior's counts, by how clear the fidgets of known crowds are."""
    shares, counts = [], []
    for seed, people in enumerate(CROWDS, FIRST_CROWD_SEED):
        scene = Scene(people, SECONDS, ["fidgeting"])
        capture = simulated_capture(scene, seed, radio, room=TEST_ROOMS + seed)
        meter, counter = BandwidthMeter(), SeatedCounter(model, "kl")
        heard = [meter.above(window, clarity.RATIOS) for window in windows(capture)]
        *_, last = (counter.count_from(each, radio.rate_hz, {}) for each in heard)
        by_ratio_hz = np.hstack(heard)
        shares.append(clarity.shares_of(by_ratio_hz[:, np.isfinite(by_ratio_hz[0])]))
        counts.append(last.count)
    return clarity.fit_gains(*map(np.array, (shares, counts, CROWDS)))


if __name__ == "__main__":
    others = [prior_for(radio, PEOPLE_FOR_OTHER_RADIOS) for radio in OTHER_RADIOS]
    model = joined(prior_for(PAPERS_RADIO, PEOPLE), others)
    model.save(SHIPPED_PATH)
    print(model.card["held_out"])
