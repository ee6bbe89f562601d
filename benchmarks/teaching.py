"""Teaching, adapting and fusing, on days composed from real capture spans and real frames."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import headcount
from benchmarks import days
from benchmarks.common import DATA, command_cost, percent, print_table, python_cost
from headcount.camera.frame import Frame
from headcount.camera.marked import one_per_picture
from headcount.camera.occupancy import occupancy
from headcount.combine.alignment import STEP_S, align
from headcount.combine.fusion import Fusion
from headcount.core.arrays import Floats
from headcount.core.labels import Label, read_labels
from headcount.core.records import Count
from headcount.core.scores import evaluation
from headcount.jobs.labelling import label
from headcount.wifi.activity import activity_levels
from headcount.wifi.method import WindowOptions
from headcount.wifi.room import METHOD
from headcount.wifi.sources import windows_of
from headcount.wifi.windowing import WINDOW_S

DAYS = 40
ADAPTED_WITH = {"the empty room": [0], "0, 2 and 5": [0, 2, 5], "0 to 4": range(5), "all": range(9)}
DECODING = "import av, sys\nfor _ in av.open(sys.argv[1]).decode(video=0): pass"
counted: dict[int, headcount.Reading] = {}


def rows_of(room: str, split: str) -> list[Label]:
    return read_labels(DATA / f"wifi/walking/room-{room}/{split}.csv")


def count_once(frame: Frame) -> headcount.Reading:
    if (key := hash(frame.rgb.tobytes())) not in counted:
        counted[key] = next(headcount.count(frame.rgb))
    return counted[key]


def signals(path: Path, seed: int, seconds: float, split: str) -> tuple[Floats, Floats, float]:
    rng = np.random.default_rng(seed)
    changes_s, offset_s = days.comings_and_goings(rng), rng.uniform(-60, 60)
    days.write_capture(path, changes_s, seconds, "ab"[seed % 2], split)
    film = enumerate(days.film(changes_s, offset_s, seconds))
    frames = (Frame(rgb, rgb.shape[1::-1], step / days.FRAMES_PER_S) for step, rgb in film)
    camera = occupancy(frames, count_once, STEP_S).activity()
    return activity_levels(windows_of(path), STEP_S), camera, offset_s


def alignment_rows(path: Path) -> Iterator[list[object]]:
    for seconds in (150, 300):
        made = [signals(path, 1000 + seed, seconds, "test") for seed in range(DAYS)]
        found = [(align(radio, camera), offset_s) for radio, camera, offset_s in made]
        kinds = Counter(abs(c.offset_s - true_s) <= 1 for c, true_s in found if c.is_sure)
        pairs = [(a, b) for a, b in product(made, made) if a is not b]
        refused = fmean(not align(a[0], b[1]).is_sure for a, b in pairs)
        yield [seconds / 60, kinds[True], DAYS - kinds.total(), kinds[False], percent(refused)]


def taught_rows(folder: Path) -> Iterator[list[object]]:
    for room in "ab":
        changes_s = days.comings_and_goings(np.random.default_rng(0))
        days.write_capture(folder / "day.dat", changes_s, 300, room, "train")
        days.write_film(folder / "day.mp4", days.film(changes_s, 23, 300))
        label(folder / "day.dat", folder / "day.mp4", folder / f"{room}.csv")
        later = [row for row in rows_of(room, "test") if row.count < 2]
        scored = list(
            METHOD.score(later, headcount.train("wifi", folder / f"{room}.csv"), WindowOptions())
        )
        found = evaluation(scored, method="", split=None)
        yield [room.upper(), found.samples, percent(found.exact), percent(found.coverage)]


def figures(room: str, model: headcount.Model) -> list[object]:
    found = evaluation(
        list(METHOD.score(rows_of(room, "test"), model, WindowOptions())), method="", split=None
    )
    return [found.mae, percent(found.coverage), found.mean_width]


def noise_rows() -> Iterator[list[object]]:
    for room in "ab":
        spans = [
            replace(row, start_s=start_s, end_s=start_s + 20, place=f"{row.count} {start_s}")
            for row in rows_of(room, "train")
            for start_s in np.arange(row.start_s, row.end_s - 20, 20)
        ]
        errors = []
        for seed in range(5):
            low = np.random.default_rng(seed).permutation(len(spans)) < len(spans) / 5
            noisy = [
                replace(s, count=max(s.count - int(x), 0)) for s, x in zip(spans, low, strict=True)
            ]
            errors.append(figures(room, METHOD.train(noisy))[0])
        yield [room.upper(), figures(room, METHOD.train(spans))[0], fmean(errors), max(errors)]


def adapting_rows() -> Iterator[list[object]]:
    for known, new in ("ab", "ba"):
        base = METHOD.train(rows_of(known, "train"))
        yield [known.upper(), new.upper(), "nothing", *figures(new, base)]
        for name, counts in ADAPTED_WITH.items():
            minutes = [
                replace(row, end_s=60) for row in rows_of(new, "train") if row.count in counts
            ]
            yield [known.upper(), new.upper(), name, *figures(new, METHOD.adapt(base, minutes))]


def fusion_rows(most_taught: int) -> Iterator[list[object]]:
    """The real radio's counts, beside a camera's real readings of photos with as many people."""
    photos: dict[int, list[Count]] = {}
    tables = [DATA / f"photos/{name}/test.csv" for name in ("meeting", "classroom", "empty")]
    for row in one_per_picture(read_labels(tables)):
        if row.count <= 8:
            [found] = headcount.count(row.path)
            photos.setdefault(row.count, []).append(
                Count(found.count, found.low, found.high, found.flags)
            )
    rows: dict[str, list[tuple[Count, int]]] = {}
    for room in "ab":
        model = METHOD.train([row for row in rows_of(room, "train") if row.count <= most_taught])
        scored, fusions = (
            METHOD.score(rows_of(room, "test"), model, WindowOptions()),
            defaultdict(Fusion),
        )
        for turn, (row, found, _) in enumerate(
            o for o in scored if o.truth in photos and o.reading.count is not None
        ):
            radio = Count(found.count, found.low, found.high, found.flags)
            camera = photos[row.count][turn % len(photos[row.count])]
            for name, counts in {
                "radio": [radio],
                "camera": [camera],
                "fused": [radio, camera],
                "fused, with the radio silent": [Count(), camera],
                "fused, with the camera dark": [radio, Count(0, 0, 1, ("poor_view",))],
            }.items():
                people = fusions[name].count(counts, turn * WINDOW_S)
                rows.setdefault(name, []).append((people, row.count))
    for name, pairs in rows.items():
        counts, lows, highs, truths = np.array([(*people[:3], n) for people, n in pairs], float).T
        held = np.mean((lows <= truths) & (truths <= highs))
        yield [
            name,
            len(pairs),
            np.abs(counts - truths).mean(),
            percent(held),
            np.mean(highs - lows),
        ]


def cost_rows(folder: Path, minutes: int) -> Iterator[list[object]]:
    """Two minutes are composed, and longer recordings are those again and again."""
    changes_s = days.comings_and_goings(np.random.default_rng(0))
    days.write_capture(part := folder / "part.dat", changes_s, 120, "a", "train")
    film = days.film(changes_s, 0, 120)
    large = {id(rgb): cv2.resize(rgb, (1280, 720)) for rgb in {id(r): r for r in film}.values()}
    frames = [large[id(rgb)] for rgb in film for _ in range(6)]
    days.write_film(folder / "part.mp4", frames, rate=30)
    for times in (1, minutes // 2):
        (capture := folder / "day.dat").write_bytes(part.read_bytes() * times)
        days.repeat_film(folder / "part.mp4", video := folder / "day.mp4", times)
        options = "--video", video, "--out", folder / f"{times}.csv", "--offset-s", 0
        ours, peak_mb = command_cost("label", capture, *options)
        peer, _ = python_cost("-c", DECODING, video)
        yield [2 * times, ours, peer, f"{ours / peer:.1f}×", round(peak_mb)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=6, help="of the video that is labelled")
    minutes = max(parser.parse_known_args()[0].minutes, 4)
    ranged = ["MAE", "coverage", "width"]
    with TemporaryDirectory() as temporary:
        work = Path(temporary)
        header = ["minutes", "within 1 s", "refused", "wrong", "unrelated pairs refused"]
        print_table(f"Offsets of {DAYS} composed days", header, alignment_rows(work / "day.dat"))
        print_table("Taught", ["room", "windows", "exact", "coverage"], taught_rows(work))
        print_table(
            "Noisy labels", ["room", "true labels", "noisy, mean of 5", "worst"], noise_rows()
        )
        print_table("Adapting", ["from", "to", "a minute of", *ranged], adapting_rows())
        for most in (8, 4):
            header = ["count", "windows", *ranged]
            print_table(f"Fusion, with a radio taught up to {most}", header, fusion_rows(most))
        header = ["minutes of 720p", "CPU seconds", "decoding alone", "ratio", "peak MB"]
        print_table("`label`", header, cost_rows(work, minutes))
