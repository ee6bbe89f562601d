"""Simulated people and things, built of ellipsoids and dressed in patches of real photos.

Lengths are in metres. A figure stands at the origin and faces along y, with z up.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from headcount.core.arrays import Bytes, Floats

TEXTURE_PX = 32
SKIN_RGB = ((240, 200, 175), (215, 165, 135), (170, 120, 90), (100, 68, 50))
HAIR_RGB = ((22, 20, 20), (35, 30, 28), (60, 45, 35), (110, 80, 55), (190, 165, 115), (170,) * 3)


class Part(NamedTuple):
    """An ellipsoid, whose three half axes are the columns of `axes`."""

    centre: Floats
    axes: Floats
    texture: Bytes


def random_person(clothes: Sequence[Bytes], rng: np.random.Generator) -> list[Part]:
    """Returns someone who stands or walks, perhaps with a hat, a hood or a bag."""
    coat, trousers, shoes, bag = (_cloth(clothes, rng) for _ in range(4))
    skin = _streaked(SKIN_RGB[rng.integers(len(SKIN_RGB))], 0.04, rng)
    girth, lean, stride = rng.uniform(0.9, 1.35), rng.uniform(-0.02, 0.12), rng.uniform(-0.33, 0.33)
    neck = np.array([0, lean, 1.46])
    parts = [
        _upright([0, lean / 2, 1.17], [0.19 * girth, 0.125 * girth, 0.34], coat),
        _upright(neck - [0, 0.01, 0.08], [0.215 * girth, 0.11 * girth, 0.1], coat),
        _upright([0, 0, 0.9], [0.19 * girth, 0.13 * girth, rng.uniform(0.15, 0.35)], coat),
        *_head(neck, skin, _cloth(clothes, rng), rng),
    ]
    for side in (-1, 1):
        hip, foot = np.array([0.09 * side, 0, 0.9]), np.array([0.11 * side, stride * side, 0.06])
        knee = (hip + foot) / 2 + [0, rng.uniform(0, 0.12), 0]
        parts += [_limb(hip, knee, 0.09, trousers), _limb(knee, foot, 0.065, trousers)]
        parts.append(_upright(foot + np.array([0, 0.06, 0]), [0.05, 0.13, 0.05], shoes))
        shoulder = neck + np.array([0.19 * girth * side, 0, -0.08])
        elbow = shoulder + np.array([rng.uniform(0.01, 0.1) * side, -0.5 * stride * side, -0.28])
        is_raised = rng.random() < 0.35
        forearm = [-0.1 * side, 0.24, 0.03] if is_raised else [0, 0.06 - 0.3 * stride * side, -0.25]
        hand = elbow + rng.normal(forearm, 0.04)
        sleeve = skin if rng.random() < 0.2 else coat
        parts += [_limb(shoulder, elbow, 0.06 * girth, coat), _limb(elbow, hand, 0.048, sleeve)]
        parts.append(_upright(hand, [0.04, 0.05, 0.045], skin))
    if rng.random() < 0.25:
        parts.append(_upright([0, -0.19 * girth, 1.17], [0.16, rng.uniform(0.07, 0.13), 0.23], bag))
    if rng.random() < 0.25:
        place = [rng.choice([-0.3, 0.3]), rng.uniform(-0.1, 0.1), rng.uniform(0.5, 1)]
        parts.append(_upright(place, [0.07, 0.18, 0.16], bag))
    if rng.random() < 0.2:
        parts.append(_upright(neck - [0, 0.09, -0.02], [0.13, 0.11, 0.08], coat))
    return moved(parts, np.eye(3) * rng.uniform(0.85, 1.1), np.zeros(3))


def random_thing(clothes: Sequence[Bytes], rng: np.random.Generator) -> list[Part]:
    """Returns a heap, a bin or an animal, so that being drawn does not make something a person."""
    texture = _cloth(clothes, rng)
    if rng.random() < 0.3:
        legs = [
            _limb(np.array([x, y, 0.4]), np.array([x, y + rng.normal(0, 0.1), 0]), 0.035, texture)
            for x in (-0.08, 0.08)
            for y in (-0.25, 0.25)
        ]
        body = _upright([0, 0, 0.45], [0.13, 0.38, 0.14], texture)
        return [*legs, body, _upright([0, 0.45, 0.58], [0.07, 0.14, 0.08], texture)]
    return [
        _upright(
            rng.normal([0, 0, 0.4], 0.16),
            np.exp(rng.uniform(np.log(0.03), np.log(0.5), 3)),
            texture if rng.random() < 0.6 else _cloth(clothes, rng),
        )
        for _ in range(rng.integers(1, 7))
    ]


def moved(parts: Sequence[Part], matrix: Floats, shift: Floats) -> list[Part]:
    """Returns the parts after a linear map and a shift."""
    return [Part(matrix @ part.centre + shift, matrix @ part.axes, part.texture) for part in parts]


def turn(angle: float, axis: int) -> Floats:
    """Returns the rotation by `angle` radians about x, y or z."""
    return np.asarray(cv2.Rodrigues(angle * np.eye(3)[axis])[0])


def _head(neck: Floats, skin: Bytes, hat: Bytes, rng: np.random.Generator) -> list[Part]:
    hair = _streaked(HAIR_RGB[rng.integers(len(HAIR_RGB))], 0.2, rng)
    parts = [
        _upright([0, 0.025, 0.13], [0.075, 0.092, 0.115], skin),
        _upright([0, 0.115, 0.12], [0.014, 0.022, 0.026], skin),
    ]
    style = rng.choice(["short", "long", "balding", "hat", "cap"], p=[0.42, 0.26, 0.1, 0.12, 0.1])
    if style == "balding":
        parts.append(_upright([0, 0, 0.14], [0.085, 0.09, 0.065], hair))
    else:
        radii = np.array([0.086, 0.1, 0.095]) * rng.uniform(1, 1.17)
        parts.append(_upright([0, 0, 0.17], radii, hat if style in ("hat", "cap") else hair))
    if style == "long":
        parts.append(_upright([0, -0.05, 0.04], [rng.uniform(0.05, 0.12), 0.09, 0.19], hair))
    if style == "cap":
        parts.append(_upright([0, 0.11, 0.19], [0.075, 0.08, 0.012], hat))
    return moved(parts, turn(rng.normal(0, 0.4), 2) @ turn(rng.uniform(-0.5, 0.1), 0), neck)


def _upright(
    centre: Sequence[float] | Floats, radii: Sequence[float] | Floats, texture: Bytes
) -> Part:
    return Part(np.array(centre, float), np.diag(radii), texture)


def _limb(start: Floats, end: Floats, radius: float, texture: Bytes) -> Part:
    # It overshoots both joints, so that it does not taper to nothing there.
    along = 0.75 * (end - start)
    across = np.linalg.svd(along[None])[2][1:]
    return Part((start + end) / 2, np.column_stack([*(radius * across), along]), texture)


def _cloth(clothes: Sequence[Bytes], rng: np.random.Generator) -> Bytes:
    patch = clothes[rng.integers(len(clothes))]
    contrast, gain = rng.uniform(0.3, 1), rng.choice([0.35, 0.6, 1, 1, 1.4])
    mixed = contrast * patch + (1 - contrast) * patch.mean(axis=(0, 1))
    return np.clip(gain * mixed, 0, 255).astype(np.uint8)


def _streaked(rgb: Sequence[int], spread: float, rng: np.random.Generator) -> Bytes:
    streaks = cv2.resize(rng.normal(1, spread, (4, 16)), (TEXTURE_PX, TEXTURE_PX))
    return np.clip(streaks[..., None] * rgb * rng.uniform(0.8, 1.2), 0, 255).astype(np.uint8)
