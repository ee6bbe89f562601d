"""Running a network in ONNX Runtime, and what detectors do with its boxes."""

import hashlib
import os
import threading
from io import BytesIO
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import cv2
import numpy as np

from headcount.core.arrays import Bytes, Floats, Integers
from headcount.core.boxes import areas, intersections

# Nothing leaves the machine. The runtime reads this as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

# The grey that detectors are trained to see beyond a picture's edge.
PADDING_GREY = 114

# Of two boxes that overlap by more than this IoU, the weaker is the same person again.
SAME_PERSON_IOU = 0.5

# Where this much of one box lies inside another, the weaker is a part of a person, a group or a
# hidden neighbour. Its score is multiplied by this, so that it seldom starts a track.
INSIDE_SHARE = 0.85
INSIDE_PENALTY = 0.6

# Only this many of the best boxes are compared, which bounds the time that any picture takes.
MOST_CANDIDATES = 1000

_SESSIONS = WeakValueDictionary[tuple[bytes, Path | None], Any]()
_OPENING = threading.Lock()


def open_session(network: bytes | Path) -> Any:
    """Returns a CPU session of an ONNX graph. Raises ValueError if the runtime refuses it.

    All who use one graph share its session, which can hold over 100 MB of working memory.
    """
    with network.open("rb") if isinstance(network, Path) else BytesIO(network) as file:
        digest = hashlib.file_digest(file, "sha256").digest()
    # A graph's file may keep its weights in others beside it.
    key = digest, network.resolve().parent if isinstance(network, Path) else None
    with _OPENING:
        return _SESSIONS.get(key) or _SESSIONS.setdefault(key, _new_session(network))


def _new_session(network: bytes | Path) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    # It would keep a plan and a buffer for every shape of picture that it has seen.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
    except Exception as error:  # The runtime's errors share no narrower class.
        raise ValueError("its network does not load") from error


def padded_batch(rgb: Bytes, width: int, height: int) -> Floats:
    """Returns a picture at the top left of a grey batch of shape (1, 3, height, width)."""
    batch, (rows, columns, _) = np.empty((1, 3, height, width), np.float32), rgb.shape
    batch[..., rows:, :] = batch[..., columns:] = PADDING_GREY
    # OpenCV parts the channels several times as fast as a transposed copy does.
    for plane, channel in zip(batch[0], cv2.split(rgb), strict=True):
        plane[:rows, :columns] = channel
    return batch


def boxes_within(corners: Floats, size: tuple[int, ...]) -> Floats:
    """Returns left, top, right and bottom as boxes, cut off at a picture's (width, height)."""
    starts, ends = np.hsplit(np.clip(corners, 0, np.tile(size, 2)).astype(float), 2)
    return np.hstack([starts, np.maximum(ends - starts, 0)])


def suppress(boxes: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Returns one box for each person with its score, the best first (non-maximum suppression)."""
    best = np.argsort(-scores, kind="stable")[:MOST_CANDIDATES]
    best = best[areas(boxes[best]) > 0]
    kept: Integers = np.asarray(
        cv2.dnn.NMSBoxes(boxes[best].tolist(), scores[best].tolist(), 0, SAME_PERSON_IOU), int
    )
    boxes, scores = boxes[best[kept]], scores[best[kept]]
    smaller = np.minimum(areas(boxes), areas(boxes)[:, None])
    inside = np.tril(intersections(boxes, boxes) > INSIDE_SHARE * smaller, k=-1)
    scores = np.where(inside.any(axis=1), INSIDE_PENALTY * scores, scores)
    order = np.argsort(-scores, kind="stable")
    return boxes[order], scores[order].astype(float)
