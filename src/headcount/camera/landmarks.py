"""Points on a seated person, followed by optical flow, with the face for scale."""

from pathlib import Path

import cv2
import numpy as np

from headcount.camera import faces
from headcount.camera.frame import at_most, grey_of, scaled
from headcount.camera.videos import read_video
from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError
from headcount.core.landmarks import PUPILS_M, Landmarks

FACE_SEARCH_PIXELS, FACE_EVERY_S = 480 * 360, 2.0
PUPILS_SHARE = 0.32
"""Of a face box's height."""
WORKING_FACE_PX = 48
BODY_FACES = np.array([[-2.5, -1.0], [2.5, 4.0]])
"""The corners of the space that a sitter moves in, in face heights from the face's centre."""
CELLS, CHANGED_GREY = 6, 4


def track_landmarks(path: Path, start_s: float, end_s: float) -> Landmarks:
    """Each point sums the movement of the fastest part of one cell of the body."""
    x, y, face_px = _usual_face(path, start_s, end_s)
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(1)
    (left, top), (right, bottom) = (np.array([x, y]) + face_px * BODY_FACES).clip(0).astype(int)
    times_s, steps, before = [], [], None
    for frame in read_video(path, start_s=start_s, end_s=end_s):
        grey = scaled(grey_of(frame.rgb[top:bottom, left:right]), WORKING_FACE_PX / face_px)
        if before is None or before.shape != grey.shape:
            before = grey
        flow = search.calc(before, grey, None)  # type: ignore[call-overload]
        # Flow is a guess on a bare surface, where nothing changes.
        flow *= (cv2.blur(cv2.absdiff(before, grey), (5, 5)) > CHANGED_GREY)[..., None]
        times_s.append(frame.time_s)
        steps.append(_fastest_in_cells(flow))
        before = grey
    points_m = np.cumsum(steps, axis=0) * PUPILS_M / (PUPILS_SHARE * WORKING_FACE_PX)
    return Landmarks(np.subtract(times_s, times_s[0]), points_m)


def _usual_face(path: Path, start_s: float, end_s: float) -> Floats:
    detect, found, frames = faces.METHOD.detect_function(faces.METHOD.default_model()), [], 0
    for frame in read_video(path, every_s=FACE_EVERY_S, start_s=start_s, end_s=end_s):
        seen = detect(small := at_most(frame.rgb, FACE_SEARCH_PIXELS))
        if seen.count:
            found.append(np.r_[seen.centres[0], seen.boxes[0, 3]] * frame.size[0] / small.shape[1])
        frames += 1
    if len(found) <= frames / 4:
        raise HeadcountError(
            f"{path} shows nobody: no face was found in most of it. Film one seated person "
            "from the front, with a camera that stands still."
        )
    return np.median(found, axis=0)


def _fastest_in_cells(flow: Floats) -> Floats:
    parts = cv2.resize(flow, (4 * CELLS, 4 * CELLS), interpolation=cv2.INTER_AREA)
    cells = parts.reshape(CELLS, 4, CELLS, 4, 2).swapaxes(1, 2).reshape(CELLS**2, 16, 2)
    return cells[np.arange(len(cells)), (cells**2).sum(axis=2).argmax(axis=1)]
