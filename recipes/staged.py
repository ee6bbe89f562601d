"""Cut-out people and things are staged on photos of nobody (after Ghiasi et al., 2021).

The sets seldom box someone who is half behind another, or who hardly stands out from the ground.
Here both are common, and each box is of the whole person. Things are pasted in just the same way,
so that a pasted edge is no sign of anyone. The ranges of the random draws only vary appearance.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from headcount.camera.heads import BODY_HEIGHTS
from headcount.camera.heads.training.clutter import random_square
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.photos import read_rgb
from headcount.core.arrays import Booleans, Bytes, Floats, Integers
from headcount.core.progress import progress
from recipes.cut_outs import SEGMENTER, STANDING_ASPECT, cut_outs, standing_people

# A model's card says this.
STAGING = f"scenes staged from people and things that {SEGMENTER} (Apache-2.0) cut out of the sets"

# This share of the scenes are a print of small things, with nobody.
PRINT_SHARE = 0.25
MOST_IN_A_PRINT = 1500

# This share of the people stand beside the one before, and so may hide them.
IN_COMPANY_SHARE = 0.6

# If the squares of people's heights would cover their strip of ground more often than this, nearly
# all would be hidden. They then spread over the whole picture.
MOST_PACKING = 6

# This share of the scenes are at night. In the second share of those, and the third of the others,
# most figures take on the colour of the ground.
NIGHT_SHARE = 0.3
BLENDING_SHARES = (0.7, 0.2)

# Someone with less of their outline in sight than this is in doubt.
LEAST_VISIBLE_SHARE = 0.2

# Anyone smaller than this could not be made out at night.
LEAST_HEIGHT_PX = 48

# A standing person is between these multiples of their width tall.
ASPECTS = (STANDING_ASPECT, 3.6)

# From afar, people are typically between these heights, and the view from above shortens them to
# no less than this share.
DISTANT_HEIGHTS_PX = (10, 36)
MOST_FORESHORTENING = 0.45


class Props(NamedTuple):
    """Holds what scenes are made of."""

    grounds: Sequence[BoxedPhoto]
    people: Sequence[Bytes]
    things: Sequence[Bytes]


class Scene(NamedTuple):
    """Holds a stored picture, with each person's corners and the centre and size of their head."""

    path: Path
    side_px: int
    corners: Floats
    are_in_sight: Booleans
    heads_in_sight: Floats

    @property
    def source(self) -> str:
        return "staged" if len(self.corners) else "prints"

    def boxed(self) -> BoxedPhoto:
        read, corners = partial(read_rgb, self.path), (self.corners / self.side_px).clip(0, 1)
        return BoxedPhoto(read, corners, ~self.are_in_sight, self.source, self.path.stem, self.path)

    def marked(self) -> MarkedPhoto:
        return MarkedPhoto(self.path, self.heads_in_sight, self.source)


class _Figure(NamedTuple):
    """Holds a cut-out at its size in the scene, and the x and y of the middle of its foot."""

    rgba: Bytes
    foot: Floats
    is_person: bool

    @property
    def corners(self) -> tuple[int, int, int, int]:
        height, width, _ = self.rgba.shape
        left, top = round(self.foot[0] - width / 2), round(self.foot[1] - height)
        return left, top, left + width, top + height


_Arrangement = Callable[[Props, int, int, np.random.Generator], Iterator[_Figure]]


def load_props(
    photos: Sequence[BoxedPhoto], things: Sequence[BoxedPhoto], cache: Path, device: str
) -> Props:
    """Returns props from the photos of whole people, and from those with boxes on things."""
    of_nobody = [photo for photo in photos if len(photo.corners) == 0]
    # 15-Scene is small and grey, so a third of it is enough.
    grounds = _of(of_nobody, "voc") + _of(of_nobody, "scenes")[::3]
    # A street's windows overlap, so half of them show nearly everyone.
    peopled = _of(photos, "voc") + _of(photos, "web") + _of(photos, "street")[::2]
    people = standing_people(peopled, cache / "cut-out-people.npz", device)
    return Props(grounds, people, cut_outs(things, cache / "cut-out-things.npz", device))


def _of(photos: Sequence[BoxedPhoto], source: str) -> list[BoxedPhoto]:
    return [photo for photo in photos if photo.source == source]


def staged(
    props: Props,
    cache: Path,
    number: int,
    side_px: int,
    most_people: int,
    *,
    from_afar: bool = False,
) -> list[Scene]:
    """Returns so many square scenes, whose pictures are stored under `cache`."""
    (folder := cache / "staged").mkdir(exist_ok=True)
    seeds = progress(range(number), "Staging")
    arrange = _scattering if from_afar else _gathering
    return [_scene(props, folder, side_px, most_people, seed, arrange) for seed in seeds]


def _scene(
    props: Props, folder: Path, side_px: int, most_people: int, seed: int, arrange: _Arrangement
) -> Scene:
    rng = np.random.default_rng([side_px, seed])
    if rng.random() < PRINT_SHARE:
        figures = list(_print(props.things, side_px, rng))
    else:
        figures = sorted(arrange(props, side_px, most_people, rng), key=lambda f: f.foot[1])
    photo = props.grounds[rng.integers(len(props.grounds))].read()
    ground = _resized(random_square(photo, 0.6, rng), side_px, side_px)
    rgb, owners = _painted(ground, figures, rng)
    Image.fromarray(rgb).save(path := folder / f"{side_px}-{seed}.jpg", quality=85)

    people = [index for index, figure in enumerate(figures) if figure.is_person]
    in_sight_px = np.bincount(owners.ravel() + 1, minlength=len(figures) + 1)[1:][people]
    whole_px = np.array([np.count_nonzero(figures[i].rgba[..., 3] > 127) for i in people])
    heads = np.reshape([_head(figures[index]) for index in people], (-1, 4))
    columns, rows = heads[:, :2].astype(int).clip(-1, side_px).T + 1
    head_shows = np.pad(owners, 1, constant_values=-1)[rows, columns] == people
    corners = np.reshape([figures[index].corners for index in people], (-1, 4)).astype(float)
    are_in_sight = in_sight_px > LEAST_VISIBLE_SHARE * whole_px
    return Scene(path, side_px, corners, are_in_sight, heads[head_shows])


def _gathering(
    props: Props, side_px: int, most_people: int, rng: np.random.Generator
) -> Iterator[_Figure]:
    """Yields people and things on level ground, for a camera at eye level or above it."""
    people = round(_between(2, most_people, rng))
    near_px = side_px * math.sqrt(_between(0.6, 7, rng) / people)
    near_px = min(max(near_px, 1.5 * LEAST_HEIGHT_PX), 0.9 * side_px)
    far_share = max(rng.uniform(0.3, 0.9), LEAST_HEIGHT_PX / near_px)
    lowest_px = side_px + near_px * rng.uniform(-0.1, 0.2)
    whole_px = side_px - far_share * near_px / 2
    depth_px = _between(near_px * (1 - far_share) + 1, whole_px, rng)
    if people * near_px**2 > MOST_PACKING * side_px * depth_px:
        depth_px = whole_px
    x, away = rng.uniform(0, side_px), rng.random()
    for index in range(people + rng.poisson(2 + people / 15)):
        if rng.random() < IN_COMPANY_SHARE:
            x += near_px * rng.uniform(0.08, 0.35) * (1 if rng.random() < 0.5 else -1)
            away = float(np.clip(away + rng.normal(0, 0.15) * near_px / depth_px, 0, 1))
        else:
            x, away = rng.uniform(0, side_px), rng.random()
        height_px = near_px * (1 - away * (1 - far_share)) * rng.lognormal(0, 0.06)
        choice = props.people if (is_person := index < people) else props.things
        cut_out = choice[rng.integers(len(choice))]
        aspect = cut_out.shape[0] / cut_out.shape[1]
        # The web set's photos are stretched to squares.
        aspect = float(np.clip(aspect, *ASPECTS)) if is_person else aspect
        height_px *= 1 if is_person else rng.uniform(0.3, 0.9) * min(aspect, 1) ** 0.5
        rgba = _resized(cut_out, height_px / aspect, height_px)
        foot = np.array([x % side_px, lowest_px - away * depth_px])
        yield _Figure(rgba[:, :: 1 if rng.random() < 0.5 else -1], foot, is_person)


def _scattering(
    props: Props, side_px: int, most_people: int, rng: np.random.Generator
) -> Iterator[_Figure]:
    """Yields tiny people and things, alone and in knots, for a camera that is high up."""
    people = round(_between(most_people / 20, most_people, rng))
    typical_px, shortening = _between(*DISTANT_HEIGHTS_PX, rng), rng.uniform(MOST_FORESHORTENING, 1)
    foot = rng.uniform(0, side_px, 2)
    for index in range(people + rng.poisson(people / 2)):
        is_in_company = rng.random() < IN_COMPANY_SHARE
        foot = rng.normal(foot, 0.6 * typical_px) if is_in_company else rng.uniform(0, side_px, 2)
        choice = props.people if (is_person := index < people) else props.things
        cut_out = choice[rng.integers(len(choice))]
        size_px = typical_px * rng.lognormal(0, 0.12 if is_person else 0.5)
        height_px, width_px = np.multiply(cut_out.shape[:2], size_px / max(cut_out.shape[:2]))
        rgba = _resized(cut_out, width_px, height_px * shortening)
        yield _Figure(rgba[:, :: 1 if rng.random() < 0.5 else -1], foot % side_px, is_person)


def _print(things: Sequence[Bytes], side_px: int, rng: np.random.Generator) -> Iterator[_Figure]:
    """Yields a few small things over and over, in odd colours, as on a fabric or a flower bed."""
    size_px, motifs = _between(8, 45, rng), []
    for index in rng.integers(len(things), size=round(_between(2, 40, rng))):
        rgba = _resized(things[index], *size_px * rng.lognormal(0, 0.25, 2))
        rgba = np.rot90(rgba, int(rng.integers(4)))[..., [*rng.permutation(3), 3]]
        tint = np.r_[rng.lognormal(0.1, 0.25) * rng.lognormal(0, 0.15, 3), 1]
        motifs.append(np.minimum(rgba * tint, rgba[..., 3:]).astype(np.uint8))
    number = min(round(_between(0.4, 3, rng) * (side_px / size_px) ** 2), MOST_IN_A_PRINT)
    span_px = min(size_px * math.sqrt(number / rng.uniform(1, 3)) + side_px / 5, side_px)
    for foot in rng.uniform(0, side_px - span_px, 2) + rng.uniform(0, span_px, (number, 2)):
        yield _Figure(motifs[rng.integers(len(motifs))], foot, is_person=False)


def _painted(
    ground: Bytes, figures: Sequence[_Figure], rng: np.random.Generator
) -> tuple[Bytes, Integers]:
    """Returns the picture, and the index of the figure that each pixel shows, or -1."""
    is_night = rng.random() < NIGHT_SHARE
    blends = rng.random() < BLENDING_SHARES[not is_night]
    light = rng.uniform(25, 65) / (ground.mean() + 1) if is_night else 1
    tint = (min(light, 1) * rng.lognormal(0, 0.12 if is_night else 0.03, 3)).astype(np.float32)
    picture, owners = ground * tint, np.full(ground.shape[:2], -1)
    for index, figure in enumerate(figures):
        left, top, right, bottom = figure.corners
        window = np.s_[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
        if (behind := picture[window]).size == 0:
            continue
        rgba = figure.rgba[max(-top, 0) :, max(-left, 0) :][: len(behind), : behind.shape[1]]
        opacity = rgba[..., 3:] / np.float32(255)
        colours = rgba[..., :3] * (tint * rng.lognormal(0, 0.35 if is_night else 0.1))
        if blends and rng.random() < 0.7:
            kept = rng.uniform(0.35, 0.8)
            around = behind.mean(axis=(0, 1)) * rng.uniform(0.1, 0.9)
            colours = kept * colours + (1 - kept) * opacity * around
        behind += colours - opacity * behind
        owners[window][rgba[..., 3] > 127] = index
    picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.3, 0.8))
    return np.asarray(cv2.convertScaleAbs(picture), np.uint8), owners


def _head(person: _Figure) -> tuple[float, float, float, float]:
    """Returns the centre and size of the head, which is the top of a standing outline."""
    left, top, _, bottom = person.corners
    size_px = (bottom - top) / BODY_HEIGHTS
    across = person.rgba[: math.ceil(size_px), :, 3].sum(axis=0) + 1e-6
    x = left + np.average(np.arange(len(across)) + 0.5, weights=across)
    return x, top + size_px / 2, size_px, size_px


def _resized(picture: Bytes, width_px: float, height_px: float) -> Bytes:
    size = max(round(width_px), 2), max(round(height_px), 2)
    method = cv2.INTER_AREA if size[1] < len(picture) else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, size, interpolation=method), np.uint8)


def _between(least: float, most: float, rng: np.random.Generator) -> float:
    """Draws evenly in the logarithm."""
    return float(least * (most / least) ** rng.random())
