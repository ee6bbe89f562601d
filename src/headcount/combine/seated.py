"""`wifi-seated`, with the camera code that lets it take a prior from video."""

import math

from headcount.camera.kinds import picture_kind
from headcount.core.labels import Label
from headcount.core.landmarks import Landmarks, read_landmarks
from headcount.wifi.seated.method import SeatedMethod

# A landmark file's video is taken to be this shape, unless its row says otherwise.
USUAL_ASPECT = 16 / 9


def filmed(label: Label) -> Landmarks:
    """Returns the landmarks in a row's span of a video or a landmark file, with times from 0."""
    # Counting needs no video library, so only training loads it.
    from headcount.camera.landmarks import track_landmarks

    end_s = label.end_s or math.inf
    if picture_kind(label.path) == "video":
        return track_landmarks(label.path, label.start_s, end_s)
    landmarks = read_landmarks(label.path, aspect=label.aspect or USUAL_ASPECT)
    inside = (landmarks.time_s >= label.within(landmarks.time_s[-1]).start_s) & (
        landmarks.time_s <= end_s
    )
    return Landmarks(landmarks.time_s[inside] - label.start_s, landmarks.points_m[inside])


METHOD = SeatedMethod(filmed)
