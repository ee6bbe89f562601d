"""Drawn figures on a textured ground, whose true places are known."""

import cv2
import numpy as np

from headcount.camera.frame import Frame

SIZE, RATE_HZ, TALL_PX = (320, 240), 10, 60
RED, BLUE = (190, 30, 30), (20, 40, 170)
GROUND = cv2.GaussianBlur(
    np.random.default_rng(0).integers(60, 250, (240, 320, 1), np.uint8).repeat(3, 2), (0, 0), 1.5
)


def figure(rgb, x, foot, colour):
    x, top = round(x), foot - TALL_PX
    cv2.circle(rgb, (x, top + 5), 5, (50, 30, 20), -1)
    cv2.rectangle(rgb, (x - 9, top + 10), (x + 9, top + 36), colour, -1)
    for row in range(top + 13, top + 36, 6):
        cv2.line(rgb, (x - 9, row), (x + 3, row), (10, 10, 10), 2)
    for leg in (-5, 5):
        cv2.line(rgb, (x + leg // 2, top + 36), (x + leg, foot - 2), (30, 30, 40), 6)


def pictures(seconds, *people):
    """Each person is (x at a time, the row of the feet, a colour)."""
    rng = np.random.default_rng(1)
    for step in range(round(seconds * RATE_HZ)):
        rgb = GROUND.copy()
        for x_at, foot, colour in people:
            figure(rgb, x_at(step / RATE_HZ), foot, colour)
        yield cv2.add(rgb, rng.integers(0, 5, rgb.shape, np.uint8))


def frames(rgbs):
    return (Frame(rgb, rgb.shape[1::-1], step / RATE_HZ) for step, rgb in enumerate(rgbs))


def pacing(speed_px_per_s, *, runs_from_s=np.inf):
    """To and fro, and four times as fast from `runs_from_s`."""

    def x_at(time_s):
        way_px = speed_px_per_s * (time_s + 3 * max(time_s - runs_from_s, 0))
        return 30 + abs((way_px + 260) % 520 - 260)

    return x_at
