"""Both WiFi counters on real captures."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations, product
from statistics import fmean

import numpy as np

import headcount
from benchmarks.common import DATA, percent, print_table
from headcount.core.labels import Label, read_labels
from headcount.core.scores import Outcome, evaluation
from headcount.methods import find_method
from headcount.wifi import labelled
from headcount.wifi.method import WindowOptions
from headcount.wifi.room import METHOD
from recipes.wifi import left_out

METHODS = ("wifi", "wifi-texture")
ROOMS = {name: DATA / f"wifi/walking/room-{name.lower()}" for name in "AB"}
ONE_PERSON = DATA / "wifi/one-person/labels.csv"


def trained(method: str, rooms: str) -> headcount.Model:
    return headcount.train(method, [ROOMS[room] / "train.csv" for room in rooms])


def summary(outcomes: list[Outcome]) -> list[object]:
    result = evaluation(outcomes, method="", split=None)
    known = [outcome for outcome in outcomes if outcome.reading.count is not None]
    return [
        *(result.samples, percent(result.exact), result.mae),
        percent(fmean(bool(o.truth) == bool(o.reading.count) for o in known)),
        *(percent(result.coverage), result.mean_width),
        percent(fmean("drifted" in o.reading.flags for o in known)),
    ]


def room_rows() -> Iterator[list[object]]:
    pairs = [("A", "A"), ("B", "B"), ("A", "B"), ("B", "A"), ("AB", "A"), ("AB", "B")]
    for method, (known, used) in product(METHODS, pairs):
        labels = read_labels(ROOMS[used] / "test.csv")
        outcomes = list(find_method(method).score(labels, trained(method, known), WindowOptions()))
        yield [f"`{method}`", " and ".join(known), used, *summary(outcomes)]


def shipped_rows() -> Iterator[list[object]]:
    for room in ROOMS:
        yield [f"room {room}, left out of the recipe", *summary(list(left_out(room)))[:-1]]
    one_person = read_labels(ONE_PERSON)
    others = {
        "one person walking": [row for row in one_person if row.activity == "walking"],
        "one person sitting": [row for row in one_person if row.activity == "sitting"],
        "one person lying": read_labels(DATA / "wifi/lying/labels.csv"),
        "0–3 seated by an ESP32": [
            Label(path=DATA / f"wifi/seated-esp32/{people}p.csv", count=people)
            for people in range(4)
        ],
    }
    for name, labels in others.items():
        outcomes = list(METHOD.score(labels, METHOD.default_model(), WindowOptions()))
        yield [name, *summary(outcomes)[:-1]]


def two_day_rows() -> Iterator[list[object]]:
    """Someone who is still counts as 0, and someone who moves as 1."""
    days = {
        day: [
            replace(label, count=int(label.activity == "moving"), activity="")
            for label in read_labels(DATA / f"wifi/two-days/day-{day}.csv")
        ]
        for day in (1, 2)
    }
    for known, used in permutations(days):
        outcomes = METHOD.score(days[used], METHOD.train(days[known]), WindowOptions())
        yield [known, used, *summary(list(outcomes))]


def other_radio_rows() -> Iterator[list[object]]:
    labels = read_labels(ONE_PERSON)
    for room, activity in product(ROOMS, ("walking", "sitting")):
        rows = [label for label in labels if label.activity == activity]
        yield [
            room,
            activity,
            *summary(list(METHOD.score(rows, trained("wifi", room), WindowOptions()))),
        ]


def random_split_rows() -> Iterator[list[object]]:
    for room, folder in ROOMS.items():
        tables = [folder / "train.csv", folder / "test.csv"]
        result = headcount.evaluate(tables, method="wifi-texture", split="random")
        yield [room, result.samples, percent(result.exact), result.mae]


def activity_rows() -> Iterator[list[object]]:
    activities = Counter(sample.activity for sample in METHOD.samples(read_labels(ONE_PERSON)))
    for method in METHODS:
        result = headcount.evaluate(ONE_PERSON, method=method, split="group")
        yield [f"`{method}`", percent(result.accuracy)]
    yield ["always the commonest activity", percent(max(activities.values()) / activities.total())]
    yield ["chance", percent(1 / len(activities))]


def esp32_rows() -> Iterator[list[object]]:
    folder = DATA / "wifi/seated-esp32"
    for method in METHODS:
        model = headcount.train(method, folder / "train.csv")
        result = headcount.evaluate(folder / "test.csv", model=model)
        yield [f"`{method}`", result.samples, percent(result.exact), result.mae]
    yield ["chance", "–", percent(1 / 4), 1.25]


def change_rows() -> Iterator[list[object]]:
    """Every ordered pair of test recordings is joined, after 20 s of the first."""
    for known, used in product(ROOMS, ROOMS):
        model, recordings = trained("wifi", known), {}
        spans = labelled.checked(read_labels(ROOMS[used] / "test.csv"))[0]
        for label, window in labelled.labelled_windows(spans):
            if window.usable:
                recordings.setdefault(label.count, []).append(window)
        waits_s = []
        for before, after in permutations(recordings, 2):
            counter = METHOD.start(model, WindowOptions())
            windows = recordings[before][:5] + recordings[after]
            counts = [result.count for result in counter.run(windows)][5:]
            shown = [abs(count - after) < abs(count - before) for count in counts]
            waits_s.append(4 * (shown.index(True) + 1) if any(shown) else np.inf)
        within = [percent(np.mean(np.array(waits_s) <= limit_s)) for limit_s in (4, 8, 20)]
        yield [known, used, len(waits_s), *within]


if __name__ == "__main__":
    figures = ["windows", "exact", "MAE", "empty or not", "coverage", "width", "`drifted`"]
    print_table("The shipped model", ["used on", *figures[:-1]], shipped_rows())
    print_table("Two days", ["trained on day", "used on day", *figures], two_day_rows())
    print_table("Counts", ["method", "trained in", "used in", *figures], room_rows())
    print_table("One person, 3 × 1 links", ["trained in", "person", *figures], other_radio_rows())
    print_table("Random split", ["room", "windows", "exact", "MAE"], random_split_rows())
    print_table("Seated, ESP32", ["method", "windows", "exact", "MAE"], esp32_rows())
    print_table("Activity, split by person", ["method", "right"], activity_rows())
    header = ["trained in", "used in", "changes", "shown in 4 s", "in 8 s", "in 20 s"]
    print_table("Time for a change to show", header, change_rows())
