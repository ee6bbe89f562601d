"""`train people`: the shipped network, tuned on a user's boxes or on their own footage."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headcount.camera.kinds import picture_kind
from headcount.camera.learning import Pace, learn
from headcount.camera.marked import marked_photo, one_per_picture
from headcount.camera.people.detector import PeopleNetwork
from headcount.camera.people.training.batches import Batches, Mix
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.people.training.export import from_onnx, to_onnx
from headcount.camera.people.training.footage import labelled_frames
from headcount.camera.people.training.losses import Objective
from headcount.camera.people.training.scores import ranking
from headcount.camera.videos import duration_s
from headcount.core.errors import HeadcountError
from headcount.core.labels import MODEL_LABELLED, Label
from headcount.core.model import Model, arrays_of, new_model
from headcount.core.progress import progress
from headcount.core.splits import make_folds

# This much footage is used in all. More would take more memory than it is worth.
MOST_FOOTAGE_S = 240.0

# One in this many photos is held out, and so is this last part of each video.
HELD_OUT_EVERY = 4

# So many frames before that part are used for nothing, since they show the same people.
GAP_FRAMES = 5

# Training lasts this many steps for each picture, within limits that keep it to minutes.
STEPS_PER_PHOTO = 2
FEWEST_STEPS = 20
MOST_STEPS = 600

MIX = Mix(shares={"boxes": 0.5, "footage": 0.5}, crops_per_step=8)

# The network's batch normalisation is folded in, so it bears only a low rate.
PEAK_RATE = 1.5e-4

# The threshold is set on at most this many of the training photos.
THRESHOLD_PHOTOS = 200

# A smaller gain in F1 than this is taken for chance.
LEAST_GAIN = 0.02

log = logging.getLogger(__name__)


class _Split(NamedTuple):
    training: list[BoxedPhoto]
    held_out: list[BoxedPhoto]


def tuned_model(labels: Sequence[Label], base: Model) -> Model:
    """Returns `base` tuned on the labels, with a card that says whether it is better, and why."""
    arrays = arrays_of(base)
    graph = arrays["network"].tobytes()
    before = PeopleNetwork(graph, float(arrays["threshold"]))
    videos = [label for label in labels if _is_video(label)]
    boxed = _of_boxes([label for label in labels if not _is_video(label)])
    filmed = _of_footage(videos, before)
    training = boxed.training + filmed.training
    if not any((~photo.difficult).any() for photo in training):
        raise HeadcountError(
            f"{labels[0].table} has too little to learn from. Give footage in which the detector "
            "already follows some people as they walk, or boxes in two or more photos."
        )
    steps = min(max(STEPS_PER_PHOTO * len(training), FEWEST_STEPS), MOST_STEPS)
    pace = Pace(steps=steps, decay_steps=steps // 2, peak_rate=PEAK_RATE)
    learn(Objective(network := from_onnx(graph)), Batches(training, MIX).at, pace)
    after = PeopleNetwork(graph := to_onnx(network, training, MIX), before.threshold)
    sample = training[:: len(training) // THRESHOLD_PHOTOS + 1]
    after.threshold = ranking(after, progress(sample, "Setting the threshold")).best_threshold()
    return new_model(
        base.method,
        arrays
        | {"network": np.frombuffer(graph, np.uint8), "threshold": np.array(after.threshold)},
        data={"files": len({label.path for label in labels}), "pictures": len(training)},
        started_from={"data": base.card["data"], "ranges": "those of the shipped model"},
        # A user's own boxes are better evidence than the model's.
        held_out=_comparison(before, after, boxed.held_out or filmed.held_out),
    )


def _is_video(label: Label) -> bool:
    return label.held is None and picture_kind(label.path) == "video"


def _of_boxes(labels: Sequence[Label]) -> _Split:
    for label in labels:
        if np.isnan(label.marks).any():
            raise label.error("it has no size. This method needs w and h for each person.")
    samples = sorted(one_per_picture(labels), key=lambda label: label.path)
    photos = [_boxed_photo(label) for label in progress(samples, "Checking photos")]
    if not photos:
        return _Split([], [])
    sides = make_folds(samples, "group", HELD_OUT_EVERY)[0]
    return _Split(*([photos[index] for index in side] for side in sides))


def _boxed_photo(label: Label) -> BoxedPhoto:
    photo = marked_photo(label)
    centres, sizes = np.hsplit(photo.marks / np.tile(photo.read(1e4).size, 2), 2)
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
    none_difficult = np.zeros(len(corners), bool)
    return BoxedPhoto(
        lambda: photo.read(1e6).rgb, corners, none_difficult, "boxes", str(photo.path)
    )


def _of_footage(videos: Sequence[Label], network: PeopleNetwork) -> _Split:
    split, most_s = _Split([], []), MOST_FOOTAGE_S / max(len(videos), 1)
    for video in progress(videos, "Labelling footage"):
        if video.marks:
            raise video.error("boxes belong to a photo. Give a video with none, or its frames.")
        if (video.end_s or duration_s(video.path) or 0) - video.start_s > most_s:
            log.warning("Only the first %.0f s of %s are used.", most_s, video.path)
        photos = labelled_frames(video, network, most_s)
        first_held_out = len(photos) - len(photos) // HELD_OUT_EVERY
        split.training.extend(photos[: max(first_held_out - GAP_FRAMES, 0)])
        split.held_out.extend(photos[first_held_out:])
    return split


def _comparison(
    before: PeopleNetwork, after: PeopleNetwork, held_out: Sequence[BoxedPhoto]
) -> dict[str, Any]:
    """Returns both networks' figures on pictures that the new one was not trained on."""
    old, new = (
        ranking(each, progress(held_out, "Testing on held-out pictures")).f1(each.threshold)
        for each in (before, after)
    )
    is_footage = any(photo.source == "footage" for photo in held_out)
    against = "your boxes, on photos that it was not trained on"
    if is_footage:
        against = (
            f"{MODEL_LABELLED} tracks in the last quarter of the footage, not the truth; "
            "check it on a clip that you counted, with evaluate"
        )
    if not (better := new >= old + LEAST_GAIN):
        log.warning("The new model is no better than the shipped one, so keep using that.")
    return {
        "split": "time" if is_footage else "group",
        "samples": len(held_out),
        "f1": round(new, 4),
        "f1_of_shipped_model": round(old, 4),
        "better": better,
        "against": against,
    }
