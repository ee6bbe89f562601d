"""What a processor gives for each sample. `Reading`, `Moment` and `Description` are views of it."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from headcount.core.arrays import Floats, Integers
from headcount.core.errors import UsageError
from headcount.core.records import Box, Count, Crossing, Event, Flag, Reading, Region, Track

Measurement: TypeAlias = float | int | bool | str | tuple[str, ...] | None


class Sample(Protocol):
    """A frame, or a window of packets."""

    @property
    def end_s(self) -> float:
        """The time by the source's own clock at which the sample was complete."""

    @property
    def taken_at(self) -> str | None:
        """The time by the wall clock, in ISO 8601, if it is known."""


SampleT = TypeVar("SampleT", bound=Sample)


@dataclass(frozen=True, eq=False)
class Detections:
    """The people that a detector found in one picture.

    Args:
        boxes: Left, top, width and height in pixels, of shape (n, 4).
        scores: How sure the detector is of each box, from 0 to 1, of shape (n,).
        people: How many people there are, if that is not n. The first boxes are then counted,
            and the rest are weak candidates, which only help a tracker.
        too_small: Whether the people are at the limit of what the detector can see.
        too_faint: How many people it may have seen, but too faintly to count.
        bounds: The 90% range of the number of people, if the detector has measured its own.
        unfamiliar: Whether the picture is unlike those that the detector was checked on.

    Example:
        >>> found = headcount.Detections([[10, 20, 30, 80]], [0.9])
        >>> found.count, found.centres.tolist()
        (1, [[25.0, 60.0]])
    """

    boxes: Floats
    scores: Floats
    _: KW_ONLY
    people: float | None = None
    too_small: bool = False
    too_faint: int = 0
    bounds: tuple[float, float] | None = None
    unfamiliar: bool = False

    def __post_init__(self) -> None:
        try:
            boxes, scores = np.asarray(self.boxes, float), np.asarray(self.scores, float)
        except (TypeError, ValueError) as error:
            raise UsageError(f"Detections need boxes and scores of numbers: {error}") from error
        if boxes.size == scores.size == 0:
            boxes, scores = np.empty((0, 4)), np.empty(0)
        if scores.ndim != 1 or boxes.shape != (len(scores), 4):
            raise UsageError(
                "Detections need boxes of shape (n, 4) and scores of shape (n,), "
                f"not {boxes.shape} and {scores.shape}."
            )
        if not np.isfinite(boxes).all() or (boxes[:, 2:] < 0).any():
            raise UsageError(
                "Each box is a finite left, top, width and height, with no size below 0."
            )
        if not ((scores >= 0) & (scores <= 1)).all():
            raise UsageError(f"Scores run from 0 to 1, not {scores.min():g} to {scores.max():g}.")
        object.__setattr__(self, "boxes", boxes)
        object.__setattr__(self, "scores", scores)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def count(self) -> int:
        """The number of people, as a whole number."""
        return len(self) if self.people is None else round(self.people)

    @property
    def centres(self) -> Floats:
        """The x and y of each box's centre, of shape (n, 2)."""
        return self.boxes[:, :2] + self.boxes[:, 2:] / 2


NOBODY = Detections(np.empty((0, 4)), np.empty(0))


class Alarm(NamedTuple):
    """How strange a moment is. `where` is the box of the strangest place, if anything moves."""

    score: float
    abnormal: bool
    where: Box | None


class LineTotals(NamedTuple):
    """The entries and exits over one line so far, each with the low and high of its range."""

    entered: int = 0
    exited: int = 0
    entered_range: tuple[int, int] = (0, 0)
    exited_range: tuple[int, int] = (0, 0)


class ZoneCount(NamedTuple):
    """Who is in one zone of a picture. The peak is known only where the ground is."""

    people: Count
    points: tuple[tuple[float, float], ...] | None = None
    boxes: tuple[Box, ...] | None = None
    scores: tuple[float, ...] | None = None
    peak_per_m2: float | None = None


@dataclass(frozen=True, eq=False)
class Result(Generic[SampleT]):
    """What a method makes of one sample. It fills in only what it gives.

    Args:
        sample: The frame or window, which travels with its result so that nothing is read twice.
        count: The number of people, or None if that is unknown.
        low: The low end of the count's 90% range.
        high: The high end of that range.
        flags: What makes the count doubtful or unknown.
        activity: What the people are doing.
        points: The x and y of each person, in pixels of the full picture.
        boxes: The left, top, width and height of each person, in the same pixels.
        scores: How sure each of `boxes` is, from 0 to 1.
        zones: The count in each zone that was asked for.
        tracks: The people who are being followed.
        crossings: The crossings of lines that were completed in this frame.
        totals: The running totals of each line.
        alarm: How strange the movement is.
        events: What a person should look at.
        regions: The connected crowds, the largest first.
        density_map: For each cell of a grid over the picture, its class of density, from 0 to 3.
        measurements: A value, or None, for each of the method's `measurements`.

    Example:
        >>> from headcount.extend import Frame, Result
        >>> frame = Frame(numpy.zeros((48, 64, 3), "uint8"), size=(64, 48), time_s=2.0)
        >>> Result(frame, count=3, low=2, high=4).reading("hall.mp4", "mine").time_s
        2.0
    """

    sample: SampleT
    _: KW_ONLY
    count: int | None = None
    low: int | None = None
    high: int | None = None
    flags: tuple[str, ...] = ()
    activity: str | None = None
    points: tuple[tuple[float, float], ...] | None = None
    boxes: tuple[Box, ...] | None = None
    scores: tuple[float, ...] | None = None
    zones: tuple[ZoneCount, ...] = ()
    tracks: tuple[Track, ...] = ()
    crossings: tuple[Crossing, ...] = ()
    totals: tuple[LineTotals, ...] = ()
    alarm: Alarm | None = None
    events: tuple[Event, ...] = ()
    regions: tuple[Region, ...] = ()
    density_map: Integers | None = None
    measurements: Mapping[str, Measurement] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # A method may give NumPy's numbers, or NaN for unknown. JSON can hold neither.
        for name in ("count", "low", "high"):
            number = _plain(getattr(self, name))
            object.__setattr__(self, name, None if number is None else round(number))
        measured = {name: _plain(value) for name, value in self.measurements.items()}
        object.__setattr__(self, "measurements", measured)

    @property
    def whole(self) -> ZoneCount:
        """Who is in the whole picture."""
        people = Count(self.count, self.low, self.high, self.flags)
        return ZoneCount(people, self.points, self.boxes, self.scores)

    @property
    def counted(self) -> ZoneCount:
        """The part that a reading reports: the first zone if there is one, and otherwise all."""
        return self.zones[0] if self.zones else self.whole

    @property
    def occupied(self) -> bool | None:
        """Whether anyone is there: the measurement `present`, or else whether any are counted."""
        if isinstance(present := self.measurements.get("present"), bool):
            return present
        count, _, _, flags = self.counted.people
        # A radio that is still listening for breathing counts 0, but cannot rule anyone out.
        is_listening = count == 0 and {Flag.LEARNING, Flag.UNCALIBRATED} <= {*flags}
        return None if count is None or is_listening else count > 0

    def reading(self, source: str, method: str) -> Reading:
        """Returns the result as `count` reports it."""
        people, points, boxes, scores, _ = self.counted
        return Reading(
            source=source,
            time_s=round(self.sample.end_s, 6),
            taken_at=self.sample.taken_at,
            method=method,
            **people._asdict(),
            activity=self.activity,
            points=points,
            boxes=boxes,
            scores=scores,
            measurements=dict(self.measurements),
        )


def _plain(value: Any) -> Any:
    """Returns a value in Python's own types, with None for a number that is not finite."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
