"""How long people stay in a part of the picture, and where they stand. No path is kept."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from headcount.camera.frame import Frame
from headcount.core.boxes import feet_of
from headcount.core.records import Box, Track
from headcount.core.results import Result, ZoneCount

# A visit has ended once its person has been out of the zone, or out of sight, for this long.
GONE_AFTER_S = 2.0

# Anything shorter is a flicker at the zone's edge, or a false detection.
SHORTEST_VISIT_S = 0.5

# A track that starts within this many body heights of where another was lost carries its visit on.
SAME_PERSON_HEIGHTS = 0.75

# A heat map has this many columns and rows, which is too coarse to tell one person from another.
GRID = (16, 12)


@dataclass
class _Visit:
    start_s: float
    end_s: float
    box: Box


class VisitCounter:
    """Follows the tracked people in a result's first zone, or else in its whole picture."""

    def __init__(self) -> None:
        self._visits: dict[int, _Visit] = {}
        self._tracked: set[int] = set()

    def update(self, result: Result[Frame], zone: ZoneCount | None = None) -> list[float]:
        """Returns the length in seconds of each visit that has just ended. `zone` names another."""
        time_s, counted = result.sample.time_s, zone or result.counted
        if counted.people.count is None:  # Nobody knows when those who were there will have left.
            self._visits.clear()
        inside = [track for track in result.tracks if track.box in (counted.boxes or ())]
        return self.follow(result.tracks, inside, time_s)

    def follow(
        self, tracks: Sequence[Track], inside: Sequence[Track], time_s: float
    ) -> list[float]:
        """Does the same, given all of a frame's tracks and those of them that are in the zone."""
        before, self._tracked = self._tracked, {track.id for track in tracks}
        for track in inside:
            if track.id not in self._visits:
                lost = None if track.id in before else self._lost_near(track.box)
                self._visits[track.id] = lost or _Visit(time_s, time_s, track.box)
            self._visits[track.id].end_s, self._visits[track.id].box = time_s, track.box
        ended = [n for n, visit in self._visits.items() if time_s - visit.end_s > GONE_AFTER_S]
        stays_s = (visit.end_s - visit.start_s for visit in map(self._visits.pop, ended))
        return [round(stay_s, 1) for stay_s in stays_s if stay_s >= SHORTEST_VISIT_S]

    def longer_than(self, stay_s: float, time_s: float) -> list[Box]:
        """Returns the boxes of those who are there now, and have been for longer than this."""
        present = (visit for visit in self._visits.values() if visit.end_s == time_s)
        return [visit.box for visit in present if time_s - visit.start_s > stay_s]

    def _lost_near(self, box: Box) -> _Visit | None:
        """Takes out the nearest visit whose track has ended, if it may be the same person's."""
        apart_px = {
            number: math.dist(feet_of(visit.box), feet_of(box))
            for number, visit in self._visits.items()
            if number not in self._tracked
        }
        nearest = min(apart_px, key=apart_px.__getitem__, default=None)
        if nearest is None or apart_px[nearest] > SAME_PERSON_HEIGHTS * box[3]:
            return None
        return self._visits.pop(nearest)


def places_of(result: Result[Frame], part: ZoneCount) -> list[tuple[float, float]]:
    """Returns where a part's people are: at their feet if tracked, or else their head or centre."""
    return [*(part.points or ())] or [
        feet_of(box) if result.tracks else (box[0] + box[2] / 2, box[1] + box[3] / 2)
        for box in part.boxes or ()
    ]


def people_by_cell(result: Result[Frame]) -> Counter[int]:
    """Counts people in the cells of the grid, which are numbered row by row."""
    places, (columns, rows) = places_of(result, result.counted), GRID
    width, height = result.sample.size
    return Counter(_cell(y / height, rows) * columns + _cell(x / width, columns) for x, y in places)


def _cell(share: float, cells: int) -> int:
    return min(max(int(share * cells), 0), cells - 1)
