"""Distant views show people too small for the networks to find, such as a beach from a drone.

Enlarging them finds few more, so `heads` learns to know such a view, and to say so.
"""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from headcount.camera.heads.evidence import appearance_of, picture_quality
from headcount.camera.heads.maps import NetworkRunner
from headcount.camera.heads.training.familiarity import DistantView
from headcount.camera.heads.training.postprocessing import MOST_SHRINKING
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.poor_cameras import as_another_camera
from headcount.core.arrays import Bytes

# The set's photos were squeezed into squares. Copies of these widths and this height have the usual
# shapes of a video and a photo, so that the classifier does not learn the squeezing.
VIDEO_WIDTH_PX = 854
PHOTO_WIDTH_PX = 640
HEIGHT_PX = 480


def distant_views(photos: Iterable[BoxedPhoto], network: bytes) -> Iterator[DistantView]:
    """Yields how several copies of each photo look to the head network."""
    runner = NetworkRunner(network)
    for seed, photo in enumerate(photos):
        for rgb in map(np.ascontiguousarray, _copies(photo.read(), np.random.default_rng(seed))):
            appearance = appearance_of(runner.coarse_pass(rgb)[1], *picture_quality(rgb))
            yield DistantView(appearance, len(photo.corners), photo.group)


def _copies(rgb: Bytes, rng: np.random.Generator) -> list[Bytes]:
    size = VIDEO_WIDTH_PX, HEIGHT_PX
    wide = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
    both_ways = [wide, wide[:, ::-1]]
    cropped = [each[:, :PHOTO_WIDTH_PX] for each in both_ways]
    return [rgb, *both_ways, *cropped, as_another_camera(wide, MOST_SHRINKING, rng)]
