"""Tracking on a simulated street at eye level, where people keep hiding one another.

The only real sequences at eye level are for the test, so the tracker's patience is chosen here.
The people are cut out of photos that `people` never trained on. Each is labelled whole, hidden or
not, while half of their box is in the picture.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import headcount
from benchmarks.common import print_table, sets_folder
from benchmarks.tracking import mota_and_idf1
from headcount.camera.tracking.mot import ORIGIN
from headcount.core.arrays import Bytes, Floats
from headcount.core.boxes import covered_shares
from recipes.cut_outs import standing_people
from recipes.people_sets import load_splits
from recipes.staged import ASPECTS, Props

WIDTH_PX, HEIGHT_PX = 640, 480
RATE_HZ = 25
FILM_S = 12
FILMS = 12

# People's heights and speeds have about these means and standard deviations.
PERSON_M = (1.7, 0.08)
WALKING_M_PER_S = (1.34, 0.26)
STRIDES_PER_S = 0.9

# Their speed and heading wander, with these deviations for each root of a second.
WANDER_M_PER_S = 0.1
WANDER_RADIANS = 0.15

# These shares of the parties go towards or away from the camera, and stop for a while.
IN_DEPTH_SHARE = 0.3
STOPPING_SHARE = 0.25

# A party has one, two or three people with these chances, this far apart.
PARTY_CHANCES = (0.6, 0.3, 0.1)
ABREAST_M = 0.65


class _Camera(NamedTuple):
    """Looks level at flat ground, on which people keep between `near_m` and three times that."""

    focal_px: float
    height_m: float
    horizon_px: float
    near_m: float


class _Walker(NamedTuple):
    """Holds a cut-out, and for each frame the metres across and away at which it stands."""

    rgba: Bytes
    height_m: float
    path_m: Floats

    def box(self, frame: int, camera: _Camera) -> Floats:
        across_m, away_m = self.path_m[frame]
        px_per_m = camera.focal_px / max(away_m, 1)
        height = self.height_m * px_per_m
        width = height / np.clip(self.rgba.shape[0] / self.rgba.shape[1], *ASPECTS)
        x, foot = WIDTH_PX / 2 + across_m * px_per_m, camera.horizon_px + camera.height_m * px_per_m
        return np.array([x - width / 2, foot - height, width, height])

    def legs_apart(self, frame: int) -> float:
        """Returns the width at the feet over the cut-out's own, which swings as they walk."""
        walked_m = np.hypot(*np.diff(self.path_m[: frame + 1], axis=0).T).sum()
        # Their height stands in for a random phase, so that no two walk in step.
        strides = STRIDES_PER_S * walked_m / WALKING_M_PER_S[0] + self.height_m * 100
        return 0.8 + 0.2 * math.cos(2 * math.tau * strides)


def load_props(sets: Path, cache: Path) -> Props:
    """Returns grounds and people from the validation photos."""
    held_out = {p.group: p for p in load_splits(sets).validation if p.source in ("web", "voc")}
    photos = list(held_out.values())
    people = standing_people(photos[::2], cache / "held-out-people.npz", "cpu")
    return Props([photo for photo in photos if len(photo.corners) == 0], people, [])


def film(props: Props, seed: int) -> tuple[list[Bytes], Floats]:
    """Returns the frames, and the truth as MOTChallenge's rows."""
    rng = np.random.default_rng(seed)
    focal_px, nearest_px = rng.uniform(600, 1200), HEIGHT_PX * rng.uniform(0.45, 0.75)
    height_m, horizon_px = rng.uniform(1.5, 2), HEIGHT_PX * rng.uniform(0.2, 0.35)
    camera = _Camera(focal_px, height_m, horizon_px, PERSON_M[0] * focal_px / nearest_px)
    walkers = [w for _ in range(rng.integers(5, 11)) for w in _party(props.people, camera, rng)]
    ground = cv2.resize(props.grounds[seed * 7 % len(props.grounds)].read(), (WIDTH_PX, HEIGHT_PX))
    frames, truth, picture = [], [], np.array([[0.0, 0, WIDTH_PX, HEIGHT_PX]])
    for frame in range(FILM_S * RATE_HZ):
        rgb = ground.astype(np.float32)
        for number, walker in sorted(enumerate(walkers), key=lambda w: -w[1].path_m[frame, 1]):
            box = walker.box(frame, camera)
            if (share := covered_shares(box[None], picture)[0]) > 0:
                _paint(rgb, walker.rgba, box, walker.legs_apart(frame))
            if share >= 0.5:
                truth.append([frame + 1, number, *(box + ORIGIN)])
        rgb = cv2.GaussianBlur(rgb, (0, 0), 0.7) + 2 * rng.standard_normal(rgb.shape, np.float32)
        frames.append(rgb.clip(0, 255).astype(np.uint8))
    return frames, np.array(truth)


def _party(people: Sequence[Bytes], camera: _Camera, rng: np.random.Generator) -> Iterator[_Walker]:
    """Yields people who walk abreast, and are all in view at some moment of the film."""
    frames, step_s = FILM_S * RATE_HZ, 1 / RATE_HZ
    times_s = step_s * np.arange(frames)

    def wander(deviation: float) -> Floats:
        return np.cumsum(rng.normal(0, deviation * math.sqrt(step_s), frames))

    quarters = rng.choice([0, 2]) + (rng.random() < IN_DEPTH_SHARE) + rng.normal(0, 0.25)
    heading = quarters * math.tau / 4 + wander(WANDER_RADIANS)
    speed = rng.normal(*WALKING_M_PER_S) + wander(WANDER_M_PER_S)
    if rng.random() < STOPPING_SHARE:
        speed *= np.clip(np.abs(times_s - rng.uniform(0, FILM_S)) - rng.uniform(1, 5), 0, 1)
    forwards = np.column_stack([np.cos(heading), np.sin(heading)])
    path_m = np.cumsum(step_s * speed[:, None] * forwards, axis=0)
    away_m = camera.near_m * rng.uniform(1, 3)
    across_m = away_m * WIDTH_PX / camera.focal_px * rng.uniform(-0.5, 0.5)
    path_m += (across_m, away_m) - path_m[rng.integers(frames)]
    # Nobody walks into the camera: they slow down short of it.
    path_m[:, 1] = np.logaddexp(path_m[:, 1], 0.7 * camera.near_m)
    for place in range(rng.choice(len(PARTY_CHANCES), p=PARTY_CHANCES) + 1):
        beside_m = ABREAST_M * place * forwards[:, ::-1] * (-1, 1)
        drift_m = np.column_stack([wander(0.05), wander(0.05)]) + rng.normal(0, 0.15, 2)
        drift_m = cv2.GaussianBlur(drift_m, (1, 0), 0, sigmaY=RATE_HZ / 2)
        rgba = people[rng.integers(len(people))][:, :: rng.choice([-1, 1])]
        yield _Walker(rgba, rng.normal(*PERSON_M), path_m + beside_m + drift_m)


def _paint(rgb: Floats, rgba: Bytes, box: Floats, legs_apart: float) -> None:
    left, top = np.maximum(box[:2], 0).astype(int)
    behind = rgb[top : math.ceil(box[1] + box[3]), left : math.ceil(box[0] + box[2])]
    rows, columns = np.indices(behind.shape[:2])
    across, down = (columns + left - box[0]) / box[2], (rows + top - box[1]) / box[3]
    across = 0.5 + (across - 0.5) / np.interp(down, (0.5, 1), (1, legs_apart))
    x, y = (across * rgba.shape[1]).astype(np.float32), (down * len(rgba)).astype(np.float32)
    figure = cv2.remap(np.ascontiguousarray(rgba), x, y, cv2.INTER_LINEAR)
    behind += figure[..., :3] - figure[..., 3:] / np.float32(255) * behind


def figures_of(frames: list[Bytes], truth: Floats) -> list[float]:
    """Returns the mean people in view, the mean error of the count, MOTA and IDF1."""
    seen = list(headcount.watch(frames, rate_hz=RATE_HZ, alarms=False))
    people = np.bincount(truth[:, 0].astype(int), minlength=len(frames) + 1)[1:]
    error = np.abs(people - [len(moment.tracks) for moment in seen])
    return [people.mean(), error.mean(), *mota_and_idf1(seen, truth)]


if __name__ == "__main__":
    (cache := Path("build")).mkdir(exist_ok=True)
    props = load_props(sets_folder(__doc__), cache)
    means = np.mean([figures_of(*film(props, seed)) for seed in range(FILMS)], axis=0)
    header = ["films", "people in view", "count error", "MOTA", "IDF1"]
    print_table("Simulated passers-by", header, [[FILMS, *means]])
