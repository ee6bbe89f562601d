"""Whether a frame shows anything: checked once, for every method."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.frame import (
    ENOUGH_PIXELS,
    Frame,
    at_most,
    averaged_to,
    grey_of,
    halved_towards,
    scaled,
)
from headcount.core.arrays import Bytes

# Movement is measured on a copy of about this many pixels, with no side shorter than flow needs.
WORKING_PIXELS = 384 * 288
SMALLEST_SIDE_PX = 32

# Exposure is measured on a copy with this longer side, in which a sensor's noise averages out.
EXPOSURE_SIDE_PX = 160

# A picture whose highlights are below this grey level is brightened before detection.
DIM_GREY = 110

# Below this one it is dark, and people are missed even once it is brightened.
DARK_GREY = 56

# A covered lens spans fewer grey levels than this.
BLANK_GREYS = 5

# Two frames are the same if their grey levels differ by less than this on average.
SAME_GREY = 0.02

# Something has moved if this share of the pixels changed by this many grey levels.
MOVED_SHARE = 3e-4
MOVED_GREY = 25

# A camera is frozen once this share of its frames have been the same for a time. Compression can
# hide a sensor's noise, so a quiet scene gets longer than one that stops in mid-stride.
FROZEN_SHARE = 0.85
STOPPED_DEAD_S = 1.5
QUIET_S = 8.0

# A slide show changes once and then rests. Footage changes in this many frames in a row.
CHANGES_OF_FOOTAGE = 3


class Exposure(NamedTuple):
    """`white` is the grey level of a picture's highlights. A `blank` one has no contrast at all."""

    white: float
    blank: bool

    @property
    def dark(self) -> bool:
        return self.white < DARK_GREY


@dataclass(frozen=True, eq=False)
class CheckedFrame:
    """A frame with its health. `number` counts a source's frames from 0.

    `small_rgb` has one size throughout a video, and `small_grey` is its grey levels. A photo has
    none. A `repeat` shows nothing that the last frame did not.
    """

    frame: Frame
    number: int
    small_rgb: Bytes
    blank: bool = False
    frozen: bool = False
    repeat: bool = False
    small_grey: Bytes | None = None

    @property
    def covered(self) -> bool:
        """Whether the camera shows nothing of the present."""
        return self.blank or self.frozen

    @cached_property
    def rgb(self) -> Bytes:
        """The picture, with no more pixels than a counter can use."""
        return at_most(self.frame.rgb, ENOUGH_PIXELS)

    @cached_property
    def exposure(self) -> Exposure:
        if self.small_grey is None:
            return measure_exposure(self.frame.rgb)
        return measure_exposure(halved_towards(self.small_rgb, (EXPOSURE_SIDE_PX, 1)))

    def brightened_rgb(self, most_pixels: int | None = None) -> Bytes:
        """Returns `rgb`, or a copy of up to `most_pixels`, made lighter if it is dim."""
        rgb = at_most(self.frame.rgb, most_pixels) if most_pixels else self.rgb
        if self.exposure.white >= DIM_GREY:
            return rgb
        gain = DIM_GREY / max(self.exposure.white, BLANK_GREYS)
        return np.asarray(cv2.convertScaleAbs(rgb, alpha=gain), np.uint8)


class HealthCheck:
    """Checks one source's frames in turn.

    With `allow_slides`, a recording that has only ever shown still pictures is not frozen.
    """

    def __init__(self, *, allow_slides: bool) -> None:
        self._allow_slides, self._freeze = allow_slides, FreezeDetector()
        self._small_size: tuple[int, int] | None = None
        self._number = -1

    def check(self, frame: Frame) -> CheckedFrame:
        self._number += 1
        if frame.origin == "photo" and self._allow_slides:
            return checked_photo(frame)
        self._small_size = self._small_size or _working_size(frame)
        small_rgb = averaged_to(frame.rgb, self._small_size)
        repeat, frozen = self._freeze.update(grey := grey_of(small_rgb), frame.time_s)
        may_be_slides = frame.origin == "recording" and not self._freeze.has_seen_footage
        if frame.origin == "photo" or (self._allow_slides and may_be_slides):
            frozen = False
        blank = _is_blank(small_rgb)
        return CheckedFrame(frame, self._number, small_rgb, blank, frozen, repeat, grey)


def checked_photo(frame: Frame) -> CheckedFrame:
    """Returns the health of a picture that stands alone."""
    return CheckedFrame(frame, 0, frame.rgb, blank=_is_blank(frame.rgb))


def measure_exposure(rgb: Bytes) -> Exposure:
    """Returns how light a picture is, and whether it has any contrast."""
    step = max(min(rgb.shape[:2]) // (4 * EXPOSURE_SIDE_PX), 1)
    # OpenCV picks out the pixels many times as fast as NumPy's slicing.
    size = [max(side // step, 1) for side in rgb.shape[1::-1]]
    grey = grey_of(np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_NEAREST), np.uint8))
    small = scaled(grey, min(EXPOSURE_SIDE_PX / max(grey.shape), 1))
    at_or_below = np.cumsum(np.bincount(small.ravel()))
    darkest, white, brightest = at_or_below.searchsorted(
        small.size * np.array([0.001, 0.98, 0.999])
    )
    return Exposure(float(white), bool(brightest - darkest < BLANK_GREYS))


class FreezeDetector:
    """Tells a frozen camera from a quiet scene, by the noise that a live sensor always has."""

    def __init__(self) -> None:
        self._last: Bytes | None = None
        self._since_movement: deque[tuple[float, bool]] = deque()
        self._patience_s = QUIET_S
        self._changes_in_a_row = 0
        self.has_seen_footage = False

    def update(self, grey: Bytes, time_s: float) -> tuple[bool, bool]:
        """Returns whether this frame repeats the last, and whether the camera is frozen."""
        last, self._last = self._last, grey
        if last is None:
            return False, False
        change = cv2.absdiff(grey, last)
        moved = change > MOVED_GREY
        same = cv2.mean(change)[0] < SAME_GREY and not moved.any()
        self._changes_in_a_row = self._changes_in_a_row + 1 if moved.any() else 0
        self.has_seen_footage |= self._changes_in_a_row >= CHANGES_OF_FOOTAGE
        if np.count_nonzero(moved) > (least := MOVED_SHARE * moved.size):
            rim = min(grey.shape) // 6  # Someone who walks out of view also stops all movement.
            inside = np.count_nonzero(moved[rim : -rim or None, rim : -rim or None]) > least
            self._patience_s = STOPPED_DEAD_S if inside else QUIET_S
            self._since_movement.clear()
            return False, False
        return same, self._has_been_the_same(same, time_s)

    def _has_been_the_same(self, same: bool, time_s: float) -> bool:
        frames = self._since_movement
        frames.append((time_s, same))
        if time_s - frames[0][0] < self._patience_s:
            return False
        frozen = sum(same for _, same in frames) >= FROZEN_SHARE * len(frames)
        if not frozen:
            self._patience_s = QUIET_S
        while len(frames) > 1 and time_s - frames[1][0] >= self._patience_s:
            frames.popleft()
        return frozen


def _is_blank(rgb: Bytes) -> bool:
    # A sparse sample settles it for an ordinary picture: no averaged noise spreads this far.
    _, spreads = cv2.meanStdDev(cv2.blur(np.ascontiguousarray(rgb[::8, ::8]), (3, 3)))
    return bool(spreads.max() < 4 * BLANK_GREYS) and measure_exposure(rgb).blank


def _working_size(frame: Frame) -> tuple[int, int]:
    height, width, _ = at_most(frame.rgb, WORKING_PIXELS).shape
    return max(width, SMALLEST_SIDE_PX), max(height, SMALLEST_SIDE_PX)
