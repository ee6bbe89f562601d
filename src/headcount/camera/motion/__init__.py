"""`motion`, the paper's detector: people are the silhouettes that differ from the background."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from headcount.camera.detector import Detector
from headcount.camera.health import CheckedFrame
from headcount.camera.motion.foreground import FIRST_BACKGROUND_S, Foreground, first_background
from headcount.camera.motion.silhouettes import HumanCheck, Silhouette, is_ghost, silhouettes
from headcount.camera.motion.splitting import ASPECT, Heights, split
from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Floats
from headcount.core.boxes import intersections
from headcount.core.model import Model
from headcount.core.results import Detections

# A silhouette may be one upright person if its width over its height is in this range.
LONE_ASPECTS = (0.22, 0.55)

# Its height is learnt from only if it fills more than this share of its box.
LEAST_LONE_FILL = 0.35

# It is not split if its height is in this range, as shares of a person's at its row.
LONE_HEIGHTS = (0.82, 1.18)

# Until heights are learnt, the picture is taken to be this many people tall.
PEOPLE_PER_HEIGHT = 6

# A silhouette with less membership of the human clusters is dropped, unless it is tracked.
LEAST_HUMAN = 0.5

# It is tracked if the tracker's boxes cover more than this share of its own.
TRACKED_SHARE = 0.5

# A person who is taller than this share of the picture is close to the camera.
LARGE_SHARE = 0.4

# The running mean height of such people takes in, at this rate, those who are this many times as
# tall as wide.
LEAST_CLOSE_TALLNESS = 1.5
CLOSE_RATE = 0.1

# Where people fill the picture, anything this much smaller is a shadow or a thing.
SCRAP_SHARE = 0.5

# A body split from a silhouette scores its fit plus this, up to 1.
BODY_SCORE_OFFSET = 0.3


class Steps(NamedTuple):
    """Chooses the detector's optional steps. Each can be left out, to measure what it adds."""

    remove_shadows: bool = True
    check_humans: bool = True
    split: bool = True


class MotionDetector(Detector):
    """Finds people who move before a fixed camera, and learns the scene as it goes."""

    warm_up_s = FIRST_BACKGROUND_S
    # A silhouette that is less surely a person than this only carries a track on.
    new_track_score = 0.6
    # What keeps to one spot for longer may be a suitcase, and is let fade into the background.
    longest_rest_s = 600.0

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
        person_px = self._heights.typical_px or len(mask) / PEOPLE_PER_HEIGHT
        for silhouette in silhouettes(mask, person_px=person_px):
            if not is_ghost(silhouette, steady.rgb, self._foreground.background):
                found += self._people_in(silhouette, expected, len(mask))
        boxes = np.reshape([box for box, _ in found], (-1, 4))
        return Detections(steady.to_frame(boxes), np.array([score for _, score in found]))

    def _people_in(
        self, silhouette: Silhouette, expected: Floats, rows: int
    ) -> list[tuple[Floats, float]]:
        """Returns the box and the score of each person in a silhouette, in working pixels.

        `expected` has the tracker's boxes, and `rows` is the working picture's height.
        """
        _, top, width, height = (box := silhouette.box).tolist()
        upright = LONE_ASPECTS[0] < width / height < LONE_ASPECTS[1]
        if upright and not silhouette.cut and silhouette.fill > LEAST_LONE_FILL:
            self._heights.add(top + height, height)
        person_px = self._heights.standing_at(top + height) if self._heights.known else None
        if person_px is None and height < SCRAP_SHARE * self._close_px:
            return []
        human = 1.0
        if self._steps.check_humans:
            human = self._humans.membership(silhouette, None if silhouette.cut else person_px)
        if human < LEAST_HUMAN and not _is_tracked(box, expected):
            return []
        # Close to the camera, a body that the picture cuts off fits no model of a whole one.
        close = silhouette.cut and max(height, person_px or 0) > LARGE_SHARE * rows
        # A crowd that has merged is as tall, but wide.
        tall = height > max(LARGE_SHARE * rows, LEAST_CLOSE_TALLNESS * width)
        if human >= LEAST_HUMAN and tall and _is_tracked(box, expected):
            self._close_px += CLOSE_RATE * (height - self._close_px)
        if person_px is None or close or not self._steps.split:
            return [(box, human)]
        if upright and LONE_HEIGHTS[0] < height / person_px < LONE_HEIGHTS[1]:
            wide = (width + ASPECT * height) / 2
            return [(box + np.array([(width - wide) / 2, 0, wide - width, 0]), 1.0)]
        bodies = split(silhouette, self._heights, expected)
        return [(body.box, min(BODY_SCORE_OFFSET + body.fit, 1.0)) for body in bodies]


def _is_tracked(box: Floats, expected: Floats) -> bool:
    return bool(intersections(box[None], expected).sum() > TRACKED_SHARE * box[2] * box[3])


def new_detector(model: Model | None) -> MotionDetector:
    """Returns the detector for `--detector motion`, which needs no model."""
    return MotionDetector()
