from typing import Any

import numpy as np

from headcount.core.arrays import Bytes, Floats
from headcount.core.compiled import compiled


def to_grey(values: Floats, levels: int, *, black: float, white: float) -> Bytes:
    """Equal steps from `black` to `white`, numbered from 0. Values beyond take the end levels."""
    number: Any = values.dtype.type  # so that float32 stays float32
    steps = _steps(
        values.ravel(), number(black), number(levels / (white - black)), number(levels - 1)
    )
    return steps.reshape(values.shape)


@compiled
def _steps(values: Floats, black: float, steps_per_unit: float, top: float) -> Bytes:
    grey = np.empty(len(values), np.uint8)
    for index in range(len(values)):
        grey[index] = np.int32(min(max((values[index] - black) * steps_per_unit, 0), top))
    return grey
