"""Each part of a `crowd` model, from whichever labels can teach it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from headcount.camera.crowd import svm
from headcount.camera.crowd.cells import Bank, fit_cells
from headcount.camera.crowd.density import photo_class
from headcount.camera.crowd.describer import study
from headcount.camera.crowd.features import photo_features
from headcount.camera.crowd.keywords import MOST_WORDS, fit_keywords
from headcount.camera.frame import ENOUGH_PIXELS, Frame
from headcount.camera.health import checked_photo
from headcount.camera.marked import marked_photo, one_per_picture
from headcount.camera.photos import read_photo
from headcount.core.arrays import Arrays, Floats, Integers
from headcount.core.errors import HeadcountError
from headcount.core.labels import Label, by_file
from headcount.core.model import Model, arrays_of, new_model
from headcount.core.progress import progress

KERNEL, COST = "gaussian", 3.0
MOST_PHOTOS = 10_000


def photo_labels(labels: Sequence[Label]) -> list[Label]:
    """One for each photo, with all its words. Its count is None if no row gives one."""
    merged = []
    for _, rows in sorted(by_file(labels).items()):
        counted = one_per_picture([row for row in rows if row.marks or row.count is not None])
        words = tuple(sorted({word for row in rows for word in row.keywords}))
        merged.append(replace((counted or rows)[0], keywords=words))
    return merged


def frame_of(photo: Label) -> Frame:
    try:
        return read_photo(photo.source, enough_pixels=ENOUGH_PIXELS)
    except HeadcountError as error:
        raise photo.error(str(error)) from error


def marked_frames(photos: Sequence[Label]) -> Iterator[tuple[Frame, Floats]]:
    for photo in progress([p for p in photos if p.marks or p.count == 0], "Filtering photos"):
        yield frame_of(photo), marked_photo(photo).marks[:, :2]


def fit_model(photos: Sequence[Label], fallback: Model | None) -> Model:
    """Parts that the labels cannot teach are those of `fallback`."""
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
    if any(photo.marks for photo in photos) and (cells := fit_cells(marked_frames(photos), Bank())):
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
    features, classes = [], []
    for photo in progress(photos, "Describing photos"):
        frame = frame_of(photo)
        features.append(photo_features(frame.rgb))
        if photo.count is None and fallback:
            classes.append(study(fallback, checked_photo(frame)).layout.density)
        else:
            classes.append(photo_class(photo.true_count))
    return np.array(features), np.array(classes)
