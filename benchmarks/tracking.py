"""Tracks and lines on PETS09 and TUD, and the cost of `watch`."""

from collections.abc import Iterable, Iterator
from itertools import islice, product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import av
import motmetrics
import numpy as np

import headcount
from benchmarks.common import DATA, command_cost, percent, print_table, python_cost
from headcount import Moment, Track
from headcount.camera.lines import CLEAR_HEIGHTS, Line
from headcount.camera.motion import MotionDetector, Steps
from headcount.camera.tracking.mot import ORIGIN
from headcount.camera.tracking.pipeline import TrackingPipeline
from headcount.camera.videos import read_video
from headcount.core.arrays import Floats
from headcount.core.boxes import overlaps

PETS = DATA / "video/pets09"
VIDEO = PETS / "PETS09-S2L1.mp4"
SEQUENCES = (PETS, DATA / "video/tud/TUD-Campus", DATA / "video/tud/TUD-Stadtmitte")
LINES = [(250.0, 0.0, 250.0, 576.0), (384.0, 0.0, 384.0, 576.0), (600.0, 0.0, 600.0, 576.0)]
MOTION = "--detector", "motion", "--json"
PEER = """
import av, cv2, sys
mixture = cv2.createBackgroundSubtractorMOG2()
for frame in av.open(sys.argv[1]).decode(video=0):
    mixture.apply(frame.to_ndarray(format="bgr24"))
"""


def truth_in(folder: Path) -> Floats:
    rows = np.loadtxt(folder / "gt.txt", delimiter=",")
    return rows[rows[:, 6] > 0]


def mota_and_idf1(seen: Iterable[Moment], truth: Floats, first_frame: int = 0) -> list[float]:
    events = motmetrics.MOTAccumulator(auto_id=True)
    for number, moment in enumerate(seen, first_frame):
        rows = truth[truth[:, 0] == number + 1]
        boxes = np.reshape([track.box for track in moment.tracks], (-1, 4))
        overlap = overlaps(rows[:, 2:6] - ORIGIN, boxes)
        costs = np.where(overlap >= 0.5, 1 - overlap, np.nan)
        events.update(rows[:, 1], [track.id for track in moment.tracks], costs)
    return motmetrics.metrics.create().compute(events, metrics=["mota", "idf1"]).iloc[0].tolist()


def true_crossings(truth: Floats, line: Line, clear_heights: float) -> tuple[int, int]:
    """Changes of side by true tracks' feet that get so far clear of an upright line."""
    changes = []
    for person in np.unique(truth[:, 1]):
        left, _, width, height = truth[truth[:, 1] == person, 2:6].T
        past_px = left - ORIGIN[0] + width / 2 - line[0]
        sides = past_px[np.abs(past_px) > clear_heights * height] > 0
        changes += np.diff(sides.astype(int)).tolist()
    return changes.count(1), changes.count(-1)


def line_rows(last: Moment) -> Iterator[list[object]]:
    for line, *found in zip(LINES, last.entered, last.exited, strict=True):
        true = [true_crossings(truth_in(PETS), line, clear) for clear in (CLEAR_HEIGHTS, 0)]
        yield [int(line[0]), *(f"{entered}, {exited}" for entered, exited in (found, *true))]


def step_rows(whole: list[Moment]) -> Iterator[list[object]]:
    yield ["all", *mota_and_idf1(whole, truth_in(PETS))]
    yield ["all, on the last 395 frames", *mota_and_idf1(whole[400:], truth_in(PETS), 400)]
    for name, steps in {
        "no shadow removal": Steps(remove_shadows=False),
        "no human check": Steps(check_humans=False),
        "no splitting": Steps(split=False),
    }.items():
        seen = TrackingPipeline(MotionDetector(steps)).run(read_video(VIDEO))
        yield [name, *mota_and_idf1(seen, truth_in(PETS))]


def video_in(folder: Path) -> Path:
    return VIDEO if folder == PETS else folder / "video.mp4"


def pixel_rows() -> Iterator[list[object]]:
    for folder in SEQUENCES:
        row = [folder.name]
        for detector in ("people", "motion"):
            seen = list(headcount.watch(video_in(folder), detector=detector, alarms=False))
            row += [*mota_and_idf1(seen, truth_in(folder)), percent(coverage(seen, folder))]
            row.append(fmean(moment.high - moment.low for moment in seen))
        yield row


def coverage(seen: list[Moment], folder: Path) -> float:
    truths = np.bincount(truth_in(folder)[:, 0].astype(int), minlength=len(seen) + 1)[1:]
    return fmean(m.low <= truth <= m.high for m, truth in zip(seen, truths, strict=False))


def detection_rows() -> Iterator[list[object]]:
    """Both trackers on the same boxes, at the video's own rate and at about 3 frames a second.

    Thinning leaves few frames, so those figures are means over each frame that it could start from.
    """
    for folder, slow in product(SEQUENCES, (False, True)):
        rate_hz = 7 if folder == PETS else 25
        every = round(rate_hz / 3) if slow else 1
        runs = [on_given_boxes(folder, rate_hz / every, first, every) for first in range(every)]
        yield [folder.name, f"{rate_hz / every:.1f}", *np.mean(runs, axis=0)]


def on_given_boxes(folder: Path, rate_hz: float, first: int, every: int) -> list[float]:
    truth, listed = (
        thinned(rows, first, every)
        for rows in (truth_in(folder), np.loadtxt(folder / "det_frcnn.txt", delimiter=","))
    )
    frames = [frame.rgb for frame in islice(read_video(video_in(folder)), first, None, every)]
    with TemporaryDirectory() as temporary:
        np.savetxt(given := Path(temporary, "a.txt"), listed, "%g", ",")
        ours = headcount.watch(frames, rate_hz=rate_hz, detections=given, alarms=False)
        figures = mota_and_idf1(ours, truth)
    return [*figures, *mota_and_idf1(byte_tracks(listed, len(frames), rate_hz), truth)]


def thinned(rows: Floats, first: int, every: int) -> Floats:
    kept = rows[(rows[:, 0] - 1) % every == first]
    return np.column_stack([(kept[:, 0] - 1) // every + 1, kept[:, 1:]])


def byte_tracks(listed: Floats, frames: int, rate_hz: float) -> Iterator[SimpleNamespace]:
    # The tests import this module, and do without supervision.
    from benchmarks.stock_tracker import as_supervision, supervision

    tracker = supervision.ByteTrack(frame_rate=round(rate_hz))
    for number in range(1, frames + 1):
        rows = listed[listed[:, 0] == number]
        found = tracker.update_with_detections(as_supervision(rows[:, 2:6] - ORIGIN, rows[:, 6]))
        boxes = np.hstack([found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2]])
        yield SimpleNamespace(tracks=[*map(Track, found.tracker_id, boxes, found.confidence)])


def cost_rows(folder: Path) -> Iterator[list[object]]:
    runs = [
        (command_cost("watch", VIDEO, *MOTION), python_cost("-c", PEER, VIDEO)) for _ in range(3)
    ]
    ours, peer = map(min, zip(*runs, strict=True))
    yield ["`watch --json`", *ours]
    yield ["decoding and MOG2", *peer]
    yield ["ratio", f"{ours[0] / peer[0]:.2f}×", ""]
    with av.open(VIDEO) as source, av.open(folder / "short.mkv", "w") as short:
        stream = short.add_stream_from_template(source.streams.video[0])
        for _, packet in zip(range(80), source.demux(video=0), strict=False):
            packet.stream = stream
            short.mux(packet)
    yield [
        "`watch --json` on a tenth of it",
        *command_cost("watch", folder / "short.mkv", *MOTION),
    ]


if __name__ == "__main__":
    whole = list(headcount.watch(VIDEO, detector="motion", lines=LINES, alarms=False))
    print_table("`motion` on PETS09", ["steps", "MOTA", "IDF1"], step_rows(whole))
    figures = ["MOTA", "IDF1", "coverage", "width"]
    header = [f"{name} {figure}" for name in ("people", "motion") for figure in figures]
    print_table("From the pixels", ["sequence", *header], pixel_rows())
    header = ["x", "entered, exited", "true, hovering once", "true, every change of side"]
    print_table("Lines", header, line_rows(whole[-1]))
    print_table(
        "On given detections",
        ["sequence", "frames/s", "MOTA", "IDF1", "ByteTrack MOTA", "IDF1"],
        detection_rows(),
    )
    with TemporaryDirectory() as temporary:
        print_table("Cost", ["work", "CPU seconds", "peak MB"], cost_rows(Path(temporary)))
