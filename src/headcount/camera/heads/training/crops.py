"""The network trains on augmented random crops of photos, each with its target maps."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from headcount.camera.heads.maps import CELL_PX, coarse_scale
from headcount.camera.heads.scaling import MOST_ENLARGEMENT, fine_scale
from headcount.camera.heads.training.clutter import clutter
from headcount.camera.marked import MarkedPhoto
from headcount.camera.networks import PADDING_GREY
from headcount.camera.poor_cameras import as_another_camera, compressed, recoloured
from headcount.core.arrays import Bytes, Floats

# The side of a crop, in pixels of the network's input and in cells of its maps.
CROP_PX = 256
CELLS = CROP_PX // CELL_PX

# A crop's scale differs from the one that suits its photo's heads by up to this factor.
SCALE_JITTER = 1.5

# This share of crops are at the coarse pass's scale, if their heads are then above this size.
COARSE_PASS_SHARE = 0.12
SMALLEST_COARSE_HEAD_PX = 6

# This share of crops are placed on a head, which is up to this share of a side off their centre.
ON_A_HEAD_SHARE = 0.5
MOST_OFF_CENTRE = 0.45

# This share of crops may overhang the picture, by up to this share of their side.
OVERHANG_SHARE = 0.2
MOST_OVERHANG = 1 / 8

# A head labelled only by a point is taken to be this share of the mean gap to its three nearest
# neighbours, but at least this many pixels, and no more than would fit this often across the photo.
HEAD_TO_GAP = 0.65
LEAST_ESTIMATED_PX = 2
FEWEST_HEADS_ACROSS = 36

# Such an estimated size weighs this much in the loss, where a labelled one weighs 1.
ESTIMATED_SIZE_WEIGHT = 0.2

# A crop's squared weight in the loss is a half when its photo has this many heads to a crop.
HALF_WEIGHT_HEADS = 8

# A crop shown as low-resolution video is shrunk by this factor or more, if its heads allow. It is
# then compressed at a JPEG quality in this range.
LEAST_SHRINKING = 1.3
JPEG_QUALITIES = (45, 95)

# Of the crops that are shown as another camera's, this share are turned by any angle, as under a
# ceiling camera. The rest are tilted by about this much. All are squeezed by up to this factor.
TURNED_SHARE = 0.25
TILT_RADIANS = 0.12
MOST_SQUEEZE = 1.5

# These shares of the crops are made grey, blurred and noisy, independently of each other.
GREY_SHARE = 0.12
BLURRED_SHARE = 0.1
NOISY_SHARE = 0.1

# A crop of a square that shows nobody is enlarged by up to this factor. These shares of such crops
# are turned by quarters, and shown as a poor camera's. That camera is up to this much coarser.
MOST_SQUARE_ENLARGEMENT = 1.23
QUARTER_TURNED_SHARE = 0.4
POOR_SQUARE_SHARE = 0.25
MOST_SQUARE_SHRINKING = 2

# A head's target is a Gaussian. The head is this many standard deviations wide, unless that would
# make one smaller than this many cells.
SPREADS_PER_HEAD = 5
LEAST_SPREAD_CELLS = 0.5

# Size and offsets are learnt in the cells where a head's Gaussian is above this share of its peak.
CORE_LEVEL = 0.5


class Crop(NamedTuple):
    """Holds one training example: `rgb` is (CROP_PX, CROP_PX, 3), and maps are (CELLS, CELLS).

    `density` sums to the number of heads. `centres` is a heatmap, 1 in each head's cell and fading
    around it. `shapes` stacks three maps, of log size and both offsets, which `shape_weights`
    weighs. `weight` multiplies the whole crop's loss.
    """

    rgb: Bytes
    density: Floats
    centres: Floats
    shapes: Floats
    shape_weights: Floats
    weight: np.float32


@dataclass(frozen=True, kw_only=True)
class Changes:
    """Describes how crops differ from their photos. `zoom` multiplies their scale.

    Of the empty crops, `clutter_share` are replaced by synthetic clutter, and `rubble_share` of its
    heaps are of stones. Of all crops, `low_resolution_share` are degraded like small video frames,
    and `other_camera_share` are turned, squeezed and taken in poor light. Both kinds lose at most
    `most_shrinking` times their resolution, and their typical head keeps `least_head_px`.
    """

    zoom: float = 1
    clutter_share: float = 0
    rubble_share: float = 0
    low_resolution_share: float = 0
    other_camera_share: float = 0
    most_shrinking: float = MOST_ENLARGEMENT
    least_head_px: float = 4.0


PLAIN = Changes()


def random_crop(photo: MarkedPhoto, rng: np.random.Generator, changes: Changes = PLAIN) -> Crop:
    """Returns an augmented crop of a photo, at about the scale at which it would be counted."""
    rgb = photo.read().rgb
    height, width = rgb.shape[:2]
    points, sizes = photo.marks[:, :2], np.sqrt(photo.marks[:, 2] * photo.marks[:, 3])
    measured = not np.isnan(sizes).any()
    if not measured:
        sizes = _estimated_sizes(points, width * height)
    scale = fine_scale(width, height, float(np.median(sizes)) if len(sizes) else None)
    if (
        measured
        and rng.random() < COARSE_PASS_SHARE
        and _shows_in_coarse_pass(sizes, width, height)
    ):
        scale = coarse_scale(width, height)
    scale *= changes.zoom * SCALE_JITTER ** rng.uniform(-1, 1)

    side = round(CROP_PX / scale)
    corner = _random_corner(np.array([width, height]), side, points, rng)
    points, sizes = (points - corner) * CROP_PX / side, sizes * CROP_PX / side
    if is_other_camera := _happens(changes.other_camera_share, rng):
        pixels, points = _turned(_cut(rgb, corner - side // 2, 2 * side, 2 * CROP_PX), points, rng)
    else:
        pixels = _cut(rgb, corner, side, CROP_PX)
    if len(points) == 0 and _happens(changes.clutter_share, rng):
        pixels = clutter(rgb, CROP_PX, rng, changes.rubble_share)
    most = float(np.median(sizes)) / changes.least_head_px if len(sizes) else math.inf
    if is_other_camera:
        pixels = as_another_camera(pixels, min(changes.most_shrinking, most), rng)
    elif _happens(changes.low_resolution_share, rng):
        pixels = _as_low_resolution_video(
            pixels, min(rng.uniform(LEAST_SHRINKING, changes.most_shrinking), most), rng
        )
    if rng.random() < 0.5:
        pixels, points[:, 0] = np.asarray(cv2.flip(pixels, 1), np.uint8), CROP_PX - points[:, 0]
    # Weighing by the photo, and not by the crop's own count, keeps the loss unbiased.
    heads_per_crop = len(points) * min(side**2 / (width * height), 1)
    weight = np.float32(math.sqrt(HALF_WEIGHT_HEADS / (HALF_WEIGHT_HEADS + heads_per_crop)))
    targets = _targets(points / CELL_PX, sizes, 1.0 if measured else ESTIMATED_SIZE_WEIGHT)
    return Crop(_colour_jittered(pixels, rng), *targets, weight)


def crop_of_nobody(square: Bytes, weight: float, rng: np.random.Generator) -> Crop:
    """Returns an augmented crop of a square that shows nobody, at about the square's own scale."""
    side = round(rng.uniform(CROP_PX / MOST_SQUARE_ENLARGEMENT, len(square)))
    pixels = _cut(square, np.rint(rng.uniform(0, len(square) - side, 2)), side, CROP_PX)
    turns = int(rng.integers(4)) if rng.random() < QUARTER_TURNED_SHARE else 0
    pixels = np.ascontiguousarray(np.rot90(pixels, turns)[:, :: rng.choice([-1, 1])])
    if rng.random() < POOR_SQUARE_SHARE:
        pixels = as_another_camera(pixels, MOST_SQUARE_SHRINKING, rng)
    targets = _targets(np.empty((0, 2)), np.empty(0), 1)
    return Crop(_colour_jittered(pixels, rng), *targets, np.float32(weight))


def _happens(share: float, rng: np.random.Generator) -> bool:
    """Tells whether a change is made. One that never is leaves the other draws as they are."""
    return bool(share and rng.random() < share)


def _shows_in_coarse_pass(sizes: Floats, width: int, height: int) -> bool:
    """Tells whether the typical head, if there is one, is large enough for the coarse pass."""
    return len(sizes) == 0 or bool(
        np.median(sizes) * coarse_scale(width, height) > SMALLEST_COARSE_HEAD_PX
    )


def _estimated_sizes(points: Floats, pixels: int) -> Floats:
    """Returns each head's size in pixels, which in a crowd is about that of the gaps."""
    gaps, _ = KDTree(points).query(points, k=[2, 3, 4])
    return np.clip(
        HEAD_TO_GAP * gaps.mean(axis=1), LEAST_ESTIMATED_PX, math.sqrt(pixels) / FEWEST_HEADS_ACROSS
    )


def _random_corner(size: Floats, side: int, points: Floats, rng: np.random.Generator) -> Floats:
    """Returns the left and top of a random square of `side` pixels, in a photo of `size`."""
    # Crops overhang the picture a little, so that its borders are seen as often as its middle.
    overhang = side * MOST_OVERHANG
    centre = rng.uniform(0, size)
    if len(points) and rng.random() < ON_A_HEAD_SHARE:
        centre = rng.choice(points) + rng.uniform(-MOST_OFF_CENTRE, MOST_OFF_CENTRE, 2) * side
    lowest, highest = np.minimum(0, size - side), np.maximum(0, size - side)
    corner = np.clip(
        centre - side / 2, lowest, highest + overhang * (rng.random() < OVERHANG_SHARE)
    )
    return np.rint(corner)


def _cut(rgb: Bytes, corner: Floats, side: int, to_px: int) -> Bytes:
    """Returns a square of the photo, padded where it overhangs, and resized to `to_px`."""
    left, top = corner.astype(int)
    square = np.full((side, side, 3), PADDING_GREY, np.uint8)
    part = rgb[max(top, 0) : top + side, max(left, 0) : left + side]
    square[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    method = cv2.INTER_AREA if side > to_px else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(square, (to_px, to_px), interpolation=method), np.uint8)


def _turned(wide: Bytes, points: Floats, rng: np.random.Generator) -> tuple[Bytes, Floats]:
    """Turns and squeezes a crop and its points. `wide` has half a crop more on each side."""
    is_turned = rng.random() < TURNED_SHARE
    angle = rng.uniform(0, 2 * math.pi) if is_turned else rng.normal(0, TILT_RADIANS)
    squeeze = MOST_SQUEEZE ** (rng.uniform(-0.5, 0.5) * np.array([1, -1]))
    cos, sin = math.cos(angle), math.sin(angle)
    turn = np.array([[cos, -sin], [sin, cos]]) * squeeze
    matrix = np.column_stack([turn, (CROP_PX - 1) / 2 - turn.sum(axis=1) * (CROP_PX - 0.5)])
    pixels = cv2.warpAffine(wide, matrix, (CROP_PX, CROP_PX), borderValue=(PADDING_GREY,) * 3)
    return np.asarray(pixels, np.uint8), (points - CROP_PX / 2) @ turn.T + CROP_PX / 2


def _as_low_resolution_video(rgb: Bytes, enlargement: float, rng: np.random.Generator) -> Bytes:
    """Returns the crop shrunk, compressed and enlarged again. The sets are all sharp photos."""
    side = round(CROP_PX / max(enlargement, 1))
    small = cv2.resize(np.ascontiguousarray(rgb), (side, side), interpolation=cv2.INTER_AREA)
    stored = compressed(np.asarray(small, np.uint8), int(rng.integers(*JPEG_QUALITIES)))
    return np.asarray(cv2.resize(stored, (CROP_PX, CROP_PX)), np.uint8)


def _colour_jittered(rgb: Bytes, rng: np.random.Generator) -> Bytes:
    """Returns the crop with random saturation, tint and gamma, and at times blur or noise."""
    colour = 0.0 if rng.random() < GREY_SHARE else rng.uniform(0.7, 1.25)
    tint = np.exp(rng.normal(0, 0.04 * colour, (3, 1)) + rng.normal(0, 0.15))
    tones = np.linspace(0, 1, 256) ** math.exp(rng.normal(0, 0.2))
    pixels = recoloured(rgb, colour, np.array([0.299, 0.587, 0.114]), tint, tones)
    if rng.random() < BLURRED_SHARE:
        cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 1.3), pixels)
    if rng.random() < NOISY_SHARE:
        noise = rng.standard_normal(pixels.shape, np.float32) * rng.uniform(1, 8)
        return np.asarray(cv2.add(pixels, noise, dtype=cv2.CV_8U), np.uint8)
    return pixels


def _targets(
    cells: Floats, sizes_px: Floats, size_weight: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """Returns the four target arrays of `Crop`, for heads whose (x, y) in cells are `cells`."""
    inside = ((cells >= 0) & (cells < CELLS)).all(axis=1)
    cells, sizes_px = cells[inside], sizes_px[inside]
    if len(cells) == 0:
        nothing = np.zeros((3, CELLS, CELLS), np.float32)
        return nothing[0], nothing[0], nothing, nothing
    spreads = np.maximum(sizes_px / CELL_PX / SPREADS_PER_HEAD, LEAST_SPREAD_CELLS)
    offsets = cells.T[..., None] - (np.arange(CELLS) + 0.5)
    # A Gaussian is the product of a profile across and one down. Their tails would be denormal.
    profiles = np.exp(-np.minimum((offsets / spreads[:, None]) ** 2 / 2, 30)).astype(np.float32)
    across, down = profiles / profiles.sum(axis=2, keepdims=True)
    density = down.T @ across
    across, down = profiles / profiles.max(axis=2, keepdims=True)
    gaussians = down.T[:, None] * across.T
    centres, head = gaussians.max(axis=2), gaussians.argmax(axis=2)

    rows, columns = np.indices(head.shape)
    shapes = np.array([np.log(sizes_px)[head], offsets[0, head, columns], offsets[1, head, rows]])
    core = centres > CORE_LEVEL
    core_cells = np.bincount(head[core], minlength=len(cells)).clip(min=1)
    weights = np.array([np.full(len(cells), size_weight), *[0.5 / spreads] * 2]) / core_cells
    return density, centres, (shapes * core).astype("f4"), (weights[:, head] * core).astype("f4")
