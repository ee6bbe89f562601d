"""A sharp daylight photo is shown here as a poorer camera would have taken it.

The ranges of the random draws below only vary the pictures' appearance.
"""

import math

import cv2
import numpy as np

from headcount.core.arrays import Bytes, Floats

# These shares of the pictures are taken at night, in infrared, and in motion. They may coincide.
NIGHT_SHARE = 0.35
INFRARED_SHARE = 0.25
SMEARED_SHARE = 0.15

# This share of the infrared pictures are negatives, since a thermal camera shows hair as light.
NEGATIVE_SHARE = 0.5

# A picture is stored at a JPEG quality in this range.
JPEG_QUALITIES = (20, 85)


def as_another_camera(rgb: Bytes, most_shrinking: float, rng: np.random.Generator) -> Bytes:
    """Returns a picture at its own size, after a coarse sensor, poor light and compression."""
    size = np.array(rgb.shape[1::-1])
    shrinking = max(most_shrinking, 1) ** rng.random()
    small_size = np.ceil(size / shrinking).astype(int).tolist()
    small = cv2.resize(rgb, small_size, interpolation=cv2.INTER_AREA)
    light: Floats = small.astype(np.float32) / 255
    if rng.random() < INFRARED_SHARE:
        light = _in_infrared(light, rng)
    if rng.random() < SMEARED_SHARE:
        cv2.blur(light, (int(rng.integers(2, 5)), int(rng.integers(1, 3))), light)
    cv2.GaussianBlur(light, (0, 0), rng.uniform(0.2, 0.9), light)
    if rng.random() < NIGHT_SHARE:
        light = _at_night(light, rng)
    pixels = np.rint(255 * light.clip(0, 1)).astype(np.uint8)
    stored = compressed(pixels, int(rng.integers(*JPEG_QUALITIES)))
    return np.asarray(cv2.resize(stored, size.tolist()), np.uint8)


def compressed(rgb: Bytes, quality: int) -> Bytes:
    """Returns a picture after it was stored as a JPEG of this quality."""
    _, stored = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR), np.uint8)


def recoloured(rgb: Bytes, saturation: float, greys: Floats, gains: Floats, tones: Floats) -> Bytes:
    """Returns a picture with its colours mixed with grey, multiplied, and put through a curve.

    `greys` weigh the channels in that grey. `gains` is (3, 1), and `tones` has 256 values up to 1.
    """
    mixing = saturation * np.eye(3) + (1 - saturation) * greys
    curve = np.rint(255 * tones).astype(np.uint8)
    return np.asarray(cv2.LUT(cv2.transform(rgb, mixing * gains), curve), np.uint8)


def _in_infrared(light: Floats, rng: np.random.Generator) -> Floats:
    """Returns greys that mix the colours at random, since dyes differ in infrared."""
    grey = light @ rng.dirichlet([2, 1, 1]).astype(np.float32)
    if rng.random() < NEGATIVE_SHARE:
        grey = 1 - grey
    contrast = rng.uniform(0.5, 1)
    return np.dstack([contrast * grey + rng.uniform(0, 1 - contrast)] * 3)


def _at_night(light: Floats, rng: np.random.Generator) -> Floats:
    """Returns the scene under pools of tinted lamplight, with a sensor's noise."""
    pools = rng.lognormal(0, 0.45, (3, 3, 1)) * rng.lognormal(0, 0.15, 3) * rng.uniform(0.15, 0.55)
    lamps = cv2.resize(pools.astype(np.float32), light.shape[1::-1])
    dim = lamps * light ** math.exp(rng.uniform(-0.1, 0.5))
    noise = rng.standard_normal((*light.shape[:2], 1), np.float32) * rng.uniform(0.003, 0.025)
    return dim + (noise + rng.uniform(0, 0.06))
