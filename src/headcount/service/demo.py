"""A whole simulated site, made in a temporary folder."""

import time
from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta
from itertools import cycle
from pathlib import Path

import av
import cv2
import numpy as np

from headcount.core.arrays import Bytes
from headcount.jobs.training import train
from headcount.service.clock import day_at, midnight_s
from headcount.service.demo_history import simulated_visits_s, store_visits
from headcount.service.site import Site, read_site
from headcount.service.store import Store
from headcount.wifi.simulation.recording import Scene, simulate

RATE_HZ = 50
FRAMES_PER_S = 10
FILM_S = 48
SIZE = (480, 300)
COATS = [(190, 50, 40), (30, 70, 170), (30, 120, 70), (120, 50, 140)]
HISTORY_DAYS = 21
# Each zone in turn has about this many visits on a working day, of this many seconds.
VISITS = [(22, 2400), (120, 4500), (600, 90), (6, 300)]
SITE = """
[zones."Meeting room (simulated)"]
capacity = 3
open_hours = "Mon-Fri 08:00-18:00"
area_m2 = 17.5

[zones."Lecture hall (simulated)"]
capacity = 40
area_m2 = 60

[zones."Entrance (simulated)"]
kind = "walkway"
area_m2 = 12

[zones."Store room (simulated)"]

[sensors.meeting-radio]
zone = "Meeting room (simulated)"
source = "meeting.dat"
model = "meeting.model"
loop = true

[sensors.hall-radio]
zone = "Lecture hall (simulated)"
source = "hall.dat"
method = "wifi-seated"
loop = true

[sensors.door-camera]
zone = "Entrance (simulated)"
source = "door.mp4"
detector = "motion"  # These walkers are drawn, and the default knows only real people.
lines = [[240, 0, 240, 300]]
polygon = [[0, 0], [480, 0], [480, 300], [0, 300]]
view = true
loop = true

[sensors.failing-radio]
zone = "Store room (simulated)"
source = "1.dat"
model = "meeting.model"
"""


def demo_site(folder: Path) -> Path:
    """Fills a folder with simulated recordings, a model and a site file, and returns that file."""

    def record(name: str, scenes: list[Scene], seed: int, rate_hz: float = RATE_HZ) -> None:
        simulate(folder / f"{name}.dat", scenes, rate_hz=rate_hz, room=0, seed=seed)

    for people in range(5):
        record(str(people), [Scene(people, 20)] * 3, people)
    (folder / "labels.csv").write_text("file,count\n" + "".join(f"{n}.dat,{n}\n" for n in range(5)))
    train("wifi", folder / "labels.csv").save(folder / "meeting.model")
    record("meeting", [Scene(people, 20) for people in (2, 4, 3, 1, 0, 0)], 9)
    record("hall", [Scene(8, 240, ["fidgeting"])], 9, rate_hz=200)
    with av.open(folder / "door.mp4", "w") as film:
        stream = film.add_stream("libx264", FRAMES_PER_S, {"preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = SIZE
        for rgb in _drawn_walkers():
            film.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
        film.mux(stream.encode())
    (folder / "site.toml").write_text(SITE)
    _store_history(read_site(folder / "site.toml"))
    return folder / "site.toml"


def _store_history(site: Site) -> None:
    end_s = time.time()
    start_s = midnight_s(day_at(end_s, site.timezone) - timedelta(HISTORY_DAYS), site.timezone)
    with closing(Store(site.database, site.capacities)) as store:
        for seed, (name, habits) in enumerate(zip(site.zones, VISITS, strict=True)):
            visits_s = simulated_visits_s(*habits, start_s, end_s, site.timezone, seed)
            store_visits(store, site, name, visits_s, start_s, end_s)


def _drawn_walkers() -> Iterator[Bytes]:
    """Yields frames in which four go in, and later come out. The last of them runs."""
    rng, (rows, columns) = np.random.default_rng(0), np.indices(SIZE[::-1])
    floor = np.dstack([(190 + 25 * ((rows // 30 + columns // 30) % 2)).astype(np.uint8)] * 3)
    cv2.putText(floor, "SIMULATED", (345, 290), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (90, 90, 90), 2)
    walks = [(-1, 50), (2, 50), (6, 50), (10, 50), (24, -50), (27, -50), (31, -50), (42, -130)]
    for step in range(FILM_S * FRAMES_PER_S):
        rgb = floor.copy()
        for (start_s, speed), coat, top in zip(walks, cycle(COATS), cycle((60, 170, 110, 200))):
            x = round(240 - 260 * np.sign(speed) + speed * (step / FRAMES_PER_S - start_s))
            cv2.circle(rgb, (x, top + 6), 6, (70, 45, 30), -1)
            cv2.rectangle(rgb, (x - 11, top + 13), (x + 11, top + 44), coat, -1)
            cv2.line(rgb, (x, top + 16), (x - 6, top + 40), (20, 20, 20), 3)
            for side in (-1, 1):
                foot = x + round(8 * side * np.sin(x / 8)), top + 72
                cv2.line(rgb, (x, top + 44), foot, (30, 30, 45), 8)
        yield np.asarray(cv2.add(rgb, rng.integers(0, 6, rgb.shape, np.uint8)), np.uint8)
