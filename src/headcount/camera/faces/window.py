"""The sliding window's shape, and its descriptor of one place in a picture."""

from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.faces.hog import BLOCK_VALUES, CELL_PX, cell_histograms, normalised_blocks
from headcount.core.arrays import Bytes, Floats

FACE_ASPECT = 0.78
"""Width over height, from the chin to the hair."""


class Window(NamedTuple):
    """Its size in cells, and the height of the face in its middle."""

    columns: int
    rows: int
    face_px: int

    @property
    def values(self) -> int:
        return (self.columns - 1) * (self.rows - 1) * BLOCK_VALUES

    def describe(self, grey: Bytes, x: float, y: float, face_px: float, turn: float = 0) -> Floats:
        """The descriptor of the face at (x, y), after turning it by `turn` degrees."""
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


SQUARE = Window(columns=7, rows=7, face_px=42)
PAPERS = Window(columns=8, rows=16, face_px=72)


def face_heights(marks: Floats) -> Floats:
    """A height for each box that does not change as the face turns and its box narrows."""
    return np.sqrt(marks[:, 2] * marks[:, 3] / FACE_ASPECT)
