"""This is the path from a picture to its faces.

A window slides over a pyramid, with HOG computed once per level and scored by correlation. The
verifier scores the candidates again, and non-maximum suppression leaves one box for each face.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.faces.hog import BLOCK_VALUES, CELL_PX, FACE_ASPECT, Window, hog_blocks
from headcount.camera.faces.verifier import Verifier
from headcount.camera.frame import grey_of, scaled
from headcount.core.arrays import Booleans, Bytes, Floats, Integers
from headcount.core.boxes import areas, from_centres, intersections, overlaps
from headcount.core.compiled import compiled
from headcount.core.results import Detections

# The height of the smallest face that is found.
SMALLEST_FACE_PX = 24

# The pyramid starts at faces of this many times that height, since a window has some tolerance.
FIRST_LEVEL_FACES = 1.1

# It ends when the picture's shorter side is less than this share of the window's face.
LAST_LEVEL_FACES = 0.8

# It has this many levels for each halving of the size.
LEVELS_PER_OCTAVE = 4

# Each level is padded by this much, so that a window can overhang the picture's edge.
BORDER_PX = 2 * CELL_PX

# A window whose SVM margin is below this is no candidate.
LEAST_SCORE = -0.6

# Only this many of the best candidates are kept, which bounds the verifier's time.
MOST_CANDIDATES = 1500

# A box is suppressed if it and a better one share more than this of the smaller one's area.
MOST_SHARED = 0.45

# Candidates that overlap a face by this IoU support it, and raise its score with this weight.
SUPPORT_OVERLAP = 0.4
SUPPORT_WEIGHT = 0.3

# Faces this far below the threshold are not counted, but are given to a tracker.
WEAK_MARGIN = 0.5

# If the typical face is under this many times the smallest, the reading is flagged `poor_view`.
TOO_SMALL_FACES = 1.25


class Templates(NamedTuple):
    """Holds one linear SVM for each pose. `weights` is (poses, values of a descriptor)."""

    window: Window
    weights: Floats
    biases: Floats


class Candidates(NamedTuple):
    """Holds possible faces: (n, 4) of centre x and y, width and height in pixels, and n margins."""

    centre_boxes: Floats
    scores: Floats

    def only(self, chosen: Integers | Booleans) -> "Candidates":
        """Returns the candidates that these indices or this mask choose."""
        return Candidates(self.centre_boxes[chosen], self.scores[chosen])


def scan(grey: Bytes, templates: Templates, *, least_score: float) -> Candidates:
    """Returns each window that scores over `least_score` and its neighbours, the best first."""
    window, centre_boxes, scores = templates.window, [np.empty((0, 4))], [np.empty(0)]
    for level in _pyramid(grey, window):
        padded = np.pad(level, BORDER_PX, mode="edge")
        best = score_map(hog_blocks(padded), templates)
        if best.size:
            peaks = (best > least_score) & (best == cv2.dilate(best, np.ones((3, 3), np.uint8)))
            cells = _between_cells(best, peaks) + np.array([window.columns, window.rows]) / 2
            to_picture = np.divide(grey.shape, level.shape)[::-1]
            size = np.array([FACE_ASPECT, 1]) * window.face_px * to_picture
            centres = (cells * CELL_PX - BORDER_PX) * to_picture
            centre_boxes.append(np.hstack([centres, np.broadcast_to(size, centres.shape)]))
            scores.append(best[peaks])
    candidates = Candidates(np.vstack(centre_boxes), np.concatenate(scores))
    return candidates.only(np.argsort(-candidates.scores, kind="stable")[:MOST_CANDIDATES])


def suppress(candidates: Candidates) -> Candidates:
    """Returns what survives non-maximum suppression, the best first.

    Overlap is measured as a share of the smaller box, so that an eye is no second face.
    """
    candidates = candidates.only(np.argsort(-candidates.scores, kind="stable"))
    boxes = from_centres(candidates.centre_boxes)
    sizes, kept = areas(boxes), np.ones(len(boxes), bool)
    for index in range(len(boxes)):
        if kept[index]:
            shared = intersections(boxes[index : index + 1], boxes[index + 1 :])[0]
            smaller = np.minimum(sizes[index], sizes[index + 1 :])
            kept[index + 1 :] &= shared <= MOST_SHARED * smaller
    return candidates.only(kept)


def score_map(blocks: Floats, templates: Templates) -> Floats:
    """Returns (rows, columns): the best pose's score for the window that starts at each block."""
    window, poses = templates.window, len(templates.biases)
    weights = templates.weights.reshape(poses, window.rows - 1, (window.columns - 1) * BLOCK_VALUES)
    return _correlate(blocks, weights.astype(np.float32), templates.biases.astype(np.float32))


def _between_cells(scores: Floats, peaks: Booleans) -> Floats:
    """Returns each peak's (x, y) in cells, atop a parabola through it and its neighbours."""
    padded = np.pad(scores, 1, mode="reflect")
    y, x = np.nonzero(peaks)
    before = np.array([padded[y + 1, x], padded[y, x + 1]])
    after = np.array([padded[y + 1, x + 2], padded[y + 2, x + 1]])
    curve = np.maximum(2 * scores[peaks] - before - after, 1e-6)
    return (np.array([x, y]) + (after - before) / (2 * curve)).T


def _pyramid(grey: Bytes, window: Window) -> Iterator[Bytes]:
    """Yields the picture at ever smaller scales, each of which fits larger faces to the window."""
    scale, source = window.face_px / (SMALLEST_FACE_PX * FIRST_LEVEL_FACES), grey
    while min(grey.shape) * scale >= LAST_LEVEL_FACES * window.face_px:
        # Shrinking from the last halving keeps the small levels cheap.
        if scale * grey.shape[0] <= source.shape[0] / 2:
            source = scaled(source, 0.5)
        yield scaled(source, scale * grey.shape[0] / source.shape[0])
        scale /= 2 ** (1 / LEVELS_PER_OCTAVE)


@compiled
def _correlate(blocks: Floats, weights: Floats, biases: Floats) -> Floats:
    """Returns `score_map`, given weights of shape (poses, rows of blocks, values in a row)."""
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


class FaceDetector(NamedTuple):
    """Finds faces whose score is above `threshold`. Without a `verifier` it is the paper's."""

    templates: Templates
    verifier: Verifier | None
    threshold: float = 0.0

    def detect(self, rgb: Bytes) -> Detections:
        """Returns the faces in an RGB picture, the best first, in its pixels."""
        candidates = self.candidates(grey_of(rgb))
        heights = candidates.centre_boxes[candidates.scores > self.threshold, 3]
        too_small = len(heights) > 0 and np.median(heights) < TOO_SMALL_FACES * SMALLEST_FACE_PX
        kept = candidates.only(candidates.scores > self.threshold - WEAK_MARGIN)
        # A margin has no scale of its own. This one is a half at the threshold.
        scores = (1 + np.tanh((kept.scores - self.threshold) / WEAK_MARGIN)) / 2
        boxes = from_centres(kept.centre_boxes)
        return Detections(boxes, scores, people=len(heights), too_small=bool(too_small))

    def candidates(self, grey: Bytes) -> Candidates:
        """Returns one candidate for each possible face, the best first, with no threshold."""
        candidates = scan(grey, self.templates, least_score=LEAST_SCORE)
        if self.verifier is None:
            return suppress(candidates)
        candidates = Candidates(
            candidates.centre_boxes,
            (candidates.scores + self.verifier.scores(grey, candidates.centre_boxes)) / 2,
        )
        best = suppress(candidates.only(candidates.scores > LEAST_SCORE))
        # A face is found at several sizes, and an accidental pattern at one.
        near = (
            overlaps(from_centres(best.centre_boxes), from_centres(candidates.centre_boxes))
            > SUPPORT_OVERLAP
        )
        support = np.log1p(near @ np.maximum(candidates.scores - LEAST_SCORE / 2, 0))
        scores = best.scores + SUPPORT_WEIGHT * (support - 1)
        return Candidates(best.centre_boxes, scores).only(np.argsort(-scores, kind="stable"))
