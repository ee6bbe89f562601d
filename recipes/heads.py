"""Rebuilds the shipped `heads` model. Run it again to carry on from its checkpoints."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from huggingface_hub import hf_hub_download

from headcount.camera import people
from headcount.camera.heads import DISTANT_PREFIX, METHOD
from headcount.camera.heads.training.batches import Batches, Mix
from headcount.camera.heads.training.export import to_onnx
from headcount.camera.heads.training.losses import MOST_GRADIENT_NORM, Objective
from headcount.camera.heads.training.network import Network
from headcount.camera.learning import Machine, Pace
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.core.arrays import Arrays
from headcount.core.model import Model, arrays_of, new_model, under
from recipes import distant_network, false_alarms, heads_ranges, heads_tuning, people_sets
from recipes.body_marks import with_heads_marked
from recipes.common import SAMPLES, add_training, add_without, data_card, parser
from recipes.cycles import trained
from recipes.decoys import decoys
from recipes.guidance import GUIDE, Guided, load_guide
from recipes.people import model_labelled
from recipes.photo_sets import NOT_EMPTY, load_splits
from recipes.probe import fit_probe
from recipes.staged import STAGING, load_props, staged
from recipes.teacher import TEACHER

# The ImageNet weights that training starts from.
TRUNK = "timm/resnet18.a1_in1k"

# `things` are VOC's photos of animals, vehicles and furniture, with nobody in them.
MIX = Mix(
    shares={
        **{"dense": 0.22, "street": 0.17, "hall": 0.04, "classroom": 0.15, "groups": 0.15},
        **{"voc": 0.05, "web": 0.06, "thermal": 0.02, "things": 0.08},
        **{"empty": 0.025, "scenes": 0.035, "staged": 0, "prints": 0},
    },
    clutter_share=0.2,
    rubble_share=0.5,
    low_resolution_share=0.15,
    other_camera_share=0.25,
    crops_per_step=96,
)

PACE = Pace(steps=11317, decay_steps=7921, peak_rate=1.5e-3, most_gradient_norm=MOST_GRADIENT_NORM)

# The second cycle shows more things and classrooms, and the third adds staged scenes.
LATER_SHARES = {**MIX.shares, "things": 0.13, "classroom": 0.18}
CYCLES = [
    (MIX, PACE),
    (replace(MIX, shares=LATER_SHARES, seed=1), replace(PACE, steps=14200, decay_steps=11360)),
    (
        replace(MIX, shares=LATER_SHARES | {"things": 0.11, "staged": 0.1, "prints": 0.03}, seed=2),
        replace(PACE, steps=13413, decay_steps=10730),
    ),
]

STAGED_SCENES = 3000
STAGED_SIDE_PX = 768
MOST_STAGED_PEOPLE = 900

# The distance from the guide's features weighs this much beside the losses on the maps.
GUIDANCE_WEIGHT = 8.0

# Of the sets of whole people, one in this many photos has its heads marked.
MARKED_EVERY = {"voc": 1, "web": 2, "thermal": 2}


def to_be_marked(photos: Sequence[BoxedPhoto]) -> list[BoxedPhoto]:
    """Returns a choice of the photos of whole people, with no altered copies."""
    firsts = {(photo.source, photo.group): photo for photo in reversed(photos)}.values()
    useful = [p for p in reversed(firsts) if len(p.corners) or p.source == "voc"]
    return [
        photo
        for source, every in MARKED_EVERY.items()
        for photo in [each for each in useful if each.source == source][::every]
    ]


def staged_photos(
    whole_people: Sequence[BoxedPhoto], sets: Path, cache: Path, device: str
) -> list[MarkedPhoto]:
    """Returns scenes of the cut-outs that `recipes.people` uses, with their heads marked."""
    cache.mkdir(exist_ok=True)
    labelled = model_labelled(whole_people, sets, cache, device)
    props = load_props(labelled, people_sets.things(sets, whole_people), cache, device)
    scenes = staged(props, cache, STAGED_SCENES, STAGED_SIDE_PX, MOST_STAGED_PEOPLE)
    return [scene.marked() for scene in scenes]


def guided_network(device: str) -> tuple[Network, Guided]:
    """Returns a network that has only its ImageNet weights, and what trains it."""
    torch.manual_seed(0)
    network = Network().requires_grad_(True)
    network.load_resnet_weights(
        safetensors.torch.load_file(hf_hub_download(TRUNK, "model.safetensors"))
    )
    guide = load_guide(device)
    return network, Guided(Objective(network), guide, [network.layer3], 256, GUIDANCE_WEIGHT)


def trained_graph(
    photos: Sequence[MarkedPhoto],
    searched: Sequence[MarkedPhoto],
    checkpoints: Path,
    machine: Machine,
) -> bytes:
    """Returns the ONNX graph of a network that is trained from the start, or from a checkpoint.

    Its false alarms are looked for in the `searched` photos.
    """
    checkpoints.mkdir(parents=True, exist_ok=True)
    cycles = [(Batches(photos, mix).at, pace) for mix, pace in CYCLES]
    # With the first cycle in the mean, it finds more heads in validation photos of nobody.
    network = trained(
        *guided_network(machine.device), cycles, checkpoints / "heads", machine, first_averaged=2
    )
    graph, probe = to_onnx(network, photos), fit_probe(photos, MIX, machine.device)
    return heads_tuning.tuned_graph(graph, photos, searched, probe, checkpoints, machine)


def with_its_card(
    arrays: Arrays,
    figures: Mapping[str, object],
    training: Sequence[MarkedPhoto],
    *,
    saw_every_set: bool,
) -> Model:
    """Returns the model, with a card that names all its data."""
    marked = "the heads of whole people, model-labelled; " if saw_every_set else ""
    whole_people = people_sets.SOURCES | people_sets.UNSEEN_SOURCES
    if not saw_every_set:
        del whole_people["crowds"]
    return new_model(
        METHOD.name,
        arrays,
        data=data_card(training) + [source._asdict() for source in whole_people.values()],
        also_shown="drawn heaps and tilings, with nobody or with one person pasted on; simulated "
        f"views from a ceiling; {STAGING}; {marked}and the bodies in ShanghaiTech B and many "
        f"other boxes of bodies, model-labelled by {TEACHER} (Apache-2.0). Both networks also "
        f"learnt to give the features of {GUIDE} (Apache-2.0). The head network was then tuned on "
        "parts of the photos that fooled it, model-labelled as empty by a probe on those features",
        started_from=f"{TRUNK} (Apache-2.0; trained on ImageNet-1k), and for bodies `people`",
        held_out={"split": "source", **figures},
        **({"distant_views": distant_network.CARD} if under(DISTANT_PREFIX, arrays) else {}),
    )


if __name__ == "__main__":
    options = parser(__doc__)
    add_training(options)
    # The shipped network has seen every set, so keeping it would make the card untrue.
    add_without(either := options.add_mutually_exclusive_group())
    either.add_argument("--keep-network", action="store_true", help="fit only what follows it")
    arguments = options.parse_args()
    training, validation, _ = load_splits(arguments.sets, SAMPLES, arguments.without)
    whole = people_sets.load_splits(arguments.sets)
    graph = (shipped := arrays_of(METHOD.default_model()))["network"].tobytes()
    if not arguments.keep_network:
        machine, marked = Machine(arguments.device, arguments.workers), list[MarkedPhoto]()
        # The shipped network marks heads and has seen every set, and scenes are made of several.
        if not arguments.without:
            marked += with_heads_marked(to_be_marked(whole.training), graph)
            marked += staged_photos(
                whole.training, arguments.sets, arguments.checkpoints, machine.device
            )
        # A run without some sets must not resume from one that saw them.
        checkpoints = arguments.checkpoints.joinpath(*sorted(arguments.without))
        photos = [photo for photo in (*training, *marked) if photo.path.name not in NOT_EMPTY]
        views = people_sets.distant_splits(arguments.sets).training
        searched = false_alarms.to_be_searched(training, [*whole.training, *views])
        graph = trained_graph(photos, searched, checkpoints, machine)
    graphs = graph, arrays_of(people.METHOD.default_model())["network"].tobytes()

    # CrowdHuman is non-commercial too.
    unseen = [] if arguments.without else people_sets.unseen_photos(arguments.sets)
    mined = decoys(training, whole.training, graph, lambda source: heads_ranges.USES[source].seen)
    jobs = [
        *heads_ranges.jobs_for([*validation, *whole.validation, *unseen], is_held_out=True),
        *heads_ranges.jobs_for([*training, *whole.training], is_held_out=False),
        *heads_ranges.jobs_for(mined, is_held_out=False),
    ]
    examples = heads_ranges.examples_of(jobs, *graphs)
    parts = heads_ranges.examples_of([*heads_ranges.parts_of(jobs)], *graphs)
    arrays, figures = heads_ranges.fitted(jobs, examples, parts, *graphs)
    if arguments.keep_network:
        arrays = {**arrays, **{k: v for k, v in shipped.items() if k.startswith(DISTANT_PREFIX)}}
    with_its_card(arrays, figures, training, saw_every_set=not arguments.without).save(
        METHOD.shipped_path
    )
    print(figures)
