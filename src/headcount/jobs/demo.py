"""A simulated room: train in it, then count other people as they come and go."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from headcount.core.labels import Label
from headcount.core.scores import Outcome
from headcount.jobs.counting import count
from headcount.jobs.training import train
from headcount.wifi.simulation.recording import Scene, simulate
from headcount.wifi.windowing import WINDOW_S

# The simulated radio's packets a second, as in the real rooms of docs/methods/wifi.md.
RATE_HZ = 50

# The number of the simulated room.
ROOM = 0

# It trains on each count up to this, from this many recordings of this length.
MOST_PEOPLE = 4
TAKES = 3
TAKE_S = 60

# It then counts these numbers of people in turn, each for four windows.
VISITS = (0, 1, 2, 4, 3, 1, 0)
VISIT_S = 16


def demo() -> Iterator[Outcome]:
    """Trains a `wifi` model in a simulated room, and yields its later readings beside the truth."""
    with TemporaryDirectory() as name:
        folder, rows = Path(name), ["file,count"]
        for seed in range((MOST_PEOPLE + 1) * TAKES):
            scene = Scene(people=seed // TAKES, seconds=TAKE_S)
            simulate(folder / f"{seed}.dat", [scene], rate_hz=RATE_HZ, room=ROOM, seed=seed)
            rows.append(f"{seed}.dat,{scene.people}")
        (folder / "labels.csv").write_text("\n".join(rows))
        model = train("wifi", folder / "labels.csv")

        later = folder / "later.dat"
        scenes = [Scene(people, VISIT_S) for people in VISITS]
        simulate(later, scenes, rate_hz=RATE_HZ, room=ROOM, seed=len(rows))
        for reading in count(later, model=model):
            truth = VISITS[int((reading.time_s - WINDOW_S) // VISIT_S)]
            yield Outcome(Label(path=later, count=truth), reading)
