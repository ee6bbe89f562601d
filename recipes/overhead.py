"""Simulated views from a ceiling, since no labelled set looks straight down."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.people.training.crops import BoxedPhoto
from headcount.core.arrays import Bytes, Floats, Integers
from headcount.core.progress import progress
from recipes.figures import TEXTURE_PX, Part, moved, random_person, random_thing, turn

SOURCE = "overhead"
SIDE_PX = 288

# Cameras hang this high, lean up to this far from straight down, and see this wide an angle.
HEIGHT_RANGE_M = (2.6, 5.5)
MOST_TILT = math.radians(40)
VIEW_RANGE = (math.radians(50), math.radians(85))

MOST_PEOPLE = 30
SHOULDER_TO_SHOULDER_M = 0.43

# Someone with less of their outline in sight than this is in doubt.
LEAST_VISIBLE_SHARE = 0.2

# Clothes and floors are cut from this many real photos each.
MATERIAL_PHOTOS = 1200

# The outline of an ellipsoid is taken from its points in these directions.
_CORNERS = np.array([each for each in itertools.product((-1, 0, 1), repeat=3) if any(each)])
_DIRECTIONS = _CORNERS / np.linalg.norm(_CORNERS, axis=1, keepdims=True)


class Camera(NamedTuple):
    """A pinhole above the origin. `rotation` takes the world's axes to right, down and ahead."""

    height_m: float
    rotation: Floats
    focal_px: float

    def pixels(self, points: Floats) -> Floats:
        seen = (points - [0, 0, self.height_m]) @ self.rotation.T
        return seen[..., :2] / np.maximum(seen[..., 2:], 0.2) * self.focal_px + SIDE_PX / 2

    def rays(self, pixels: Floats) -> Floats:
        ahead = np.ones((*pixels.shape[:-1], 1))
        return np.concatenate([(pixels - SIDE_PX / 2) / self.focal_px, ahead], -1) @ self.rotation

    def place_under(self, pixel: Floats, height_m: float) -> Floats:
        """Returns the spot of floor beneath what a pixel shows at that height."""
        ray = self.rays(pixel)
        return ray * (self.height_m - height_m) / max(-ray[2], 0.3) * [1, 1, 0]


class Surfaces(NamedTuple):
    """What each pixel shows: a part's index or -1, its depth, and the point on its unit sphere."""

    part: Integers
    depth_m: Floats
    point: Floats


def simulated_photos(real: Sequence[BoxedPhoto], number: int, seed: int) -> list[BoxedPhoto]:
    """Returns scenes whose clothes and floors are cut from the `real` photos."""
    rng = np.random.default_rng(seed)
    shuffled = [real[index] for index in rng.permutation(len(real))]
    clothes = list(itertools.islice(_clothes(shuffled), MATERIAL_PHOTOS))
    empty = [photo for photo in shuffled if len(photo.corners) == 0][:MATERIAL_PHOTOS]
    return [
        _scene(clothes, empty, f"{seed} {index}", np.random.default_rng([seed, index]))
        for index in progress(range(number), "Simulating")
    ]


def _clothes(photos: Sequence[BoxedPhoto]) -> Iterator[Bytes]:
    """Yields the chest of each photo's first person, if they are large and upright."""
    for photo in photos:
        for left, top, right, bottom in photo.corners[:1]:
            width, height = right - left, bottom - top
            if height > max(0.5, 1.8 * width) and width > 0.1:
                rgb = photo.read()
                chest = np.array([left, top] * 2) + [0.3, 0.27, 0.7, 0.5] * np.tile(
                    [width, height], 2
                )
                x0, y0, x1, y1 = (chest * np.tile(rgb.shape[1::-1], 2)).astype(int)
                yield np.asarray(cv2.resize(rgb[y0:y1, x0:x1], (TEXTURE_PX,) * 2), np.uint8)


def _scene(
    clothes: Sequence[Bytes], empty: Sequence[BoxedPhoto], name: str, rng: np.random.Generator
) -> BoxedPhoto:
    height_m = math.exp(rng.uniform(*np.log(HEIGHT_RANGE_M)))
    rotation = turn(math.pi - MOST_TILT * rng.random() ** 2, 0)
    camera = Camera(height_m, rotation, SIDE_PX / 2 / math.tan(rng.uniform(*VIEW_RANGE) / 2))
    people = _placed_people(camera, clothes, rng)
    things = [
        moved(
            random_thing(clothes, rng),
            turn(rng.uniform(0, math.tau), 2),
            camera.place_under(rng.uniform(0, SIDE_PX, 2), 0.4),
        )
        for _ in range(rng.integers(0, 4))
    ]
    figures = people + things
    parts = [part for figure in figures for part in figure]
    outlines = np.array([part.centre + _DIRECTIONS @ part.axes.T for part in parts])
    light = np.append(rng.normal(0, 0.5, 2), 1)
    floor = _floor(empty, rng) * _shadows(camera, outlines, light, rng)[..., None]
    surfaces = _cast_rays(camera, parts, outlines)
    rgb = _shaded(surfaces, parts, light / np.linalg.norm(light), floor, rng)

    owners = np.repeat(np.arange(len(figures)), [len(figure) for figure in figures])
    owner_map = np.append(owners, -1)[surfaces.part]
    corners, doubtful = [], []
    for index in range(len(people)):
        if (mask := owner_map == index).any():
            left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
            hull = cv2.convexHull(
                camera.pixels(outlines[owners == index]).reshape(-1, 2).astype("f4")
            )
            corners.append([left, top, left + width, top + height])
            doubtful.append(mask.sum() < LEAST_VISIBLE_SHARE * cv2.contourArea(hull))
    stored = cv2.imencode(".jpg", _through_a_cheap_lens(rgb, rng))[1]
    read = partial(cv2.imdecode, stored, cv2.IMREAD_COLOR)
    shares = np.reshape(corners, (-1, 4)) / SIDE_PX
    return BoxedPhoto(read, shares, np.array(doubtful, bool), SOURCE, name)  # type: ignore[arg-type]


def _placed_people(
    camera: Camera, clothes: Sequence[Bytes], rng: np.random.Generator
) -> list[list[Part]]:
    """Returns people who are scattered, or who press towards one spot."""
    middle = camera.place_under(rng.uniform(0.25, 0.75, 2) * SIDE_PX, 1.2)
    is_crowd, heading = rng.random() < 0.5, rng.uniform(0, math.tau)
    wanted = rng.integers(6, MOST_PEOPLE) if is_crowd else rng.integers(1, 7)
    places: list[Floats] = []
    for _ in range(3 * wanted):
        place = camera.place_under(rng.uniform(0, SIDE_PX, 2), 1.2)
        if is_crowd:
            place = middle + np.append(rng.normal(0, 0.17 * math.sqrt(wanted), 2), 0)
        if all(math.dist(place, other) > SHOULDER_TO_SHOULDER_M for other in places):
            places.append(place)
    spread = 0.7 if is_crowd else math.pi
    return [
        moved(random_person(clothes, rng), turn(rng.normal(heading, spread), 2), place)
        for place in places[:wanted]
    ]


def _floor(empty: Sequence[BoxedPhoto], rng: np.random.Generator) -> Floats:
    """Returns a piece of a photo of nobody, often faded to a plain or tiled floor."""
    photo = empty[rng.integers(len(empty))].read()
    side = int(min(photo.shape[:2]) * rng.uniform(0.2, 1))
    top, left = (rng.integers(whole - side + 1) for whole in photo.shape[:2])
    piece = cv2.resize(photo[top : top + side, left : left + side], (SIDE_PX, SIDE_PX))
    plain = np.full((SIDE_PX, SIDE_PX, 3), rng.uniform(50, 220) * rng.normal(1, 0.05, 3))
    along = np.tensordot(turn(rng.uniform(0, math.pi), 2)[:2, :2], np.indices(plain.shape[:2]), 1)
    if rng.random() < 0.4:
        plain[(along % rng.uniform(15, 70) < rng.uniform(1, 3)).any(axis=0)] *= rng.uniform(
            0.5, 1.3
        )
    for _ in range(rng.integers(0, 5)):
        band = np.abs(along[rng.integers(2)] - rng.uniform(-SIDE_PX, SIDE_PX)) < rng.uniform(2, 50)
        plain[band] *= rng.uniform(0.3, 1.5) * rng.normal(1, 0.08, 3)
    share = rng.choice([0.1, 0.3, 1, 1])
    return share * np.rot90(piece, rng.integers(4)) + (1 - share) * plain


def _shadows(camera: Camera, outlines: Floats, light: Floats, rng: np.random.Generator) -> Floats:
    """Returns the share of the light that reaches each pixel of the floor."""
    shade = np.zeros((SIDE_PX, SIDE_PX), np.float32)
    for outline in camera.pixels(outlines - outlines[..., 2:] * light):
        cv2.fillConvexPoly(shade, cv2.convexHull(outline.astype(np.int32)), (1,))
    return 1 - rng.uniform(0, 0.7) * cv2.GaussianBlur(shade, (0, 0), rng.uniform(1, 8))


def _cast_rays(camera: Camera, parts: Sequence[Part], outlines: Floats) -> Surfaces:
    rays = camera.rays(np.indices((SIDE_PX, SIDE_PX))[::-1].transpose(1, 2, 0) + 0.5)
    floor_m = camera.height_m / np.maximum(-rays[..., 2], 0.05)
    surfaces = Surfaces(np.full(floor_m.shape, -1), floor_m, np.zeros(rays.shape))
    for index, (part, outline) in enumerate(zip(parts, camera.pixels(outlines), strict=True)):
        margin_px = 0.08 * np.ptp(outline, axis=0) + 1
        ends = np.array([outline.min(axis=0) - margin_px, outline.max(axis=0) + margin_px])
        (left, top), (right, bottom) = ends.clip(0, SIDE_PX).astype(int)
        window = slice(top, bottom), slice(left, right)
        # In the part's own axes it is a unit sphere, which a ray meets at a quadratic's root.
        inverse = np.linalg.inv(part.axes)
        origin, ways = inverse @ ([0, 0, camera.height_m] - part.centre), rays[window] @ inverse.T
        squares, products = np.einsum("yxa,yxa->yx", ways, ways), ways @ origin
        discriminant = products**2 - squares * (origin @ origin - 1)
        depth_m = (-products - np.sqrt(np.maximum(discriminant, 0))) / squares
        hit = (discriminant > 0) & (depth_m < surfaces.depth_m[window])
        surfaces.part[window][hit], surfaces.depth_m[window][hit] = index, depth_m[hit]
        surfaces.point[window][hit] = origin + depth_m[hit, None] * ways[hit]
    return surfaces


def _shaded(
    surfaces: Surfaces,
    parts: Sequence[Part],
    light: Floats,
    floor: Floats,
    rng: np.random.Generator,
) -> Floats:
    shown = surfaces.part >= 0
    index, points = surfaces.part[shown], surfaces.point[shown]
    inverses = np.linalg.inv([part.axes for part in parts])
    normals = np.einsum("pa,pab->pb", points, inverses[index])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    normals += rng.uniform(0.05, 0.3) * _smooth_noise(rng.uniform(2, 6), 3, rng)[shown]
    texels = (points @ [[0, 1], [0.6, 0], [0.8, 0]] + 1) / 2 * (TEXTURE_PX - 1)
    rows, columns = texels.astype(int).clip(0, TEXTURE_PX - 1).T
    colours = np.array([part.texture for part in parts])[index, rows, columns]
    ambient, rgb = rng.uniform(0.4, 0.9), floor.copy()
    rgb[shown] = colours * (ambient + 1.5 * (1 - ambient) * (normals @ light).clip(0))[:, None]
    # What lies deeper than its surroundings gets less light.
    sunk_m = surfaces.depth_m - cv2.GaussianBlur(surfaces.depth_m, (0, 0), 5)
    return rgb * (1 - rng.uniform(0, 0.8) * sunk_m.clip(0, 0.6))[..., None]


def _through_a_cheap_lens(rgb: Floats, rng: np.random.Generator) -> Bytes:
    """Ruffles the perfect outlines, and then blurs, sharpens and exposes as a CCTV camera does."""
    grid = np.indices((SIDE_PX, SIDE_PX))[::-1].transpose(1, 2, 0)
    ruffled = grid + rng.uniform(0.3, 1) * _smooth_noise(rng.uniform(5, 10), 2, rng)
    rgb = cv2.remap(rgb, ruffled.astype("f4"), None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)  # type: ignore[call-overload]
    rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.4, 1))
    rgb = 255 * (rgb.clip(0) / 255 * rng.uniform(0.7, 1.45)) ** rng.uniform(0.65, 1.2)
    rgb += rng.choice([0, 0.7, 1.5]) * (rgb - cv2.GaussianBlur(rgb, (0, 0), rng.uniform(1, 2)))
    rgb += rng.normal(0, rng.uniform(0, 5), (SIDE_PX, SIDE_PX, 1))
    return rgb.clip(0, 255).astype(np.uint8)


def _smooth_noise(grain_px: float, channels: int, rng: np.random.Generator) -> Floats:
    cells = round(SIDE_PX / grain_px)
    coarse = rng.standard_normal((cells, cells, channels))
    return np.asarray(cv2.resize(coarse, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC))
