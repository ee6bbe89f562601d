"""Synthetic hard negatives are busy pictures with nobody in them, made from an empty photo.

Empty photos are mostly smooth. With those alone, any heap of small things is taken for a crowd. The
ranges of the random draws below only vary the pictures' appearance.
"""

import cv2
import numpy as np

from headcount.camera.frame import scaled
from headcount.core.arrays import Bytes, Floats

# This share of the pictures have a heap drawn on them. The rest are only tiled.
HEAP_SHARE = 0.55

# This share of the heaps are set out in rows.
ROWS_SHARE = 0.25

# A heap has at most this many shapes, which bounds the time to draw it.
MOST_THINGS = 1200
MOST_STONES = 3000

# A heap's typical radius is drawn from this range, evenly in its logarithm.
THING_RADII_PX = (2.5, 20)
NEAR_STONE_RADII_PX = (4, 20)


def clutter(rgb: Bytes, side_px: int, rng: np.random.Generator, rubble_share: float = 0) -> Bytes:
    """Returns a busy RGB picture of shape (side_px, side_px, 3), made from an empty photo.

    `rubble_share` of the heaps are of sharp stones that cover the ground and recede, as crowds do.
    """
    ground = _tiled(rgb, side_px, rng)
    if rng.random() >= HEAP_SHARE:
        return ground
    draw = _rubble if rubble_share and rng.random() < rubble_share else _heap
    return draw(ground, _tiled(rgb, side_px, rng), rng)


def random_square(rgb: Bytes, least_share: float, rng: np.random.Generator) -> Bytes:
    """Returns a square of the photo, whose side is at least this share of its shorter one."""
    side_px = max(round(min(rgb.shape[:2]) * rng.uniform(least_share, 1)), 1)
    top, left = rng.integers(0, np.subtract(rgb.shape[:2], side_px) + 1)
    return np.ascontiguousarray(rgb[top : top + side_px, left : left + side_px])


def _tiled(rgb: Bytes, side_px: int, rng: np.random.Generator) -> Bytes:
    """Returns a tiling of a part of the photo, shrunk to details as fine as a distant crowd's."""
    part = random_square(rgb, 0.2, rng)
    scale = min(rng.uniform(30, side_px) / len(part), 1)
    tile = np.rot90(scaled(part, scale), int(rng.integers(4)))
    spare = (0, max(side_px - len(tile), 0))
    whole = np.pad(tile, (spare, spare, (0, 0)), "wrap" if rng.random() < 0.5 else "reflect")
    return np.ascontiguousarray(whole[:side_px, :side_px])


def _heap(ground: Bytes, grain: Bytes, rng: np.random.Generator) -> Bytes:
    """Returns `ground` under shaded shapes like stones, fruit or leaves, textured by `grain`."""
    side_px, radius_px = len(ground), np.exp(rng.uniform(*np.log(THING_RADII_PX)))
    number = min(round(rng.uniform(0.1, 1.2) * (side_px / radius_px) ** 2 / 2) + 1, MOST_THINGS)
    centres = rng.uniform(0, side_px, (number, 2))
    if rng.random() < ROWS_SHARE:
        centres = np.rint(centres / (gap_px := radius_px * rng.uniform(2, 3.5))) * gap_px
    turns = np.linspace(0, 2 * np.pi, rng.integers(5, 14), endpoint=False)
    turns = turns + rng.uniform(0, 2 * np.pi, (number, 1))
    radii = radius_px * rng.lognormal(0, rng.uniform(0, 0.45), (number, 1, 1))
    radii = radii * rng.lognormal(0, rng.uniform(0, 0.2), (*turns.shape, 1))
    radii = radii * rng.lognormal(0, rng.uniform(0, 0.35), (number, 1, 2))
    outlines = radii * np.dstack([np.cos(turns), np.sin(turns)])
    colours = rng.uniform(50, 200) * rng.lognormal(0, rng.uniform(0, 0.4), 3)
    colours = colours * rng.lognormal(0, rng.uniform(0.1, 0.5), (number, 1))
    colours *= rng.lognormal(0, rng.choice([0.02, 0.1, 0.4]), (number, 3))
    light, shadow = rng.normal(0, 0.2, 2) * radius_px, rng.uniform(0.1, 0.8)
    layers = (1.15, -light, shadow), (1, 0, 0.9), (0.6, light, rng.uniform(0.9, 1.3))
    heap = (ground * rng.uniform(0.2, 1)).astype(np.uint8)
    for centre, outline, colour in zip(centres, outlines, colours, strict=True):
        for size, shift, shade in layers:
            _fill(heap, centre + shift + size * outline, shade * colour)
    return _textured(heap, rng.uniform(0.3, 0.4 + radius_px / 8), grain, rng.uniform(0, 0.8))


def _rubble(ground: Bytes, grain: Bytes, rng: np.random.Generator) -> Bytes:
    """Returns `ground` under stones with flat faces and deep shadows, smaller towards the top."""
    side_px, near_px = len(ground), np.exp(rng.uniform(*np.log(NEAR_STONE_RADII_PX)))
    row_radii_px = np.linspace(max(near_px * rng.uniform(0.1, 1), 2), near_px, side_px)
    per_row = rng.uniform(0.4, 0.9) * side_px / row_radii_px**2
    number = min(round(per_row.sum()), MOST_STONES)
    rows = rng.choice(side_px, number, p=per_row / per_row.sum())
    centres = np.column_stack([rng.uniform(0, side_px, number), rows])[:, None]
    radii = (row_radii_px[rows] * rng.lognormal(0, 0.25, number))[:, None, None]
    turns = np.linspace(0, 2 * np.pi, 6, endpoint=False) + rng.uniform(0, 7, (number, 1))
    turns += rng.uniform(-0.4, 0.4, turns.shape)
    outlines = np.dstack([np.cos(turns), rng.uniform(0.6, 1) * np.sin(turns)])
    outlines *= radii * rng.lognormal(0, 0.2, (*turns.shape, 1))
    peaks = centres + radii * rng.normal(0, 0.3, centres.shape)
    colours = rng.uniform(90, 200) * rng.lognormal(0, rng.uniform(0, 0.15), 3)
    colours = colours * rng.lognormal(0, rng.uniform(0.05, 0.4), (number, 1))
    colours *= rng.lognormal(0, rng.uniform(0, 0.08), (number, 3))
    sun, darkness = rng.normal(-np.pi / 2, 0.7), rng.uniform(0.05, 0.5)
    shadows = centres + 1.05 * outlines - 0.35 * radii * [np.cos(sun), np.sin(sun)]
    lights = 0.85 + rng.uniform(0.1, 0.45) * np.cos(turns - sun)
    corners = centres + outlines
    faces = np.stack(np.broadcast_arrays(peaks, corners, np.roll(corners, 2, axis=1)), axis=2)
    heap = (ground * darkness).astype(np.uint8)
    for stone in range(number):
        _fill(heap, shadows[stone], darkness * colours[stone])
        _fill(heap, corners[stone], colours[stone])
        for face in range(0, len(turns[stone]), 2):
            _fill(heap, faces[stone, face], lights[stone, face - 1] * colours[stone])
    return _textured(heap, rng.uniform(0.3, 1.2), grain, rng.uniform(0, 0.3))


def _fill(picture: Bytes, corners: Floats, colour: Floats) -> None:
    """Paints a polygon whose corners fall between pixels."""
    cv2.fillConvexPoly(picture, (4 * corners).astype(np.int32), colour.tolist(), cv2.LINE_AA, 2)


def _textured(heap: Bytes, blur_px: float, grain: Bytes, roughness: float) -> Bytes:
    """Returns a drawing that is softened, and roughened by `grain`."""
    smooth = cv2.GaussianBlur(heap, (0, 0), blur_px)
    mixed = cv2.addWeighted(smooth, 1, grain, roughness, -roughness * float(grain.mean()))
    return np.asarray(mixed, np.uint8)
