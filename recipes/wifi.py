"""Rebuilds the shipped `wifi` model from two rooms of walkers, and tests it on each left out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from headcount.core.labels import Label, read_labels
from headcount.core.model import Model, new_model
from headcount.core.scores import Outcome, held_out_figures
from headcount.wifi.method import WindowOptions
from headcount.wifi.room import METHOD
from headcount.wifi.room.adapting import SHIPPED_PATH
from headcount.wifi.room.movement import movement_features
from headcount.wifi.room.rough import fit_rough
from headcount.wifi.sources import windows_of

WALKING = Path(__file__).parents[2] / "shared/data/wifi/walking"
ROOMS = {name: WALKING / f"room-{name.lower()}/all.csv" for name in "AB"}
DATA = {
    "name": "Device-free RF human sensing, rooms A and B: 0 to 8 people walking, by an Intel 5300",
    "made_by": "Di Domenico, De Sanctis, Cianca, Bianchi, Pecoraro (2016)",
    "terms": "non-commercial research, with citation",
}


def fitted(labels: Iterable[Label], **card: Any) -> Model:
    features = defaultdict(list)
    for label in labels:
        windows = (window for window in windows_of(label.path) if window.usable)
        features[label.state[0]].append(np.array([movement_features(each) for each in windows]))
    classes = [(count, "") for count in sorted(features)]
    return new_model("wifi", fit_rough(features), uncalibrated=True, classes=classes, **card)


def labels_of(rooms: Iterable[str]) -> list[Label]:
    return [label for room in rooms for label in read_labels(ROOMS[room])]


def left_out(room: str) -> Sequence[Outcome]:
    """Returns a room's outcomes, from a model of the other rooms."""
    model = fitted(labels_of(ROOMS.keys() - {room}))
    return list(METHOD.score(labels_of([room]), model, WindowOptions()))  # type: ignore[arg-type]


if __name__ == "__main__":
    held_out = held_out_figures([each for room in ROOMS for each in left_out(room)], "room")
    fitted(labels_of(ROOMS), data=[DATA], held_out=held_out).save(SHIPPED_PATH)
    print(held_out)
