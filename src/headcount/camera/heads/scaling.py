"""What the coarse pass sees sets the scale of the fine pass."""

import math
from typing import NamedTuple

import numpy as np

from headcount.camera.heads.maps import CELL_PX, COARSE_PIXELS, HeadMaps

# The area of the fine pass at a zoom of 1. It does not depend on the picture's own, so that a large
# photo and a small copy of it agree.
FINE_PIXELS = 1024 * 768

# The fine pass is made smaller if the confident heads would be larger than this.
LARGEST_HEAD_PX = 48.0

# The fine pass enlarges a small picture by this factor at most.
MOST_ENLARGEMENT = 3.0

# The zoom stays within these. With more, validation crowds only take longer to count.
LEAST_ZOOM = 0.8
MOST_ZOOM = 1.5

# The zoom is chosen as if this many more heads had the wanted size already. The coarse pass misses
# a few small people beside a large one, so a handful of heads must not decide.
PRIOR_HEADS = 30


class Scaling(NamedTuple):
    """These settings say how to read the coarse pass. Model files store them under these names.

    That pass may see only someone close to the camera. So a head is taken to be at most
    `most_head_cells` of its cells wide, and those far off still show. The fine pass zooms in or out
    to bring heads towards `wanted_head_px`. The defaults are for a model that stores neither.
    """

    most_head_cells: float = math.inf
    wanted_head_px: float | None = None

    def head_px(self, coarse: HeadMaps) -> float | None:
        """Returns the size in the picture of the confident heads, if there are any."""
        head_px = coarse.head_px()
        return min(head_px, self.most_head_cells * coarse.cell_px[0]) if head_px else None

    def zoom(self, coarse: HeadMaps) -> float:
        """Returns the factor on the fine pass's usual scale, in steps of a tenth.

        Density also shows the heads that are too small for a peak, so it weighs each cell's size.
        """
        if self.wanted_head_px is None:
            return 1
        coarse_px = coarse.centre_boxes[..., 2] / coarse.cell_px[0] * CELL_PX
        zooms = self.wanted_head_px / (coarse_px * math.sqrt(FINE_PIXELS / COARSE_PIXELS))
        mean_log = (coarse.density * np.log(zooms)).sum() / (coarse.density.sum() + PRIOR_HEADS)
        return min(max(round(math.exp(mean_log), 1), LEAST_ZOOM), MOST_ZOOM)


def fine_scale(width: int, height: int, head_px: float | None, zoom: float = 1) -> float:
    """Returns the factor for the fine pass, given the confident heads' size if there are any."""
    scale = min(zoom * math.sqrt(FINE_PIXELS / (width * height)), MOST_ENLARGEMENT)
    return min(scale, LARGEST_HEAD_PX / head_px) if head_px else scale
