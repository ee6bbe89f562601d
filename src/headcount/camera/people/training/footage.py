"""Labels for a fixed camera's footage, made by a teacher, by movement and by tracks.

The teacher is the network itself, shown each frame at several sizes and angles. Its boxes become
labels only along tracks that walk somewhere, and tracks fill in the frames that it missed. The
empty scene becomes a picture of nobody. Whatever is left in doubt is ignored in training.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.frame import Frame, grey_of, scaled
from headcount.camera.frames import frames_of
from headcount.camera.networks import suppress
from headcount.camera.people.detector import PeopleNetwork, working_scale
from headcount.camera.people.fixed_camera import FixedCameraDetector
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.tracking.pipeline import TrackingPipeline
from headcount.core.arrays import Bytes, Floats
from headcount.core.boxes import areas, intersections, overlaps
from headcount.core.labels import Label
from headcount.core.records import Box
from headcount.core.results import Detections

# Each view of the teacher is a scale, and a number of quarter turns.
VIEWS = ((1.0, 0), (1.5, 0), (1.0, 2), (1.2, 1), (1.2, 3))

# A box's score is the mean over the views that score it best. Seen from above, someone is upright
# in only a few.
BEST_VIEWS = 2

# Footage is tracked at the rate at which `watch` detects.
FRAME_EVERY_S = 0.1

# One frame in this many is kept to train on, since its neighbours are nearly the same.
KEPT_EVERY = 2

# A track is a person's if it lasts this long, and gets this many of its sizes from its start.
LEAST_TRACK_S = 0.8
LEAST_WALK_SIZES = 0.7

# The empty scene is the median of this many frames. Pixels that differ from it by this many grey
# levels are foreground, and a patch of it with this share of the picture may be someone.
BACKGROUND_FRAMES = 25
FOREGROUND_GREY = 30
LEAST_PATCH_SHARE = 0.002

# A patch that lies this much within labelled boxes is explained by them.
EXPLAINED_SHARE = 0.6

# One picture of the empty scene is added for this many frames.
EMPTY_EVERY = 10


class _Seen(NamedTuple):
    time_s: float
    rgb: Bytes
    boxes: dict[int, Box]


def labelled_frames(video: Label, network: PeopleNetwork, most_s: float) -> list[BoxedPhoto]:
    """Returns frames from the first `most_s` of a span, with model-labelled boxes, in order."""
    detector = FixedCameraDetector(lambda rgb, _: _taught(network, rgb), network.threshold)
    seen = [
        _Seen(result.sample.time_s, result.sample.rgb, {t.id: t.box for t in result.tracks})
        for result in TrackingPipeline(detector).run(_small_frames(video, most_s))
        if result.count is not None
    ]
    walkers, kept = _walkers(seen), seen[::KEPT_EVERY]
    if not walkers:
        return []
    sample = seen[:: len(seen) // BACKGROUND_FRAMES + 1]
    background = np.median([each.rgb for each in sample], axis=0).astype(np.uint8)
    # Someone who stood still throughout is part of the median, and must not be taught away.
    standing = network(background)
    in_background = standing.boxes[: standing.count]
    photos = []
    for number, (time_s, rgb, boxes) in enumerate(kept):
        people = np.reshape([box for i, box in boxes.items() if i in walkers], (-1, 4))
        others = np.reshape([box for i, box in boxes.items() if i not in walkers], (-1, 4))
        doubtful = np.vstack([others, in_background, _unexplained(rgb, background, people)])
        if len(people):
            photos.append(_photo(rgb, people, doubtful, f"{video.path} {time_s}"))
        if number % EMPTY_EVERY == 0:
            photos.append(_photo(background, people[:0], in_background, f"{video.path} {time_s}"))
    return photos


def _small_frames(video: Label, most_s: float) -> Iterator[Frame]:
    end_s = min(video.end_s or math.inf, video.start_s + most_s)
    size = None
    for frame in frames_of(video.source, every_s=FRAME_EVERY_S, start_s=video.start_s, end_s=end_s):
        size = size or scaled(frame.rgb, min(1.2 * working_scale(frame.rgb), 1)).shape[1::-1]
        rgb = np.asarray(cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
        yield replace(frame, rgb=rgb, size=(size[0], size[1]))


def _taught(network: PeopleNetwork, rgb: Bytes) -> Detections:
    views = [_view(network, rgb, scale, turns) for scale, turns in VIEWS]
    boxes, _ = suppress(np.vstack([b for b, _ in views]), np.concatenate([s for _, s in views]))
    by_view = [
        ((overlaps(boxes, others) > 0.5) * scores).max(axis=1, initial=0)
        for others, scores in views
    ]
    boxes, scores = suppress(boxes, np.sort(by_view, axis=0)[-BEST_VIEWS:].mean(axis=0))
    return Detections(boxes, scores, people=int((scores > network.threshold).sum()))


def _view(network: PeopleNetwork, rgb: Bytes, scale: float, turns: int) -> tuple[Floats, Floats]:
    """Returns the boxes and scores of a turned and scaled copy, in the pixels of `rgb`."""
    turned = np.ascontiguousarray(np.rot90(rgb, turns))
    boxes, scores = suppress(*network.candidates(turned, scale * working_scale(rgb)))
    height, width = turned.shape[:2]
    for _ in range(turns):
        left, top, wide, tall = boxes.T
        boxes, height, width = (
            np.column_stack([height - top - tall, left, tall, wide]),
            width,
            height,
        )
    return boxes, scores


def _walkers(seen: list[_Seen]) -> set[int]:
    paths = defaultdict(list)
    for time_s, _, boxes in seen:
        for identity, box in boxes.items():
            paths[identity].append([time_s, *box])
    walkers = set()
    for identity, rows in paths.items():
        path = np.array(rows)
        # Both corners must move, or a box that only grows and shrinks would seem to walk.
        ways = [np.ptp(corner, axis=0) for corner in (path[:, 1:3], path[:, 1:3] + path[:, 3:])]
        sizes = np.min(ways, axis=0) / np.median(path[:, 3:], axis=0)
        if np.ptp(path[:, 0]) >= LEAST_TRACK_S and sizes.max() >= LEAST_WALK_SIZES:
            walkers.add(identity)
    return walkers


def _unexplained(rgb: Bytes, background: Bytes, people: Floats) -> Floats:
    """Returns the boxes of patches of foreground that no labelled person accounts for."""
    differs = (cv2.absdiff(grey_of(rgb), grey_of(background)) > FOREGROUND_GREY).view(np.uint8)
    solid = cv2.morphologyEx(differs, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    patches = cv2.connectedComponentsWithStats(solid)[2][1:].astype(float)
    boxes = patches[patches[:, 4] > LEAST_PATCH_SHARE * solid.size, :4]
    return boxes[intersections(boxes, people).sum(axis=1) < EXPLAINED_SHARE * areas(boxes)]


def _photo(rgb: Bytes, people: Floats, doubtful: Floats, group: str) -> BoxedPhoto:
    boxes = np.vstack([people, doubtful])
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) / np.tile(rgb.shape[1::-1], 2)
    difficult = np.arange(len(boxes)) >= len(people)
    return BoxedPhoto(lambda: rgb, corners.clip(0, 1), difficult, "footage", group)
