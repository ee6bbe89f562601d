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
from headcount.camera.learning import Machine, Pace
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people import METHOD, as_arrays
from headcount.camera.people.detector import PeopleNetwork
from headcount.camera.people.training.batches import Batches, Mix
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.people.training.export import to_onnx
from headcount.camera.people.training.losses import Objective
from headcount.camera.people.training.network import Network
from headcount.camera.people.training.scores import ranking
from headcount.core.model import Model
from headcount.core.sources import InMemory
from recipes import photo_sets
from recipes.common import add_training, parser
from recipes.cycles import trained
from recipes.guidance import GUIDE, Guided, load_guide
from recipes.mended_boxes import with_mended_boxes
from recipes.overhead import simulated_photos
from recipes.people_sets import LEFT_OUT, SOURCES, load_splits, of_nobody, things
from recipes.staged import STAGING, load_props, staged
from recipes.street_boxes import street_photos
from recipes.teacher import TEACHER

TRUNK = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

# VOC is small, but only it shows animals, vehicles and furniture with nobody near. No labelled set
# looks straight down, so the views from a ceiling are simulated.
MIX = Mix(
    shares={
        **{"web": 0.45, "voc": 0.22, "street": 0.09, "overhead": 0.13, "scenes": 0.025},
        **{"dim": 0.02, "fallen": 0.03, "thermal": 0.015, "clutter": 0.02},
        **{"staged": 0, "prints": 0},
    },
    poor_camera_share=0.25,
    close_up_share=0.12,
    crop_sides_px=(256, 320),
    crops_per_step=128,
)

# The second cycle shows more poor cameras, and the third adds staged scenes.
CYCLES = [
    (MIX, Pace(steps=6983, decay_steps=4888, peak_rate=3e-3)),
    (
        replace(MIX, poor_camera_share=0.3, seed=1),
        Pace(steps=11901, decay_steps=9520, peak_rate=2.5e-3),
    ),
    (
        replace(
            MIX,
            shares={**MIX.shares, "staged": 0.26, "prints": 0.02},
            poor_camera_share=0.3,
            seed=2,
        ),
        Pace(steps=11026, decay_steps=8820, peak_rate=2e-3),
    ),
]

# The distance from the guide's features weighs this much beside the detection loss.
GUIDANCE_WEIGHT = 1.0

CLUTTER_PHOTOS = 600
CLUTTER_SIDE_PX = 320

STAGED_SCENES = 10_000
STAGED_SIDE_PX = 448
MOST_STAGED_PEOPLE = 24

OVERHEAD_PHOTOS = 5000
OVERHEAD = photo_sets.Source(
    "Simulated views from a ceiling",
    "recipes/overhead.py",
    "clothes and floors are cut from the web and VOC photos, under their terms",
)

# The card names these under `also_shown`.
MADE_OF_THE_OTHERS = ("clutter", "staged", "prints")

# The zoom depends on who is counted, so the search for a threshold starts from a likely one.
USUAL_THRESHOLD = 0.3

# So many validation photos of each source set the threshold and the ranges.
PHOTOS_PER_SOURCE = {"voc": 200, "web": 400, "classroom": 60, "dim": 40, "fallen": 40}


def model_labelled(
    real: Sequence[BoxedPhoto], sets: Path, cache: Path, device: str
) -> list[BoxedPhoto]:
    """Returns the sets of whole people with their boxes mended, and the scenes and streets."""
    scenes = [of_nobody(photo) for photo in photo_sets.scenes(sets)]
    return [
        *with_mended_boxes([*real, *scenes], cache / "mended-boxes.npy", device),
        *street_photos(photo_sets.training_streets(sets), cache / "street-boxes.npy", device),
    ]


def all_photos(
    real: Sequence[BoxedPhoto], sets: Path, cache: Path, device: str
) -> list[BoxedPhoto]:
    """Returns the real photos, and all that is made from them."""
    labelled = model_labelled(real, sets, cache, device)
    props = load_props(labelled, things(sets, real), cache, device)
    scenes = staged(props, cache, STAGED_SCENES, STAGED_SIDE_PX, MOST_STAGED_PEOPLE)
    materials = [photo for photo in real if photo.source in ("voc", "web")]
    return [
        *labelled,
        *(scene.boxed() for scene in scenes),
        *simulated_photos(materials, OVERHEAD_PHOTOS, seed=0),
        *_cluttered(real),
    ]


def _cluttered(photos: Sequence[BoxedPhoto]) -> Iterator[BoxedPhoto]:
    """Yields busy pictures of nobody, made from VOC's photos of nobody."""
    empty = [photo for photo in photos if photo.source == "voc" and len(photo.corners) == 0]
    for index, photo in enumerate(empty[:CLUTTER_PHOTOS]):
        rgb = clutter(photo.read(), CLUTTER_SIDE_PX, np.random.default_rng(index))
        yield replace(photo, read=rgb.copy, source="clutter", path=None)


def guided_network(device: str) -> tuple[Network, Guided]:
    """Returns a network that has only its trunk's ImageNet weights, and what trains it."""
    torch.manual_seed(0)
    network = Network().requires_grad_(True)
    weights = safetensors.torch.load_file(hf_hub_download(TRUNK, "model.safetensors"))
    network.trunk.load_timm_weights(weights)
    stages, channels = network.trunk.blocks[2:], 96 + 128
    return network, Guided(
        Objective(network), load_guide(device), stages, channels, GUIDANCE_WEIGHT
    )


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
    sources = photo_sets.SOURCES | SOURCES | {"overhead": OVERHEAD}
    used = Counter(photo.source for photo in training if photo.source not in MADE_OF_THE_OTHERS)
    return METHOD.calibrated(
        as_arrays(graph, threshold),
        [marked(photo) for photo in uncrowded],
        data=[{"photos": used[source], **sources[source]._asdict()} for source in sorted(used)],
        also_shown=f"drawn heaps and tilings, as pictures with nobody; and {STAGING}. "
        "The bodies in ShanghaiTech B, and many boxes of the other sets, are model-labelled by "
        f"{TEACHER} (Apache-2.0). It also learnt to give the features of {GUIDE} (Apache-2.0)",
        ranges_also_from={"never trained on": SOURCES[LEFT_OUT]._asdict()},
        left_out_of_ranges=f"{len(held_out) - len(uncrowded)} photos that it flags as crowds",
        started_from=f"{TRUNK} (Apache-2.0; trained on ImageNet-1k)",
    )


def marked(photo: BoxedPhoto) -> MarkedPhoto:
    rgb = photo.read()
    starts, ends = np.hsplit(photo.corners_px(rgb), 2)
    marks = np.hstack([(starts + ends) / 2, ends - starts])
    # Only VOC has photos of nobody. As a scene of their own, they weigh as much as any source.
    scene = photo.source if len(marks) else "nobody"
    return MarkedPhoto(Path(photo.group), marks, scene, InMemory(photo.group, "photo", rgb))


if __name__ == "__main__":
    options = parser(__doc__)
    add_training(options)
    arguments = options.parse_args()
    machine, cache = Machine(arguments.device, arguments.workers), arguments.checkpoints
    cache.mkdir(exist_ok=True)
    training, validation, _ = load_splits(arguments.sets)
    training = all_photos(training, arguments.sets, cache, machine.device)
    cycles = [(Batches(training, mix).at, pace) for mix, pace in CYCLES]
    network = trained(*guided_network(machine.device), cycles, cache / "people", machine)
    last_mix, _ = CYCLES[-1]
    model = calibrated(to_onnx(network, training, last_mix), training, validation)
    model.save(METHOD.shipped_path)
    print(model.card["held_out"])
