"""A small perceptron rescores each peak from features of the maps around it, without pixels.

Stored rescorers depend on the value and the order of every feature, and so on these constants.
"""

from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.heads.maps import CONFIDENT_PROBABILITY, HeadMaps
from headcount.core.arrays import Arrays, Booleans, Floats, Integers
from headcount.core.model import check_shapes

# The number of columns that `peak_features` gives.
PEAK_FEATURES = 28

# A head wider than this many cells of the fine pass may be taken from the coarse pass.
LARGE_HEAD_CELLS = 7

# Two peaks are one head if they are nearer than this share of the larger one's size, and their
# sizes differ by less than this ratio.
SAME_HEAD_REACH = 0.45
SAME_HEAD_RATIO = 2.5

# A far smaller peak within this share of a head's size is a part of it.
PART_REACH = 0.35

# The half sides of the squares over which maps are summed around a peak, in sizes of its head.
POOLING_RADII_HEADS = np.array([0.35, 0.7, 1.4, 3.0])

# Peaks are compared in size with others at about their height, under a Gaussian whose standard
# deviation is this share of the picture's height.
ROW_SPREAD = 0.1

# One feature is the number of peaks above the first probability over the number above the second.
CLEAR_PROBABILITY = 0.55
PLAUSIBLE_PROBABILITY = 0.25

# Distances to the picture's edges are clipped to this many sizes of the head.
MOST_EDGE_DISTANCE_HEADS = 2

# These keep a logarithm or a quotient finite where there is nothing around a peak.
DENSITY_FLOOR = 1e-4
SUM_FLOOR = 0.05
ROW_WEIGHT_FLOOR = 0.05


class Rescorer(NamedTuple):
    """This is a perceptron with one hidden layer of rectified units.

    `hidden` is (features + 1, units) and `weights` is (units + 1,). The last row of the one
    and the last value of the other are the biases. Model files store them under these names.
    """

    hidden: Floats
    weights: Floats

    def probabilities(self, rows: Floats) -> Floats:
        """Returns, for each row of peak features, the probability that its peak is a head."""
        hidden = np.maximum(rows @ self.hidden[:-1] + self.hidden[-1], 0)
        return (1 + np.tanh((hidden @ self.weights[:-1] + self.weights[-1]) / 2)) / 2


def rescorer_of(arrays: Arrays, features: int) -> Rescorer:
    """Returns the rescorer that these arrays store, for peaks of so many features."""
    check_shapes(arrays, {"hidden": "inputs units", "weights": "outputs"}, inputs=features + 1)
    rescorer = Rescorer(arrays["hidden"], arrays["weights"])
    if len(rescorer.weights) != rescorer.hidden.shape[1] + 1:
        raise ValueError("its rescorer's layers do not fit each other")
    return rescorer


def with_large_heads(fine: HeadMaps, coarse: HeadMaps) -> HeadMaps:
    """Returns a copy of the fine pass, with the large heads of the coarse pass as peaks.

    A head near the camera is too large for the fine pass. If both passes find it, the more probable
    peak stays.
    """
    probability, peaks, centre_boxes = (
        fine.probability.copy(),
        fine.peaks.copy(),
        fine.centre_boxes.copy(),
    )
    large = coarse.peaks & (coarse.centre_boxes[..., 2] > LARGE_HEAD_CELLS * fine.cell_px[0])
    for box, coarse_probability in zip(
        coarse.centre_boxes[large], coarse.probability[large], strict=True
    ):
        at, others = np.argwhere(peaks), centre_boxes[peaks]
        smaller, larger = np.minimum(others[:, 2], box[2]), np.maximum(others[:, 2], box[2])
        near = np.hypot(*(others[:, :2] - box[:2]).T) < SAME_HEAD_REACH * larger
        same = tuple(at[near & (larger < SAME_HEAD_RATIO * smaller)].T)
        cell = tuple(cell_of(box[:2], fine))
        if coarse_probability > probability[same].max(initial=probability[cell] * peaks[cell]):
            peaks[same] = False
            probability[cell], peaks[cell], centre_boxes[cell] = coarse_probability, True, box
    return fine._replace(probability=probability, peaks=peaks, centre_boxes=centre_boxes)


def are_parts(centre_boxes: Floats, probability: Floats) -> Booleans:
    """Tells which peaks lie on a surer and far larger head, as an eye or an ear does."""
    sizes = centre_boxes[:, 2]
    may_hold = (probability > CLEAR_PROBABILITY) & (
        sizes > SAME_HEAD_RATIO * sizes.min(initial=np.inf)
    )
    x, y, size, _ = centre_boxes[may_hold].T[..., None]
    is_on = (centre_boxes[:, 0] - x) ** 2 + (centre_boxes[:, 1] - y) ** 2 < (PART_REACH * size) ** 2
    is_lesser = (size > SAME_HEAD_RATIO * sizes) & (probability[may_hold, None] > probability)
    return np.asarray((is_on & is_lesser).any(axis=0))


def peak_features(merged: HeadMaps, fine: HeadMaps, coarse: HeadMaps) -> Floats:
    """Returns (peaks, PEAK_FEATURES), with a row for each peak of `merged` in raster order.

    The columns describe the peak itself (4), its distances to the edges (3), its row (2), its
    surroundings in both passes (16) and the whole picture (3).
    """
    probability, centre_boxes = merged.probability[merged.peaks], merged.centre_boxes[merged.peaks]
    x, y, size = (centre_boxes[:, :3] / fine.cell_px[[0, 1, 0]]).T
    rows, columns = fine.probability.shape
    to_edges = np.array([np.minimum(x, columns - x), y, rows - y]) / size
    whole = np.log1p((probability > CONFIDENT_PROBABILITY).sum()), probability.max(initial=0)
    clear_share = (probability > CLEAR_PROBABILITY).sum() / (
        1 + (probability > PLAUSIBLE_PROBABILITY).sum()
    )
    return np.column_stack(
        [
            probability,
            probability - fine.probability[merged.peaks],
            np.log(size),
            np.log(fine.nearby_density[merged.peaks] + DENSITY_FLOOR),
            *np.minimum(to_edges, MOST_EDGE_DISTANCE_HEADS),
            *_row_features(np.nonzero(merged.peaks)[0], rows, np.log(size), probability),
            *_sums_around(centre_boxes, fine, fine.density),
            *_sums_around(centre_boxes, fine, fine.peaks * fine.probability**2),
            *_sums_around(centre_boxes, coarse, coarse.density),
            *_sums_around(centre_boxes, coarse, coarse.peaks * coarse.probability**2),
            np.tile([*whole, clear_share], (len(centre_boxes), 1)),
        ]
    )


def cell_of(points: Floats, maps: HeadMaps) -> Integers:
    """Returns the (row, column) of the cell nearest to each (x, y) in pixels."""
    last = np.subtract(maps.probability.shape, 1)
    return np.clip((points / maps.cell_px)[..., ::-1].astype(int), 0, last)


def _sums_around(centre_boxes: Floats, maps: HeadMaps, values: Floats) -> Floats:
    """Returns (radii, boxes): the logarithm of the sum of `values` in squares around each box."""
    totals = cv2.integral(values, sdepth=cv2.CV_64F)
    reach_px = POOLING_RADII_HEADS[:, None, None] * centre_boxes[:, 2:]
    top, left = cell_of(centre_boxes[:, :2] - reach_px, maps).transpose(2, 0, 1)
    bottom, right = cell_of(centre_boxes[:, :2] + reach_px, maps).transpose(2, 0, 1) + 1
    sums = totals[bottom, right] - totals[top, right] - totals[bottom, left] + totals[top, left]
    return np.log(sums + SUM_FLOOR)


def _row_features(row: Integers, rows: int, log_size: Floats, probability: Floats) -> list[Floats]:
    """Returns how far each peak's log size is from others' at its height, and how many they are.

    Under perspective, heads at one height in a picture are about one size.
    """
    weight = np.maximum(probability - CONFIDENT_PROBABILITY, 0)

    def of_others(values: Floats) -> Floats:
        """Returns for each peak the sum of the others' values, weighted by nearness in row."""
        by_row = np.bincount(row, values, rows).astype(float)
        apart = np.arange(1 - rows, rows) / (ROW_SPREAD * rows)
        return np.convolve(by_row, np.exp(-(apart**2) / 2), "valid")[row] - values

    row_weight = of_others(weight)
    return [
        (of_others(weight * log_size) - row_weight * log_size) / (row_weight + ROW_WEIGHT_FLOOR),
        np.log1p(row_weight),
    ]
