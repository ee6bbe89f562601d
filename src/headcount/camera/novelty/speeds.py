"""How fast things move at each place in the picture."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from headcount.camera.footage.flow import CHANGED_GREY, FlowMeter
from headcount.camera.footage.shots import Shot
from headcount.core.arrays import Floats

COLUMNS, ROWS = 48, 36


def speed_maps(shots: Iterable[Shot]) -> Iterator[tuple[Shot, Floats | None]]:
    """(ROWS, COLUMNS) in picture sizes a second, for each shot that has a new measurement."""
    meter, recent = FlowMeter(), deque[Floats](maxlen=3)
    for shot in shots:
        if (flow := meter.flow(shot)) is None:
            yield shot, None
            continue
        fine = 2 * COLUMNS, 2 * ROWS
        velocity, change = (
            cv2.resize(each, fine, interpolation=cv2.INTER_AREA)
            for each in (flow.velocity, cv2.absdiff(shot.grey, flow.before))
        )
        # Flow is a guess on a bare surface, where nothing changes.
        changed = cv2.dilate(change, np.ones((3, 3), np.uint8)) > CHANGED_GREY
        speeds = np.asarray(cv2.magnitude(*cv2.split(velocity)), np.float32)
        speeds *= changed / math.sqrt(shot.grey.size)
        recent.append(np.asarray(cv2.resize(speeds, (COLUMNS, ROWS)), np.float32))
        # The median of three, or the least of fewer, so that one bad frame shows nothing.
        least, most = np.minimum(recent[0], recent[-1]), np.maximum(recent[0], recent[-1])
        yield shot, recent[1].clip(least, most) if len(recent) == 3 else least
