"""MOTChallenge text, in which frames and pixels count from 1."""

import csv
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from headcount.camera.detector import Detector
from headcount.camera.health import CheckedFrame
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError
from headcount.core.records import Box
from headcount.core.results import NOBODY, Detections
from headcount.core.tables import Row, read_lines

COLUMNS = ("frame", "id", "left", "top", "width", "height", "confidence")
LAYOUT = "frame,id,left,top,width,height,confidence"

# A file that passes one of these limits is not detections of people, and is refused at once.
MOST_PER_FRAME = 2000
FARTHEST_PX = 1e6
LONGEST_ROW = 1000

ORIGIN = np.array([1, 1, 0, 0])


class ListedDetector(Detector):
    """Gives the detections that a MOTChallenge file lists for each frame."""

    works_when_covered = True
    # Scores are scaled so that the upper quartile of the file's is 1.
    new_track_score = 0.85

    def __init__(self, by_frame: dict[int, Detections]) -> None:
        self._by_frame = by_frame

    def is_due(self, steady: SteadyFrame, since_last_s: float) -> bool:
        return True

    def detect(self, checked: CheckedFrame, steady: SteadyFrame, expected: Floats) -> Detections:
        return self._by_frame.get(checked.number, NOBODY)


def read_detections(path: Path) -> dict[int, Detections]:
    """Returns a file's detections by frame, counted from 0."""
    frames: dict[int, list[list[float]]] = defaultdict(list)
    for number, line in enumerate(read_lines(path), 1):
        separator = next((mark for mark in ";\t|," if mark in line), " ")
        text = line.strip()[:LONGEST_ROW]
        [record] = csv.reader([text], delimiter=separator, skipinitialspace=True)
        cells = [cell.strip("' ") for cell in record]
        is_words = not re.match(r"[-+.]?\d", cells[0]) if any(cells) else True
        if is_words and (not frames or not any(cells) or cells[0].lower().startswith(("#", "fr"))):
            continue  # a title, a header or a blank line
        row = Row(f"{path}, row {number}", dict(zip(COLUMNS, cells, strict=False)), separator)
        frame, *values = _numbers(row)
        frames[int(frame) - 1].append(values)
        if len(frames[int(frame) - 1]) > MOST_PER_FRAME:
            raise row.error(f"its frame is past the limit of {MOST_PER_FRAME:,} boxes.")
    if not frames:
        raise HeadcountError(f"{path} has no detections. Write one a row, as: {LAYOUT}")
    tables = {frame: np.array(rows) for frame, rows in frames.items()}
    # Each detector has its own scale of confidence, and some give none.
    confidences = np.concatenate([table[:, 4] for table in tables.values()])
    floor = min(confidences.min(), 0)
    span = np.quantile(confidences, 0.75) - floor
    return {
        frame: Detections(
            table[:, :4] - ORIGIN,
            np.minimum((table[:, 4] - floor) / span, 1) if span else np.ones(len(table)),
        )
        for frame, table in tables.items()
    }


def track_line(frame: int, identity: int, box: Box, score: float) -> str:
    """Returns one track in one frame as a row of MOTChallenge text."""
    left, top, width, height = np.add(box, ORIGIN)
    return (
        f"{frame + 1},{identity},{left:.1f},{top:.1f},{width:.1f},{height:.1f},{score},-1,-1,-1\n"
    )


def _numbers(row: Row) -> list[float]:
    values = []
    for name in ("frame", "left", "top", "width", "height"):
        if (value := row.number(name, whole=name == "frame")) is None:
            raise row.error(f"it has no {name}. Write each row as: {LAYOUT}")
        values.append(value)
    if values[0] < 1:
        raise row.error(f"frame is {values[0]:g}. In MOTChallenge text, frames count from 1.")
    if min(values[3:]) <= 0 or max(map(abs, values[1:])) > FARTHEST_PX:
        raise row.error("its box has no size, or is far outside any picture. Give it in pixels.")
    confidence = row.number("confidence")
    return [*values, 1.0 if confidence is None else confidence]
