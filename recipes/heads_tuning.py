"""Tunes the head network on its own false alarms.

A network that unlearns gravel also unlearns blurred crowds. So each step shows it crowds too, which
are coarser and smaller than any that it has trained on.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from headcount.camera.heads.training.batches import Batches, Mix
from headcount.camera.heads.training.export import from_onnx, to_onnx
from headcount.camera.heads.training.losses import MOST_GRADIENT_NORM, Objective
from headcount.camera.learning import Machine, Pace, learn
from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Bytes
from recipes import false_alarms

# False alarms stand in for most crops of nobody.
USUAL = Mix(
    shares={
        **{"dense": 0.26, "street": 0.17, "hall": 0.04, "classroom": 0.18, "groups": 0.15},
        **{"voc": 0.05, "web": 0.06, "thermal": 0.02, "things": 0.06},
        **{"empty": 0.015, "scenes": 0.015, "staged": 0.1, "prints": 0.03},
    },
    clutter_share=0.2,
    rubble_share=0.5,
    low_resolution_share=0.15,
    other_camera_share=0.25,
    crops_per_step=9,
    seed=3,
)
COARSE_CROWDS = Mix(
    shares={"dense": 0.75, "street": 0.25},
    low_resolution_share=0.9,
    other_camera_share=0.4,
    most_shrinking=4.5,
    least_head_px=2.2,
    crops_per_step=3,
    seed=4,
)
SMALL_CROWDS = Mix(
    shares={"dense": 1},
    zoom=0.6,
    low_resolution_share=0.6,
    other_camera_share=0.25,
    crops_per_step=1,
    seed=6,
)

# Each round searches anew, and then gives the false alarms of all rounds this weight.
PART_WEIGHTS = (1.1, 2)
PACE = Pace(steps=7000, decay_steps=6300, peak_rate=7e-5, most_gradient_norm=MOST_GRADIENT_NORM)

# The weights keep this share of their change (Wortsman et al., 2022). With all of it, validation
# crowds and halls are counted worse.
KEPT_SHARE = 0.5


def tuned_graph(
    graph: bytes,
    photos: Sequence[MarkedPhoto],
    searched: Sequence[MarkedPhoto],
    probe: Callable[[Bytes], float],
    checkpoints: Path,
    machine: Machine,
) -> bytes:
    """Returns the ONNX graph after it has learnt from its false alarms in the `searched` photos.

    Those of `photos` in which the probe sees unmarked people are left out.
    """
    untuned, parts = from_onnx(graph), list[false_alarms.Part]()
    for number, weight in enumerate(PART_WEIGHTS, 1):
        stored = checkpoints / f"false-alarms-{number}.npz"
        found = false_alarms.search_once(graph, searched, probe, stored)
        parts += found.parts
        photos = [photo for photo in photos if photo.path not in found.mislabelled]
        batch_at = false_alarms.added_to(_known(photos, number), parts, weight)
        network, checkpoint = from_onnx(graph), checkpoints / f"tuned-{number}.safetensors"
        learn(Objective(network), batch_at, PACE, checkpoint, machine)
        graph = to_onnx(network, photos)
    for after, before in zip(network.parameters(), untuned.parameters(), strict=True):
        after.data = before.data.lerp(after.data, KEPT_SHARE)
    return to_onnx(network, photos)


def _known(photos: Sequence[MarkedPhoto], number: int) -> list[Batches]:
    """Returns the batches of each mix, with other draws in each round."""
    return [
        Batches(
            [photo for photo in photos if photo.scene in mix.shares],
            replace(mix, seed=mix.seed + 10 * number),
        )
        for mix in (USUAL, COARSE_CROWDS, SMALL_CROWDS)
    ]
