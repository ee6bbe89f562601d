"""The scale at which the network sees a picture, and what its maps mean."""

import math
from enum import IntEnum

CELL_PX = 8
PADDING_GREY = 114
WORKING_PIXELS = 1024 * 768
LARGEST_HEAD_PX = 48.0
MOST_ENLARGEMENT = 3.0
GLANCE_PIXELS = 256 * 192


class Map(IntEnum):
    """The network's outputs, one value per cell. Offsets are from the cell's centre, in cells."""

    LOG_DENSITY = 0
    CENTRE_LOGIT = 1
    LOG_SIZE = 2
    OFFSET_X = 3
    OFFSET_Y = 4


def glance_scale(width: int, height: int) -> float:
    """So small that even a head that fills the picture is in the network's reach."""
    return math.sqrt(GLANCE_PIXELS / (width * height))


def working_scale(width: int, height: int, head_px: float | None) -> float:
    """A fixed area, so that copies of a picture agree, or less if its typical head is large."""
    scale = min(math.sqrt(WORKING_PIXELS / (width * height)), MOST_ENLARGEMENT)
    return min(scale, LARGEST_HEAD_PX / head_px) if head_px else scale
