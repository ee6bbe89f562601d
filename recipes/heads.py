"""Rebuilds the shipped `heads` model. Run it again to carry on from its checkpoints."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import safetensors.torch
import torch
from huggingface_hub import hf_hub_download

from headcount.camera.heads import METHOD
from headcount.camera.heads.training.export import from_onnx, to_onnx
from headcount.camera.heads.training.fitting import Schedule, fit
from headcount.camera.heads.training.network import Network
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.core.arrays import Arrays
from headcount.core.model import Model, arrays_of, new_model
from recipes import heads_ranges, people, people_sets
from recipes.body_marks import with_heads_marked
from recipes.common import SAMPLES, add_without, data_card, parser
from recipes.photo_sets import load_splits
from recipes.street_boxes import TEACHER

# The ImageNet weights that training starts from.
TRUNK = "timm/resnet18.a1_in1k"

# The order of the values that `by_scene` takes.
SCENES = ("dense", "street", "hall", "classroom", "groups", "empty", "scenes")


def by_scene(*values: float) -> dict[str, float]:
    """Returns the values keyed by `SCENES`, in order."""
    return dict(zip(SCENES, values, strict=True))


# The first cycles train with batch norm. The second adds synthetic clutter as hard negatives.
CYCLES = [
    Schedule(
        steps=3500,
        peak_rate=1.5e-3,
        shares=by_scene(0.21, 0.2, 0.06, 0.15, 0.26, 0.06, 0.06),
    ),
    Schedule(
        steps=8500,
        peak_rate=1e-3,
        shares=by_scene(0.17, 0.19, 0.05, 0.19, 0.24, 0.1, 0.06),
        clutter_share=0.45,
        seed=1,
    ),
]

# This one tunes the network as exported, with batch norm folded in, as `train heads` does.
LOW_RESOLUTION_CYCLE = Schedule(
    steps=2600,
    peak_rate=5e-5,
    shares=by_scene(0.16, 0.19, 0.05, 0.22, 0.2, 0.12, 0.06),
    clutter_share=0.25,
    low_resolution_share=0.3,
    seed=2,
)

# The next does the same, with the first block thawed.
THAWED_CYCLE = Schedule(
    steps=11000,
    peak_rate=1e-4,
    shares=by_scene(0.16, 0.18, 0.04, 0.3, 0.17, 0.1, 0.05),
    clutter_share=0.25,
    low_resolution_share=0.25,
    seed=3,
)

# The next shows half of the crops as other cameras would, and adds the sets of whole people.
# `things` are VOC's photos of animals, vehicles and furniture, with nobody in them.
OTHER_CAMERAS_CYCLE = Schedule(
    steps=2800,
    peak_rate=1e-4,
    shares=by_scene(0.15, 0.2, 0.03, 0.19, 0.1, 0.04, 0.02)
    | {"voc": 0.08, "web": 0.1, "thermal": 0.03, "things": 0.06},
    clutter_share=0.25,
    low_resolution_share=0.1,
    other_camera_share=0.5,
    seed=4,
)

# That costs accuracy in sharp photos of crowds and classrooms, so the next shows more of them.
BALANCED_CYCLE = Schedule(
    steps=2700,
    peak_rate=8e-5,
    shares=by_scene(0.26, 0.17, 0.03, 0.2, 0.1, 0.03, 0.02)
    | {"voc": 0.06, "web": 0.05, "thermal": 0.02, "things": 0.06},
    clutter_share=0.15,
    low_resolution_share=0.1,
    other_camera_share=0.2,
    seed=5,
)

# The more it sees of dense crowds, the more it takes stones for them, so the last adds rubble.
RUBBLE_CYCLE = Schedule(
    steps=2000,
    peak_rate=6e-5,
    shares=by_scene(0.26, 0.17, 0.03, 0.18, 0.11, 0.06, 0.02)
    | {"voc": 0.05, "web": 0.05, "thermal": 0.02, "things": 0.05},
    clutter_share=0.35,
    rubble_share=0.7,
    low_resolution_share=0.1,
    other_camera_share=0.2,
    seed=6,
)

# These cycles also show whole people. Each is named for its checkpoint.
WHOLE_PEOPLE_CYCLES = {
    "cameras": OTHER_CAMERAS_CYCLE,
    "balanced": BALANCED_CYCLE,
    "rubble": RUBBLE_CYCLE,
}

# Of the sets of whole people, one in this many photos has its heads marked.
MARKED_EVERY = {"voc": 1, "web": 3, "thermal": 2}


def to_be_marked(photos: Sequence[BoxedPhoto]) -> list[BoxedPhoto]:
    """Returns a choice of the photos of whole people, with no altered copies."""
    firsts = {(photo.source, photo.group): photo for photo in reversed(photos)}.values()
    useful = [p for p in reversed(firsts) if len(p.corners) or p.source == "voc"]
    return [
        photo
        for source, every in MARKED_EVERY.items()
        for photo in [each for each in useful if each.source == source][::every]
    ]


def trained_network(
    training: Sequence[MarkedPhoto], bodies: Sequence[BoxedPhoto], checkpoints: Path
) -> bytes:
    """Returns the ONNX graph after every cycle, each of which resumes from `checkpoints`."""
    checkpoints.mkdir(exist_ok=True)
    torch.manual_seed(0)
    network = Network()
    trunk = safetensors.torch.load_file(hf_hub_download(TRUNK, "model.safetensors"))
    network.load_state_dict(trunk, strict=False)
    for number, cycle in enumerate(CYCLES, 1):
        fit(network, training, cycle, checkpoints / f"heads-{number}.safetensors")
    network = from_onnx(to_onnx(network, training))
    fit(network, training, LOW_RESOLUTION_CYCLE, checkpoints / "heads-coarse.safetensors")
    network = from_onnx(to_onnx(network, training))
    network.layer1.requires_grad_(True)
    fit(network, training, THAWED_CYCLE, checkpoints / "heads-thawed.safetensors")
    graph = to_onnx(network, training)
    for name, cycle in WHOLE_PEOPLE_CYCLES.items():
        checkpoint = checkpoints / f"heads-{name}.safetensors"
        graph = with_whole_people(graph, training, bodies, cycle, checkpoint)
    return graph


def with_whole_people(
    graph: bytes,
    training: Sequence[MarkedPhoto],
    bodies: Sequence[BoxedPhoto],
    cycle: Schedule,
    checkpoint: Path,
) -> bytes:
    """Returns the graph after a cycle that also shows whole people, whose heads it marks first."""
    training = [*training, *with_heads_marked(to_be_marked(bodies), graph)]
    network = from_onnx(graph)
    network.layer1.requires_grad_(True)
    fit(network, training, cycle, checkpoint)
    return to_onnx(network, training)


def with_its_card(
    arrays: Arrays,
    figures: Mapping[str, object],
    training: Sequence[MarkedPhoto],
    *,
    saw_unseen: bool,
) -> Model:
    """Returns the model, with a card that names all its data."""
    whole_people = (
        people_sets.SOURCES | (people_sets.UNSEEN_SOURCES if saw_unseen else {})
    ).values()
    return new_model(
        METHOD.name,
        arrays,
        data=data_card(training) + [source._asdict() for source in whole_people],
        also_shown="drawn heaps and tilings, as pictures with nobody; simulated views from a "
        "ceiling; the heads of whole people, model-labelled; and the bodies in ShanghaiTech B, "
        f"model-labelled by {TEACHER} (Apache-2.0)",
        started_from=f"{TRUNK} (Apache-2.0; trained on ImageNet-1k), and for bodies `people`",
        held_out={"split": "source", **figures},
    )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--checkpoints", type=Path, default=Path("build"))
    # The shipped network has seen every set, so keeping it would make the card untrue.
    add_without(either := options.add_mutually_exclusive_group())
    either.add_argument("--keep-network", action="store_true", help="fit only what follows it")
    arguments = options.parse_args()
    training, validation, _ = load_splits(arguments.sets, SAMPLES, arguments.without)
    whole = people_sets.load_splits(arguments.sets)
    if arguments.keep_network:
        shipped = arrays_of(METHOD.default_model())
        graphs = shipped["network"].tobytes(), shipped["bodies"].tobytes()
    else:
        boxed = people.with_added_photos(whole.training, arguments.sets, arguments.checkpoints)
        graphs = (
            trained_network(training, whole.training, arguments.checkpoints),
            people.after_three_stages(boxed, arguments.checkpoints),
        )

    # CrowdHuman is non-commercial too.
    unseen = [] if arguments.without else people_sets.unseen_photos(arguments.sets)
    jobs = [
        *heads_ranges.jobs_for([*validation, *whole.validation, *unseen], is_held_out=True),
        *heads_ranges.jobs_for([*training, *whole.training], is_held_out=False),
        *heads_ranges.jobs_for(heads_ranges.cluttered(training), is_held_out=False),
    ]
    arrays, figures = heads_ranges.fitted(jobs, heads_ranges.examples_of(jobs, *graphs), *graphs)
    with_its_card(arrays, figures, training, saw_unseen=bool(unseen)).save(METHOD.shipped_path)
    print(figures)
