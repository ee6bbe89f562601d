"""Makes a `wifi-seated` prior from simulated people, and saves it as the shipped one."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from headcount.core.arrays import Floats
from headcount.wifi.seated.bandwidth import BandwidthMeter
from headcount.wifi.seated.method import SHIPPED_PATH
from headcount.wifi.seated.training import model_of
from headcount.wifi.simulation.recording import Scene, simulate
from headcount.wifi.sources import windows_of

PEOPLE, SECONDS, RATE_HZ = 40, 180, 200


def simulated_bandwidths_hz(scene: Scene, seed: int) -> Floats:
    with TemporaryDirectory() as folder:
        simulate(path := Path(folder, "a.dat"), [scene], rate_hz=RATE_HZ, room=seed % 5, seed=seed)
        meter = BandwidthMeter()
        return np.concatenate([meter.bandwidths_hz(window) for window in windows_of(path)])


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
