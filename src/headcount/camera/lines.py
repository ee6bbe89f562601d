"""Counting those who cross a line, with a range for the totals."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from headcount.core.arrays import Bytes, Floats
from headcount.core.boxes import feet_of
from headcount.core.errors import MisplacedError, UsageError
from headcount.core.records import Box, Crossing, Track
from headcount.core.results import LineTotals

Line: TypeAlias = tuple[float, float, float, float]

# Someone must get this share of their height past the line, so that hovering on it counts once.
# Where the picture ends sooner, this share of the way to its edge is enough.
CLEAR_HEIGHTS = 0.15
CLEAR_OF_EDGE = 0.5

# They must also stay past it for this long, so that one wild box counts nothing.
STAY_S = 0.25

# A track may begin past the line, and only say that it came over it. That counts once it has lasted
# this long for each of its sizes past the line, so a brief false box on a van counts nothing.
PROOF_S_PER_SIZE = 0.5

# A track that ends, and one that begins within this long and this many of its sizes, are taken
# for one person whose track broke. They may also have walked on meanwhile, at this speed.
BREAK_S = 1.0
BREAK_SIZES = 0.4
UNSEEN_SIZES_PER_S = 0.5

# Neither of those two may be more than this many times the other's size.
BREAK_SIZE_RATIO = 2.5

# A track that has not been given for this long is forgotten. No tracker waits longer for one.
FORGOTTEN_AFTER_S = 60.0

# A total's range reaches this share of it, plus this many square roots of it, to each side.
MISCOUNTED_SHARE = 0.1
MISCOUNTED_ROOTS = 0.5

# The line is watched at this many points. One has moved if it changed by this many grey levels.
WATCHED_POINTS = 64
MOVED_GREY = 20

# Movement that no track explains counts once it covers this share of the line. Each such stretch
# of this long may have been one more person.
LEAST_MOVING_SHARE = 0.05
PASSAGE_S = 0.5

# A track explains movement within this many of its widths and heights of its centre.
NEAR_SIZES = (1.0, 0.75)

# Until a line has been watched, someone is expected to cross it about this often.
PRIOR_S = 5.0

# Someone can pass unseen between frames that are further apart, as a busy CPU leaves them.
LONGEST_WATCHED_STEP_S = 1.0


@dataclass
class _Passage:
    """Where one person stands with a line.

    `side` is the last that they were counted on, `through` whether they last changed sides within
    the line's ends, and `since_s` when that was. `place` is as `_place` gives it. Nothing counts
    unless they are still seen at `proven_s`.
    """

    side: bool
    place: tuple[float, float]
    box: Box
    seen_s: float
    proven_s: float
    since_s: float = -math.inf
    through: bool = False
    is_clear: bool = False


class LineCounter:
    """Counts the tracks whose feet cross a line, in `entered` and `exited`.

    Args:
        line: Its ends (x1, y1, x2, y2), in the pixels of the tracks. For a line drawn from top to
            bottom, a crossing from left to right is an entry.
        number: What its crossings give as their `line`.
        size: The picture's (width, height). With it, a line near the edge counts those whose feet
            leave the picture just after it.

    Example:
        >>> door = headcount.LineCounter((100, 0, 100, 200))
        >>> for step in range(10):
        ...     walker = headcount.Track(1, (20 * step, 50, 30, 90), 1.0)
        ...     crossings = door.update([walker], time_s=step / 5)
        >>> door.entered, door.exited
        (1, 0)
    """

    def __init__(
        self, line: Sequence[float], *, number: int = 1, size: tuple[int, int] | None = None
    ) -> None:
        x1, y1, x2, y2 = checked_line(line)
        self._start, self._way = (x1, y1), (x2 - x1, y2 - y1)
        self._length_px, self._number, self._size = math.hypot(*self._way), number, size
        self._passages: dict[int, _Passage] = {}
        self.entered = self.exited = 0

    def update(self, tracks: Iterable[Track], time_s: float) -> list[Crossing]:
        """Takes the tracks of one frame, and returns the crossings that they complete."""
        present, crossings = {track.id: track for track in tracks}, []
        for track in present.values():
            if track.id not in self._passages:
                self._passages[track.id] = self._begun(track, present, time_s)
            passage = self._passages[track.id]
            self._move(passage, _whole_box(track, passage.box, present.values()), time_s)
        for identity, passage in [*self._passages.items()]:
            side = bool(passage.place[0] > 0)
            has_stayed = time_s - passage.since_s >= STAY_S and passage.seen_s >= passage.proven_s
            if side != passage.side and passage.is_clear and has_stayed:
                passage.side = side
                if passage.through:
                    self.entered, self.exited = self.entered + side, self.exited + (not side)
                    at_s = round(passage.since_s, 6)
                    crossings.append(
                        Crossing(at_s, self._number, "in" if side else "out", identity)
                    )
            if time_s - passage.seen_s > FORGOTTEN_AFTER_S:
                del self._passages[identity]
        return crossings

    def pending(self, entering: bool) -> int:
        """Returns how many are past the line one way, but not yet far or long enough to count."""
        passages = self._passages.values()
        return sum(p.through and p.side != entering == bool(p.place[0] > 0) for p in passages)

    def _begun(self, track: Track, present: dict[int, Track], time_s: float) -> _Passage:
        """Returns a new track's passage, taken over from any track that just broke nearby."""
        first = track.first_box or track.box
        broken = {
            identity: math.dist(feet_of(passage.box), feet_of(first))
            / max(*first[2:], *passage.box[2:])
            - UNSEEN_SIZES_PER_S * (time_s - passage.seen_s)
            for identity, passage in self._passages.items()
            if identity not in present
            and time_s - passage.seen_s <= BREAK_S
            and _are_alike_in_size(passage.box, first)
        }
        if broken and broken[nearest := min(broken, key=broken.__getitem__)] < BREAK_SIZES:
            return self._passages.pop(nearest)
        place, (right_px, _) = self._place(first), self._place(track.box)
        unseen_px = abs(right_px) if (right_px > 0) != (place[0] > 0) else 0
        proven_s = time_s + PROOF_S_PER_SIZE * unseen_px / max(*track.box[2:], 1)
        return _Passage(bool(place[0] > 0), place, first, time_s, proven_s)

    def _move(self, passage: _Passage, box: Box, time_s: float) -> None:
        before, now = passage.place, self._place(box)
        if (before[0] > 0) != (now[0] > 0):
            along = before[1] + (now[1] - before[1]) * before[0] / (before[0] - now[0])
            passage.through, passage.since_s = bool(0 <= along <= 1), time_s
        passage.place, passage.box, passage.seen_s = now, box, time_s
        clear_px = min(CLEAR_HEIGHTS * box[3], CLEAR_OF_EDGE * self._room_px(now))
        passage.is_clear = bool(abs(now[0]) > clear_px)

    def _place(self, box: Box) -> tuple[float, float]:
        """Returns the feet's distance to the line's right in pixels, and their share along it."""
        x, y = feet_of(box)
        # A box can overshoot the picture's edge, where a line that reaches the edge still has it.
        if self._size:
            x, y = min(max(x, 0), self._size[0] - 1), min(max(y, 0), self._size[1] - 1)
        x, y, (across, down) = x - self._start[0], y - self._start[1], self._way
        right_px = (x * down - y * across) / self._length_px
        along_share = (x * across + y * down) / self._length_px**2
        return right_px, along_share

    def _room_px(self, place: tuple[float, float]) -> float:
        """Returns how far the picture reaches beyond the line, on the side of `place`."""
        if self._size is None:
            return math.inf
        (x, y), (across, down), along = self._start, self._way, min(max(place[1], 0), 1)
        outwards = (1 if place[0] > 0 else -1) / self._length_px
        start, way = (x + along * across, y + along * down), (outwards * down, -outwards * across)
        sides = zip(start, way, self._size, strict=True)
        return min((edge * (step > 0) - at) / step for at, step, edge in sides if step)


class WatchedLine:
    """A line's counter, with what is known of the people whom it may have missed."""

    def __init__(self, line: Sequence[float], number: int, size: tuple[int, int]) -> None:
        self._counter = LineCounter(line, number=number, size=size)
        self._points = np.linspace(line[:2], line[2:], WATCHED_POINTS, dtype=np.float32)
        self._greys: Floats | None = None
        self._sampled_s = self._moving_s = 0.0
        self._time_s: float | None = None
        self._step_s = self._elapsed_s = self._blind_s = 0.0

    @property
    def totals(self) -> LineTotals:
        """The totals. Their ranges allow for miscounts, and for people who were never tracked."""
        entered, exited = self._counter.entered, self._counter.exited
        untracked = round(self._moving_s / PASSAGE_S)
        # While it was blind, people may have come twice as fast as while it saw.
        rate_per_s = (entered + exited + untracked + 1) / (
            self._elapsed_s - self._blind_s + PRIOR_S
        )
        missed = untracked + math.ceil(2 * rate_per_s * self._blind_s)

        def range_of(total: int, *, entering: bool) -> tuple[int, int]:
            reach = round(MISCOUNTED_SHARE * total + MISCOUNTED_ROOTS * math.sqrt(total))
            return max(total - reach, 0), total + reach + missed + self._counter.pending(entering)

        ranges = range_of(entered, entering=True), range_of(exited, entering=False)
        return LineTotals(entered, exited, *ranges)

    def update(self, tracks: Sequence[Track], time_s: float, grey: Bytes | None) -> list[Crossing]:
        """Takes a frame's tracks and, if it shows something new, its picture in the same pixels."""
        self._advance(time_s)
        if grey is not None and (self._greys is None or time_s - self._sampled_s >= PASSAGE_S / 3):
            self._watch(grey, tracks, time_s)
        return self._counter.update(tracks, time_s)

    def miss(self, time_s: float) -> None:
        """Notes that the camera showed nothing at this time."""
        self._advance(time_s)
        self._blind_s, self._step_s, self._greys = self._blind_s + self._step_s, 0, None

    def _advance(self, time_s: float) -> None:
        if self._time_s is not None and time_s > self._time_s:
            self._elapsed_s += (gap_s := time_s - self._time_s)
            self._step_s = min(gap_s, LONGEST_WATCHED_STEP_S)
            self._blind_s += gap_s - self._step_s
        self._time_s = time_s

    def _watch(self, grey: Bytes, tracks: Iterable[Track], time_s: float) -> None:
        """Adds up the time in which something that no single track explains moves over the line."""
        x, y = self._points[None, :, 0], self._points[None, :, 1]
        greys = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]
        if self._greys is not None:
            moved = np.abs(greys - self._greys) > MOVED_GREY
            boxes = np.reshape([track.box for track in tracks], (-1, 1, 4))
            apart = np.abs(self._points - boxes[..., :2] - boxes[..., 2:] / 2) / boxes[..., 2:]
            is_near_a_track = (apart <= NEAR_SIZES).all(axis=2).any(axis=0)
            # Where people hide one another, their tracks can swap and a crossing be lost.
            is_contested = (apart <= 0.5).all(axis=2).sum(axis=0) > 1
            moved &= ~is_near_a_track | is_contested
            if moved.mean() >= LEAST_MOVING_SHARE:
                self._moving_s += min(time_s - self._sampled_s, PASSAGE_S)
        self._greys, self._sampled_s = greys.astype(float), time_s


def _are_alike_in_size(first: Box, second: Box) -> bool:
    smaller, larger = sorted([max(first[2:]), max(second[2:])])
    return larger <= BREAK_SIZE_RATIO * smaller


def _whole_box(track: Track, before: Box, others: Iterable[Track]) -> Box:
    """Returns a track's box, kept as tall as before while someone in front hides the feet."""
    left, top, width, height = track.box
    x, y = feet_of(track.box)
    if height < before[3] and any(
        ahead[0] < x < ahead[0] + ahead[2] and ahead[1] < y < ahead[1] + ahead[3]
        for ahead in (other.box for other in others if other is not track)
    ):
        return left, top, width, before[3]
    return track.box


def checked_line(line: Sequence[float]) -> Line:
    """Returns a user's line as four numbers."""
    try:
        x1, y1, x2, y2 = map(float, line)
    except (TypeError, ValueError):
        x1 = y1 = x2 = y2 = math.nan
    if not 0 < math.hypot(x2 - x1, y2 - y1) < math.inf:
        raise UsageError(f"A line is two different points in pixels, X1,Y1,X2,Y2, not {line!r}.")
    return x1, y1, x2, y2


def check_within(line: Line, size: tuple[int, int]) -> None:
    """Refuses a line that leaves a picture of this (width, height)."""
    ends = np.reshape(line, (2, 2))
    if ends.max() <= 1:
        raise MisplacedError("A line's ends are in pixels, and not in shares of the picture.")
    if ((ends < 0) | (ends > size)).any():
        raise MisplacedError(
            f"The line {','.join(f'{value:g}' for value in line)} goes outside the picture, "
            f"which is {size[0]} × {size[1]} pixels. Put both ends inside it."
        )
