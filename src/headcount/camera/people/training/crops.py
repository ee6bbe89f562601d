"""Random crops of boxed photos, changed as other cameras would show them."""

import math
import string
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.networks import PADDING_GREY
from headcount.camera.poor_cameras import as_another_camera, compressed, recoloured
from headcount.core.arrays import Booleans, Bytes, Floats

# A photo is scaled to between these multiples of the crop's size.
ZOOM_RANGE = (0.85, 1.7)

# A close-up is scaled so instead. It shows that a hand or a sleeve is no small person.
CLOSE_UP_ZOOM_RANGE = (1.7, 2.8)

# Recorders squeeze pictures, and a camera that looks down shortens people.
MOST_STRETCH = 1.4

# No labelled set looks straight down, where people lie at every angle in the picture.
QUARTER_TURN_SHARE = 0.12
ANY_TURN_SHARE = 0.08

# These crops are two photos side by side, which shows more people for the same work.
PAIRED_SHARE = 0.35

# A poor camera has up to this many times fewer pixels across.
MOST_SHRINKING = 1.5

# Someone with less of their box in view than this, or smaller, is neither wanted nor penalised.
LEAST_VISIBLE_SHARE = 0.25
LEAST_SIZE_PX = 7.0


@dataclass(frozen=True, eq=False)
class BoxedPhoto:
    """A photo with the left, top, right and bottom of each person, as shares of its size.

    `read` returns its RGB pixels. `difficult` marks boxes that are in doubt. Training gives each
    `source` its own share of the time, and takes the photos of one `group` for copies of one.
    """

    read: Callable[[], Bytes]
    corners: Floats
    difficult: Booleans
    source: str
    group: str
    path: Path | None = None

    def corners_px(self, rgb: Bytes) -> Floats:
        """Returns the corners in the pixels of `rgb`, which is this photo at any size."""
        return self.corners * np.tile(rgb.shape[1::-1], 2)


class Crop(NamedTuple):
    """Pixels, with the corners of the people to find and of those to ignore."""

    rgb: Bytes
    people: Floats
    ignored: Floats


def random_crop(
    photo: BoxedPhoto,
    partner: BoxedPhoto,
    side_px: int,
    rng: np.random.Generator,
    poor_camera_share: float = 0,
    close_up_share: float = 0,
) -> Crop:
    """Returns a square cut from `photo`, which `partner` sometimes shares.

    `poor_camera_share` is the probability that a coarse, dark or infrared camera took it, and
    `close_up_share` that it is a close-up.
    """
    zooms = CLOSE_UP_ZOOM_RANGE if close_up_share and rng.random() < close_up_share else ZOOM_RANGE
    if rng.random() < PAIRED_SHARE:
        split_px = int(side_px * rng.uniform(0.35, 0.65))
        left = _cut(photo, split_px, side_px, zooms, rng)
        right = _cut(partner, side_px - split_px, side_px, zooms, rng)
        shift = np.array([split_px, 0, split_px, 0], np.float32)
        crop = Crop(
            np.hstack([left.rgb, right.rgb]),
            np.vstack([left.people, right.people + shift]),
            np.vstack([left.ignored, right.ignored + shift]),
        )
    else:
        crop = _cut(photo, side_px, side_px, zooms, rng)
    if poor_camera_share and rng.random() < poor_camera_share:
        return crop._replace(rgb=as_another_camera(crop.rgb, MOST_SHRINKING, rng))
    return crop._replace(rgb=_jittered(crop.rgb, rng))


def _cut(
    photo: BoxedPhoto, width: int, height: int, zooms: tuple[float, float], rng: np.random.Generator
) -> Crop:
    rgb = photo.read()
    fitting = math.sqrt(width * height / (rgb.shape[0] * rgb.shape[1]))
    zoom = fitting * math.exp(rng.uniform(*np.log(zooms)))
    stretch = MOST_STRETCH ** (rng.uniform(-0.5, 0.5) * np.array([1, -1]))
    size = np.maximum(np.rint(np.array(rgb.shape[1::-1]) * zoom * stretch), 1)
    while rgb.shape[1] > 2 * size[0]:
        rgb = np.asarray(cv2.pyrDown(rgb), np.uint8)
    rgb = np.asarray(cv2.resize(rgb, size.astype(int).tolist()), np.uint8)

    turn = _random_turn(rng)
    middles = (photo.corners[:, :2] + photo.corners[:, 2:] - 1) / 2 * size @ turn.T
    reaches = _turned_reaches((photo.corners[:, 2:] - photo.corners[:, :2]) / 2 * size, turn)
    window = np.array([width, height])
    slack = np.abs(np.abs(turn) @ size - window) / 2 + 0.05 * window
    centre = rng.uniform(-slack, slack)
    if len(middles) and rng.random() < 0.5:
        centre = np.clip(rng.choice(middles) + rng.uniform(-0.3, 0.3, 2) * window, -slack, slack)
    shift = window / 2 - centre
    matrix = np.column_stack([turn, np.rint(shift - turn @ (size - 1) / 2)])
    pixels = cv2.warpAffine(rgb, matrix, (width, height), borderValue=(PADDING_GREY,) * 3)

    whole = np.hstack([middles - reaches, middles + reaches]) + np.tile(shift, 2)
    corners = np.clip(whole, 0, np.tile(window, 2)).astype(np.float32)
    visible = (corners[:, 2:] - corners[:, :2]).prod(axis=1)
    least = np.maximum(LEAST_VISIBLE_SHARE * 4 * reaches.prod(axis=1), LEAST_SIZE_PX**2)
    clear = (visible >= least) & ~photo.difficult
    return Crop(np.asarray(pixels, np.uint8), corners[clear], corners[~clear & (visible > 0)])


def _random_turn(rng: np.random.Generator) -> Floats:
    """Returns a 2 × 2 matrix that rotates, and mirrors half of the time."""
    draw, angle = rng.random(), 0.0
    if draw < QUARTER_TURN_SHARE:
        angle = math.pi / 2 * int(rng.integers(1, 4))
    elif draw < QUARTER_TURN_SHARE + ANY_TURN_SHARE:
        angle = rng.uniform(0, 2 * math.pi)
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin], [sin, cos]]) * [rng.choice([-1, 1]), 1]


def _turned_reaches(reaches: Floats, turn: Floats) -> Floats:
    """Returns half the size of each box once turned, taking a person to be an ellipse."""
    return np.sqrt(reaches**2 @ turn.T**2)


def _jittered(rgb: Bytes, rng: np.random.Generator) -> Bytes:
    """Changes colour and exposure, and sometimes adds text, blur, noise or compression."""
    saturation = 0.0 if rng.random() < 0.15 else rng.uniform(0.5, 1.3)
    greys = rng.dirichlet([6, 10, 3])
    gain = np.exp(rng.normal(0, 0.05 * saturation, (3, 1)) + rng.normal(0, 0.2))
    gain *= rng.uniform(0.25, 0.6) if rng.random() < 0.08 else 1
    haze = rng.uniform(0, 0.25) if rng.random() < 0.25 else 0
    tones = haze + (1 - haze) * np.linspace(0, 1, 256) ** math.exp(rng.normal(0, 0.25))
    pixels = recoloured(rgb, saturation, greys, gain, tones)
    side_px = len(pixels)
    if rng.random() < 0.08:
        text = "".join(rng.choice(list(string.ascii_uppercase + string.digits + " :-"), 14))
        corner, grey = rng.integers(0, side_px, 2).tolist(), int(rng.choice([0, 255]))
        font = cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(pixels, text, corner, font, rng.uniform(0.3, 0.8), (grey,) * 3)
    if rng.random() < 0.25:
        small = np.rint(side_px / rng.uniform(1.1, 2.5, 2)).astype(int).tolist()
        pixels = np.asarray(cv2.resize(pixels, small), np.uint8)
        if rng.random() < 0.4:
            noise = rng.standard_normal((*pixels.shape[:2], 1), np.float32) * rng.uniform(2, 10)
            pixels = np.clip(pixels + noise, 0, 255).astype(np.uint8)
        stored = compressed(pixels, int(rng.integers(30, 90)))
        return np.asarray(cv2.resize(stored, (side_px, side_px)), np.uint8)
    return pixels
