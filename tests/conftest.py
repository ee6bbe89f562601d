import json
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings
from skimage import data

import headcount
from headcount.cli.app import main
from headcount.core.threads import use_one_thread
from headcount.wifi.simulation.recording import Scene, simulate
from tests.videos import write_video
from tests.visits import VISITS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def missing():
    """Skips a test for want of something, except in CI, which must have everything."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def shared(missing):
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        missing("needs the shared data in ../shared")
    return folder


@pytest.fixture(scope="session")
def room(tmp_path_factory):
    """A simulated room with 0 to 2 walkers. `later-N.dat` has other people, for testing."""
    folder = tmp_path_factory.mktemp("room")
    for people in range(3):
        simulate(folder / f"{people}.dat", [Scene(people, 60)], rate_hz=50, room=0, seed=people)
        later = folder / f"later-{people}.dat"
        simulate(later, [Scene(people, 24)], rate_hz=50, room=0, seed=10 + people)
    for name, prefix in (("labels", ""), ("later", "later-")):
        rows = "".join(f"{prefix}{people}.dat,{people}\n" for people in range(3))
        (folder / f"{name}.csv").write_text(f"file,count\n{rows}")
    return folder


@pytest.fixture(scope="session")
def room_model(room):
    headcount.train("wifi", room / "labels.csv").save(room / "room.model")
    return room / "room.model"


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def run(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as exited:
            main([str(argument) for argument in arguments])
        return Run(exited.value.code, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def portrait():
    """NASA's public-domain portrait of one person, whose face is at about (225, 120)."""
    return data.astronaut()


@pytest.fixture(scope="session")
def trio(portrait):
    return np.hstack([portrait[:300, 80:380]] * 3)


@pytest.fixture(scope="session")
def day(tmp_path_factory, portrait):
    """The video starts 9.6 s into the capture."""
    folder, person = tmp_path_factory.mktemp("day"), portrait[:300:2, 80:380:2]
    simulate(folder / "day.dat", [Scene(*visit) for visit in VISITS], rate_hz=50, room=0, seed=5)
    wall = np.dstack([np.tile(np.linspace(90, 200, 150).astype(np.uint8), (150, 1))] * 3)
    rooms = [np.hstack([person] * people + [wall] * (2 - people)) for people in range(3)]
    frames = [rooms[people] for people, seconds in VISITS for _ in range(5 * seconds)]
    for name, shown in {
        "day": frames[48:],
        "other": frames[::-1],
        "empty": frames[:99],
        "full": frames[380:440],
    }.items():
        write_video(folder / f"{name}.mp4", shown, rate_hz=5)
    return folder


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Keeps the index of `search` out of the user's own cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: folder)
    return folder


def pytest_configure():
    use_one_thread()  # in the workers, which have a core each


def pytest_addoption(parser):
    parser.addoption("--home-assistant", help="the Python that has Home Assistant installed")
    parser.addoption("--kills", type=int, default=3, help="how often to kill the server")
    parser.addoption(
        "--outage-s", type=float, default=0, help="how long a broker or camera is gone"
    )
