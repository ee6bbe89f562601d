"""The network for bodies in `heads` is that of `people`, trained for a third stage.

`people` itself does without that stage, which makes it worse at a door seen from straight above.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from headcount.camera.heads.training.clutter import clutter
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.people.training.export import to_onnx
from headcount.camera.people.training.fitting import Schedule, fit
from recipes import people
from recipes.photo_sets import training_streets
from recipes.street_boxes import street_photos

# It adds street cameras, poor light, and heaps and patterns with nobody in them.
THIRD_STAGE = Schedule(
    steps=8600,
    decay_steps=7000,
    peak_rate=1.2e-3,
    seed=2,
    shares={
        **{"web": 0.37, "voc": 0.3, "street": 0.13, "overhead": 0.11},
        **{"dim": 0.02, "fallen": 0.03, "thermal": 0.02, "clutter": 0.02},
    },
    poor_camera_share=0.3,
)

CLUTTER_PHOTOS = 600
CLUTTER_SIDE_PX = 320


def trained_bodies(real: Sequence[BoxedPhoto], sets: Path, checkpoints: Path) -> bytes:
    """Returns the ONNX graph. Its first two stages resume from the checkpoints of `people`."""
    training = [*real, *people.overhead_photos(real)]
    network = people.trained_network(training, checkpoints / "people.safetensors")
    training += street_photos(training_streets(sets), checkpoints / "street-boxes")
    training += _cluttered(real)
    return to_onnx(fit(network, training, THIRD_STAGE, checkpoints / "people-3.safetensors"))


def _cluttered(photos: Sequence[BoxedPhoto]) -> Iterator[BoxedPhoto]:
    """Yields busy pictures of nobody, made from VOC's photos of nobody."""
    empty = [photo for photo in photos if photo.source == "voc" and len(photo.corners) == 0]
    for index, photo in enumerate(empty[:CLUTTER_PHOTOS]):
        rgb = clutter(photo.read(), CLUTTER_SIDE_PX, np.random.default_rng(index))
        yield replace(photo, read=rgb.copy, source="clutter", path=None)
