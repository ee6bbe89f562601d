"""These are Dalal and Triggs's histograms of oriented gradients, for a picture or one window."""

from typing import NamedTuple

import cv2
import numpy as np

from headcount.core.arrays import Bytes, Floats
from headcount.core.compiled import compiled

# The paper's cells of 8 × 8 pixels, with 9 orientations each, in blocks of 2 × 2 cells.
CELL_PX = 8
BINS = 9
BLOCK_VALUES = 4 * BINS

# L2-Hys clips each value of a normalised block at this, so that no one edge dominates.
CLIP = 0.2

# This is added in quadrature to a block's length, so that a flat wall's noise is not raised to full
# strength.
NORM_EPSILON = 40.0

# A face's width over its height, from the chin to the hair.
FACE_ASPECT = 0.78


def hog_blocks(grey: Bytes) -> Floats:
    """Returns (rows, columns, 36): a normalised block for every 2 × 2 cells, overlapping.

    A picture of 64 × 128 pixels gives 3,780 values.
    """
    return normalised_blocks(cell_histograms(np.pad(grey, 1, mode="edge")))


@compiled
def _bin_position(across: float, down: float) -> float:
    """Returns a gradient's direction, from 0 to 9 over a half turn, to within 0.01 degrees."""
    wide, tall = abs(across), abs(down)
    ratio = min(wide, tall) / (max(wide, tall) + np.float32(1e-9))
    square = ratio * ratio
    # A polynomial for the arctangent, because the library's is not vectorised.
    angle = np.float32(0.1462766) - np.float32(0.0389929) * square
    angle = ratio * (np.float32(0.9992150) + square * (np.float32(-0.3211819) + square * angle))
    position = angle * np.float32(BINS / np.pi)
    position = np.float32(BINS / 2) - position if tall > wide else position
    return np.float32(BINS) - position if across * down < 0 else position  # type: ignore[return-value]


@compiled
def cell_histograms(padded: Bytes) -> Floats:
    """Returns (rows, columns, BINS), for a grey picture that has a border of one pixel.

    Each pixel's gradient is split between the two nearest of the bins at 0°, 20°, … 160°.
    """
    rows, columns = (padded.shape[0] - 2) // CELL_PX, (padded.shape[1] - 2) // CELL_PX
    width = columns * CELL_PX
    cells = np.empty((rows, columns, BINS), np.float32)
    positions, strengths = np.empty(width, np.float32), np.empty(width, np.float32)
    votes = np.empty((BINS, width), np.float32)
    for row in range(rows):
        votes[:] = 0
        for y in range(row * CELL_PX, (row + 1) * CELL_PX):
            above, here, below = padded[y], padded[y + 1], padded[y + 2]
            for x in range(width):
                across = np.float32(here[x + 2]) - np.float32(here[x])
                down = np.float32(below[x + 1]) - np.float32(above[x + 1])
                positions[x] = _bin_position(across, down)  # type: ignore[arg-type]
                strengths[x] = np.sqrt(across * across + down * down)
            # Visiting every bin is more arithmetic than scattering to two, but runs as vectors.
            for bin_ in range(BINS):
                line, centre = votes[bin_], np.float32(bin_)
                for x in range(width):
                    apart = abs(positions[x] - centre)
                    nearness = np.float32(1) - min(apart, np.float32(BINS) - apart)
                    line[x] += strengths[x] * max(nearness, np.float32(0))
        for column in range(columns):
            for bin_ in range(BINS):
                total = np.float32(0)
                for x in range(CELL_PX):
                    total += votes[bin_, column * CELL_PX + x]
                cells[row, column, bin_] = total
    return cells


@compiled
def normalised_blocks(cells: Floats) -> Floats:
    """Returns each 2 × 2 cells under L2-Hys: to unit length, clipped, and to unit length again."""
    rows, columns = max(cells.shape[0] - 1, 0), max(cells.shape[1] - 1, 0)
    blocks = np.empty((rows, columns, BLOCK_VALUES), np.float32)
    lines = cells.reshape(cells.shape[0], cells.shape[1] * BINS)
    for row in range(rows):
        for column in range(columns):
            block = blocks[row, column]
            upper, lower = lines[row, column * BINS :], lines[row + 1, column * BINS :]
            square = np.float32(NORM_EPSILON**2)
            for index in range(2 * BINS):
                block[index], block[2 * BINS + index] = upper[index], lower[index]
                square += upper[index] ** 2 + lower[index] ** 2
            gain, square = np.float32(1) / np.sqrt(square), np.float32(CLIP**2)
            for index in range(BLOCK_VALUES):
                block[index] = min(block[index] * gain, np.float32(CLIP))
                square += block[index] ** 2
            gain = np.float32(1) / np.sqrt(square)
            for index in range(BLOCK_VALUES):
                block[index] *= gain
    return blocks


class Window(NamedTuple):
    """Gives a sliding window's size in cells, and the height of the face in its middle."""

    columns: int
    rows: int
    face_px: int

    @property
    def values(self) -> int:
        """Returns the length of the window's descriptor."""
        return (self.columns - 1) * (self.rows - 1) * BLOCK_VALUES

    def describe(self, grey: Bytes, x: float, y: float, face_px: float, turn: float = 0) -> Floats:
        """Returns the descriptor of the face centred at (x, y), turned by `turn` degrees."""
        size = self.columns * CELL_PX + 2, self.rows * CELL_PX + 2
        # Cut out at no less than the picture's own detail, so that shrinking can average.
        fine = max(round(face_px / self.face_px), 1)
        centre = x - 0.5, y - 0.5
        matrix = cv2.getRotationMatrix2D(centre, turn, fine * self.face_px / face_px)
        matrix[:, 2] = matrix[:, 2] + np.multiply(size, fine / 2) - 0.5 - centre
        large = size[0] * fine, size[1] * fine
        patch = cv2.warpAffine(grey, matrix, large, borderMode=cv2.BORDER_REPLICATE)
        if fine > 1:
            patch = cv2.resize(patch, size, interpolation=cv2.INTER_AREA)
        return normalised_blocks(cell_histograms(np.asarray(patch, np.uint8))).ravel()


# The shipped window, 56 × 56 pixels. It has a third of the values, which pays for several poses.
SQUARE = Window(columns=7, rows=7, face_px=42)

# The paper's window, 64 × 128 pixels.
PAPERS = Window(columns=8, rows=16, face_px=72)


def face_heights(centre_boxes: Floats) -> Floats:
    """Returns a height for each box that does not change as the face turns and its box narrows."""
    return np.sqrt(centre_boxes[:, 2] * centre_boxes[:, 3] / FACE_ASPECT)
