"""The peer for doors: YOLOX-Nano on every frame, with supervision's ByteTrack.

As a program it tracks one video: python -m benchmarks.stock_tracker YOLOX.onnx VIDEO
"""

import math
import sys
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import supervision

from headcount import LineCounter, Track
from headcount.camera.onnx_files import OnnxDetector
from headcount.core.labels import Label
from headcount.core.results import LineTotals

YOLOX = "peers/model/yolox_nano.onnx"


def as_supervision(boxes: np.ndarray, scores: np.ndarray) -> supervision.Detections:
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    return supervision.Detections(corners, confidence=scores, class_id=np.zeros(len(scores), int))


def stock_tracks(
    network: Path, video: Path, end_s: float = math.inf
) -> Iterator[supervision.Detections]:
    detect = OnnxDetector(network)
    with av.open(video) as container:
        tracker = supervision.ByteTrack(frame_rate=round(container.streams.video[0].average_rate))
        for frame in container.decode(video=0):
            if frame.time >= end_s:
                return
            found = detect(frame.to_ndarray(format="rgb24"))
            yield tracker.update_with_detections(as_supervision(found.boxes, found.scores))


def stock_totals(network: Path, label: Label) -> LineTotals:
    """Counts by our own line, since supervision's counts each wobble of a box over it."""
    with av.open(label.path) as container:
        video = container.streams.video[0]
        rate_hz = float(video.average_rate)
        size = video.codec_context.width, video.codec_context.height
    line = LineCounter(label.door.line, size=size)
    for number, found in enumerate(stock_tracks(network, label.path, label.end_s or math.inf)):
        boxes = np.hstack([found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2]])
        line.update(
            map(Track, found.tracker_id, map(tuple, boxes), found.confidence), number / rate_hz
        )
    return LineTotals(line.entered, line.exited)


if __name__ == "__main__":
    for _ in stock_tracks(*map(Path, sys.argv[1:])):
        pass
