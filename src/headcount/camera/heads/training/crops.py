"""Random crops of marked photos, each with the maps that the network should give for it."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from headcount.camera.heads.geometry import (
    CELL_PX,
    MOST_ENLARGEMENT,
    PADDING_GREY,
    glance_scale,
    working_scale,
)
from headcount.camera.heads.training.clutter import clutter
from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Bytes, Floats

CROP_PX = 256
CELLS = CROP_PX // CELL_PX
SCALE_JITTER = 1.35
GLANCE_SHARE = 0.12
ON_A_HEAD_SHARE = 0.5
GUESSED_SIZE_TRUST = 0.2
SMALLEST_COARSE_HEAD_PX = 4.0


class Crop(NamedTuple):
    """`centres` is 1 in each head's cell and fades around it. `trust` weighs `shapes`."""

    rgb: Bytes
    density: Floats
    centres: Floats
    shapes: Floats
    trust: Floats
    weight: np.float32


def random_crop(
    photo: MarkedPhoto, rng: np.random.Generator, clutter_share: float = 0, coarse_share: float = 0
) -> Crop:
    rgb = photo.read().rgb
    height, width = rgb.shape[:2]
    points, sizes = photo.marks[:, :2], np.sqrt(photo.marks[:, 2] * photo.marks[:, 3])
    measured = not np.isnan(sizes).any()
    if not measured:
        sizes = _guessed_sizes(points, width * height)
    scale = working_scale(width, height, float(np.median(sizes)) if len(sizes) else None)
    if measured and rng.random() < GLANCE_SHARE and _seen_at_a_glance(sizes, width, height):
        scale = glance_scale(width, height)
    scale *= SCALE_JITTER ** rng.uniform(-1, 1)

    side = round(CROP_PX / scale)
    corner = _random_corner(np.array([width, height]), side, points, rng)
    pixels = _cut(rgb, corner, side)
    if clutter_share and len(points) == 0 and rng.random() < clutter_share:
        pixels = clutter(rgb, CROP_PX, rng)
    points, sizes = (points - corner) * CROP_PX / side, sizes * CROP_PX / side
    if coarse_share and rng.random() < coarse_share:
        most = np.median(sizes) / SMALLEST_COARSE_HEAD_PX if len(sizes) else math.inf
        pixels = _as_coarse_video(pixels, min(rng.uniform(1.3, MOST_ENLARGEMENT), most), rng)
    if rng.random() < 0.5:
        pixels, points[:, 0] = pixels[:, ::-1], CROP_PX - points[:, 0]
    # Weighing by the photo, and not by the crop's own count, keeps the loss unbiased.
    heads_per_crop = len(points) * min(side**2 / (width * height), 1)
    weight = np.float32(math.sqrt(8 / (8 + heads_per_crop)))
    targets = _targets(points / CELL_PX, sizes, 1.0 if measured else GUESSED_SIZE_TRUST)
    return Crop(_as_another_camera(pixels, rng), *targets, weight)


def _seen_at_a_glance(sizes: Floats, width: int, height: int) -> bool:
    return len(sizes) == 0 or bool(np.median(sizes) * glance_scale(width, height) > 6)


def _guessed_sizes(points: Floats, pixels: int) -> Floats:
    """In a crowd, heads are about as large as the gaps between them."""
    gaps, _ = KDTree(points).query(points, k=[2, 3, 4])
    return np.clip(0.65 * gaps.mean(axis=1), 2, math.sqrt(pixels) / 36)


def _random_corner(size: Floats, side: int, points: Floats, rng: np.random.Generator) -> Floats:
    # Crops overhang the picture a little, so that its borders are seen as often as its middle.
    overhang = side / 8
    centre = rng.uniform(0, size)
    if len(points) and rng.random() < ON_A_HEAD_SHARE:
        centre = rng.choice(points) + rng.uniform(-0.45, 0.45, 2) * side
    lowest, highest = np.minimum(0, size - side), np.maximum(0, size - side)
    corner = np.clip(centre - side / 2, lowest, highest + overhang * (rng.random() < 0.2))
    return np.rint(corner)


def _cut(rgb: Bytes, corner: Floats, side: int) -> Bytes:
    left, top = corner.astype(int)
    square = np.full((side, side, 3), PADDING_GREY, np.uint8)
    part = rgb[max(top, 0) : top + side, max(left, 0) : left + side]
    square[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    method = cv2.INTER_AREA if side > CROP_PX else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(square, (CROP_PX, CROP_PX), interpolation=method), np.uint8)


def _as_coarse_video(rgb: Bytes, enlargement: float, rng: np.random.Generator) -> Bytes:
    """As a small, compressed frame looks once it is enlarged. The sets are all sharp photos."""
    side = round(CROP_PX / max(enlargement, 1))
    small = cv2.resize(np.ascontiguousarray(rgb), (side, side), interpolation=cv2.INTER_AREA)
    _, stored = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 95))])
    decoded = np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR))
    return np.asarray(cv2.resize(decoded, (CROP_PX, CROP_PX)), np.uint8)


def _as_another_camera(rgb: Bytes, rng: np.random.Generator) -> Bytes:
    pixels = rgb.astype(np.float32) / 255
    grey = (pixels @ np.array([0.299, 0.587, 0.114], np.float32))[..., None]
    colour = 0.0 if rng.random() < 0.12 else rng.uniform(0.7, 1.25)
    tint = np.exp(rng.normal(0, 0.04 * colour, 3) + rng.normal(0, 0.15)).astype(np.float32)
    pixels = np.clip((grey + colour * (pixels - grey)) * tint, 0, 1) ** math.exp(rng.normal(0, 0.2))
    if rng.random() < 0.1:
        cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 1.3), pixels)
    if rng.random() < 0.1:
        pixels += rng.standard_normal(pixels.shape, np.float32) * rng.uniform(0.005, 0.03)
    return np.rint(np.clip(pixels, 0, 1) * 255).astype(np.uint8)


def _targets(
    cells: Floats, sizes_px: Floats, size_trust: float
) -> tuple[Floats, Floats, Floats, Floats]:
    inside = ((cells >= 0) & (cells < CELLS)).all(axis=1)
    cells, sizes_px = cells[inside], sizes_px[inside]
    density, centres = np.zeros((2, CELLS, CELLS), np.float32)
    shapes, trust = np.zeros((2, 3, CELLS, CELLS), np.float32)
    middles = np.arange(CELLS) + 0.5
    for (x, y), size_px in zip(cells, sizes_px, strict=True):
        spread = max(size_px / CELL_PX / 5, 0.5)
        bell = np.exp(-((middles - y)[:, None] ** 2 + (middles - x) ** 2) / (2 * spread**2))
        density += bell / bell.sum()
        bell /= bell.max()
        core = (bell > 0.5) & (bell > centres)
        rows, columns = np.nonzero(core)
        shapes[0, core] = math.log(size_px)
        shapes[1:, core] = x - middles[columns], y - middles[rows]
        weights = np.array([[size_trust], [0.5 / spread], [0.5 / spread]])
        trust[:, core] = weights / max(len(rows), 1)
        np.maximum(centres, bell, out=centres)
    return density, centres, shapes, trust
