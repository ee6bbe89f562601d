"""This scores `watch` with no model: calm footage, escapes, falls, and what its alarms cost."""

import csv
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from unittest.mock import patch

import headcount
from benchmarks.common import DATA, best_seconds, percent, print_table
from headcount.camera.events.falls import FallWatch, Limits
from headcount.core.labels import read_labels

VIDEO = DATA / "video"
CALM = ("pets09/*.mp4", "room/*.mp4", "tud/*/*.mp4", "doors/*.mp4")

# Each person's falls are scored with those of these limits that do best on the other two people.
GRID = [Limits(*each) for each in product((0.35, 0.45, 0.55, 0.65, 0.75), (0.2, 0.3, 0.45, 0.6))]


def calm_rows() -> Iterator[list[object]]:
    """Yields the time of each set, and the share of it in which any event is going on."""
    for pattern in (*CALM, "ped2/*.mp4"):
        seconds = unusual_s = fallen_s = 0.0
        for path in sorted(VIDEO.glob(pattern)):
            moments = list(headcount.watch(path))
            seconds += (length_s := moments[-1].time_s)
            kinds = [event.kind for moment in moments for event in moment.events]
            unusual_s += length_s * kinds.count("unusual") / len(moments)
            fallen_s += length_s * kinds.count("fall") / len(moments)
        name = pattern.partition("/")[0]
        yield [name, round(seconds), percent(unusual_s / seconds), percent(fallen_s / seconds)]


def escape_rows() -> Iterator[list[object]]:
    """Yields the delay from each escape's labelled start to its first alarm."""
    labels = (label for path in sorted(VIDEO.glob("umn/*-test.csv")) for label in read_labels(path))
    for escape in (label for label in labels if label.abnormal):
        moments = list(headcount.watch(escape.path))
        alarms_s = [moment.time_s - escape.start_s for moment in moments if moment.abnormal]
        delay_s = next((each for each in alarms_s if each >= 0), "missed")
        falls = sum(event.kind == "fall" for moment in moments for event in moment.events)
        yield [escape.path.stem, delay_s, sum(each < 0 for each in alarms_s), falls]


def falls_in(path: Path) -> tuple[bool, dict[Limits, bool]]:
    """Tells whether `watch` finds a fall, and whether it would with each of the `GRID`."""
    watches, found, update = {each: FallWatch(each) for each in GRID}, set(), FallWatch.update

    def update_all(own: FallWatch, *given: object) -> None:
        for each in (own, *watches.values()):
            update(each, *given)
        found.update(limits for limits, each in watches.items() if each.fallen())

    with patch.object(FallWatch, "update", update_all):
        kinds = {event.kind for moment in headcount.watch(path) for event in moment.events}
    return "fall" in kinds, {k: k in found or bool(each.suspected()) for k, each in watches.items()}


def fall_rows() -> Iterator[list[object]]:
    """Yields each person's falls that were found, and daily clips that were taken for one."""
    with (VIDEO / "falls/labels.csv").open() as file:
        clips = [
            (row["group"], row["label"] == "abnormal", *falls_in(VIDEO / "falls" / row["file"]))
            for row in csv.DictReader(file)
        ]
    for person in sorted({clip[0] for clip in clips}):
        own, others = ([c for c in clips if (c[0] == person) == mine] for mine in (True, False))
        right = {each: sum(found[each] == fell for _, fell, _, found in others) for each in GRID}
        # Of equally good limits, the middle one is taken.
        best = (tied := [k for k in GRID if right[k] == max(right.values())])[len(tied) // 2]
        row: list[object] = [person, f"{best.drop}, {best.heights_per_s}"]
        for said in ([found[best] for *_, found in own], [shipped for *_, shipped, _ in own]):
            for kind in (True, False):
                of_kind = [says for says, clip in zip(said, own, strict=True) if clip[1] == kind]
                row.append(f"{sum(of_kind)} of {len(of_kind)}")
        yield row


def cost_rows() -> Iterator[list[object]]:
    """Yields the CPU seconds with and without alarms."""
    for name in ("doors/shop.mp4", "doors/train.mp4", "umn/umn01_lawn.mp4"):
        works = (lambda on=on, n=name: list(headcount.watch(VIDEO / n, alarms=on)) for on in (0, 1))
        without_s, with_s = best_seconds(*works, rounds=1)
        yield [name, without_s, with_s, f"{with_s / without_s - 1:+.0%}"]


if __name__ == "__main__":
    header = ["person", "limits from the others", "falls", "daily", "falls, as shipped", "daily"]
    print_table("Falls", header, fall_rows())
    print_table("Escapes", ["clip", "delay (s)", "frames early", "of falls"], escape_rows())
    print_table("Calm footage", ["set", "seconds", "unusual", "fall"], calm_rows())
    print_table("CPU seconds", ["video", "no alarms", "alarms", "added"], cost_rows())
