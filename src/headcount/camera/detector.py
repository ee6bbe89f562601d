"""What a detector must offer, and the detectors that wrap a plain function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import cv2
import numpy as np

from headcount.camera.frame import MOST_PHOTO_PIXELS
from headcount.camera.health import CheckedFrame
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Booleans, Bytes, Floats, Integers
from headcount.core.boxes import areas, covered_shares, overlaps
from headcount.core.errors import UsageError
from headcount.core.results import NOBODY, Detections

DetectFunction: TypeAlias = Callable[[Bytes], Detections]
"""From an RGB array to the people in it, in that array's pixels."""

_Picture = TypeVar("_Picture", Booleans, Bytes)

# A frame that repeats the last is skipped, until so long has passed that its stillness is news.
REPEAT_IS_NEWS_S = 0.2

# A network runs at most this often, in which time a walker moves a quarter of their width.
BUSY_EVERY_S = 0.09

# It runs this often if fewer than so many pixels of the small copy changed by so many grey levels.
IDLE_EVERY_S = 1.0
LEAST_CHANGED_PIXELS = 20
CHANGED_GREY = 15

# Someone who only fidgets is still where they were. So changes within this share of their box's
# size around it count only once they cover this share of the box.
FIDGET_REACH = 0.1
FIDGET_SHARE = 0.1

# People are easy to follow while no others cover the first share of their boxes, and their boxes
# lose less than this much IoU a second. A look is then put off for this long, unless so many pixels
# change beyond this share of their boxes' sizes.
EASY_COVERED_SHARE = 0.2
EASY_IOU_PER_S = 3.0
EASY_WAIT_S = 0.14
NEWCOMER_PIXELS = 200
WALKING_REACH = 0.3


class Detector(ABC):
    """Finds people in one camera's frames, for a tracker. It may remember earlier frames."""

    warm_up_s: float = 0
    """How much of a video's start it must be shown by `prime`, before its first detection.

    `detect` then gets only small copies of those frames.
    """
    shortest_step_s: float = 0
    """It is offered no frame that comes sooner than this after the last that it was offered."""
    needs_light: bool = False
    """Whether it is known to miss people in a dark picture."""
    works_when_covered: bool = False
    """Whether its detections hold even where the picture shows nothing."""
    new_track_score: float = 0.35
    """A detection must score this much to start a track, unless it says how many people it has."""
    longest_rest_s: float = math.inf
    """For how long what it found may keep to one spot, and still be taken for a person."""
    out_of_sight_s: float = 0.5
    """For how long its boxes can be carried on behind other people."""
    suspects: Detections = NOBODY
    """The boxes of its last look among which it may have missed people, if it can tell."""
    body_heights: float = 1.0
    """How many times as tall as one of its boxes a whole person is."""

    def prime(self, first_frames: Sequence[SteadyFrame]) -> None:  # noqa: B027  (most need none)
        """Takes the frames of the first `warm_up_s`, which `detect` is then given again."""

    def is_due(self, steady: SteadyFrame, since_last_s: float) -> bool:
        """Tells whether this frame is worth a detection. Tracks are carried over the others."""
        return not steady.covered and (not steady.repeat or since_last_s >= REPEAT_IS_NEWS_S)

    @abstractmethod
    def detect(self, checked: CheckedFrame, steady: SteadyFrame, expected: Floats) -> Detections:
        """Returns the people in a frame, given the boxes where the tracker expects some.

        All boxes are in pixels of the full picture.
        """


class PictureDetector(Detector):
    """A network or a counting method's detector, which sees each picture alone.

    It is run about ten times a second while anything moves, less often while only people who
    are easy to follow do, and seldom while nothing does.
    """

    shortest_step_s = BUSY_EVERY_S
    needs_light = True

    def __init__(self, function: DetectFunction, *, body_heights: float = 1.0) -> None:
        self._function, self.body_heights = for_frames(function), body_heights
        self._last_grey: Bytes | None = None
        self._last_boxes: Floats = np.empty((0, 4))
        self._last_s, self._are_easy = -math.inf, False

    def is_due(self, steady: SteadyFrame, since_last_s: float) -> bool:
        if steady.covered:
            return False
        if since_last_s >= IDLE_EVERY_S:
            return True
        changed = self._changed(steady)
        if not (marked_shares(changed, self._last_boxes) > FIDGET_SHARE).any():
            return _marked_beyond(changed, self._last_boxes, FIDGET_REACH) >= LEAST_CHANGED_PIXELS
        if self._are_easy and since_last_s <= EASY_WAIT_S:
            return _marked_beyond(changed, self._last_boxes, WALKING_REACH) >= NEWCOMER_PIXELS
        return True

    def detect(self, checked: CheckedFrame, steady: SteadyFrame, expected: Floats) -> Detections:
        found = detect_in(checked, self._function)
        boxes = steady.from_frame(found.boxes[: found.count])
        # After a rest, any move would seem slow. And a newcomer needs every look to be confirmed.
        step_s = min(steady.time_s - self._last_s, 2 * EASY_WAIT_S)
        are_tracked = len(expected) >= len(boxes)
        self._are_easy = are_tracked and _are_easy_to_follow(self._last_boxes, boxes, step_s)
        self._last_grey, self._last_boxes, self._last_s = steady.grey, boxes, steady.time_s
        return found

    def _changed(self, steady: SteadyFrame) -> Booleans:
        """Marks the pixels that differ from those of the last detection."""
        if self._last_grey is None:
            return np.zeros(steady.grey.shape, bool)
        return cv2.absdiff(steady.grey, self._last_grey) > CHANGED_GREY


class FunctionDetector(Detector):
    """A user's own function, which is given every frame just as it came."""

    def __init__(self, function: DetectFunction) -> None:
        self._function = function

    def is_due(self, steady: SteadyFrame, since_last_s: float) -> bool:
        return True

    def detect(self, checked: CheckedFrame, steady: SteadyFrame, expected: Floats) -> Detections:
        found = self._function(checked.frame.rgb)
        if not isinstance(found, Detections):
            raise UsageError(
                f"A detector must return headcount.Detections(boxes, scores), "
                f"not a {type(found).__name__}."
            )
        return found


class PhotoDetector(ABC):
    """A `DetectFunction` that can take more time over a photo than over a video's frame."""

    @abstractmethod
    def __call__(self, rgb: Bytes) -> Detections:
        """Returns the people in a frame."""

    @abstractmethod
    def in_photo(self, rgb: Bytes) -> Detections:
        """Returns the people in a photo of up to `MOST_PHOTO_PIXELS`."""

    @abstractmethod
    def for_one_camera(self) -> DetectFunction:
        """Returns a function for one camera's frames in turn, which may remember the last."""


def for_frames(function: DetectFunction) -> DetectFunction:
    """Returns what is to detect in one camera's frames."""
    return function.for_one_camera() if isinstance(function, PhotoDetector) else function


def detect_in(checked: CheckedFrame, function: DetectFunction) -> Detections:
    """Detects in a bounded, brightened copy, and returns boxes in pixels of the full picture."""
    if isinstance(function, PhotoDetector) and checked.frame.origin == "photo":
        found = function.in_photo(rgb := checked.brightened_rgb(MOST_PHOTO_PIXELS))
    else:
        found = function(rgb := checked.brightened_rgb())
    to_full = np.tile(np.divide(checked.frame.size, rgb.shape[1::-1]), 2)
    return replace(found, boxes=found.boxes * to_full)


def _are_easy_to_follow(before: Floats, now: Floats, step_s: float) -> bool:
    """Tells whether two looks show as many people, who keep apart and move slowly."""
    if len(before) != len(now) or not areas(now).all():
        return False
    are_slow = 1 - overlaps(now, before).max(axis=1, initial=0) < EASY_IOU_PER_S * step_s
    return bool((are_slow & (covered_shares(now, now) - 1 < EASY_COVERED_SHARE)).all())


def _marked_beyond(marks: Booleans, boxes: Floats, reach: float) -> int:
    """Returns how many marks lie more than this share of each box's size outside it."""
    beyond, margins = marks.copy(), reach * boxes[:, 2:]
    for part in parts_in(beyond, boxes + np.hstack([-margins, 2 * margins])):
        part[:] = False
    return int(np.count_nonzero(beyond))


def marked_shares(marks: Booleans, boxes: Floats) -> Floats:
    """Returns the share of each box's pixels that are marked."""
    if len(boxes) == 0:
        return np.empty(0)
    totals = cv2.integral(marks.view(np.uint8))
    left, top, right, bottom = np.minimum(_pixel_corners(boxes), marks.shape[::-1] * 2).T
    marked = totals[bottom, right] - totals[top, right] - totals[bottom, left] + totals[top, left]
    return marked / np.maximum((right - left) * (bottom - top), 1)


def parts_in(picture: _Picture, boxes: Floats) -> Iterator[_Picture]:
    """Yields a view of what each box holds."""
    for left, top, right, bottom in _pixel_corners(boxes).tolist():
        yield picture[top:bottom, left:right]


def _pixel_corners(boxes: Floats) -> Integers:
    """Returns each box's first column and row, and those just past its last."""
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).clip(0).round().astype(int)
    return np.add(corners, (0, 0, 1, 1))
