"""`train heads`: the shipped network, tuned gently on a user's photos."""

from collections.abc import Sequence

from headcount.camera.heads.training.export import from_onnx, to_onnx
from headcount.camera.heads.training.fitting import Schedule, fit
from headcount.camera.marked import MarkedPhoto

STEPS_PER_PHOTO, FEWEST_STEPS, MOST_STEPS = 5, 20, 1500
PEAK_RATE = 3e-5
EMPTY_SHARE = 0.15


def tuned(network: bytes, photos: Sequence[MarkedPhoto]) -> bytes:
    shares = {"people": 1 - EMPTY_SHARE, "empty": EMPTY_SHARE}
    schedule = Schedule(
        steps=min(max(STEPS_PER_PHOTO * len(photos), FEWEST_STEPS), MOST_STEPS),
        peak_rate=PEAK_RATE,
        shares={photo.scene: shares[photo.scene] for photo in photos},
        crops_per_step=8,
    )
    trainable = from_onnx(network)
    fit(trainable, photos, schedule)
    return to_onnx(trainable, photos)
