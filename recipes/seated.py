"""Makes a `wifi-seated` prior from simulated people, and saves it as the shipped one."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from headcount.core.arrays import Floats
from headcount.wifi.seated.bandwidth import BandwidthMeter, needs_keen_meter
from headcount.wifi.seated.method import SHIPPED_PATH
from headcount.wifi.seated.training import model_of
from headcount.wifi.simulation.recording import Scene, simulate
from headcount.wifi.sources import read, windows

PEOPLE, SECONDS, RATE_HZ = 40, 180, 200


def simulated_bandwidths_hz(
    scene: Scene, seed: int, rate_hz: float = RATE_HZ, antennas: int = 3
) -> Floats:
    with TemporaryDirectory() as folder:
        simulate(path := Path(folder, "a.dat"), [scene], rate_hz=rate_hz, room=seed % 5, seed=seed)
        capture = read(path)
    meter, heard = (
        BandwidthMeter(is_keen=needs_keen_meter(rate_hz)),
        replace(capture, csi=capture.csi[:, :antennas]),
    )
    return np.concatenate([meter.bandwidths_hz(window) for window in windows(heard)])


if __name__ == "__main__":
    scene = Scene(1, SECONDS, ["fidgeting"])
    person_hz = np.concatenate([simulated_bandwidths_hz(scene, seed) for seed in range(PEOPLE)])
    data = {
        "name": f"{PEOPLE} simulated people at 5.32 GHz, and no real one",
        "made_by": "headcount simulate --activity fidgeting",
        "terms": "MIT",
    }
    card = {"data": [data], "simulated": True, "rate_hz": RATE_HZ, "uncalibrated": True}
    model = model_of(person_hz[np.isfinite(person_hz)], np.zeros(1), **card)
    model.save(SHIPPED_PATH)
    print(model.card["held_out"])
