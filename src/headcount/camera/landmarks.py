"""Points on a seated person are followed by optical flow, with the face for scale."""

from pathlib import Path

import cv2
import numpy as np

from headcount.camera import faces
from headcount.camera.frame import at_most, grey_of, scaled
from headcount.camera.videos import read_video
from headcount.core.arrays import Floats
from headcount.core.errors import HeadcountError
from headcount.core.landmarks import PUPILS_M, Landmarks

# The face is searched for in a copy of at most this area, this often.
FACE_SEARCH_PIXELS = 480 * 360
FACE_EVERY_S = 2.0

# A video shows nobody unless more than this share of those frames have a face.
LEAST_FACE_SHARE = 0.25

# The distance between the pupils, as a share of a face box's height.
PUPILS_SHARE = 0.32

# Flow is measured at the scale at which the face is this tall.
WORKING_FACE_PX = 48

# The corners of the space that a sitter moves in, in face heights from the face's centre.
BODY_FACES = np.array([[-2.5, -1.0], [2.5, 4.0]])

# That space is cut into this many cells each way, and each cell into this many parts each way.
CELLS = 6
PARTS = 4

# Flow counts only where grey levels changed by more than this, over a square of this side.
CHANGED_GREY = 4
CHANGE_BLUR_PX = 5


def track_landmarks(path: Path, start_s: float, end_s: float) -> Landmarks:
    """Returns the path in metres of one point for each cell of the body, over a span of a video.

    Each point sums the movement of the fastest part of its cell.
    """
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
        # Flow is unreliable on a bare surface, where nothing changes.
        change = cv2.blur(cv2.absdiff(before, grey), (CHANGE_BLUR_PX, CHANGE_BLUR_PX))
        flow *= (change > CHANGED_GREY)[..., None]
        times_s.append(frame.time_s)
        steps.append(_fastest_in_cells(flow))
        before = grey
    points_m = np.cumsum(steps, axis=0) * PUPILS_M / (PUPILS_SHARE * WORKING_FACE_PX)
    return Landmarks(np.subtract(times_s, times_s[0]), points_m)


def _usual_face(path: Path, start_s: float, end_s: float) -> Floats:
    """Returns the median x, y and height of the best face, in pixels of the full picture."""
    detect, found, frames = faces.METHOD.detect_function(faces.METHOD.default_model()), [], 0
    for frame in read_video(path, every_s=FACE_EVERY_S, start_s=start_s, end_s=end_s):
        seen = detect(small := at_most(frame.rgb, FACE_SEARCH_PIXELS))
        if seen.count:
            found.append(np.r_[seen.centres[0], seen.boxes[0, 3]] * frame.size[0] / small.shape[1])
        frames += 1
    if len(found) <= LEAST_FACE_SHARE * frames:
        raise HeadcountError(
            f"{path} shows nobody: no face was found in most of it. Film one seated person "
            "from the front, with a camera that stands still."
        )
    return np.median(found, axis=0)


def _fastest_in_cells(flow: Floats) -> Floats:
    """Returns (CELLS², 2): the flow of the fastest part of each cell."""
    parts = cv2.resize(flow, (PARTS * CELLS, PARTS * CELLS), interpolation=cv2.INTER_AREA)
    cells = (
        parts.reshape(CELLS, PARTS, CELLS, PARTS, 2).swapaxes(1, 2).reshape(CELLS**2, PARTS**2, 2)
    )
    return cells[np.arange(len(cells)), (cells**2).sum(axis=2).argmax(axis=1)]
