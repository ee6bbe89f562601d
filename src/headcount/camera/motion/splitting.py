"""A merged silhouette is split into bodies, each of the height that people have at its row.

Heads on its outline, feet and predicted tracks each propose a body, and the best fits are kept.
"""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.motion.silhouettes import Silhouette
from headcount.core.arrays import Bytes, Floats
from headcount.core.compiled import compiled

# Heights are fitted to at most this many lone walkers, and only once this many are new.
MOST_SAMPLES = 1500
FEWEST_SAMPLES = 8

# A new fit also waits for new samples to number those that are kept over this.
REFIT_DIVISOR = 5

# The robust fit's scale in each of its iterations, as a share of the expected height.
TOLERANCES = (0.5, 0.3, 0.2, 0.1, 0.1)

# The slope is believed only as people's rows spread further than this.
LEVEL_PULL_PX = 8.0

# Height grows by at most this many pixels for each row.
MOST_SLOPE = 0.8

# Nobody is taken to be shorter than the typical height over this.
SHORTEST_DIVISOR = 4

# The fit is used only if its median relative error is below this.
MOST_SCATTER = 0.2

# A person's width and the radius of their head, as shares of their height.
ASPECT = 0.37
HEAD_RADIUS = 0.07

# Head, trunk and legs: the top, the bottom and the half width of each, as shares of the height.
PARTS = np.array([[0.0, 0.15, 0.06], [0.15, 0.6, 0.135], [0.6, 1.0, 0.11]])

# An outline is a head if it is within this many radii of a semicircle, on average.
MOST_HEAD_ERROR = 0.6

# A body gains 1 for each pixel of foreground that it covers, and loses this for background.
BACKGROUND_COST = 0.55

# A body needs the first fit, or only the second if a track predicts it.
LEAST_FIT = 0.3
LEAST_EXPECTED_FIT = 0.06

# A predicted body ranks as if its fit were this much higher.
EXPECTED_BONUS = 0.12

# A proposal may shift by this share of its height, and a full shift takes this off its fit.
SEARCH = 0.1
SHIFT_COST = 0.03

# One silhouette gives at most this many bodies, which bounds the time for a frame.
MOST_BODIES = 40


class Heights:
    """Learns a person's height at each row. On flat ground it is linear in the row of the feet.

    `known` tells whether the fit can be used yet, and `typical_px` is the median height.
    """

    def __init__(self) -> None:
        self._samples: deque[tuple[float, float]] = deque(maxlen=MOST_SAMPLES)
        self._added = self._fitted_at = 0
        self._slope = self._intercept = self.typical_px = 0.0
        self.known = False

    def add(self, foot_row: float, height_px: float) -> None:
        """Takes one lone walker, and fits the line again if enough are new."""
        self._samples.append((foot_row, height_px))
        self._added += 1
        if self._added >= self._fitted_at + max(len(self._samples) / REFIT_DIVISOR, FEWEST_SAMPLES):
            self._fit(*np.array(self._samples).T)
            self._fitted_at = self._added

    def standing_at(self, foot_row: float) -> float:
        """Returns the height in pixels of a person whose feet are at this row."""
        return max(self._intercept + self._slope * foot_row, self.typical_px / SHORTEST_DIVISOR)

    def below_head_at(self, top_row: float) -> float:
        """Returns the height in pixels of a person whose crown is at this row."""
        return max(
            (self._intercept + self._slope * top_row) / (1 - self._slope),
            self.typical_px / SHORTEST_DIVISOR,
        )

    def _fit(self, rows: Floats, heights: Floats) -> None:
        """Fits the line by iteratively reweighted least squares."""
        self.typical_px = float(np.median(heights))
        expected = np.full(len(rows), self.typical_px)
        # Ever less weight for those far off the line: half a person, or two in a column.
        for tolerance in TOLERANCES:
            weights = 1 / (1 + ((heights / expected - 1) / tolerance) ** 2) ** 2
            row, height = np.average([rows, heights], axis=1, weights=weights)
            spread = np.average((rows - row) ** 2, weights=weights) + LEVEL_PULL_PX**2
            slope = np.average((rows - row) * (heights - height), weights=weights) / spread
            self._slope = float(np.clip(slope, 0, MOST_SLOPE))
            self._intercept = float(height - self._slope * row)
            expected = np.maximum(self._intercept + self._slope * rows, 1)
        self.known = bool(np.median(np.abs(heights / expected - 1)) < MOST_SCATTER)


class Body(NamedTuple):
    """Holds a box in pixels, and in `fit` the share of a body that only this one explains."""

    box: Floats
    fit: float


@compiled
def find_heads(mask: Bytes, radius_px: float) -> Floats:
    """Returns the (x, y) of each crown: a top of the outline that falls like a semicircle."""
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
    """Returns the bodies that explain a silhouette, chosen greedily.

    `expected` has the boxes where tracks should be now, which stand in for hidden heads.
    """
    left, top, width, height = silhouette.box.tolist()
    person_px = heights.standing_at(top + height)
    crowns = find_heads(silhouette.mask, HEAD_RADIUS * person_px)
    soles = find_heads(silhouette.mask[::-1].copy(), HEAD_RADIUS * person_px)
    proposals = [(x, y, heights.below_head_at(top + y), 0.0) for x, y in crowns.tolist()]
    for x, y in soles.tolist():
        tall = heights.standing_at(top + height - y)
        proposals.append((x, height - y - tall, tall, 0.0))
    for x, y, wide, tall in (expected - [left, top, 0, 0]).tolist():
        if -wide < x < width and -tall < y < height:
            proposals.append((x + wide / 2, y, tall, EXPECTED_BONUS))

    margin = round(person_px)
    padded = cv2.copyMakeBorder(
        silhouette.mask, margin, margin, margin, margin, cv2.BORDER_CONSTANT
    )
    gain = padded * np.float32(1 + BACKGROUND_COST) - BACKGROUND_COST
    remaining = np.reshape(proposals, (-1, 4)) + np.array([margin, margin, 0, 0])
    bodies: list[Body] = []
    while len(remaining) and len(bodies) < MOST_BODIES:
        fits = _best_fits(np.asarray(cv2.integral(gain), float), remaining, PARTS)
        needed = np.where(remaining[:, 3] > 0, LEAST_EXPECTED_FIT, LEAST_FIT)
        rank = np.where(fits[:, 2] >= needed, fits[:, 2] + remaining[:, 3], -np.inf)
        if rank[best := rank.argmax()] == -np.inf:
            break
        (x, y, fit), tall = fits[best].tolist(), remaining.item(best, 2)
        wide = ASPECT * tall
        x -= wide / 2
        # What this body explains neither helps nor hinders the next.
        x0, y0, x1, y1 = (max(round(edge), 0) for edge in (x, y, x + wide, y + tall))
        np.minimum(gain[y0:y1, x0:x1], 0, out=gain[y0:y1, x0:x1])
        bodies.append(Body(np.array([x + left - margin, y + top - margin, wide, tall]), fit))
        remaining = np.delete(remaining, best, axis=0)
    return bodies


@compiled
def _best_fits(sums: Floats, proposals: Floats, parts: Floats) -> Floats:
    """Returns the x, y and fit of the best place near each proposal. `sums` is an integral image.

    A proposal is its crown's x and y, its height, and its bonus.
    """
    fits = np.full((len(proposals), 3), -np.inf)
    last_row, last_column = sums.shape[0] - 1, sums.shape[1] - 1
    for index in range(len(proposals)):
        tall = proposals[index, 2]
        reach = max(int(SEARCH * tall), 1)
        step = reach // 6 + 1
        for down in range(-reach, reach + 1, step):
            for across in range(-reach, reach + 1, step):
                x, y = proposals[index, 0] + across, proposals[index, 1] + down
                total = area = 0.0
                for part in range(len(parts)):
                    y0 = min(max(round(y + parts[part, 0] * tall), 0), last_row)
                    y1 = min(max(round(y + parts[part, 1] * tall), 0), last_row)
                    x0 = min(max(round(x - parts[part, 2] * tall), 0), last_column)
                    x1 = min(max(round(x + parts[part, 2] * tall), 0), last_column)
                    total += sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]
                    area += (parts[part, 1] - parts[part, 0]) * 2 * parts[part, 2] * tall**2
                fit = total / area - SHIFT_COST * (across**2 + down**2) / reach**2
                if fit > fits[index, 2]:
                    fits[index, 0], fits[index, 1], fits[index, 2] = x, y, fit
    return fits
