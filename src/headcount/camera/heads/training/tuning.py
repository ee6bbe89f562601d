"""`train heads` tunes the shipped network on a user's photos."""

from collections.abc import Sequence

from headcount.camera.heads.training.batches import Batches, Mix
from headcount.camera.heads.training.export import from_onnx, to_onnx
from headcount.camera.heads.training.losses import MOST_GRADIENT_NORM, Objective
from headcount.camera.learning import Pace, learn
from headcount.camera.marked import MarkedPhoto

# It takes this many steps for each photo, within these bounds.
STEPS_PER_PHOTO = 5
FEWEST_STEPS = 20
MOST_STEPS = 1500

# The peak learning rate is low, so that the network keeps what it knows.
PEAK_RATE = 3e-5

# A small share of the crops come from empty photos, if there are any.
MIX = Mix(shares={"people": 0.85, "empty": 0.15}, crops_per_step=8)


def tuned(graph: bytes, photos: Sequence[MarkedPhoto]) -> bytes:
    """Returns an ONNX graph after gentle fine-tuning on the photos."""
    steps = min(max(STEPS_PER_PHOTO * len(photos), FEWEST_STEPS), MOST_STEPS)
    pace = Pace(
        steps=steps, decay_steps=steps, peak_rate=PEAK_RATE, most_gradient_norm=MOST_GRADIENT_NORM
    )
    learn(Objective(network := from_onnx(graph)), Batches(photos, MIX).at, pace)
    return to_onnx(network, photos)
