"""OpenCV's Gaussian mixture, kept by tile, so that tiles where nothing differs cost nothing."""

import cv2
import numpy as np

from headcount.core.arrays import Booleans, Bytes
from headcount.core.compiled import compiled

THRESHOLD, LEAST_VARIANCE, MOST_VARIANCE = 25, 30, 90
TILE_PX = 32


class Mixture:
    def __init__(self, background: Bytes) -> None:
        self.background = background.copy()
        height, width, _ = background.shape
        places = [
            np.s_[top : top + TILE_PX, left : left + TILE_PX]
            for top in range(0, height, TILE_PX)
            for left in range(0, width, TILE_PX)
        ]
        self._tiles = [(place, _subtractor(_row(background[place]))) for place in places]

    def mask(self, rgb: Bytes) -> Bytes:
        """1 where no Gaussian explains the pixel."""
        mask = np.zeros(rgb.shape[:2], np.uint8)
        for index in np.flatnonzero(_differing_tiles(rgb, self.background)):
            place, subtractor = self._tiles[index]
            tile = mask[place]
            tile[:] = subtractor.apply(_row(rgb[place]), learningRate=0).reshape(tile.shape)
        mask &= 1
        return mask

    def learn(self, rgb: Bytes, rate: float) -> None:
        for place, subtractor in self._tiles:
            subtractor.apply(_row(rgb[place]), learningRate=rate)
            tile = self.background[place]
            tile[:] = subtractor.getBackgroundImage().reshape(tile.shape)


def _row(tile: Bytes) -> Bytes:
    """OpenCV pays for each row, and the mixture knows nothing of neighbours."""
    return tile.reshape(1, -1, 3)


def _subtractor(background: Bytes) -> cv2.BackgroundSubtractorMOG2:
    subtractor = cv2.createBackgroundSubtractorMOG2(0, THRESHOLD, detectShadows=False)
    subtractor.setNMixtures(3)
    subtractor.setVarInit(LEAST_VARIANCE)
    subtractor.setVarMin(LEAST_VARIANCE)
    subtractor.setVarMax(MOST_VARIANCE)
    subtractor.apply(background, learningRate=1)
    return subtractor


@compiled
def _differing_tiles(rgb: Bytes, background: Bytes) -> Booleans:
    """Those with a pixel that the narrowest Gaussian about the background would not explain."""
    assert rgb.shape == background.shape
    height, width, _ = rgb.shape
    differs = np.zeros((-(-height // TILE_PX), -(-width // TILE_PX)), np.bool_)
    squares = np.empty(3 * width, np.int32)
    for y in range(height):
        now, before = rgb[y].ravel(), background[y].ravel()
        for at in range(3 * width):
            squares[at] = (np.int32(now[at]) - np.int32(before[at])) ** 2
        for x in range(width):
            square = squares[3 * x] + squares[3 * x + 1] + squares[3 * x + 2]
            if square >= THRESHOLD * LEAST_VARIANCE:
                differs[y // TILE_PX, x // TILE_PX] = True
    return differs
