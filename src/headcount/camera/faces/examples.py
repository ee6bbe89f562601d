"""Descriptors of faces, of random patches, and of whatever is mistaken for a face."""

from collections.abc import Callable, Sequence

import numpy as np

from headcount.camera.faces.scanning import SMALLEST_FACE_PX, Hits
from headcount.camera.faces.window import Window, face_heights
from headcount.camera.frame import ENOUGH_PIXELS, at_most, grey_of
from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Booleans, Bytes, Floats
from headcount.core.boxes import from_centres, overlaps
from headcount.core.progress import progress

MOST_OVERLAP = 0.15
JITTER = np.array([0.03, 0.03, 0.06, 5.0])
"""In x, y and size as shares of a face, and in degrees: about as far off as a scan's hits are."""


def grey_and_marks(photo: MarkedPhoto) -> tuple[Bytes, Floats]:
    """At the size at which counting sees the photo."""
    frame = photo.read(ENOUGH_PIXELS)
    grey = at_most(grey_of(frame.rgb), ENOUGH_PIXELS)
    return grey, photo.marks * grey.shape[1] / frame.size[0]


def faces_in(photos: Sequence[MarkedPhoto], window: Window, *, jitter: bool = False) -> Floats:
    """Each face that is large enough, and its mirror image."""
    rng, faces = np.random.default_rng(0), []
    for photo in progress([photo for photo in photos if len(photo.marks)], "Describing faces"):
        grey, marks = grey_and_marks(photo)
        mirrored = np.ascontiguousarray(grey[:, ::-1])
        large = np.column_stack([marks[:, :2], face_heights(marks)])
        for x, y, px in large[large[:, 2] >= SMALLEST_FACE_PX]:
            for picture, across in ((grey, x), (mirrored, grey.shape[1] - x)):
                right, down, grown, turn = rng.normal(0, JITTER * jitter)
                place = across + right * px, y + down * px, px * (1 + grown)
                faces.append(window.describe(picture, *place, turn))
    return np.array(faces)


def random_patches(photos: Sequence[MarkedPhoto], window: Window, number: int) -> Floats:
    rng = np.random.default_rng(0)
    tries = -(-number // min(len(photos), 400))

    def anywhere(grey: Bytes) -> Hits:
        sizes = SMALLEST_FACE_PX * max(min(grey.shape) / 60, 1) ** rng.random((tries, 1))
        centres = rng.uniform(0, grey.shape[::-1], (tries, 2))
        return Hits(np.hstack([centres, sizes, sizes]), np.zeros(tries))

    chosen = [photos[index] for index in rng.permutation(len(photos))[:400]]
    return mistakes(chosen, window, anywhere, per_photo=tries)


def mistakes(
    photos: Sequence[MarkedPhoto], window: Window, find: Callable[[Bytes], Hits], *, per_photo: int
) -> Floats:
    """The first hits of `find` in each photo that are on no face."""
    described = []
    for photo in progress(photos, "Mining negatives"):
        grey, marks = grey_and_marks(photo)
        hits = find(grey)
        for x, y, _, face_px in hits.marks[_is_background(hits.marks, marks)][:per_photo]:
            described.append(window.describe(grey, x, y, face_px))
    return np.array(described, np.float32).reshape(-1, window.values)


def _is_background(marks: Floats, faces: Floats) -> Booleans:
    return overlaps(from_centres(marks), from_centres(faces)).max(axis=1, initial=0) < MOST_OVERLAP
