"""The level of movement in a channel, several times a second, by which clocks are aligned."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from headcount.core.arrays import Floats
from headcount.wifi.room.movement import LEVEL_FLOOR
from headcount.wifi.windowing import WINDOW_S, Window

# The length of the median filter, which removes glitches of up to two steps.
SMOOTHED_STEPS = 5


def activity_levels(windows: Iterable[Window], step_s: float) -> Floats:
    """Returns a level for each `step_s`, which is NaN in a silence.

    The level is the log of the change from one step's mean amplitudes to the next.
    """
    steps, found, before = round(WINDOW_S / step_s), [np.empty(0)], None
    for window in windows:
        levels = np.full(steps, np.nan)
        if window.usable:
            slots, firsts = np.unique((window.time_s - window.start_s) // step_s, return_index=True)
            sums = np.add.reduceat(window.amplitude, firsts, axis=1)
            means = (
                sums / np.linalg.norm(sums, axis=2, keepdims=True).clip(1e-9) * sums.shape[2] ** 0.5
            )
            if before is None or before.shape != means[:, :1].shape:
                before = means[:, 1:2]
            moves = np.diff(means, axis=1, prepend=before)
            # Neighbouring subcarriers share movement but not noise.
            shared = (moves[..., 1:] * moves[..., :-1]).mean(axis=(0, 2))
            levels = np.interp(range(steps), slots, np.log(shared.clip(0) + LEVEL_FLOOR))
        before = means[:, -1:] if window.usable else None
        found.append(levels)
    unsmoothed = np.concatenate(found)
    smooth = ndimage.median_filter(
        np.nan_to_num(unsmoothed, nan=np.log(LEVEL_FLOOR)), SMOOTHED_STEPS
    )
    return np.where(np.isnan(unsmoothed), np.nan, smooth)
