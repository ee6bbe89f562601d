"""Entries and exits at real doors, beside YOLOX-Nano on every frame with ByteTrack."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import headcount
from benchmarks.common import DATA, command_cost, percent, print_table, python_cost, sets_folder
from benchmarks.days import write_film
from benchmarks.site_load import served
from benchmarks.stock_tracker import YOLOX, stock_totals
from headcount.camera.detectors import detector_factory
from headcount.camera.doors import DoorOutcome, score_doors
from headcount.camera.onnx_files import OnnxDetector
from headcount.camera.people import METHOD
from headcount.camera.people.training.scores import ranking
from headcount.camera.videos import read_video
from headcount.core.labels import read_labels
from recipes.people_sets import load_splits, unseen_photos

DOORS = DATA / "video/doors"
LABELS = read_labels(DOORS / "labels.csv")
TRAIN_DOOR, TRAIN_RATE_HZ = "train.mp4", 25
MOST_IN_A_STILL = 40
SITE = """
[zones.hall]
[sensors.door]
zone = "hall"
source = "door.mp4"
loop = true
alarms = false
lines = [[1800, 540, 120, 540]]
"""


def outcomes_by_counter(sets: Path) -> dict[str, list[DoorOutcome]]:
    found = {
        name: list(score_doors(LABELS, detector_factory(detector)))
        for name, detector in {
            "people": "people",
            "motion": "motion",
            "YOLOX": sets / YOLOX,
        }.items()
    }
    stock = [DoorOutcome(row, row.door, stock_totals(sets / YOLOX, row)) for row in LABELS]
    return found | {"YOLOX and ByteTrack": stock}


def door_rows(found: dict[str, list[DoorOutcome]]) -> Iterator[list[object]]:
    for index, label in enumerate(LABELS):
        counted = (outcomes[index].counted for outcomes in found.values())
        ranges = (f"{low} to {high}" for low, high in found["people"][index].counted[2:])
        pairs = (f"{each.entered}, {each.exited}" for each in (label.door, *counted))
        yield [label.path.stem, *pairs, "; ".join(ranges)]
    for name, is_train in (("wrong, all but the train", False), ("wrong, the train", True)):
        shares = (
            wrong_share([o for o in outcomes if (o.label.path.name == TRAIN_DOOR) == is_train])
            for outcomes in found.values()
        )
        yield [name, "", *shares, ""]


def late_start_row() -> list[object]:
    """Returns the entries at the train's door, as its clip is started up to five frames late."""
    [label] = [label for label in LABELS if label.path.name == TRAIN_DOOR]
    late = [replace(label, start_s=frames / TRAIN_RATE_HZ) for frames in range(6)]
    return [each.counted.entered for each in score_doors(late, detector_factory("people"))]


def wrong_share(outcomes: list[DoorOutcome]) -> str:
    crossings = sum(each.truth.entered + each.truth.exited for each in outcomes)
    return percent(sum(each.wrong for each in outcomes) / crossings)


def taught_row() -> list[object]:
    model = headcount.train("people", sorted(DOORS.glob("train-boarding-*.mp4")))
    rows = [label for label in LABELS if label.path.name == TRAIN_DOOR]
    [outcome] = score_doors(rows, detector_factory(model))
    return [f"{outcome.counted.entered}, {outcome.counted.exited}", wrong_share([outcome])]


def precision_rows(sets: Path) -> Iterator[list[object]]:
    test = load_splits(sets).test
    detectors = {"people": METHOD.detect_function(METHOD.default_model())}
    for name, detect in (detectors | {"YOLOX-Nano": OnnxDetector(sets / YOLOX)}).items():
        yield [name, len(test), ranking(detect, test).average_precision()]


def still_range_rows(sets: Path) -> Iterator[list[object]]:
    """Yields how the range of `watch` holds on the first frame of a still scene."""
    crowds = [photo for photo in unseen_photos(sets) if photo.source == "crowds"]
    for name, photos in (("VOC's odd half", load_splits(sets).test), ("CrowdHuman", crowds)):
        photos = [photo for photo in photos if len(photo.corners) <= MOST_IN_A_STILL]
        seen = (next(headcount.watch([p.read()], rate_hz=1, alarms=False)) for p in photos)
        rows = [
            (len(photo.corners), m.count, m.low, m.high, len(m.flags))
            for photo, m in zip(photos, seen, strict=True)
            if m.count is not None
        ]
        truths, counts, lows, highs, flags = np.transpose(rows)
        holds = (lows <= truths) & (truths <= highs)
        shares = (percent(each.mean()) for each in (holds, flags > 0, ~holds & (flags == 0)))
        yield [name, len(rows), truths.mean(), counts.mean(), (highs - lows).mean(), *shares]


def cost_rows(sets: Path) -> Iterator[list[object]]:
    """Yields the CPU seconds of `watch --no-alarms` and of the peer, on each clip and on all."""
    totals_s = np.zeros(2)
    for label in LABELS:
        line = ",".join(f"{value:g}" for value in label.door.line)
        ours = "watch", label.path, "--no-alarms", "--line", line, "--json"
        stock = "-m", "benchmarks.stock_tracker", sets / YOLOX, label.path
        (ours_s, ours_mb), (peer_s, peer_mb) = command_cost(*ours), python_cost(*stock)
        totals_s += ours_s, peer_s
        yield [label.path.stem, ours_s, peer_s, f"{ours_s / peer_s:.2f}×", ours_mb, peer_mb]
    yield ["all", *totals_s, f"{totals_s[0] / totals_s[1]:.2f}×", "", ""]


def site_rows(folder: Path) -> Iterator[list[object]]:
    """The hall's clip, enlarged to 1080p at 25 frames a second, and then its empty end."""
    for name, start_s in (("busy", 8), ("idle", 18.5)):
        frames = read_video(DOORS / "hall.mp4", start_s=start_s, end_s=start_s + 6)
        write_film(folder / "door.mp4", [cv2.resize(f.rgb, (1920, 1080)) for f in frames], 25)
        with served(folder, SITE) as (_, server):
            time.sleep(5)
            yield [name, server.cpu_percent(15) / 100, round(server.memory_info().rss / 2**20)]


if __name__ == "__main__":
    sets = sets_folder(__doc__)
    found = outcomes_by_counter(sets)
    print_table("Entered, exited", ["door", "true", *found, "ranges of people"], door_rows(found))
    print_table(
        "The train's entries, by frames left out", [*map(str, range(6))], [late_start_row()]
    )
    header = ["door", "CPU seconds", "YOLOX and ByteTrack", "ratio", "peak MB", "the peer's"]
    print_table("Cost", header, cost_rows(sets))
    with TemporaryDirectory() as temporary:
        print_table("A 1080p door in `serve`", ["scene", "cores", "MB"], site_rows(Path(temporary)))
    print_table("VOC's odd half", ["detector", "photos", "AP at IoU 0.5"], precision_rows(sets))
    header = ["set", "photos", "people", "count", "width", "coverage", "flagged", "wrong, no flag"]
    print_table("Still scenes", header, still_range_rows(sets))
    print_table("The train door, once taught", ["entered, exited", "wrong"], [taught_row()])
