"""How tall a person is at each row of the picture."""

from collections import deque

import numpy as np

from headcount.core.arrays import Floats

MOST_SAMPLES, FEWEST_SAMPLES = 1500, 8
LEVEL_PULL_PX = 8.0
"""The slope is believed only as people's rows spread further than this."""

MOST_SCATTER = 0.2


class Heights:
    """On flat ground, height is linear in the row of the feet. It is learnt from lone walkers."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, float]] = deque(maxlen=MOST_SAMPLES)
        self._added = self._fitted_at = 0
        self._slope = self._intercept = self.typical_px = 0.0
        self.known = False

    def add(self, foot_row: float, height_px: float) -> None:
        self._samples.append((foot_row, height_px))
        self._added += 1
        if self._added >= self._fitted_at + max(len(self._samples) / 5, FEWEST_SAMPLES):
            self._fit(*np.array(self._samples).T)
            self._fitted_at = self._added

    def standing_at(self, foot_row: float) -> float:
        return max(self._intercept + self._slope * foot_row, self.typical_px / 4)

    def below_head_at(self, top_row: float) -> float:
        return max(
            (self._intercept + self._slope * top_row) / (1 - self._slope), self.typical_px / 4
        )

    def _fit(self, rows: Floats, heights: Floats) -> None:
        self.typical_px = float(np.median(heights))
        expected = np.full(len(rows), self.typical_px)
        # Ever less weight for those far off the line: half a person, or two in a column.
        for tolerance in (0.5, 0.3, 0.2, 0.1, 0.1):
            weights = 1 / (1 + ((heights / expected - 1) / tolerance) ** 2) ** 2
            row, height = np.average([rows, heights], axis=1, weights=weights)
            spread = np.average((rows - row) ** 2, weights=weights) + LEVEL_PULL_PX**2
            slope = np.average((rows - row) * (heights - height), weights=weights) / spread
            self._slope = float(np.clip(slope, 0, 0.8))
            self._intercept = float(height - self._slope * row)
            expected = np.maximum(self._intercept + self._slope * rows, 1)
        self.known = bool(np.median(np.abs(heights / expected - 1)) < MOST_SCATTER)
