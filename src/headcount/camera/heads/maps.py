"""The network turns a picture into maps, whose peaks and density give a count."""

import math
from enum import IntEnum
from itertools import product
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.frame import scaled
from headcount.camera.networks import open_session, padded_batch
from headcount.core.arrays import Booleans, Bytes, Floats

# The network's output stride: each cell of its maps covers a square of this side.
CELL_PX = 8

# The stride of its deepest stage, of which an input's sides must be multiples.
STRIDE_PX = 16

# A larger picture is run in tiles of this side, which bounds the memory.
TILE_PX = 1280

# Each tile is given this much of its neighbours as context, so that no seam shows.
MARGIN_PX = 96

# The raw maps are clipped to these before they are exponentiated, so that nothing overflows.
MOST_LOG_DENSITY = 5
MOST_NEGATIVE_LOGIT = 50
MOST_LOG_SIZE = 7

# A local maximum below this is not a peak, nor even a weak candidate for a tracker.
LEAST_PEAK_PROBABILITY = 0.05

# Only peaks above this tell the size and the number of a picture's heads.
CONFIDENT_PROBABILITY = 0.3

# A peak suppresses weaker ones within this share of its head's size.
SUPPRESSION_RADIUS_HEADS = 0.4

# However small its head, a peak suppresses weaker ones within this distance.
LEAST_SUPPRESSION_RADIUS_CELLS = 0.7

# The standard deviation of the Gaussian that turns density into local crowding.
NEIGHBOURHOOD_CELLS = 4.0

# The higher this is, the more abruptly the count passes from peaks to density.
CROWDING_POWER = 3

# A rescored peak counts as half a person at the threshold. Its share changes by this much for a
# change in probability as large as the threshold.
RAMP_SLOPE = 0.7

# A cell that is no peak ranks as a detection by this share of its probability at most.
OFF_PEAK_WEIGHT = 0.5

# If the typical head is smaller than this, the reading is flagged `poor_view`.
SMALLEST_HEAD_PX = 7.0

# The area of the coarse pass: so small that even a head that fills the picture is within the
# network's reach.
COARSE_PIXELS = 256 * 192


class Map(IntEnum):
    """These are the network's output channels, each with one value per cell.

    Density is in heads per cell, and size in pixels of the network's input. Offsets are from the
    cell's centre, in cells.
    """

    LOG_DENSITY = 0
    CENTRE_LOGIT = 1
    LOG_SIZE = 2
    OFFSET_X = 3
    OFFSET_Y = 4


def coarse_scale(width: int, height: int) -> float:
    """Returns the factor by which a picture of this size is scaled for the coarse pass."""
    return math.sqrt(COARSE_PIXELS / (width * height))


class NetworkRunner:
    """Runs an ONNX graph on the CPU, and raises ValueError if it does not give the five maps."""

    def __init__(self, network: bytes) -> None:
        self._session = open_session(network)
        try:
            shape = self._tile(np.zeros((STRIDE_PX, STRIDE_PX, 3), np.uint8)).shape
        except Exception as error:  # the runtime's errors share no narrower class
            raise ValueError("its network does not run") from error
        if shape != (len(Map), 2, 2):
            raise ValueError(f"its network gives maps of shape {shape}")

    def pass_at(self, rgb: Bytes, scale: float) -> "HeadMaps":
        """Returns the maps of one pass over a picture, scaled by this factor."""
        resized = scaled(rgb, scale)
        return decode_maps(self.maps(resized), cell_px_of(rgb, resized))

    def coarse_pass(self, rgb: Bytes) -> tuple["HeadMaps", Floats]:
        """Returns the maps of the coarse pass, and the mean of the network's deepest features."""
        resized = scaled(rgb, coarse_scale(*rgb.shape[1::-1]))
        [maps], [summary] = self._session.run(None, {"rgb": network_input(resized)})
        rows, columns = (-(-side // CELL_PX) for side in resized.shape[:2])
        return decode_maps(maps[:, :rows, :columns], cell_px_of(rgb, resized)), summary

    def maps(self, rgb: Bytes) -> Floats:
        """Returns the raw maps of a picture, of shape (len(Map), rows, columns).

        A large picture is run in overlapping tiles, so that memory is bounded.
        """
        height, width, _ = rgb.shape
        maps = np.empty((len(Map), -(-height // CELL_PX), -(-width // CELL_PX)), np.float32)
        for top, left in product(range(0, height, TILE_PX), range(0, width, TILE_PX)):
            above, before = min(top, MARGIN_PX), min(left, MARGIN_PX)
            reach = TILE_PX + MARGIN_PX
            tile = self._tile(rgb[top - above : top + reach, left - before : left + reach])
            cells = TILE_PX // CELL_PX
            part = maps[:, top // CELL_PX :, left // CELL_PX :][:, :cells, :cells]
            inner = tile[:, above // CELL_PX :, before // CELL_PX :]
            part[:] = inner[:, : part.shape[1], : part.shape[2]]
        return maps

    def _tile(self, rgb: Bytes) -> Floats:
        """Returns the raw maps of one run of the network, with any cells that padding adds."""
        return self._session.run(None, {"rgb": network_input(rgb)})[0][0]


def cell_px_of(rgb: Bytes, resized: Bytes) -> Floats:
    """Returns the width and height in a picture of one cell of its resized copy."""
    return CELL_PX * np.divide(rgb.shape[1::-1], resized.shape[1::-1])


def network_input(rgb: Bytes) -> Floats:
    """Returns a picture as (1, 3, height, width), padded below and right to `STRIDE_PX`."""
    height, width, _ = rgb.shape
    return padded_batch(rgb, width + -width % STRIDE_PX, height + -height % STRIDE_PX)


class Blend(NamedTuple):
    """These settings mix peaks, which are right in sparse places, with density, for crowded ones.

    `threshold` is the probability from which a peak is a head. `crowded` is the heads per cell at
    which the two weigh the same. `density_gain` multiplies the density's part of the count. The
    network undercounts the tightest crowds most, so that gain rises by `packing_gain` for each head
    per cell. Model files store the four in this order, or the first three.
    """

    threshold: float = 0.35
    crowded: float = 0.02
    density_gain: float = 1.0
    packing_gain: float = 0.0


class HeadMaps(NamedTuple):
    """Holds the decoded maps of one pass over a picture, each of shape (rows, columns).

    `density` and its smoothed copy `nearby_density` are in heads per cell. `probability` is that of
    a head's centre being in the cell. `centre_boxes` is (rows, columns, 4): the x and y of that
    centre, and the head's width and height. It and `cell_px`, a cell's width and height, are in
    pixels of the picture before it was scaled. `vouched` is the part of `density` that the rescorer
    rejected, and that counts only because the scene looks like a crowd.
    """

    density: Floats
    probability: Floats
    peaks: Booleans
    nearby_density: Floats
    centre_boxes: Floats
    cell_px: Floats
    rescored: bool = False
    vouched: Floats | float = 0

    def crowding(self, blend: Blend) -> Floats:
        """Returns each cell's weight for density against peaks, from 0 to 1."""
        steep = (self.nearby_density / blend.crowded) ** CROWDING_POWER
        return steep / (1 + steep)

    def people(self, blend: Blend) -> float:
        """Returns the count before rounding: peaks in sparse places plus density in crowds."""
        excess = self.probability[self.peaks] / blend.threshold - 1
        # Rescored probabilities are calibrated, so two doubtful heads can add up to one.
        shares = np.clip(0.5 + RAMP_SLOPE * excess, 0, 1) if self.rescored else excess > 0
        crowding = self.crowding(blend)
        return float(((1 - crowding[self.peaks]) * shares).sum() + self.in_crowds(blend, crowding))

    def in_crowds(self, blend: Blend, crowding: Floats) -> float:
        """Returns the density's part of the count, given the `crowding` under that blend."""
        crowd = crowding * self.density
        packed = (crowd * self.nearby_density).sum()
        return float(blend.density_gain * crowd.sum() + blend.packing_gain * packed)

    def without_density(self) -> "HeadMaps":
        """Returns maps in which only the peaks of sparse places count."""
        return self._replace(density=np.zeros_like(self.density), vouched=0)

    def ranked(self, blend: Blend) -> tuple[Floats, Floats]:
        """Returns the centre boxes of the candidates, the best first, and their ranks."""
        # In a crowd, heads outnumber peaks, and the cells beside a peak stand in for the rest.
        rank = np.where(self.peaks, 1, OFF_PEAK_WEIGHT * self.crowding(blend)) * self.probability
        candidates = max(int((rank > LEAST_PEAK_PROBABILITY).sum()), round(self.people(blend)))
        best = np.argsort(-rank, axis=None, kind="stable")[:candidates]
        return self.centre_boxes.reshape(-1, 4)[best], rank.ravel()[best]

    def head_px(self) -> float | None:
        """Returns the median width of the confident heads, or None if there is none."""
        confident = self.peaks & (self.probability > CONFIDENT_PROBABILITY)
        return median(self.centre_boxes[confident, 2].tolist()) if confident.any() else None


def decode_maps(maps: Floats, cell_px: Floats) -> HeadMaps:
    """Returns the densities, probabilities, boxes and peaks that the raw maps encode."""
    density = np.exp(np.minimum(maps[Map.LOG_DENSITY], MOST_LOG_DENSITY))
    probability = 1 / (1 + np.exp(np.minimum(-maps[Map.CENTRE_LOGIT], MOST_NEGATIVE_LOGIT)))
    rows, columns = np.indices(probability.shape, np.float32) + 0.5
    size = np.exp(np.minimum(maps[Map.LOG_SIZE], MOST_LOG_SIZE)) / CELL_PX
    centre_boxes = np.dstack([columns + maps[Map.OFFSET_X], rows + maps[Map.OFFSET_Y], size, size])
    peaks = _suppressed_peaks(probability, centre_boxes)
    centre_boxes *= np.tile(cell_px, 2)
    nearby = np.asarray(cv2.GaussianBlur(density, (0, 0), NEIGHBOURHOOD_CELLS), np.float32)
    return HeadMaps(density, probability, peaks, nearby, centre_boxes, cell_px)


def _suppressed_peaks(probability: Floats, centre_boxes: Floats) -> Booleans:
    """Returns the local maxima that survive non-maximum suppression. Boxes are in cells.

    A large head has several maxima, of which only the strongest is kept.
    """
    is_maximum = probability == cv2.dilate(probability, np.ones((3, 3), np.uint8))
    peaks = is_maximum & (probability > LEAST_PEAK_PROBABILITY)
    at = np.argwhere(peaks)[np.argsort(-probability[peaks], kind="stable")]
    found, kept = centre_boxes[tuple(at.T)], np.ones(len(at), bool)
    for index, (x, y, size, _) in enumerate(found):
        if kept[index]:
            weaker = found[index + 1 :]
            reach = max(SUPPRESSION_RADIUS_HEADS * size, LEAST_SUPPRESSION_RADIUS_CELLS)
            kept[index + 1 :] &= (weaker[:, 0] - x) ** 2 + (weaker[:, 1] - y) ** 2 > reach**2
    peaks[tuple(at[~kept].T)] = False
    return peaks
