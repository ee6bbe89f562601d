"""Rebuilds the shipped `people` model. Run it again to carry on from its checkpoint."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download

from headcount.camera.heads.training.clutter import clutter
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people import METHOD, as_arrays
from headcount.camera.people.detector import PeopleNetwork
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.people.training.export import to_onnx
from headcount.camera.people.training.fitting import Schedule, fit
from headcount.camera.people.training.network import Network
from headcount.camera.people.training.scores import ranking
from headcount.core.model import Model
from headcount.core.sources import InMemory
from recipes import photo_sets
from recipes.common import parser
from recipes.overhead import simulated_photos
from recipes.people_sets import LEFT_OUT, SOURCES, load_splits
from recipes.photo_sets import Source
from recipes.street_boxes import TEACHER, street_photos

TRUNK = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

# VOC is small, but only it shows animals, vehicles and furniture with nobody near.
FIRST_STAGE = Schedule(
    steps=10200,
    decay_steps=9600,
    peak_rate=1.5e-3,
    shares={"web": 0.56, "voc": 0.32, "dim": 0.05, "fallen": 0.05, "thermal": 0.02},
)

# No labelled set looks straight down, so the second stage adds simulated views from a ceiling.
SECOND_STAGE = Schedule(
    steps=14000,
    decay_steps=10500,
    peak_rate=1.5e-3,
    seed=1,
    shares={
        **{"web": 0.48, "voc": 0.33, "overhead": 0.11},
        **{"dim": 0.03, "fallen": 0.035, "thermal": 0.015},
    },
)

# The third adds street cameras, poor light, and heaps and patterns with nobody in them.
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

OVERHEAD_PHOTOS = 4000
CLUTTER_PHOTOS = 600
CLUTTER_SIDE_PX = 320
MADE_SOURCES = {
    "overhead": Source(
        "Simulated views from a ceiling",
        "recipes/overhead.py",
        "clothes and floors are cut from the web and VOC photos, under their terms",
    ),
    "clutter": Source("Drawn heaps and tilings", "Headcount", "cut from VOC, under its terms"),
    "street": photo_sets.SOURCES["street"]._replace(
        name=f"ShanghaiTech B, with boxes model-labelled by {TEACHER} (Apache-2.0)"
    ),
}

# The zoom depends on who is counted, so the search for a threshold starts from a likely one.
USUAL_THRESHOLD = 0.3

# So many validation photos of each source set the threshold and the ranges.
PHOTOS_PER_SOURCE = {"voc": 200, "web": 400, "classroom": 60, "dim": 40, "fallen": 40}


def calibrated(
    graph: bytes, training: Sequence[BoxedPhoto], validation: Sequence[BoxedPhoto]
) -> Model:
    """Returns the model, with a threshold and ranges from photos that it was not trained on."""
    held_out = []
    for source, number in PHOTOS_PER_SOURCE.items():
        photos = [photo for photo in validation if photo.source == source]
        held_out += photos[:: max(len(photos) // number, 1)]
    familiar = [photo for photo in held_out if photo.source != LEFT_OUT]
    threshold = ranking(PeopleNetwork(graph, USUAL_THRESHOLD), familiar).best_threshold()
    # A crowd is flagged and gets a wider range of its own, so it must not widen all the others.
    network = PeopleNetwork(graph, threshold)
    uncrowded = [photo for photo in held_out if not network(photo.read()).too_faint]
    used = Counter(photo.source for photo in training)
    sources = SOURCES | MADE_SOURCES
    return METHOD.calibrated(
        as_arrays(graph, threshold),
        [marked(photo) for photo in uncrowded],
        data=[{"photos": used[source], **sources[source]._asdict()} for source in sorted(used)],
        ranges_also_from={"never trained on": SOURCES[LEFT_OUT]._asdict()},
        left_out_of_ranges=f"{len(held_out) - len(uncrowded)} photos that it flags as crowds",
        started_from=f"{TRUNK} (Apache-2.0; trained on ImageNet-1k)",
    )


def marked(photo: BoxedPhoto) -> MarkedPhoto:
    rgb = photo.read()
    starts, ends = np.hsplit(photo.corners * np.tile(rgb.shape[1::-1], 2), 2)
    marks = np.hstack([(starts + ends) / 2, ends - starts])
    # Only VOC has photos of nobody. As a scene of their own, they weigh as much as any source.
    scene = photo.source if len(marks) else "nobody"
    return MarkedPhoto(Path(photo.group), marks, scene, InMemory(photo.group, "photo", rgb))


def cluttered(photos: Sequence[BoxedPhoto]) -> Iterator[BoxedPhoto]:
    """Yields busy pictures of nobody, made from the photos of nobody."""
    empty = [photo for photo in photos if len(photo.corners) == 0]
    for index, photo in enumerate(empty[:CLUTTER_PHOTOS]):
        rgb = clutter(photo.read(), CLUTTER_SIDE_PX, np.random.default_rng(index))
        yield replace(photo, read=rgb.copy, source="clutter", path=None)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--checkpoint", type=Path, default=Path("build/people.safetensors"))
    arguments = options.parse_args()
    training, validation, _ = load_splits(arguments.sets)
    arguments.checkpoint.parent.mkdir(exist_ok=True)
    torch.manual_seed(0)
    network = Network()
    weights = safetensors.torch.load_file(hf_hub_download(TRUNK, "model.safetensors"))
    network.trunk.load_timm_weights(weights)
    network = fit(network, training, FIRST_STAGE, arguments.checkpoint)
    materials = [photo for photo in training if photo.source in ("voc", "web")]
    training += simulated_photos(materials, OVERHEAD_PHOTOS, seed=0)
    stem = arguments.checkpoint.stem
    network = fit(network, training, SECOND_STAGE, arguments.checkpoint.with_stem(f"{stem}-2"))
    streets = photo_sets.training_streets(arguments.sets)
    training += street_photos(streets, arguments.checkpoint.with_name("street-boxes"))
    training += cluttered(materials)
    network = fit(network, training, THIRD_STAGE, arguments.checkpoint.with_stem(f"{stem}-3"))
    graph = to_onnx(network)
    model = calibrated(graph, training, validation)
    model.save(METHOD.shipped_path)
    print(model.card["held_out"])
