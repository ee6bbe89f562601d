"""The sets of whole people have no heads marked, so a network and a rule place them.

The marks are model-labelled. They teach `heads` where a head must be when only a body shows.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from headcount.camera.frame import scaled
from headcount.camera.heads.maps import CELL_PX, NetworkRunner, decode_maps
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.core.arrays import Bytes, Floats
from headcount.core.progress import progress

# A photo is searched at the scale that makes its typical box this wide, within these bounds.
WANTED_BOX_PX = 80
SCALES = (0.3, 1.6)

# A peak in a box is its head from the first probability. One outside every box is somebody whom
# the labels left out from the second, and the photo is then passed over.
LEAST_PROBABILITY = 0.15
UNLABELLED_PROBABILITY = 0.5

# A box this many times as tall as it is wide holds someone who stands, with their head in the top
# share of it. They are this many heads tall.
STANDING_ASPECT = 1.7
TOP_SHARE = 0.3
HEADS_TALL = 6.5

# Someone smaller than this is a blob, whose mark goes this far down it.
BLOB_PX = 40
BLOB_HEAD_DEPTH = 0.25


def with_heads_marked(photos: Sequence[BoxedPhoto], network: bytes) -> Iterator[MarkedPhoto]:
    """Yields those photos in which every person's head could be placed."""
    runner = NetworkRunner(network)
    for photo in progress(photos, "Marking heads"):
        assert photo.path
        if len(photo.corners) == 0:
            yield MarkedPhoto(photo.path, np.empty((0, 4)), "things")
        elif (marks := _heads(photo, runner)) is not None:
            yield MarkedPhoto(photo.path, marks, photo.source)


def _heads(photo: BoxedPhoto, runner: NetworkRunner) -> Floats | None:
    rgb = photo.read()
    corners = photo.corners_px(rgb)
    sizes = corners[:, 2:] - corners[:, :2]
    if sizes.min() <= 0:
        return None
    are_blobs = sizes.max(axis=1) < BLOB_PX
    scale = float(np.clip(WANTED_BOX_PX / np.median(sizes[:, 0]), *SCALES))
    peaks, probability = (np.empty((0, 4)), np.empty(0))
    if not are_blobs.all():
        peaks, probability = _peaks(rgb, scale, runner)
    marks = np.empty((len(corners), 4))
    # The smaller of two boxes that overlap has fewer heads to choose from, so it goes first.
    for index in np.argsort(sizes.prod(axis=1)):
        (left, top), (width, height) = corners[index, :2], sizes[index]
        stands = height > STANDING_ASPECT * width
        across, down = ((peaks[:, :2] - (left, top)) / (width, height)).T
        inside = (abs(across - 0.5) < 0.5) & (down > 0) & (down < (TOP_SHARE if stands else 1))
        odds = probability * inside * (peaks[:, 2] > max(width, height) / (2 * HEADS_TALL))
        if odds.max(initial=0) > LEAST_PROBABILITY:
            marks[index], probability[odds.argmax()] = peaks[odds.argmax()], 0
        elif are_blobs[index]:
            marks[index] = left + width / 2, top + BLOB_HEAD_DEPTH * height, *[width / 2] * 2
        elif stands and top > 1:
            head_px = max(height / HEADS_TALL, width / 3)
            marks[index] = left + width / 2, top + head_px / 2, head_px, head_px
        else:
            return None
    return None if probability.max(initial=0) > UNLABELLED_PROBABILITY else marks


def _peaks(rgb: Bytes, scale: float, runner: NetworkRunner) -> tuple[Floats, Floats]:
    """Returns the centre boxes and probabilities of the peaks at one scale."""
    maps = decode_maps(runner.maps(scaled(rgb, scale)), np.full(2, CELL_PX / scale))
    return maps.centre_boxes[maps.peaks], maps.probability[maps.peaks]
