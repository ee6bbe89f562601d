"""Rebuilds the shipped `people` model. Run it again to carry on from its checkpoint."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download

from headcount.camera import heads
from headcount.camera.heads.training.clutter import clutter
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people import METHOD, as_arrays
from headcount.camera.people.detector import PeopleNetwork
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.people.training.export import from_onnx, to_onnx, unfold
from headcount.camera.people.training.fitting import Batches, Schedule, fit
from headcount.camera.people.training.network import Network
from headcount.camera.people.training.scores import ranking
from headcount.camera.photos import read_rgb
from headcount.core.model import Model, arrays_of
from headcount.core.sources import InMemory
from recipes import photo_sets
from recipes.common import parser
from recipes.overhead import simulated_photos
from recipes.people_sets import LEFT_OUT, SOURCES, load_splits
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

# The fourth adds close-ups and empty rooms, and looks down more often.
FOURTH_STAGE = Schedule(
    steps=6600,
    decay_steps=5600,
    peak_rate=9e-4,
    seed=3,
    shares={
        **{"web": 0.35, "voc": 0.27, "street": 0.1, "overhead": 0.15, "scenes": 0.04},
        **{"dim": 0.02, "fallen": 0.03, "thermal": 0.015, "clutter": 0.025},
    },
    poor_camera_share=0.2,
    close_up_share=0.15,
)

# So many crops measure the statistics that batch normalisation starts the fourth stage with.
NORMALISING_CROPS = 96

CLUTTER_PHOTOS = 600
CLUTTER_SIDE_PX = 320

OVERHEAD_PHOTOS = 4000
OVERHEAD = photo_sets.Source(
    "Simulated views from a ceiling",
    "recipes/overhead.py",
    "clothes and floors are cut from the web and VOC photos, under their terms",
)

# The zoom depends on who is counted, so the search for a threshold starts from a likely one.
USUAL_THRESHOLD = 0.3

# So many validation photos of each source set the threshold and the ranges.
PHOTOS_PER_SOURCE = {"voc": 200, "web": 400, "classroom": 60, "dim": 40, "fallen": 40}


def with_added_photos(real: Sequence[BoxedPhoto], sets: Path, cache: Path) -> list[BoxedPhoto]:
    """Returns the photos of the sets of whole people, and all that the later stages add."""
    materials = [photo for photo in real if photo.source in ("voc", "web")]
    return [
        *real,
        *simulated_photos(materials, OVERHEAD_PHOTOS, seed=0),
        *street_photos(photo_sets.training_streets(sets), cache / "street-boxes"),
        *_cluttered(real),
        *(_of_nobody(photo.path, photo.scene) for photo in photo_sets.scenes(sets)),
    ]


def _cluttered(photos: Sequence[BoxedPhoto]) -> Iterator[BoxedPhoto]:
    """Yields busy pictures of nobody, made from VOC's photos of nobody."""
    empty = [photo for photo in photos if photo.source == "voc" and len(photo.corners) == 0]
    for index, photo in enumerate(empty[:CLUTTER_PHOTOS]):
        rgb = clutter(photo.read(), CLUTTER_SIDE_PX, np.random.default_rng(index))
        yield replace(photo, read=rgb.copy, source="clutter", path=None)


def _of_nobody(path: Path, source: str) -> BoxedPhoto:
    read, group = partial(read_rgb, path), f"{path.parent.name} {path.stem}"
    return BoxedPhoto(read, np.empty((0, 4)), np.empty(0, bool), source, group, path)


def after_three_stages(training: Sequence[BoxedPhoto], checkpoints: Path) -> bytes:
    """Returns the ONNX graph that `heads` finds bodies with, and the fourth stage starts from."""
    torch.manual_seed(0)
    network = Network()
    weights = safetensors.torch.load_file(hf_hub_download(TRUNK, "model.safetensors"))
    network.trunk.load_timm_weights(weights)
    for number, stage in enumerate((FIRST_STAGE, SECOND_STAGE, THIRD_STAGE), 1):
        photos = [photo for photo in training if photo.source in stage.shares]
        network = fit(network, photos, stage, checkpoints / f"people-{number}.safetensors")
    return to_onnx(network)


def after_fourth_stage(graph: bytes, training: Sequence[BoxedPhoto], checkpoints: Path) -> bytes:
    """Trains a graph further. It needs no checkpoint of the earlier stages."""
    network = from_onnx(graph)
    sample = replace(FOURTH_STAGE, crops_per_step=NORMALISING_CROPS)
    unfold(network, Batches(training, sample).at(step=0).rgb)
    return to_onnx(fit(network, training, FOURTH_STAGE, checkpoints / "people-4.safetensors"))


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
    used = Counter(photo.source for photo in training if photo.source != "clutter")
    sources = photo_sets.SOURCES | SOURCES | {"overhead": OVERHEAD}
    return METHOD.calibrated(
        as_arrays(graph, threshold),
        [marked(photo) for photo in uncrowded],
        data=[{"photos": used[source], **sources[source]._asdict()} for source in sorted(used)],
        also_shown="drawn heaps and tilings, as pictures with nobody. The bodies in "
        f"ShanghaiTech B are model-labelled, by {TEACHER} (Apache-2.0)",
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


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--checkpoints", type=Path, default=Path("build"))
    options.add_argument(
        "--last-stage", action="store_true", help="start from the network that `heads` ships"
    )
    arguments = options.parse_args()
    training, validation, _ = load_splits(arguments.sets)
    training = with_added_photos(training, arguments.sets, arguments.checkpoints)
    if arguments.last_stage:
        graph = arrays_of(heads.METHOD.default_model())["bodies"].tobytes()
    else:
        graph = after_three_stages(training, arguments.checkpoints)
    graph = after_fourth_stage(graph, training, arguments.checkpoints)
    model = calibrated(graph, training, validation)
    model.save(METHOD.shipped_path)
    print(model.card["held_out"])
