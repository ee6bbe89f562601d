"""Teaches the shipped `heads` to count distant views. Run it again to carry on from checkpoints."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, product

import cv2
import numpy as np

from headcount.camera.frame import ENOUGH_PIXELS
from headcount.camera.heads import DISTANT_PREFIX, METHOD
from headcount.camera.heads.detector import HeadDetector
from headcount.camera.heads.distant import Distance, distant_pass
from headcount.camera.heads.evidence import appearance_of, picture_quality
from headcount.camera.heads.maps import NetworkRunner
from headcount.camera.heads.training.distance import Sighting, fit_distance, fit_scene
from headcount.camera.heads.training.postprocessing import MOST_SHRINKING
from headcount.camera.health import checked_photo
from headcount.camera.learning import Machine
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.poor_cameras import as_another_camera
from headcount.core.arrays import Arrays, Bytes, Floats
from headcount.core.boxes import from_centres, intersections
from headcount.core.model import arrays_of, new_model
from recipes import distant_network, false_alarms, people_sets
from recipes.common import SAMPLES, add_training, add_without, parser
from recipes.photo_sets import load_splits

# The set's photos were squeezed into squares. Copies of these widths and this height have the usual
# shapes of a video and a photo, so that the classifier does not learn the squeezing.
VIDEO_WIDTH_PX = 854
PHOTO_WIDTH_PX = 640
HEIGHT_PX = 480

# A part of a distant view has these shares of its width and height. It may lie at so many places
# each way.
PART_SHARES = np.array([0.6, 0.5])
PART_PLACES = 3

# The classifier learns what is near from this many photos of each source.
NEAR_PHOTOS = 250

# These sets hold distant views among their photos, so they teach nothing of what is near.
MIXED = ("thermal", "web")

# These are model-checked to show a distant crowd that their labels leave out, so they are not near.
UNMARKED_CROWDS = {"001376.jpg"}

# A picture, and the number of people in it.
Picture = tuple[Bytes, int]


def distant_pictures(photos: Iterable[BoxedPhoto], *, with_altered: bool) -> Iterator[Picture]:
    """Yields each photo in two shapes, and perhaps altered copies, which may hide its people."""
    for seed, photo in enumerate(photos):
        rgb, size = photo.read(), (VIDEO_WIDTH_PX, HEIGHT_PX)
        wide = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
        copies = [rgb, wide]
        if with_altered:
            copies += [as_another_camera(wide, MOST_SHRINKING, np.random.default_rng(seed))]
            copies += [wide[:, :PHOTO_WIDTH_PX], wide[:, ::-1][:, :PHOTO_WIDTH_PX]]
        yield from ((np.ascontiguousarray(each), len(photo.corners)) for each in copies)


def empty_parts(photos: Iterable[BoxedPhoto]) -> Iterator[Picture]:
    """Yields the highest and the lowest part of each distant view that shows nobody.

    No other set has many empty landscapes in colour, so without these a sky would pass for people.
    """
    places = np.linspace(0, 1, PART_PLACES)
    shares = [[*(x, y) * (1 - PART_SHARES), *PART_SHARES] for y, x in product(places, places)]
    for photo in photos:
        rgb = photo.read()
        parts = shares * np.tile(rgb.shape[1::-1], 2)
        people = from_centres(people_sets.marks_of(photo.corners_px(rgb)))
        empty = parts[~intersections(parts, people).any(axis=1)].astype(int)
        for left, top, width, height in empty[:: max(len(empty) - 1, 1)]:
            yield np.ascontiguousarray(rgb[top : top + height, left : left + width]), 0


def near_pictures(photos: Iterable[MarkedPhoto], *, with_poorer: bool) -> Iterator[Picture]:
    """Yields each photo as counting sees it, and perhaps as a poorer camera would take it."""
    for seed, photo in enumerate(photos):
        yield (rgb := checked_photo(photo.read(ENOUGH_PIXELS)).brightened_rgb()), len(photo.marks)
        if with_poorer:
            camera = np.random.default_rng(seed)
            yield as_another_camera(rgb, MOST_SHRINKING, camera), len(photo.marks)


def near_choice(photos: Sequence[MarkedPhoto], whole: Sequence[BoxedPhoto]) -> list[MarkedPhoto]:
    """Returns a seeded choice of each source's photos."""
    near = [*photos, *(photo for photo in whole if photo.source not in MIXED)]
    chosen = people_sets.seeded_choice(near, lambda _: NEAR_PHOTOS)
    return [photo for _, photo in chosen if photo.path.name not in UNMARKED_CROWDS]


def fitted(
    arrays: Arrays,
    graph: bytes,
    distant: people_sets.Splits,
    near: Sequence[MarkedPhoto],
    held_out: Sequence[MarkedPhoto],
) -> Distance:
    """Returns what a model with these arrays should make of the third network's `graph`."""
    heads, runner = NetworkRunner(arrays["network"].tobytes()), NetworkRunner(graph)
    detector = METHOD.load(arrays)
    assert isinstance(detector, HeadDetector)

    def appearance(rgb: Bytes) -> Floats:
        return appearance_of(heads.coarse_pass(rgb)[1], *picture_quality(rgb))

    pictures = (
        distant_pictures(distant.training, with_altered=True),
        chain(near_pictures(near, with_poorer=True), empty_parts(distant.training)),
        near_pictures(held_out, with_poorer=False),
    )
    distance = fit_scene(*(np.array([appearance(rgb) for rgb, _ in each]) for each in pictures))

    def sightings(pictures: Iterable[Picture]) -> Iterator[Sighting]:
        for rgb, truth in pictures:
            looks_distant = distance.scene_sum(appearance(rgb)) > 0
            if looks_distant and distance.is_worth_a_look(evidence := detector.evidence(rgb)):
                yield Sighting(evidence, distant_pass(runner, rgb), truth)

    far_off = [*sightings(distant_pictures(distant.validation, with_altered=False))]
    parts = [*empty_parts(distant.validation)]
    close_by = [*sightings(chain(near_pictures(held_out, with_poorer=False), parts))]
    return fit_distance(distance, far_off, close_by, len(held_out) + len(parts))


if __name__ == "__main__":
    options = parser(__doc__)
    add_training(options)
    add_without(options)
    options.add_argument("--keep-network", action="store_true", help="fit only its limits")
    arguments = options.parse_args()
    training, validation, _ = load_splits(arguments.sets, SAMPLES, arguments.without)
    whole, views = (
        people_sets.load_splits(arguments.sets),
        people_sets.distant_splits(arguments.sets),
    )
    stored = arrays_of(model := METHOD.default_model())
    machine = Machine(arguments.device, arguments.workers)
    cache = arguments.checkpoints.joinpath(*sorted(arguments.without), "distant")
    if arguments.keep_network:
        third = stored[DISTANT_PREFIX + "network"].tobytes()
    else:
        shown = distant_network.shown(
            views.training, whole.training, training, arguments.sets, cache, machine.device
        )
        searched = false_alarms.to_be_searched(training, [*whole.training, *views.training])
        first = stored["network"].tobytes()
        third = distant_network.trained_graph(first, shown, searched, cache, machine)
    training += distant_network.specked_grounds(whole.training, training, cache)
    choices = near_choice(training, whole.training), near_choice(validation, whole.validation)
    added = fitted(stored, third, views, *choices)._asdict()
    added["network"] = np.frombuffer(third, np.uint8)
    arrays = {**stored, **{DISTANT_PREFIX + name: array for name, array in added.items()}}
    card = {key: model.card[key] for key in ("data", "also_shown", "started_from", "held_out")}
    card["distant_views"] = distant_network.CARD
    new_model(METHOD.name, arrays, **card).save(METHOD.shipped_path)
