"""Splitting a merged silhouette: heads on its outline, a body below each, and the best fit."""

from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.motion.heights import Heights
from headcount.camera.motion.silhouettes import Silhouette
from headcount.core.arrays import Bytes, Floats
from headcount.core.compiled import compiled

ASPECT = 0.37
HEAD_RADIUS = 0.07
"""Both as shares of a person's height."""

# Head, trunk and legs: the top, the bottom and the half width of each, as shares of the height.
PARTS = np.array([[0.0, 0.15, 0.06], [0.15, 0.6, 0.135], [0.6, 1.0, 0.11]])
MOST_HEAD_ERROR = 0.6
BACKGROUND_COST = 0.55
LEAST_FIT, LEAST_EXPECTED_FIT, EXPECTED_BONUS = 0.3, 0.06, 0.12
SEARCH = 0.1
MOST_BODIES = 40


class Body(NamedTuple):
    """`fit` is the share of a body that only this one explains."""

    box: Floats
    fit: float


@compiled
def find_heads(mask: Bytes, radius_px: float) -> Floats:
    """The (x, y) of each crown: a high point of the outline whose sides fall like a semicircle."""
    (rows, columns), reach = mask.shape, max(round(radius_px), 2)
    outline, errors = np.full(columns + 2 * reach, rows), np.full(columns, np.inf)
    for y in range(rows - 1, -1, -1):
        for x in range(columns):
            if mask[y, x]:
                outline[reach + x] = y
    semicircle = 1 - np.sqrt(1 - (np.arange(-reach, reach + 1) / reach) ** 2)
    for x in range(columns):
        drops = outline[x : x + 2 * reach + 1] - outline[x + reach]
        if drops.min() >= 0 and outline[x + reach] < rows:
            # Past a radius, a real head drops to the shoulders, so further counts the same.
            errors[x] = np.abs(np.minimum(drops, reach) / reach - semicircle).mean()
    crowns, found = np.empty((columns, 2)), 0
    while errors.min() < MOST_HEAD_ERROR:
        best = np.argmin(errors)
        crowns[found, 0], crowns[found, 1] = best + 0.5, outline[best + reach]
        errors[max(best - 2 * reach, 0) : best + 2 * reach + 1] = np.inf
        found += 1
    return crowns[:found]


def split(silhouette: Silhouette, heights: Heights, expected: Floats) -> list[Body]:
    """`expected` are the boxes where tracks should be now. They stand in for hidden heads."""
    left, top, width, height = silhouette.box
    person_px = heights.standing_at(top + height)
    crowns = find_heads(silhouette.mask, HEAD_RADIUS * person_px)
    soles = find_heads(silhouette.mask[::-1].copy(), HEAD_RADIUS * person_px)
    guesses = [(x, y, heights.below_head_at(top + y), 0.0) for x, y in crowns]
    for x, y in soles:
        tall = heights.standing_at(top + height - y)
        guesses.append((x, height - y - tall, tall, 0.0))
    for x, y, wide, tall in expected - [left, top, 0, 0]:
        if -wide < x < width and -tall < y < height:
            guesses.append((x + wide / 2, y, tall, EXPECTED_BONUS))

    margin = round(person_px)
    padded = cv2.copyMakeBorder(
        silhouette.mask, margin, margin, margin, margin, cv2.BORDER_CONSTANT
    )
    worth = padded * np.float32(1 + BACKGROUND_COST) - BACKGROUND_COST
    open_guesses = np.reshape(guesses, (-1, 4)) + np.array([margin, margin, 0, 0])
    bodies: list[Body] = []
    while len(open_guesses) and len(bodies) < MOST_BODIES:
        fits = _best_fits(np.asarray(cv2.integral(worth), float), open_guesses, PARTS)
        needed = np.where(open_guesses[:, 3] > 0, LEAST_EXPECTED_FIT, LEAST_FIT)
        rank = np.where(fits[:, 2] >= needed, fits[:, 2] + open_guesses[:, 3], -np.inf)
        if rank[best := rank.argmax()] == -np.inf:
            break
        (x, y, fit), tall = fits[best], open_guesses[best, 2]
        box = np.array([x - ASPECT * tall / 2, y, ASPECT * tall, tall])
        # What this body explains neither helps nor hinders the next.
        x0, y0, x1, y1 = (max(round(edge), 0) for edge in (*box[:2], *box[:2] + box[2:]))
        np.minimum(worth[y0:y1, x0:x1], 0, out=worth[y0:y1, x0:x1])
        bodies.append(Body(box + np.array([left - margin, top - margin, 0, 0]), float(fit)))
        open_guesses = np.delete(open_guesses, best, axis=0)
    return bodies


@compiled
def _best_fits(sums: Floats, guesses: Floats, parts: Floats) -> Floats:
    """For each guess, the x, y and fit of the best place near it. `sums` is an integral image."""
    fits = np.full((len(guesses), 3), -np.inf)
    last_row, last_column = sums.shape[0] - 1, sums.shape[1] - 1
    for index in range(len(guesses)):
        tall = guesses[index, 2]
        reach = max(int(SEARCH * tall), 1)
        step = reach // 6 + 1
        for down in range(-reach, reach + 1, step):
            for across in range(-reach, reach + 1, step):
                x, y = guesses[index, 0] + across, guesses[index, 1] + down
                total = area = 0.0
                for part in range(len(parts)):
                    y0 = min(max(round(y + parts[part, 0] * tall), 0), last_row)
                    y1 = min(max(round(y + parts[part, 1] * tall), 0), last_row)
                    x0 = min(max(round(x - parts[part, 2] * tall), 0), last_column)
                    x1 = min(max(round(x + parts[part, 2] * tall), 0), last_column)
                    total += sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]
                    area += (parts[part, 1] - parts[part, 0]) * 2 * parts[part, 2] * tall**2
                fit = total / area - 0.03 * (across**2 + down**2) / reach**2
                if fit > fits[index, 2]:
                    fits[index, 0], fits[index, 1], fits[index, 2] = x, y, fit
    return fits
