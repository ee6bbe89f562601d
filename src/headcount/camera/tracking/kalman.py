"""A Kalman filter for one box that moves at a nearly steady speed."""

import numpy as np

from headcount.core.arrays import Floats
from headcount.core.compiled import compiled

# For the centre's x and y, the width and the height, all in units of the box's height.
MEASURING_NOISE = np.array([0.05, 0.05, 0.08, 0.08])
ACCELERATION_PER_S = np.array([0.45, 0.25, 0.03, 0.06])
FIRST_SPEED_PER_S = np.array([1.0, 0.5, 0.05, 0.1])


class BoxFilter:
    """The four coordinates are independent, so each has its own position and speed."""

    def __init__(self, box: Floats) -> None:
        self.box, self._state = box, _first_state(box)

    def predict(self, step_s: float) -> None:
        self.box = _predict(self._state, float(step_s))

    def surprise(self, boxes: Floats) -> tuple[Floats, float]:
        """Each box's squared Mahalanobis distance, and the log of how vague the prediction is."""
        return _surprise(self._state, boxes)

    def update(self, box: Floats, trust: float) -> None:
        self.box = _update(self._state, box, trust)


@compiled
def _first_state(box: Floats) -> Floats:
    """A row for each coordinate: position, speed, their variances, and their covariance."""
    state = np.zeros((4, 5))
    for k in range(4):
        state[k, 0] = _coordinate(box, k)
        state[k, 2] = (MEASURING_NOISE[k] * box[3]) ** 2
        state[k, 3] = (FIRST_SPEED_PER_S[k] * box[3]) ** 2
    return state


@compiled
def _predict(state: Floats, step_s: float) -> Floats:
    height = state[3, 0]
    for k in range(4):
        position, speed, variance, speed_variance, covariance = state[k]
        noise, position = (ACCELERATION_PER_S[k] * height) ** 2 * step_s, position + speed * step_s
        state[k, 0] = position if k < 2 else max(position, 1)
        state[k, 2] = variance + step_s * (2 * covariance + step_s * (speed_variance + noise / 3))
        state[k, 3] = speed_variance + noise
        state[k, 4] = covariance + step_s * (speed_variance + noise / 2)
    return _box(state)


@compiled
def _surprise(state: Floats, boxes: Floats) -> tuple[Floats, float]:
    distances, vagueness = np.zeros(len(boxes)), 0.0
    for k in range(4):
        noise = (MEASURING_NOISE[k] * state[3, 0]) ** 2
        variance = state[k, 2] + noise
        vagueness += np.log(variance / noise) if k < 2 else 0
        for index, box in enumerate(boxes):
            distances[index] += (_coordinate(box, k) - state[k, 0]) ** 2 / variance
    return distances, vagueness


@compiled
def _update(state: Floats, box: Floats, trust: float) -> Floats:
    for k in range(4):
        position, speed, variance, speed_variance, covariance = state[k]
        error = _coordinate(box, k) - position
        error_variance = variance + (MEASURING_NOISE[k] * box[3] / trust) ** 2
        gain, speed_gain = variance / error_variance, covariance / error_variance
        state[k, 0], state[k, 1] = position + gain * error, speed + speed_gain * error
        state[k, 2], state[k, 3] = variance * (1 - gain), speed_variance - speed_gain * covariance
        state[k, 4] = covariance * (1 - gain)
    return _box(state)


@compiled
def _coordinate(box: Floats, k: int) -> float:
    return float(box[k] + box[k + 2] / 2 if k < 2 else box[k])


@compiled
def _box(state: Floats) -> Floats:
    x, y, width, height = state[:, 0]
    return np.array([x - width / 2, y - height / 2, width, height])
