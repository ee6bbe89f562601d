"""From a source's frames to its readings."""

from collections import deque
from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np

from headcount.camera.detector import Finder, Sighting
from headcount.camera.frame import Frame, at_most
from headcount.camera.ranges import count_range
from headcount.camera.view import View, brightened, judge_view
from headcount.core.arrays import Floats
from headcount.core.readings import Flag, Reading, flags_where

ENOUGH_PIXELS = 2048 * 1536
STEADY_S = 2.5
HYSTERESIS, HYSTERESIS_SHARE = 0.75, 0.02


class Steadier:
    """The median of the last moments, which holds still until it has clearly moved."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque()
        self._shown = 0

    def count(self, time_s: float, people: float) -> int:
        while self._recent and self._recent[0][0] < time_s - STEADY_S:
            self._recent.popleft()
        self._recent.append((time_s, people))
        middle = median(people for _, people in self._recent)
        has_moved = abs(middle - self._shown) > max(HYSTERESIS, HYSTERESIS_SHARE * middle)
        if has_moved or len(self._recent) == 1:
            self._shown = round(middle)
        return self._shown


def look(finder: Finder, frame: Frame) -> tuple[View, Sighting | None]:
    """Marks are in pixels of the full picture. A blank one has no sighting."""
    rgb = at_most(frame.rgb, ENOUGH_PIXELS)
    if (view := judge_view(rgb)).blank:
        return view, None
    sighting = finder(brightened(rgb, view))
    to_full = np.tile(np.divide(frame.size, rgb.shape[1::-1]), 2)
    return view, sighting._replace(marks=sighting.marks * to_full)


class Counter:
    """A model's running state for one source. It sees only the past."""

    def __init__(self, margins: Floats, *, gives_boxes: bool, method: str, source: str) -> None:
        self._margins, self._gives_boxes = margins, gives_boxes
        self._unknown = Reading(
            source=source, time_s=0, method=method, count=None, low=None, high=None
        )
        self._steadier = Steadier()

    def reading(self, frame: Frame, view: View, sighting: Sighting | None) -> Reading:
        reading = replace(self._unknown, time_s=frame.time_s, taken_at=frame.taken_at)
        if sighting is None:
            causes = [Flag.NO_SIGNAL] if frame.missing else [Flag.COVERED, Flag.POOR_VIEW]
            flags = tuple(cause.value for cause in causes)
            return replace(reading, flags=flags, **self._marks(np.empty((0, 4)), frame))
        count = self._steadier.count(frame.time_s, sighting.people)
        low, high = count_range(self._margins, count)
        if sighting.doubtful:
            high = max(high, count_range(self._margins, sighting.doubtful)[1])
        if view.dark:  # few held-out photos were, and darkness hides people
            low, high = low // 2, 2 * high + 1
        seen = round(sighting.people)
        return replace(
            reading,
            count=count,
            low=min(low, seen),
            high=max(high, seen),
            flags=flags_where(
                {Flag.POOR_VIEW: view.dark or sighting.too_small or sighting.doubtful > 0}
            ),
            **self._marks(sighting.marks[:count], frame),
        )

    def _marks(self, marks: Floats, frame: Frame) -> dict[str, Any]:
        centres, sizes, last = marks[:, :2], marks[:, 2:], np.subtract(frame.size, 1)
        if self._gives_boxes:
            corners, ends = np.clip([centres - sizes / 2, centres + sizes / 2], 0, last)
            name, rows = "boxes", np.hstack([corners, ends - corners])
        else:
            name, rows = "points", np.clip(centres, 0, last)
        return {name: tuple(map(tuple, rows.round(1).tolist()))}
