"""Kalman filters for boxes that move at a nearly steady speed, all of a frame's at once.

A box's centre x, centre y, width and height are independent, so a state has shape (4, 5): for each
coordinate its position, its speed, their variances and their covariance.
"""

import numpy as np

from headcount.core.arrays import Floats

# For each coordinate, in heights of a person: the error of a detection, how quickly the speed
# wanders, and how fast someone may be going when first seen.
MEASURING_NOISE = np.array([0.05, 0.05, 0.08, 0.08])
ACCELERATION_PER_S = np.array([0.3, 0.12, 0.015, 0.04])
FIRST_SPEED_PER_S = np.array([1.0, 0.5, 0.05, 0.1])

# The error of a shift by optical flow, in heights of a person for each root of a second.
FLOW_NOISE = 0.04

# Someone who is seen from above, or lies down, has a box at least this many times as wide as an
# upright person of that height. They can move as fast up the picture as across it.
UPRIGHT_ASPECT = 0.45


def first_state(box: Floats, body_heights: float) -> Floats:
    """Returns the state of someone who was just detected, and may be moving any way."""
    state = np.zeros((4, 5))
    state[:, 0] = _coordinates(box)
    state[:, 2] = (MEASURING_NOISE * _size_px(box)) ** 2
    state[:, 3] = (_by_pose(FIRST_SPEED_PER_S, box) * _size_px(box) * body_heights**0.5) ** 2
    return state


def predicted(states: Floats, step_s: float, body_heights: float) -> Floats:
    """Returns states of shape (n, 4, 5), moved on by `step_s`."""
    position, speed, variance, speed_variance, covariance = states.transpose(2, 0, 1)
    acceleration = _by_pose(ACCELERATION_PER_S, position) * _size_px(position)
    noise = acceleration**2 * body_heights * step_s
    position = position + speed * step_s
    position[:, 2:] = np.maximum(position[:, 2:], 1)
    variance = variance + step_s * (2 * covariance + step_s * (speed_variance + noise / 3))
    covariance = covariance + step_s * (speed_variance + noise / 2)
    return np.stack([position, speed, variance, speed_variance + noise, covariance], axis=-1)


def shifted(before: Floats, now: Floats, shifts: Floats, step_s: float) -> tuple[Floats, Floats]:
    """Returns `predicted` states, corrected by how far each centre was seen to move in the step.

    It also returns each shift's squared Mahalanobis distance from the one that was expected.
    """
    start, _, start_variance, _, start_covariance = before[:, :2].transpose(2, 0, 1)
    position, speed, variance, speed_variance, covariance = now[:, :2].transpose(2, 0, 1)
    # These are the move's variance, and its covariances with the new position and speed.
    move_variance = variance - start_variance - 2 * step_s * start_covariance
    with_position = move_variance + step_s * start_covariance
    with_speed = covariance - start_covariance
    error = shifts - (position - start)
    error_variance = move_variance + (FLOW_NOISE * _size_px(now[..., 0])) ** 2 * step_s
    gain, speed_gain = with_position / error_variance, with_speed / error_variance
    moved = position + gain * error, speed + speed_gain * error
    spreads = variance - gain * with_position, speed_variance - speed_gain * with_speed
    centres = np.stack([*moved, *spreads, covariance - gain * with_speed], axis=-1)
    return np.concatenate([centres, now[:, 2:]], axis=1), (error**2 / error_variance).sum(axis=1)


def updated(states: Floats, boxes: Floats, trust: Floats) -> Floats:
    """Returns states corrected by a box each. A `trust` below 1 makes that box count for less."""
    position, speed, variance, speed_variance, covariance = states.transpose(2, 0, 1)
    error = _coordinates(boxes) - position
    error_variance = variance + (MEASURING_NOISE * _size_px(boxes) / trust[:, None]) ** 2
    gain, speed_gain = variance / error_variance, covariance / error_variance
    moved = position + gain * error, speed + speed_gain * error
    spreads = variance * (1 - gain), speed_variance - speed_gain * covariance
    return np.stack([*moved, *spreads, covariance * (1 - gain)], axis=-1)


def mahalanobis_sq(states: Floats, boxes: Floats) -> tuple[Floats, Floats]:
    """Returns each state's squared distance to each box, and how vague each state's place is.

    The shapes are (states, boxes) and (states,). The second is a log determinant, which stops a
    track that could be anywhere from seeming near to every box.
    """
    noise = (MEASURING_NOISE * _size_px(states[..., 0])) ** 2
    variance = states[..., 2] + noise
    errors = _coordinates(boxes) - states[:, None, :, 0]
    return (errors**2 / variance[:, None]).sum(axis=2), np.log(variance / noise)[:, :2].sum(axis=1)


def boxes_of(states: Floats, ahead_s: float = 0) -> Floats:
    """Returns each state's left, top, width and height, `ahead_s` from now."""
    centres = states[..., :2, 0] + ahead_s * states[..., :2, 1]
    return np.concatenate([centres - states[..., 2:, 0] / 2, states[..., 2:, 0]], axis=-1)


def _coordinates(boxes: Floats) -> Floats:
    return np.concatenate([boxes[..., :2] + boxes[..., 2:] / 2, boxes[..., 2:]], axis=-1)


def _size_px(boxes: Floats) -> Floats:
    """Returns the size that errors and speeds scale with: the height, unless a box is wide."""
    return np.maximum(boxes[..., 3:], 1.5 * boxes[..., 2:3])


def _by_pose(of_upright: Floats, boxes: Floats) -> Floats:
    """Returns speeds that are the same in both directions where a box is not an upright one."""
    aspect = boxes[..., 2:3] / np.maximum(boxes[..., 3:], 1)
    from_above = np.clip(aspect / UPRIGHT_ASPECT - 1, 0, 1)
    return of_upright + from_above * (of_upright[[0, 0, 3, 3]] - of_upright)
