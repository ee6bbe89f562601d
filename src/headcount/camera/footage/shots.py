from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from headcount.camera.footage.freeze import FreezeMeter
from headcount.camera.footage.light import LightMeter
from headcount.camera.footage.shake import ShakeMeter
from headcount.camera.frame import Frame, at_most, grey_of
from headcount.camera.view import is_blank
from headcount.core.arrays import Bytes, Floats

WORKING_PIXELS = 384 * 288
SMALLEST_SIDE_PX = 32
LEAST_SHIFT_PX, MOST_SHIFT_SHARE = 0.3, 0.06
LEAST_GAIN = 0.03


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame as the analysis sees it. Its pixels keep their places throughout a video.

    `repeat` shows nothing new, `relit` follows a sudden change of light, and `new_scene` cannot be
    compared with what came before.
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
        """From this shot's pixels to those of the full picture."""
        return (boxes + np.append(self.shift_px, [0, 0])) * self._scale

    def from_frame(self, boxes: Floats) -> Floats:
        return boxes / self._scale - np.append(self.shift_px, [0, 0])

    @cached_property
    def _scale(self) -> Floats:
        return np.tile(np.divide(self.frame_size, self.size), 2)


def shots_of(frames: Iterable[Frame]) -> Iterator[Shot]:
    shake, light, freeze = ShakeMeter(), LightMeter(), FreezeMeter()
    last: Shot | None = None
    for frame in frames:
        size = last.size if last else _working_size(frame)
        rgb = np.asarray(cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
        grey, step_s = grey_of(rgb), frame.time_s - last.time_s if last else 0
        repeat, frozen = freeze.measure(grey, frame.time_s)
        if frozen or is_blank(rgb):
            yield (last := Shot(rgb, grey, frame.time_s, frame.size, np.zeros(2), covered=True))
            continue
        gain, relit, new_scene = light.measure(rgb, step_s)
        if np.abs(gain - 1).max() > LEAST_GAIN:
            grey = grey_of(rgb := np.asarray(cv2.transform(rgb, np.diag(gain)), np.uint8))
        shift_px = shake.shift_px(grey, frame.time_s)
        if new_scene or np.abs(shift_px).max() > MOST_SHIFT_SHARE * max(size):
            shake, new_scene = ShakeMeter(), True
            shift_px = shake.shift_px(grey, frame.time_s)
        if np.abs(shift_px).max() > LEAST_SHIFT_PX:
            grey = grey_of(rgb := _shifted_back(rgb, shift_px, last))
        else:
            shift_px = np.zeros(2)
        states = {"repeat": repeat, "relit": relit, "new_scene": new_scene}
        yield (last := Shot(rgb, grey, frame.time_s, frame.size, shift_px, **states))


def _working_size(frame: Frame) -> tuple[int, int]:
    height, width, _ = at_most(frame.rgb, WORKING_PIXELS).shape
    return max(width, SMALLEST_SIDE_PX), max(height, SMALLEST_SIDE_PX)


def _shifted_back(rgb: Bytes, shift_px: Floats, last: Shot | None) -> Bytes:
    """The rim that the shift uncovers keeps what was there before, so it does not flicker."""
    matrix = np.column_stack([np.eye(2), -shift_px])
    before = (last.rgb if last and not last.covered else rgb).copy()
    size = rgb.shape[1], rgb.shape[0]
    cv2.warpAffine(rgb, matrix, size, before, borderMode=cv2.BORDER_TRANSPARENT)
    return before
