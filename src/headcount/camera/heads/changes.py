"""A fixed camera shows mostly the same again, so a network runs only where that changed."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.frame import resized
from headcount.camera.heads.maps import CELL_PX, STRIDE_PX, HeadMaps, cell_px_of, decode_maps
from headcount.camera.heads.scaling import fine_scale
from headcount.core.arrays import Booleans, Bytes, Floats

# This gives a network's raw maps of any picture.
Run = Callable[[Bytes], Floats]

# A block of this side has changed if its mean differs by this many levels in any colour. Blocks
# are smaller than any head that the network finds, and even out a sensor's noise.
BLOCK_PX = 4
CHANGED_LEVELS = 18

# A window shows the network this many strides more than it renews, as context.
CONTEXT_STRIDES = 1

# If the windows add up to this share of the picture, it is run whole.
MOST_SHARE = 0.8

# It is also run whole once in this many pictures, so that no mistake lasts.
WHOLE_EVERY = 30

# Larger heads are shrunk towards this size, which is less than a photo's and saves a third of the
# work. That adds a tenth to the error in classrooms, and lowers it at an unseen camera.
WANTED_HEAD_PX = 32.0

# The scale is a power of this, so that pictures in a row mostly share one and can be compared.
SCALE_STEP = 0.8


class _Window(NamedTuple):
    """Holds the rows and columns around one change, in strides, and which squares it renews."""

    rows: slice
    columns: slice
    renews: Booleans

    def times(self, factor: int) -> tuple[slice, slice]:
        """Returns its rows and columns in a map that has so many to a stride."""
        rows, columns = (slice(factor * side.start, factor * side.stop) for side in self[:2])
        return rows, columns


class FixedCamera:
    """Remembers one camera's pictures, which are all of one size, and their maps at each scale.

    `run` is the head network's.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._remembered: dict[tuple[Run, float], RememberedMaps] = {}
        self._pictures = 0
        self._blocks: Bytes | None = None

    def repeats(self, rgb: Bytes) -> bool:
        """Tells whether a picture is like the last that needed a look, and so needs none."""
        if self._pictures % WHOLE_EVERY == 0:
            self._blocks = None
            self._remembered.clear()
        blocks, self._pictures = _blocks_of(rgb), self._pictures + 1
        if self._blocks is not None and not _changed_squares(blocks, self._blocks).any():
            return True
        self._blocks = blocks
        return False

    def fine_pass(self, rgb: Bytes, head_px: float | None, zoom: float = 1) -> HeadMaps:
        """Returns the maps of the next picture, given what `fine_scale` is given for a photo."""
        full, zoomed = (fine_scale(rgb.shape[1], len(rgb), None, each) for each in (1, zoom))
        step = round(math.log(zoomed / full, SCALE_STEP))
        if head_px:
            step = max(step, math.floor(math.log(WANTED_HEAD_PX / head_px / full, SCALE_STEP)))
        return self.pass_at(self._run, rgb, full * SCALE_STEP**step)

    def pass_at(self, run: Run, rgb: Bytes, scale: float) -> HeadMaps:
        """Returns any network's maps of the next picture, scaled by this factor."""
        remembered = self._remembered.setdefault((run, scale), RememberedMaps(run))
        return decode_maps(remembered(seen := resized(rgb, scale)), cell_px_of(rgb, seen))


class RememberedMaps:
    """Gives the raw maps of one camera's pictures in turn."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._blocks, self._maps = np.empty(0, np.uint8), np.empty(0, np.float32)
        self._shape: tuple[int, ...] = ()

    def __call__(self, rgb: Bytes) -> Floats:
        blocks = _blocks_of(rgb)
        if rgb.shape == self._shape:
            changed = _changed_squares(blocks, self._blocks)
            windows = list(_windows_around(changed))
            if sum(window.renews.size for window in windows) < MOST_SHARE * changed.size:
                for window in windows:
                    self._renew(window, rgb)
                # Elsewhere the old blocks stay, so that a slow change adds up until it shows.
                renewed = _enlarged(changed, STRIDE_PX // BLOCK_PX)
                np.copyto(self._blocks, blocks, where=renewed[..., None])
                return self._maps
        self._blocks, self._maps, self._shape = blocks, self._run(rgb), rgb.shape
        return self._maps

    def _renew(self, window: _Window, rgb: Bytes) -> None:
        maps, cells = self._run(rgb[window.times(STRIDE_PX)]), STRIDE_PX // CELL_PX
        renews = _enlarged(window.renews, cells)[: maps.shape[1], : maps.shape[2]]
        np.copyto(self._maps[:, *window.times(cells)], maps, where=renews)


def _blocks_of(rgb: Bytes) -> Bytes:
    """Returns the mean colour of each block, of a picture that is padded to whole strides."""
    below, right = (-side % STRIDE_PX for side in rgb.shape[:2])
    padded = cv2.copyMakeBorder(rgb, 0, below, 0, right, cv2.BORDER_REPLICATE)
    shrinking = 1 / BLOCK_PX
    return np.asarray(cv2.resize(padded, None, None, shrinking, shrinking, cv2.INTER_AREA), "u1")


def _changed_squares(blocks: Bytes, before: Bytes) -> Booleans:
    """Marks each square of one stride in which any block has changed."""
    side = STRIDE_PX // BLOCK_PX
    squares = cv2.absdiff(blocks, before).reshape(len(blocks) // side, side, -1, 3 * side)
    return np.asarray(squares.max(axis=1).max(axis=2) > CHANGED_LEVELS)


def _windows_around(changed: Booleans) -> Iterator[_Window]:
    """Yields a window for each group of changed squares, which also renews their neighbours."""
    near = cv2.dilate(changed.view(np.uint8), np.ones((3, 3), np.uint8))
    _, groups, boxes, _ = cv2.connectedComponentsWithStats(near, connectivity=4)
    for group, (left, top, width, height) in enumerate(boxes[1:, :4].tolist(), 1):
        rows = slice(max(top - CONTEXT_STRIDES, 0), top + height + CONTEXT_STRIDES)
        columns = slice(max(left - CONTEXT_STRIDES, 0), left + width + CONTEXT_STRIDES)
        yield _Window(rows, columns, groups[rows, columns] == group)


def _enlarged(marks: Booleans, factor: int) -> Booleans:
    return marks.repeat(factor, axis=0).repeat(factor, axis=1)
