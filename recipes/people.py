"""Rebuilds the shipped `people` model. Run it again to carry on from its checkpoint."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download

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
from recipes.common import parser
from recipes.overhead import simulated_photos
from recipes.people_sets import LEFT_OUT, SOURCES, load_splits
from recipes.photo_sets import Source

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
OVERHEAD_PHOTOS = 4000
OVERHEAD = Source(
    "Simulated views from a ceiling",
    "recipes/overhead.py",
    "clothes and floors are cut from the web and VOC photos, under their terms",
)

# The zoom depends on who is counted, so the search for a threshold starts from a likely one.
USUAL_THRESHOLD = 0.3

# So many validation photos of each source set the threshold and the ranges.
PHOTOS_PER_SOURCE = {"voc": 200, "web": 400, "classroom": 60, "dim": 40, "fallen": 40}


def overhead_photos(training: Sequence[BoxedPhoto]) -> list[BoxedPhoto]:
    materials = [photo for photo in training if photo.source in ("voc", "web")]
    return simulated_photos(materials, OVERHEAD_PHOTOS, seed=0)


def trained_network(training: Sequence[BoxedPhoto], checkpoint: Path) -> Network:
    """Returns the network after both stages. The first resumes from `checkpoint`."""
    checkpoint.parent.mkdir(exist_ok=True)
    torch.manual_seed(0)
    network = Network()
    weights = safetensors.torch.load_file(hf_hub_download(TRUNK, "model.safetensors"))
    network.trunk.load_timm_weights(weights)
    real = [photo for photo in training if photo.source != "overhead"]
    network = fit(network, real, FIRST_STAGE, checkpoint)
    return fit(network, training, SECOND_STAGE, checkpoint.with_stem(f"{checkpoint.stem}-2"))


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
    sources = SOURCES | {"overhead": OVERHEAD}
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


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--checkpoint", type=Path, default=Path("build/people.safetensors"))
    arguments = options.parse_args()
    training, validation, _ = load_splits(arguments.sets)
    training += overhead_photos(training)
    graph = to_onnx(trained_network(training, arguments.checkpoint))
    model = calibrated(graph, training, validation)
    model.save(METHOD.shipped_path)
    print(model.card["held_out"])
