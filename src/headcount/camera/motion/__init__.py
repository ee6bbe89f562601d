"""`motion`, the paper's detector: people are the silhouettes that differ from the background."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from headcount.camera.detector import Detector
from headcount.camera.health import CheckedFrame
from headcount.camera.motion.foreground import FIRST_BACKGROUND_S, Foreground, first_background
from headcount.camera.motion.heights import Heights
from headcount.camera.motion.humans import HumanCheck
from headcount.camera.motion.silhouettes import Silhouette, is_ghost, silhouettes
from headcount.camera.motion.splitting import ASPECT, split
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Floats
from headcount.core.boxes import intersections
from headcount.core.model import Model
from headcount.core.results import Detections

LONE_ASPECTS = (0.22, 0.55)
LONE_HEIGHTS = (0.82, 1.18)
LARGE_SHARE = 0.4
SCRAP_SHARE = 0.5
"""Where people fill the picture, anything this much smaller is a shadow or a thing."""


class Steps(NamedTuple):
    """Each can be left out, to measure what it adds."""

    remove_shadows: bool = True
    check_humans: bool = True
    split: bool = True


class MotionDetector(Detector):
    warm_up_s = FIRST_BACKGROUND_S
    needs_full_frames = False

    def __init__(self, steps: Steps | None = None) -> None:
        self._steps = steps or Steps()
        self._heights, self._humans = Heights(), HumanCheck()
        self._close_px = 0.0
        self.prime([])

    def prime(self, first_frames: Sequence[SteadyFrame]) -> None:
        background = first_background(first_frames)
        self._foreground = Foreground(background, remove_shadows=self._steps.remove_shadows)

    def detect(self, checked: CheckedFrame, steady: SteadyFrame, expected: Floats) -> Detections:
        expected = steady.from_frame(expected)
        if steady.new_scene:
            self._heights, self._close_px = Heights(), 0.0
        mask = self._foreground.mask(steady, expected)
        found: list[tuple[Floats, float]] = []
        for silhouette in silhouettes(mask, person_px=self._heights.typical_px or len(mask) / 6):
            if not is_ghost(silhouette, steady.rgb, self._foreground.background):
                found += self._people_in(silhouette, expected, len(mask))
        boxes = np.reshape([box for box, _ in found], (-1, 4))
        return Detections(steady.to_frame(boxes), np.array([score for _, score in found]))

    def _people_in(
        self, silhouette: Silhouette, expected: Floats, rows: int
    ) -> list[tuple[Floats, float]]:
        _, top, width, height = box = silhouette.box
        upright = LONE_ASPECTS[0] < width / height < LONE_ASPECTS[1]
        if upright and not silhouette.cut and silhouette.mask.mean() > 0.35:
            self._heights.add(top + height, height)
        person_px = self._heights.standing_at(top + height) if self._heights.known else None
        if person_px is None and height < SCRAP_SHARE * self._close_px:
            return []
        human = 1.0
        if self._steps.check_humans:
            human = self._humans.membership(silhouette, None if silhouette.cut else person_px)
        followed = intersections(box[None], expected).sum() > 0.5 * width * height
        if human < 0.5 and not followed:
            return []
        # Close to the camera, a body that the picture cuts off fits no model of a whole one.
        close = silhouette.cut and max(height, person_px or 0) > LARGE_SHARE * rows
        # A crowd that has merged is as tall, but wide.
        if followed and human >= 0.5 and height > max(LARGE_SHARE * rows, 1.5 * width):
            self._close_px += 0.1 * (height - self._close_px)
        if person_px is None or close or not self._steps.split:
            return [(box, human)]
        if upright and LONE_HEIGHTS[0] < height / person_px < LONE_HEIGHTS[1]:
            wide = (width + ASPECT * height) / 2
            return [(box + np.array([(width - wide) / 2, 0, wide - width, 0]), 1.0)]
        bodies = split(silhouette, self._heights, expected)
        return [(body.box, min(0.3 + body.fit, 1.0)) for body in bodies]


def new_detector(model: Model | None) -> MotionDetector:
    """Returns the detector for `--detector motion`, which needs no model."""
    return MotionDetector()
