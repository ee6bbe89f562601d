"""Rebuilds the shipped `faces` model. Run it again to carry on from its checkpoint."""

from pathlib import Path

import numpy as np

from headcount.camera.faces import METHOD, as_arrays
from headcount.camera.faces.detector import SMALLEST_FACE_PX, FaceDetector
from headcount.camera.faces.hog import SQUARE, face_heights
from headcount.camera.faces.training import train_templates, train_verifier, with_best_threshold
from headcount.camera.marked import MarkedPhoto
from recipes.common import SAMPLES, data_card, parser
from recipes.photo_sets import load_splits, portraits


def face_photos(sets: Path) -> tuple[list[MarkedPhoto], list[MarkedPhoto]]:
    """Returns photos for training and for validation. The other sets label heads, not faces."""
    splits = load_splits(sets, SAMPLES)
    training, validation = (
        [photo for photo in photos if photo.scene in ("groups", "empty", "scenes")]
        for photos in splits[:2]
    )
    return training + portraits(sets, every=3), [p for p in validation if _is_in_reach(p)]


def _is_in_reach(photo: MarkedPhoto) -> bool:
    """Tells whether the photo is empty, or its typical face is large enough to be found."""
    return len(photo.marks) == 0 or np.median(face_heights(photo.marks)) >= SMALLEST_FACE_PX


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--checkpoint", type=Path, default=Path("build/faces.npz"))
    arguments = options.parse_args()
    arguments.checkpoint.parent.mkdir(exist_ok=True)
    training, validation = face_photos(arguments.sets)

    templates = train_templates(training, SQUARE, checkpoint=arguments.checkpoint)
    detector = FaceDetector(templates, train_verifier(training, templates))
    arrays = as_arrays(with_best_threshold(detector, validation))
    model = METHOD.calibrated(arrays, validation, data=data_card(training))
    model.save(METHOD.shipped_path)
    print(model.card["held_out"])
