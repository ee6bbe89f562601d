"""A large photo is counted in tiles, and a fisheye in sectors that are each turned upright.

Views overlap, so that nobody is cut in two. Each counts only the people in the part that it owns.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, product
from typing import Any, NamedTuple

import cv2
import numpy as np

from headcount.camera.frame import at_most, grey_of, roughly_at_most, scaled
from headcount.camera.heads.scaling import FINE_PIXELS
from headcount.core.arrays import Booleans, Bytes, Floats

# A photo is worth tiling from this many times the fine pass's area.
LEAST_TILES = 2.5

# Each tile shows this much of its neighbours, which is a whole person of the size that it is for.
TILE_MARGIN_PX = 40

# A photo holds more than its small copy if this share of its pixels differ from that copy's by
# this many grey levels. The copy has twice the fine pass's area.
DETAILED_SHARE = 1e-4
DETAILED_GREY = 24

# Under a ceiling camera people stand along the radii. With this many sectors, nobody leans by more
# than 23° in their own. Each shows this share of the radius beyond what it owns.
SECTORS = 8
SECTOR_MARGIN = 0.15

# A lens's circle is looked for in a copy of this area. Beyond it, all is darker than this.
CIRCLE_SEARCH_PIXELS = 200 * 200
UNLIT_GREY = 20

# Its rim keeps to a circle within this share of the radius, which is at least this share of the
# picture's shorter side. Of what lies beyond it, at most this share is lit, by a caption.
MOST_RIM_ERROR = 0.015
LEAST_RADIUS_SHARE = 0.4
MOST_LIT_OUTSIDE = 0.1


class View(NamedTuple):
    """Holds a part of a picture. `to_picture` is the 2 × 3 affine map from its pixels to those.

    `owns` tells which of the picture's points, of shape (..., 2), are this view's to count.
    """

    rgb: Bytes
    to_picture: Floats
    owns: Callable[[Floats], Booleans]

    def placed(self, centre_boxes: Floats) -> Floats:
        """Returns centres and sizes, of shape (..., 4), in the picture's pixels."""
        turn, shift = self.to_picture[:, :2], self.to_picture[:, 2]
        centres = np.einsum("...j,ij->...i", centre_boxes[..., :2], turn) + shift
        return np.concatenate([centres, centre_boxes[..., 2:] * np.hypot(*turn[0])], axis=-1)


class Circle(NamedTuple):
    """This is the part of a picture that a fisheye lens lights, in pixels."""

    x: float
    y: float
    radius: float


def has_hidden_detail(rgb: Bytes) -> bool:
    """Tells whether a picture is large and sharp enough to show more than the fine pass sees."""
    if rgb.shape[0] * rgb.shape[1] < LEAST_TILES * FINE_PIXELS:
        return False
    grey = grey_of(rgb)
    small = at_most(grey, min(2 * FINE_PIXELS, grey.size / 2))
    lost = cv2.absdiff(grey, cv2.resize(small, grey.shape[::-1], interpolation=cv2.INTER_CUBIC))
    return bool(np.count_nonzero(lost > DETAILED_GREY) > DETAILED_SHARE * grey.size)


def tiles(rgb: Bytes) -> Iterator[View]:
    """Yields views at nearly full resolution, each of about the fine pass's area."""
    height, width, _ = rgb.shape
    number = width * height / FINE_PIXELS
    rows = max(round(math.sqrt(number * min(height / width * 4 / 3, number))), 1)
    edges = [
        np.linspace(0, side, parts + 1).astype(int).tolist()
        for side, parts in ((height, rows), (width, max(round(number / rows), 1)))
    ]
    for (top, bottom), (left, right) in product(*map(pairwise, edges)):
        x, y = max(left - TILE_MARGIN_PX, 0), max(top - TILE_MARGIN_PX, 0)
        part = rgb[y : bottom + TILE_MARGIN_PX, x : right + TILE_MARGIN_PX]
        owns = partial(_is_within, np.array([left, top]), np.array([right, bottom]))
        # Its margins make it a little too large, and so slight a shrinking needs no averaging.
        seen = roughly_at_most(part, FINE_PIXELS)
        stretch = np.diag(np.divide(part.shape[1::-1], seen.shape[1::-1]))
        yield View(seen, np.column_stack([stretch, (x, y)]), owns)


def _is_within(start: Floats, end: Floats, points: Floats) -> Booleans:
    return np.asarray(((points >= start) & (points < end)).all(axis=-1))


def lens_circle(rgb: Bytes) -> Circle | None:
    """Returns a fisheye's circle, which the picture's edges may cut, or None for another lens."""
    step = max(int(math.sqrt(rgb.size / 3 / CIRCLE_SEARCH_PIXELS) / 2), 1)
    grey = at_most(grey_of(np.ascontiguousarray(rgb[::step, ::step])), CIRCLE_SEARCH_PIXELS)
    lit = cv2.morphologyEx((grey > UNLIT_GREY).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    largest: Any = max(outlines, key=cv2.contourArea, default=None)
    if largest is None or len(rim := _rim(largest, grey.shape)) < len(grey):
        return None
    # A circle is x² + y² = 2ax + 2by + c, which is linear in a, b and c.
    terms = np.column_stack([2 * rim, np.ones(len(rim))])
    x, y, _ = np.linalg.lstsq(terms, (rim**2).sum(axis=1))[0]
    radius = float(np.median(apart := np.hypot(*(rim - (x, y)).T)))
    rows, columns = np.indices(grey.shape)
    outside = np.hypot(columns - x, rows - y) > radius + 2
    is_lens = (
        np.median(np.abs(apart - radius)) < MOST_RIM_ERROR * radius
        and radius > LEAST_RADIUS_SHARE * min(grey.shape)
        and outside[[0, 0, -1, -1], [0, -1, 0, -1]].all()
        and lit[outside].mean() < MOST_LIT_OUTSIDE
    )
    scale = rgb.shape[1] / grey.shape[1]
    return Circle((x + 0.5) * scale, (y + 0.5) * scale, (radius + 0.5) * scale) if is_lens else None


def _rim(outline: Floats, shape: tuple[int, ...]) -> Floats:
    """Returns the (x, y) along an outline's convex hull, but for those on the picture's edge."""
    drawn = np.zeros(shape, np.uint8)
    cv2.polylines(drawn, [cv2.convexHull(outline)], isClosed=True, color=(1,))
    return np.argwhere(drawn[2:-2, 2:-2])[:, ::-1] + 2.0


def sectors(rgb: Bytes, circle: Circle) -> Iterator[View]:
    """Yields a view of each sector, turned so that the rim is at the top."""
    extent = np.array([2 * math.sin(math.pi / SECTORS), 1]) + 2 * SECTOR_MARGIN
    size = np.rint(extent * math.sqrt(FINE_PIXELS / extent.prod())).astype(int)
    zoom = size[1] / (extent[1] * circle.radius)
    # Warping takes no means, so what is to shrink is shrunk first.
    small = scaled(rgb, shrinking := min(zoom, 1))
    apex = np.array([size[0] / 2, zoom * circle.radius * (1 + SECTOR_MARGIN)])
    for sector in range(SECTORS):
        cos, sin = math.cos(angle := math.tau * sector / SECTORS), math.sin(angle)
        turn = np.array([[cos, -sin], [sin, cos]]) / zoom
        to_picture = np.column_stack([turn, circle[:2] - turn @ apex])
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        turned = cv2.warpAffine(small, shrinking * to_picture, size.tolist(), flags=flags)
        yield View(np.asarray(turned, np.uint8), to_picture, partial(_is_in_sector, circle, sector))


def _is_in_sector(circle: Circle, sector: int, points: Floats) -> Booleans:
    turns = np.arctan2(points[..., 0] - circle.x, circle.y - points[..., 1]) / math.tau
    return np.asarray(np.rint(turns * SECTORS) % SECTORS == sector)
