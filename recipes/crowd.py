"""Rebuilds the shipped `crowd` model, in a few minutes."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from headcount.camera.crowd import SHIPPED_PATH
from headcount.camera.crowd.describer import analyse
from headcount.camera.crowd.layout import photo_class
from headcount.camera.crowd.scores import Prediction, crowd_evaluation
from headcount.camera.crowd.training import fit_model, frame_of
from headcount.camera.health import checked_photo
from headcount.camera.marked import MarkedPhoto
from headcount.core.labels import Label
from headcount.core.model import arrays_of, new_model
from headcount.core.scores import card_figures
from recipes.common import SAMPLES, add_without, data_card, parser
from recipes.photo_sets import load_splits

# At most this many photos of each scene are used.
MOST_PHOTOS = {
    "dense": 300,
    "street": 400,
    "classroom": 100,
    "groups": 150,
    "empty": 100,
    "scenes": 200,
}

# A photo's keywords are those of its class of density, from `none` to `high`, and of its scene.
CLASS_WORDS = [("empty",), ("people",), ("people", "crowd"), ("people", "crowd", "packed")]
SCENE_WORDS = {"street": ("street",), "classroom": ("classroom",)}


def sampled(photos: list[MarkedPhoto]) -> list[MarkedPhoto]:
    """Returns a fixed random sample of each scene's photos."""
    shuffled = [photos[index] for index in np.random.default_rng(0).permutation(len(photos))]
    return [
        photo
        for scene, most in MOST_PHOTOS.items()
        for photo in [photo for photo in shuffled if photo.scene == scene][:most]
    ]


def labelled(photo: MarkedPhoto) -> Label:
    """Returns a photo's label, with words from its count and from the set that it is in."""
    words = CLASS_WORDS[photo_class(len(photo.marks))] + SCENE_WORDS.get(photo.scene, ())
    # WIDER FACE marks no backs of heads, so it cannot say where the crowd is not.
    marks = () if photo.scene == "groups" else photo.label().marks
    return replace(photo.label(), keywords=words, marks=marks)


def crowd_photos(
    sets: Path, without: Collection[str] = ()
) -> tuple[list[MarkedPhoto], list[MarkedPhoto]]:
    """Returns the photos for training and for validation, less the scenes in `without`."""
    training, validation, _ = load_splits(sets, SAMPLES, without)
    return sampled(training), sampled(validation)


if __name__ == "__main__":
    add_without(options := parser(__doc__))
    training, validation = crowd_photos(**vars(options.parse_args()))
    model, predictions = fit_model([labelled(photo) for photo in training], None), []
    for label in map(labelled, validation[::2]):
        found = analyse(model, checked_photo(frame_of(label)), texture=True)
        predictions.append(Prediction(label, found.layout.density, tuple(found.words)))
    held_out = card_figures(crowd_evaluation(predictions, method="", split="group"))
    card = {"data": data_card(training), "held_out": {"pipeline": "texture"} | held_out}
    # Only what a user's own labels taught takes the place of the network, so none is listed.
    new_model(arrays=arrays_of(model), **{**model.card, **card, "learnt": []}).save(SHIPPED_PATH)
    print(held_out)
