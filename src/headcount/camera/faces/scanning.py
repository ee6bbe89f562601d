"""A sliding window over a pyramid: HOG once per level, scored by correlation."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.faces.hog import BLOCK_VALUES, CELL_PX, hog_blocks
from headcount.camera.faces.window import FACE_ASPECT, Window
from headcount.camera.frame import scaled
from headcount.core.arrays import Booleans, Bytes, Floats, Integers
from headcount.core.boxes import areas, from_centres, intersections
from headcount.core.compiled import compiled

SMALLEST_FACE_PX = 24
LEVELS_PER_OCTAVE = 4
BORDER_PX = 2 * CELL_PX
MOST_CANDIDATES = 1500
MOST_SHARED = 0.45


class Templates(NamedTuple):
    """One linear SVM for each pose. `weights` is (poses, values of a descriptor)."""

    window: Window
    weights: Floats
    biases: Floats


class Hits(NamedTuple):
    marks: Floats
    scores: Floats

    def only(self, chosen: Integers | Booleans) -> "Hits":
        return Hits(self.marks[chosen], self.scores[chosen])


def scan(grey: Bytes, templates: Templates, *, least_score: float) -> Hits:
    """Each window that scores over `least_score` and over its neighbours, the best first."""
    window, marks, scores = templates.window, [np.empty((0, 4))], [np.empty(0)]
    for level in _pyramid(grey, window):
        padded = np.pad(level, BORDER_PX, mode="edge")
        best = score_map(hog_blocks(padded), templates)
        if best.size:
            peaks = (best > least_score) & (best == cv2.dilate(best, np.ones((3, 3), np.uint8)))
            cells = _between_cells(best, peaks) + np.array([window.columns, window.rows]) / 2
            to_picture = np.divide(grey.shape, level.shape)[::-1]
            size = np.array([FACE_ASPECT, 1]) * window.face_px * to_picture
            centres = (cells * CELL_PX - BORDER_PX) * to_picture
            marks.append(np.hstack([centres, np.broadcast_to(size, centres.shape)]))
            scores.append(best[peaks])
    hits = Hits(np.vstack(marks), np.concatenate(scores))
    return hits.only(np.argsort(-hits.scores, kind="stable")[:MOST_CANDIDATES])


def suppress(hits: Hits) -> Hits:
    """Non-maximum suppression, by the share of the smaller box: an eye is no second face."""
    hits = hits.only(np.argsort(-hits.scores, kind="stable"))
    boxes = from_centres(hits.marks)
    sizes, kept = areas(boxes), np.ones(len(boxes), bool)
    for index in range(len(boxes)):
        if kept[index]:
            shared = intersections(boxes[index : index + 1], boxes[index + 1 :])[0]
            smaller = np.minimum(sizes[index], sizes[index + 1 :])
            kept[index + 1 :] &= shared <= MOST_SHARED * smaller
    return hits.only(kept)


def score_map(blocks: Floats, templates: Templates) -> Floats:
    """The best pose's score for the window whose first block is at each place."""
    window, poses = templates.window, len(templates.biases)
    weights = templates.weights.reshape(poses, window.rows - 1, (window.columns - 1) * BLOCK_VALUES)
    return _correlate(blocks, weights.astype(np.float32), templates.biases.astype(np.float32))


def _between_cells(scores: Floats, peaks: Booleans) -> Floats:
    """Each peak's (x, y), at the top of a parabola through it and its neighbours."""
    padded = np.pad(scores, 1, mode="reflect")
    y, x = np.nonzero(peaks)
    before = np.array([padded[y + 1, x], padded[y, x + 1]])
    after = np.array([padded[y + 1, x + 2], padded[y + 2, x + 1]])
    curve = np.maximum(2 * scores[peaks] - before - after, 1e-6)
    return (np.array([x, y]) + (after - before) / (2 * curve)).T


def _pyramid(grey: Bytes, window: Window) -> Iterator[Bytes]:
    scale, source = window.face_px / (SMALLEST_FACE_PX * 1.1), grey
    while min(grey.shape) * scale >= 0.8 * window.face_px:
        # Shrinking from the last halving keeps the small levels cheap.
        if scale * grey.shape[0] <= source.shape[0] / 2:
            source = scaled(source, 0.5)
        yield scaled(source, scale * grey.shape[0] / source.shape[0])
        scale /= 2 ** (1 / LEVELS_PER_OCTAVE)


@compiled
def _correlate(blocks: Floats, weights: Floats, biases: Floats) -> Floats:
    poses, tall, run = weights.shape
    rows, columns = blocks.shape[0] - tall + 1, blocks.shape[1] - run // BLOCK_VALUES + 1
    best = np.full((max(rows, 0), max(columns, 0)), -np.inf, np.float32)
    lines = blocks.reshape(blocks.shape[0], blocks.shape[1] * BLOCK_VALUES)
    gathered, flat = np.empty(tall * run, np.float32), weights.reshape(poses, tall * run)
    for row in range(rows):
        for column in range(columns):
            for down in range(tall):
                line, into = lines[row + down, column * BLOCK_VALUES :], gathered[down * run :]
                for index in range(run):
                    into[index] = line[index]
            for pose in range(poses):
                score, template = biases[pose], flat[pose]
                for index in range(tall * run):
                    score += gathered[index] * template[index]
                best[row, column] = max(best[row, column], score)
    return best
