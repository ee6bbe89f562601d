"""A fall is a quick drop to the floor, after which someone stays there.

The detector often loses a person as they fall. So a body on the floor is a low track, or else a
part of the floor that has changed since they stood beside it. Lengths are in that standing height.
"""

import logging
import math
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import cv2
import numpy as np

from headcount.camera.flow import Flow
from headcount.core.arrays import Bytes, Floats
from headcount.core.boxes import areas, intersections


class Limits(NamedTuple):
    """A fall's top drops by `drop` heights, and by `heights_per_s` over its fastest moment.

    Sitting down and squatting drop by about 0.4.
    """

    drop: float = 0.55
    heights_per_s: float = 0.2


# Someone is compared with their highest box of this long before. They must be down within the
# second time of their fastest drop, and then stay there for the third.
UP_WITHIN_S = 2.0
DOWN_WITHIN_S = 3.0
STAYS_DOWN_S = 2.0

# The speed of a drop is measured over this long. Feet stay where they are in a fall, and move at
# over this share of the head's speed in a walk towards the camera.
MOMENT_S = 0.6
WALKING_FEET_SHARE = 0.5

# A box that reaches below this share of the picture's height is taken to be cut by its edge.
CUT_BY_EDGE_SHARE = 0.98

# Someone who is still tracked this long after a drop, and no lower than this, did not fall.
SETTLED_S = 1.2
STILL_UP_DROP = 0.25

# At a video's end this long is enough. They have got up once they have not been seen down for the
# second time.
SUSPECTED_AFTER_S = 0.4
UP_AFTER_S = 1.0

# A fall that no track confirms ends after this long, since a change of light could keep it up.
LONGEST_UNTRACKED_S = 30.0

# Someone who stands or sits is at least this many times as tall as wide, and this many pixels tall.
# Someone on the floor is at most the last many times.
UP_ASPECT = 1.1
LEAST_HEIGHT_PX = 30
DOWN_ASPECT = 1.1

# A body on the floor is at least this wide, even from its end.
LEAST_DOWN_WIDTH = 0.3

# While their own track stays on a chair, it is at least this wide, which a bag or a dog is not.
LEAST_HEIR_WIDTH = 0.75

# The floor reaches this far above where the feet were, and below, and to each side of the box. A
# bed is higher.
FLOOR_ABOVE = 0.15
FLOOR_BELOW = 0.5
FLOOR_BESIDE = 0.8

# The fastest part of a body is this quantile of its flow.
FAST_QUANTILE = 0.9

# A pixel has changed by this many grey levels. A body covers this many square heights of floor, and
# has left at least this share of the place of its head and chest.
CHANGED_GREY = 22
LEAST_BODY_AREA = 0.04
LEAST_VACATED_SHARE = 0.25

# Among more people than this, the floor changes all the time, and only a track shows a body.
MOST_OTHERS = 2

# Without their own track, a body must lie still, or it could be anyone who walks by. Its mean speed
# is then under this many heights a second.
STILL_HEIGHTS_PER_S = 0.15

# From straight above, walkers are as wide as someone who lies, and a box shows no posture. A camera
# looks so while this share of its last so many walking boxes are, and at least this many.
FROM_ABOVE_SHARE = 0.1
REMEMBERED_STEPS = 600
FEWEST_WIDE_STEPS = 30

# One wheelchair or crawling child is wide too. So those boxes must be of this many tracks, and each
# is forgotten after this long.
FEWEST_WIDE_TRACKS = 3
STEP_REMEMBERED_S = 300.0

# A box is walking if it has gone this share of its size in `UP_WITHIN_S`.
WALKED_SIZES = 0.3

SQUARE = np.ones((3, 3), np.uint8)

log = logging.getLogger(__name__)


class _Pose(NamedTuple):
    """Holds someone at one time, with the downward speeds of their chest and feet in pixels."""

    time_s: float
    box: Floats
    grey: Bytes
    chest_px_per_s: float
    feet_px_per_s: float


class _Step(NamedTuple):
    """Holds one sight of someone walking."""

    time_s: float
    track: int
    is_wide: bool


@dataclass
class _Drop:
    """Holds what is known of someone who went down quickly.

    `others` were in view already, and `heirs` are new tracks that were seen to lie in their place.
    """

    up: _Pose
    time_s: float
    others: set[int]
    heirs: set[int] = field(default_factory=set)
    box: Floats | None = None
    down_since_s: float = math.inf
    down_s: float = -math.inf
    tracked_s: float = -math.inf

    @property
    def down_for_s(self) -> float:
        return self.down_s - self.down_since_s

    @property
    def has_stayed_down(self) -> bool:
        return self.down_for_s >= STAYS_DOWN_S


class FallWatch:
    """Follows one camera's people, and tells who has fallen."""

    def __init__(self, limits: Limits | None = None) -> None:
        self._limits = limits or Limits()
        self._poses: dict[int, deque[_Pose]] = {}
        self._drops: dict[int, _Drop] = {}
        self._steps = deque[_Step](maxlen=REMEMBERED_STEPS)
        self._has_warned = False

    def update(self, boxes: Mapping[int, Floats], flow: Flow, grey: Bytes, time_s: float) -> None:
        """Takes each track's box, and the flow up to this picture."""
        for number, box in boxes.items():
            speeds = (_downwards(flow, box, *part) for part in ((0, 0.6), (0.75, 1)))
            poses = self._poses.setdefault(number, deque())
            poses.append(_Pose(time_s, box, grey, *speeds))
            if (
                _is_whole(box, grey)
                and number not in self._drops
                and _has_walked(poses[0].box, box)
            ):
                self._steps.append(_Step(time_s, number, bool(box[3] < DOWN_ASPECT * box[2])))
        for number, poses in list(self._poses.items()):
            while poses and poses[0].time_s < time_s - UP_WITHIN_S:
                poses.popleft()
            if not poses:
                del self._poses[number]
            elif number not in self._drops and (up := self._dropping_from(poses, time_s)):
                self._drops[number] = _Drop(up, time_s, boxes.keys() - {number})
        for number, drop in list(self._drops.items()):
            is_up = number in boxes and _is_still_up(boxes[number], drop, time_s)
            if is_up or not self._follow(number, boxes, flow, grey, time_s):
                del self._drops[number]
        if self._looks_from_above(time_s):
            self._judge_no_new_falls()

    def carry_on(self, time_s: float) -> None:
        """Takes a frame that seems frozen or covered, as it does once someone lies still."""
        for drop in self._drops.values():
            if drop.box is not None:
                drop.down_s = time_s

    def fallen(self) -> list[Floats]:
        """Returns the boxes of those who have stayed down."""
        return [d.box for d in self._drops.values() if d.box is not None and d.has_stayed_down]

    def suspected(self) -> list[Floats]:
        """Returns the boxes of those who are down, but not yet for long, and not in a crowd.

        There, someone who passes behind others can look the same for a moment.
        """
        alone = (drop for drop in self._drops.values() if len(drop.others) <= MOST_OTHERS)
        recent = (drop for drop in alone if SUSPECTED_AFTER_S <= drop.down_for_s < STAYS_DOWN_S)
        return [drop.box for drop in recent if drop.box is not None]

    def _looks_from_above(self, time_s: float) -> bool:
        while self._steps and self._steps[0].time_s < time_s - STEP_REMEMBERED_S:
            self._steps.popleft()
        wide = [step.track for step in self._steps if step.is_wide]
        are_many = len(wide) >= max(FEWEST_WIDE_STEPS, FROM_ABOVE_SHARE * len(self._steps))
        return are_many and len(set(wide)) >= FEWEST_WIDE_TRACKS

    def _judge_no_new_falls(self) -> None:
        """Forgets each drop that is not yet a fall, and says so once."""
        self._drops = {n: drop for n, drop in self._drops.items() if drop.has_stayed_down}
        if not self._has_warned:
            self._has_warned = True
            log.warning("This camera seems to look straight down, so falls will be missed.")

    def _dropping_from(self, poses: deque[_Pose], time_s: float) -> _Pose | None:
        """Returns someone's highest pose, if they are now moving down from it quickly."""
        upright = [p for p in poses if p.box[3] > max(UP_ASPECT * p.box[2], LEAST_HEIGHT_PX)]
        moment = [pose for pose in poses if pose.time_s > time_s - MOMENT_S]
        if not upright or len(moment) < 2 or poses[-1].time_s < time_s:
            return None
        up, first, last = min(upright, key=lambda pose: pose.box[1]), moment[0], moment[-1]
        # Flow fails on a blur, and a track lags behind a sudden change, so the faster one tells.
        by_track = (last.box[1] - first.box[1]) / (last.time_s - first.time_s)
        speed = max(by_track, fmean(pose.chest_px_per_s for pose in moment))
        walks = fmean(pose.feet_px_per_s for pose in moment) > WALKING_FEET_SHARE * speed
        is_quick = speed > self._limits.heights_per_s * up.box[3]
        return up if is_quick and not walks and not _has_walked_out(up, poses) else None

    def _follow(
        self, number: int, boxes: Mapping[int, Floats], flow: Flow, grey: Bytes, time_s: float
    ) -> bool:
        """Looks for the body on the floor, and tells whether to go on looking."""
        floor = self._floor((drop := self._drops[number]).up.box)
        near = {n: box for n, box in boxes.items() if intersections(box[None], floor[None]).any()}
        are_few, is_tracked = len(drop.others) <= MOST_OTHERS, number in boxes
        # In a crowd, people come in at the lower edge, where a head looks as wide as a body.
        newcomers = {n for n in near.keys() - drop.others if are_few or _is_whole(near[n], grey)}
        # A new track can be the same person's once their own has ended. Someone who is alone may
        # also have left theirs behind on a chair.
        if may_have_heirs := not is_tracked or not drop.others:
            least_px = is_tracked * LEAST_HEIR_WIDTH * drop.up.box[3]
            drop.heirs |= {
                new
                for new in newcomers - drop.heirs - {number}
                if near[new][2] > least_px
                and self._is_down(near[new], drop.up)
                and _lies_still(near[new], drop.up, flow)
            }
        own = near.keys() & {number, *(drop.heirs if may_have_heirs else ())}
        lying = [near[n] for n in own if self._is_down(near[n], drop.up)]
        box = lying[0] if lying else None
        if lying:
            drop.tracked_s = time_s
        elif time_s - max(drop.tracked_s, drop.time_s) < LONGEST_UNTRACKED_S:
            is_alone = near.keys() <= drop.others and are_few
            box = self._changed_floor(drop.up, grey, near.values(), flow) if is_alone else None
        if box is not None:
            drop.box, drop.down_s = box, time_s
            drop.down_since_s = min(drop.down_since_s, time_s)
        if drop.box is None:
            return time_s - drop.time_s < DOWN_WITHIN_S
        return time_s - drop.down_s < UP_AFTER_S

    def _floor(self, up: Floats) -> Floats:
        """Returns the box in which someone would lie who fell from here."""
        left, top, width, height = up.tolist()
        beside, drop = FLOOR_BESIDE * height, self._limits.drop * height
        return np.array(
            [left - beside, top + drop, width + 2 * beside, (1 + FLOOR_BELOW) * height - drop]
        )

    def _is_down(self, box: Floats, up: _Pose) -> bool:
        (_, top, width, height), (_, up_top, _, up_height) = box.tolist(), up.box.tolist()
        below_the_feet = (top + height - up_top) / up_height - 1
        return (
            top - up_top >= self._limits.drop * up_height
            and -FLOOR_ABOVE <= below_the_feet <= FLOOR_BELOW
            and width > max(height / DOWN_ASPECT, LEAST_DOWN_WIDTH * up_height)
        )

    def _changed_floor(
        self, up: _Pose, grey: Bytes, others: Iterable[Floats], flow: Flow
    ) -> Floats | None:
        """Returns the box of something that lies still beside where someone stood, and is new."""
        changed = (cv2.absdiff(grey, up.grey) > CHANGED_GREY).view(np.uint8)
        chest = changed[_slices(up.box * [1, 1, 1, 0.5])]
        if chest.size == 0 or chest.mean() < LEAST_VACATED_SHARE:
            return None
        # Where they stood has changed in any case.
        for box in (up.box, *others):
            changed[_slices(box)] = 0
        height, floor = up.box[3], self._floor(up.box)
        around = floor - [0, floor[1] - up.box[1], 0, up.box[1] - floor[1]]
        rows, columns = _slices(around)
        part = cv2.morphologyEx(changed[rows, columns], cv2.MORPH_OPEN, SQUARE)
        y, x = np.nonzero(part)
        if len(y) < LEAST_BODY_AREA * height**2:
            return None
        # Something that has left changes the floor too, but its outline is then in the old picture.
        outline = cv2.morphologyEx(part, cv2.MORPH_GRADIENT, SQUARE)
        now, before = (_edge_strength(each[rows, columns], outline) for each in (grey, up.grey))
        if now <= before:
            return None
        (left, top), (right, bottom) = np.quantile([x, y], [0.1, 0.95], axis=1)
        box = np.array([columns.start + left, rows.start + top, right - left, bottom - top])
        is_body = areas(box[None]).all() and _lies_still(box, up, flow) and self._is_down(box, up)
        return box if is_body else None


def _is_whole(box: Floats, grey: Bytes) -> bool:
    return bool(box[1] + box[3] < CUT_BY_EDGE_SHARE * len(grey))


def _lies_still(box: Floats, up: _Pose, flow: Flow) -> bool:
    speeds = np.hypot(*flow.within(box).T)
    return bool(speeds.size and speeds.mean() < STILL_HEIGHTS_PER_S * up.box[3])


def _has_walked(before: Floats, now: Floats) -> bool:
    """Tells whether a whole box has moved on, as it does not when someone bends or lies down."""
    moves = np.abs([now[:2] - before[:2], now[:2] + now[2:] - before[:2] - before[2:]])
    return bool(moves.min(axis=0).max() > WALKED_SIZES * now[2:].max())


def _downwards(flow: Flow, box: Floats, start: float, end: float) -> float:
    """Returns the fastest downward speed in a band, between shares of a box's height."""
    band = np.array([box[0], box[1] + start * box[3], box[2], (end - start) * box[3]])
    speeds = np.sort(flow.within(band)[:, 1])
    return float(speeds[int(FAST_QUANTILE * len(speeds))]) if len(speeds) else 0.0


def _has_walked_out(up: _Pose, poses: deque[_Pose]) -> bool:
    """Tells whether someone's feet led them over the picture's lower edge, which cuts their box."""
    since, last = [pose for pose in poses if pose.time_s >= up.time_s], poses[-1]
    feet_px = fmean(pose.feet_px_per_s for pose in since) * (last.time_s - up.time_s)
    edge_px = CUT_BY_EDGE_SHARE * len(up.grey)
    has_reached_it = up.box[1] + up.box[3] < edge_px < last.box[1] + last.box[3]
    return bool(has_reached_it and feet_px > WALKING_FEET_SHARE * (last.box[1] - up.box[1]) > 0)


def _is_still_up(box: Floats, drop: _Drop, time_s: float) -> bool:
    """Tells whether someone's own track shows that they stayed up, or walked on."""
    _, top, _, height = drop.up.box.tolist()
    has_walked_on = (
        box[3] > UP_ASPECT * box[2] and box[1] + box[3] > top + (1 + FLOOR_BELOW) * height
    )
    is_high = time_s - drop.time_s > SETTLED_S and box[1] < top + STILL_UP_DROP * height
    return bool(has_walked_on or is_high)


def _edge_strength(grey: Bytes, where: Any) -> float:
    return cv2.mean(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, SQUARE), where)[0]


def _slices(box: Floats) -> tuple[slice, slice]:
    left, top, right, bottom = np.rint([*box[:2], *(box[:2] + box[2:])]).clip(0).astype(int)
    return slice(top, bottom), slice(left, right)
