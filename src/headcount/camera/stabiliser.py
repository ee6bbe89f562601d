"""A fixed camera's frames, made fit to compare: of one size, held still and evenly lit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from headcount.camera.frame import Frame, grey_of, halved_towards
from headcount.camera.health import CheckedFrame, HealthCheck
from headcount.core.arrays import Bytes, Floats
from headcount.core.records import Box

# Smaller shifts and gains are left alone, since undoing them would only add noise.
LEAST_SHIFT_PX = 0.3
LEAST_GAIN = 0.03

# A camera that has moved by more than this share of its picture shows a new scene.
MOST_SHIFT_SHARE = 0.06

# Light is compared on a grid of this many cells, with its mean over about this long.
LIGHT_GRID = (24, 18)
USUAL_LIGHT_S = 20.0

# Halving is quick, so a frame is first halved as long as each cell stays this large.
LIGHT_CELL_PX = 3

# A step this large in the whole picture's log brightness is a light being switched.
SUDDEN_LOG_GAIN = 0.08

# If this share of the cells changes by this much more than any gain explains, the scene is another.
UNEXPLAINED_SHARE = 0.4
UNEXPLAINED_LOG_GAIN = 0.22

# Shaking is measured on the corners of a key frame, which is renewed this often.
KEY_FRAME_EVERY_S = 10.0
MOST_CORNERS = 60
FEWEST_CORNERS = 8

# A shift is believed if this share of the corners agree on it, to within this distance.
AGREEING_SHARE = 0.35
AGREEMENT_PX = 0.6

# A corner whose surroundings change by no more grey levels than this has not moved.
STILL_GREY = 2


@dataclass(frozen=True, eq=False)
class SteadyFrame:
    """A small copy of a frame, in which the scene keeps its place and light throughout a video.

    A `repeat` shows nothing new, `relit` follows a sudden change of light, and a `new_scene`
    cannot be compared with what came before.
    """

    rgb: Bytes
    grey: Bytes
    time_s: float
    frame_size: tuple[int, int]
    shift_px: Floats
    covered: bool = False
    repeat: bool = False
    relit: bool = False
    new_scene: bool = False

    @property
    def size(self) -> tuple[int, int]:
        return self.grey.shape[1], self.grey.shape[0]

    def to_frame(self, boxes: Floats) -> Floats:
        """Converts boxes from this copy's pixels to those of the full picture."""
        return (boxes + self._offset) * self._scale

    def from_frame(self, boxes: Floats) -> Floats:
        """Converts boxes from the full picture's pixels to those of this copy."""
        return boxes / self._scale - self._offset

    def reported_box(self, box: Floats | Box) -> Box:
        """Returns one box of this copy in the full picture's pixels, rounded for a result."""
        left, top, width, height = self.to_frame(np.asarray(box)).round(1).tolist()
        return left, top, width, height

    @cached_property
    def _offset(self) -> Floats:
        return np.array([*self.shift_px, 0, 0])

    @cached_property
    def _scale(self) -> Floats:
        return np.divide([*self.frame_size] * 2, [*self.size] * 2)


class Stabiliser:
    """Undoes one camera's shaking and changes of light."""

    def __init__(self) -> None:
        self._shake, self._light = ShakeMeter(), LightMeter()
        self._last: SteadyFrame | None = None

    def steady(self, checked: CheckedFrame) -> SteadyFrame:
        self._last = self._steadied(checked)
        return self._last

    def _steadied(self, checked: CheckedFrame) -> SteadyFrame:
        rgb, time_s, size = checked.small_rgb, checked.frame.time_s, checked.frame.size
        grey = grey_of(rgb) if checked.small_grey is None else checked.small_grey
        if checked.covered:
            return SteadyFrame(rgb, grey, time_s, size, np.zeros(2), covered=True)
        step_s = time_s - self._last.time_s if self._last else 0
        gain, relit, new_scene = self._light.measure(rgb, step_s)
        if np.abs(gain - 1).max() > LEAST_GAIN:
            grey = grey_of(rgb := np.asarray(cv2.transform(rgb, np.diag(gain)), np.uint8))
        shift_px = self._shake.shift_px(grey, time_s)
        if new_scene or np.abs(shift_px).max() > MOST_SHIFT_SHARE * max(grey.shape):
            self._shake, new_scene = ShakeMeter(), True
            shift_px = self._shake.shift_px(grey, time_s)
        if np.abs(shift_px).max() > LEAST_SHIFT_PX:
            grey = grey_of(rgb := self._shifted_back(rgb, shift_px))
        else:
            shift_px = np.zeros(2)
        states = {"repeat": checked.repeat, "relit": relit, "new_scene": new_scene}
        return SteadyFrame(rgb, grey, time_s, size, shift_px, **states)

    def _shifted_back(self, rgb: Bytes, shift_px: Floats) -> Bytes:
        # The rim that the shift uncovers keeps what was there before, so that it does not flicker.
        before = (self._last.rgb if self._last and not self._last.covered else rgb).copy()
        matrix, size = np.column_stack([np.eye(2), -shift_px]), (rgb.shape[1], rgb.shape[0])
        cv2.warpAffine(rgb, matrix, size, before, borderMode=cv2.BORDER_TRANSPARENT)
        return before


def stabilised(frames: Iterable[Frame]) -> Iterator[SteadyFrame]:
    """Yields each frame checked and steadied, for training and scoring outside a pipeline."""
    health, stabiliser = HealthCheck(allow_slides=False), Stabiliser()
    return (stabiliser.steady(health.check(frame)) for frame in frames)


class LightMeter:
    """Compares each frame with the recent past, which follows slow changes such as dusk."""

    def __init__(self) -> None:
        self._usual: Floats | None = None
        self._last = np.zeros(0)

    def measure(self, rgb: Bytes, step_s: float) -> tuple[Floats, bool, bool]:
        """Returns each channel's gain, whether the light jumped, and whether the scene did."""
        halved = halved_towards(rgb, [LIGHT_CELL_PX * cells for cells in LIGHT_GRID])
        cells = cv2.resize(halved, LIGHT_GRID, interpolation=cv2.INTER_AREA)
        logs = np.log(cells.reshape(-1, 3) + 4.0)
        if self._usual is None:
            self._usual = self._last = logs
        step, self._last = logs - self._last, logs
        whole_step = _channel_medians(step)
        another_scene = (np.abs(step - whole_step).mean(axis=1) > UNEXPLAINED_LOG_GAIN).mean()
        if another_scene > UNEXPLAINED_SHARE:
            self._usual = logs
            return np.ones(3), True, True
        gain = _channel_medians(self._usual - logs)
        self._usual = self._usual + min(step_s / USUAL_LIGHT_S, 1) * (logs - self._usual)
        return np.exp(gain), bool(np.abs(whole_step).max() > SUDDEN_LOG_GAIN), False


def _channel_medians(cells: Floats) -> Floats:
    # On so few values, sorting takes a quarter of the time of `np.median`.
    ordered = np.sort(np.ascontiguousarray(cells.T))
    return (ordered[:, (len(cells) - 1) // 2] + ordered[:, len(cells) // 2]) / 2


class ShakeMeter:
    """Measures the shift from a key frame, by the corners that agree on it."""

    def __init__(self) -> None:
        self._key: Bytes | None = None
        self._measured: Bytes | None = None
        self._key_s = 0.0
        self._corners = np.empty((0, 1, 2), np.float32)
        self._key_shift = self._shift = np.zeros(2)

    def shift_px(self, grey: Bytes, time_s: float) -> Floats:
        """Returns the (x, y) by which things lie off their places in the first frame."""
        if time_s - self._key_s <= KEY_FRAME_EVERY_S and self._is_still(grey):
            return self._shift
        self._measured, agreeing = grey, 0.0
        if self._key is not None and len(self._corners) >= FEWEST_CORNERS:
            moved, found, _ = cv2.calcOpticalFlowPyrLK(
                self._key, grey, self._corners, self._corners.copy(), winSize=(13, 13), maxLevel=2
            )
            shifts = (moved - self._corners)[found.ravel() == 1, 0]
            # People carry some corners off, each their own way. The scene's move as one.
            alike = np.abs(shifts[:, None] - shifts).max(axis=2, initial=0) < AGREEMENT_PX
            agreeing = alike.sum(axis=1).max(initial=0) / len(self._corners)
            if agreeing >= AGREEING_SHARE:
                usual = np.median(shifts[alike[alike.sum(axis=1).argmax()]], axis=0)
                self._shift = self._key_shift + usual
        if agreeing < AGREEING_SHARE or time_s - self._key_s > KEY_FRAME_EVERY_S:
            self._key, self._key_s, self._key_shift = grey, time_s, self._shift
            spacing_px = max(grey.shape) / 14
            corners = cv2.goodFeaturesToTrack(grey, MOST_CORNERS, 0.01, spacing_px)
            # Corners bunched on one walker, before a bare wall, would take the scene along.
            spread = corners is not None and np.ptp(corners[..., 0]) > grey.shape[1] / 3
            self._corners = np.asarray(corners, np.float32) if spread else self._corners[:0]
        return self._shift

    def _is_still(self, grey: Bytes) -> bool:
        """Tells whether most corners are unchanged, which is quicker than following them."""
        if self._measured is None or len(self._corners) < FEWEST_CORNERS:
            return False
        x, y = self._corners[:, 0].T.astype(int)
        change = cv2.blur(cv2.absdiff(grey, self._measured), (5, 5))[y, x]
        return bool((change <= STILL_GREY).mean() > 0.5)
