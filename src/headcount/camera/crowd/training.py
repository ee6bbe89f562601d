"""Each part of a `crowd` model is fitted from whichever labels can teach it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from headcount.camera.crowd import svm
from headcount.camera.crowd.annotation import MOST_WORDS, fit_keywords, photo_features
from headcount.camera.crowd.describer import analyse
from headcount.camera.crowd.layout import photo_class
from headcount.camera.crowd.segmentation import GaborBank, fit_cells
from headcount.camera.frame import ENOUGH_PIXELS, Frame
from headcount.camera.health import checked_photo
from headcount.camera.marked import marked_photo, one_per_picture
from headcount.camera.photos import read_photo
from headcount.core.arrays import Arrays, Floats, Integers
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label, by_file
from headcount.core.model import Model, arrays_of, new_model
from headcount.core.progress import progress

# The kernel of the SVM that gives a whole photo's class. It measures better on validation photos
# than the paper's polynomial one.
KERNEL = "gaussian"

# That SVM's C.
COST = 3.0

# The kernel matrix grows with the square of the photos, so more than this are refused.
MOST_PHOTOS = 10_000


def photo_labels(labels: Sequence[Label]) -> list[Label]:
    """Returns one label for each photo, with all its words. Its count is None if no row has one."""
    merged = []
    for _, rows in sorted(by_file(labels).items()):
        counted = one_per_picture([row for row in rows if row.marks or row.count is not None])
        words = tuple(sorted({word for row in rows for word in row.keywords}))
        merged.append(replace((counted or rows)[0], keywords=words))
    return merged


def frame_of(photo: Label) -> Frame:
    """Returns a label's photo, or raises an error that names its row."""
    try:
        return read_photo(photo.source, enough_pixels=ENOUGH_PIXELS)
    except HeadcountError as error:
        raise photo.error(str(error)) from error


def frames_with_heads(photos: Sequence[Label]) -> Iterator[tuple[Frame, Floats]]:
    """Yields each photo that has head points or is empty, with its points as (heads, 2)."""
    for photo in progress([p for p in photos if p.marks or p.count == 0], "Filtering photos"):
        yield frame_of(photo), marked_photo(photo).marks[:, :2]


def fit_model(photos: Sequence[Label], fallback: Model | None) -> Model:
    """Returns a model of what the labels can teach, with its other parts from `fallback`."""
    words = {word for photo in photos for word in photo.keywords}
    if len(photos) > MOST_PHOTOS or len(words) > MOST_WORDS:
        raise HeadcountError(
            f"{photos[0].table} is past the limit of {MOST_PHOTOS:,} photos "
            f"or {MOST_WORDS:,} words."
        )
    features, classes = _features_and_classes(photos, fallback)
    counted = np.array([photo.count is not None for photo in photos])
    learnt: dict[str, Arrays] = {}
    known = fallback.card["keywords"] if fallback else []
    if words:
        arrays, known = fit_keywords(features, classes, [photo.keywords for photo in photos])
        learnt["keywords"] = {f"words/{name}": array for name, array in arrays.items()}
    if len(set(classes[counted])) > 1:
        arrays = svm.fit_svm(features[counted], classes[counted], kernel=KERNEL, cost=COST)
        learnt["density"] = {f"photo/{name}": array for name, array in arrays.items()}
    if any(photo.marks for photo in photos) and (
        cells := fit_cells(frames_with_heads(photos), GaborBank())
    ):
        learnt["regions"] = cells
    if not learnt:
        raise HeadcountError(
            f"{photos[0].table} has nothing for crowd to learn. Give words under `keywords`, "
            "head points under x and y, or counts of more than one class."
        )
    arrays = dict(arrays_of(fallback)) if fallback else {}
    for part in learnt.values():
        arrays |= part
    return new_model(
        "crowd", arrays, data={"photos": len(photos)}, learnt=[*learnt], keywords=known
    )


def _features_and_classes(
    photos: Sequence[Label], fallback: Model | None
) -> tuple[Floats, Integers]:
    """Returns each photo's features and class. `fallback` classes those that have no count."""
    features, classes = [], []
    for photo in progress(photos, "Describing photos"):
        frame = frame_of(photo)
        features.append(photo_features(frame.rgb))
        if photo.count is None and fallback:
            classes.append(analyse(fallback, checked_photo(frame)).layout.density)
        else:
            classes.append(photo_class(photo.true_count))
    return np.array(features), np.array(classes)
