"""Background subtraction removes noise, applies a Gaussian mixture, and removes shadows."""

from collections.abc import Sequence
from itertools import takewhile

import cv2
import numpy as np

from headcount.camera.stabiliser import SteadyFrame
from headcount.core.arrays import Booleans, Bytes, Floats
from headcount.core.compiled import compiled

# Anyone who walks has left their place within this long.
FIRST_BACKGROUND_S = 4.0

# The first background is the median of at most this many frames from that time.
FIRST_BACKGROUND_FRAMES = 12

# The standard deviation of the blur that removes a sensor's noise.
DENOISING_PX = 0.6

# Each pixel's mixture has this many Gaussians, whose variances in grey levels² are in this range.
GAUSSIANS = 3
LEAST_VARIANCE = 30
MOST_VARIANCE = 90

# A Gaussian explains a pixel within this squared Mahalanobis distance.
THRESHOLD = 25

# The mixture is kept in tiles of this side.
TILE_PX = 32

# The time constant with which the background is learnt, and the time between its updates.
MEMORY_S = 40.0
UPDATE_S = 0.4

# After a gap, one update learns no more than this much time would.
LONGEST_UPDATE_S = 2

# A tracked box is kept out of the background with a margin of this share of its height.
OCCUPIED_MARGIN = 0.1

# If more than this share of the picture differs, the light has changed, and learning starts again.
RELIT_SHARE = 0.6

# In OpenCV's HSV, a shadow's value is in this range as a share of the background's, and its
# saturation (of 255) and hue (of 180) differ by less than these.
SHADOW_VALUE = (0.62, 0.97)
SHADOW_SATURATION = 28
SHADOW_HUE = 18


def first_background(first_frames: Sequence[SteadyFrame]) -> Bytes | None:
    """Returns the median of a video's first frames, which walkers drop out of."""
    seen = [
        each.rgb for each in takewhile(lambda f: not f.new_scene, first_frames) if not each.covered
    ]
    few = seen[:: len(seen) // FIRST_BACKGROUND_FRAMES + 1]
    return np.median(few, axis=0).astype(np.uint8) if few else None


def shadows(rgb: Bytes, background: Bytes) -> Booleans:
    """Tells which pixels are darker than the background, but of its hue and saturation.

    Both arguments are RGB, of shape (pixels, 3).
    """
    now, before = (
        cv2.cvtColor(pixels[None], cv2.COLOR_RGB2HSV)[0].astype(np.float32).T
        for pixels in (rgb, background)
    )
    value = now[2] / np.maximum(before[2], 1)
    hue_apart = 90 - np.abs(90 - np.abs(now[0] - before[0]))
    return (
        (value > SHADOW_VALUE[0])
        & (value < SHADOW_VALUE[1])
        & (np.abs(now[1] - before[1]) < SHADOW_SATURATION)
        & ((hue_apart < SHADOW_HUE) | (before[1] < SHADOW_SATURATION))  # grey has no hue
    )


class Foreground:
    """Separates one camera's frames from a background, which it keeps learning."""

    def __init__(self, background: Bytes | None, *, remove_shadows: bool = True) -> None:
        self._remove_shadows = remove_shadows
        self._mixture = None if background is None else Mixture(_denoised(background))
        self._updated_s = -np.inf

    @property
    def background(self) -> Bytes:
        """Returns the present background, as an RGB picture."""
        assert self._mixture is not None
        return self._mixture.background

    def mask(self, steady: SteadyFrame, occupied: Floats) -> Bytes:
        """Returns (height, width), with 1 for foreground, and learns from the frame if due.

        The `occupied` boxes are not learnt, so whoever stands there stays foreground.
        """
        rgb = _denoised(steady.rgb)
        if self._mixture is None or steady.new_scene:
            self._mixture = Mixture(rgb)
        mask = self._mixture.mask(rgb)
        if cv2.mean(mask)[0] > RELIT_SHARE:
            self._mixture = Mixture(rgb)
            return np.zeros_like(mask)
        if self._remove_shadows and len(at := np.flatnonzero(mask.view(bool))):
            pixels, behind = (each.reshape(-1, 3).take(at, 0) for each in (rgb, self.background))
            mask.ravel()[at[shadows(pixels, behind)]] = 0
        if steady.time_s - self._updated_s >= UPDATE_S:
            rate = min(steady.time_s - self._updated_s, LONGEST_UPDATE_S) / MEMORY_S
            self._mixture.learn(self._without(occupied, rgb), rate)
            self._updated_s = steady.time_s
        return np.asarray(cv2.medianBlur(mask, 3), np.uint8)

    def _without(self, occupied: Floats, rgb: Bytes) -> Bytes:
        """Returns a copy of the picture, with the background pasted over the occupied boxes."""
        shown = rgb.copy()
        for left, top, width, height in occupied.tolist():
            margin = OCCUPIED_MARGIN * height
            rows = slice(max(round(top - margin), 0), max(round(top + height + margin), 0))
            columns = slice(max(round(left - margin), 0), max(round(left + width + margin), 0))
            shown[rows, columns] = self.background[rows, columns]
        return shown


def _denoised(rgb: Bytes) -> Bytes:
    return np.asarray(cv2.GaussianBlur(rgb, (3, 3), DENOISING_PX), np.uint8)


class Mixture:
    """Runs OpenCV's Gaussian mixture by tile, so that tiles where nothing differs cost nothing."""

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
        """Returns (height, width), with 1 where no Gaussian explains the pixel."""
        mask = np.zeros(rgb.shape[:2], np.uint8)
        for index in np.flatnonzero(_differing_tiles(rgb, self.background)).tolist():
            place, subtractor = self._tiles[index]
            tile = mask[place]
            tile[:] = subtractor.apply(_row(rgb[place]), learningRate=0).reshape(tile.shape)
        mask &= 1
        return mask

    def learn(self, rgb: Bytes, rate: float) -> None:
        """Moves the mixture towards a picture, by a `rate` from 0 to 1."""
        for place, subtractor in self._tiles:
            subtractor.apply(_row(rgb[place]), learningRate=rate)
            tile = self.background[place]
            tile[:] = subtractor.getBackgroundImage().reshape(tile.shape)


def _row(tile: Bytes) -> Bytes:
    """Returns a tile as one row. OpenCV pays for each row, and the mixture ignores neighbours."""
    return tile.reshape(1, -1, 3)


def _subtractor(background: Bytes) -> cv2.BackgroundSubtractorMOG2:
    """Returns an OpenCV mixture that has learnt this background."""
    subtractor = cv2.createBackgroundSubtractorMOG2(0, THRESHOLD, detectShadows=False)
    subtractor.setNMixtures(GAUSSIANS)
    subtractor.setVarInit(LEAST_VARIANCE)
    subtractor.setVarMin(LEAST_VARIANCE)
    subtractor.setVarMax(MOST_VARIANCE)
    subtractor.apply(background, learningRate=1)
    return subtractor


@compiled
def _differing_tiles(rgb: Bytes, background: Bytes) -> Booleans:
    """Tells which tiles have a pixel that the background's narrowest Gaussian would not explain."""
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
