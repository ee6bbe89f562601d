"""A Kalman filter for one box that moves at a nearly steady speed."""

import numpy as np

from headcount.core.arrays import Floats

# For the centre's x and y, the width and the height, all in units of the box's height.
MEASURING_NOISE = np.array([0.05, 0.05, 0.08, 0.08])
ACCELERATION_PER_S = np.array([0.45, 0.25, 0.03, 0.06])
FIRST_SPEED_PER_S = np.array([1.0, 0.5, 0.05, 0.1])


class BoxFilter:
    """The four coordinates are independent, so each has its own position and speed."""

    def __init__(self, box: Floats) -> None:
        self._position, self._speed = _centred(box), np.zeros(4)
        self._position_variance = (MEASURING_NOISE * box[3]) ** 2
        self._speed_variance, self._covariance = (FIRST_SPEED_PER_S * box[3]) ** 2, np.zeros(4)

    @property
    def box(self) -> Floats:
        x, y, width, height = self._position
        return np.array([x - width / 2, y - height / 2, width, height])

    def predict(self, step_s: float) -> None:
        noise = (ACCELERATION_PER_S * self._position[3]) ** 2 * step_s
        self._position = self._position + self._speed * step_s
        self._position[2:] = np.maximum(self._position[2:], 1)
        self._position_variance += step_s * (
            2 * self._covariance + step_s * (self._speed_variance + noise / 3)
        )
        self._covariance += step_s * (self._speed_variance + noise / 2)
        self._speed_variance += noise

    def surprise(self, boxes: Floats) -> tuple[Floats, float]:
        """Each box's squared Mahalanobis distance, and the log of how vague the prediction is."""
        noise = (MEASURING_NOISE * self._position[3]) ** 2
        variance = self._position_variance + noise
        distances = ((_centred(boxes) - self._position) ** 2 / variance).sum(axis=-1)
        return distances, float(np.log(variance / noise)[:2].sum())

    def update(self, box: Floats, trust: float) -> None:
        variance = self._position_variance + (MEASURING_NOISE * box[3] / trust) ** 2
        error = _centred(box) - self._position
        position_gain, speed_gain = self._position_variance / variance, self._covariance / variance
        self._position = self._position + position_gain * error
        self._speed += speed_gain * error
        self._speed_variance -= speed_gain * self._covariance
        self._position_variance *= 1 - position_gain
        self._covariance *= 1 - position_gain


def _centred(boxes: Floats) -> Floats:
    return np.concatenate([boxes[..., :2] + boxes[..., 2:] / 2, boxes[..., 2:]], axis=-1)
