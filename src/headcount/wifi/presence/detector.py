"""Whether anyone is there, from motion, breathing, and the fact that one must walk to leave."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from headcount.core.arrays import Floats
from headcount.wifi.presence.breathing import (
    CLEAR_EVIDENCE,
    FAINT_EVIDENCE,
    BreathingMeter,
    in_steps,
)
from headcount.wifi.presence.motion import LONGEST_SPAN_S, Motion, motion_in, shapes_of
from headcount.wifi.windowing import Window

# Walking in the room changes the channel at least this much, as `Motion` measures it.
BRISK_CHANGE = 0.035

# After brisk movement, someone is present for this long, in which their breathing can be found.
WALKER_HOLD_S = 26

# A moment's movement may be a glitch, and a faint one may be outside the room. So each is held only
# once it has lasted this long.
BRISK_LASTING_S = 2
FAINT_LASTING_S = 6

# Breathing that is only beginning to show, with this much evidence, keeps someone who has sat down.
SETTLING_EVIDENCE = 1.5

# Someone who was found at rest is present for this long after their last sign, unless they walk.
RESTING_HOLD_S = 240

# Brisk movement for this long is a walk, by which someone may have left.
WALK_S = 4

# It cannot say that nobody is there until it has listened for the first time, nor for the second
# after a walk, when someone may just have sat down.
LISTENING_S = 30
LISTENING_AFTER_WALK_S = 40

# It listens on for up to this long in all, while there is a faint sign of breathing.
LONGEST_LISTENING_S = 90

# After a silence this long, what was heard before it says nothing.
FORGOTTEN_AFTER_S = 5


class Presence(NamedTuple):
    """What one second shows. Each value is None when it is unknown."""

    present: bool | None = None
    moving: bool | None = None
    motion: float | None = None
    breaths_per_min: float | None = None


class PresenceDetector:
    """Follows one radio. It takes windows of whole seconds that follow one another."""

    def __init__(self) -> None:
        self._time_s: Floats = np.empty(0)
        self._shapes: Floats = np.empty((0, 2, 0))
        self._channel: tuple[int | None, tuple[int, ...]] | None = None
        self._breathing = BreathingMeter()
        self._unsure_for_s = LISTENING_S - 1
        self._age_s = self._moving_s = self._brisk_s = self._silent_s = 0
        self._present_for_s, self._is_resting = 0, False

    def update(self, window: Window) -> Iterator[Presence]:
        """Yields what each of a window's seconds shows, from the source's second second on."""
        self._keep(window)
        for second in range(round(window.length_s)):
            end_s = window.start_s + second + 1
            motion = motion_in(self._time_s, self._shapes, end_s)
            self._age_s += 1
            if self._age_s < LONGEST_SPAN_S:
                continue
            yield self._in_silence() if motion is None else self._with(motion, end_s)

    def _keep(self, window: Window) -> None:
        """Adds a window's packets to those that the first of its seconds still needs."""
        is_recent = (self._time_s > window.start_s - LONGEST_SPAN_S) & (
            self._time_s < window.start_s
        )
        self._time_s, self._shapes = self._time_s[is_recent], self._shapes[is_recent]
        if window.capture is None:
            return
        shapes = shapes_of(window.amplitude)
        if self._channel != (channel := (window.capture.channel, window.capture.csi.shape[1:])):
            self._channel, self._breathing = channel, BreathingMeter()
            self._time_s, self._shapes = window.time_s[:0], shapes[:0]
        self._time_s = np.concatenate([self._time_s, window.time_s])
        self._shapes = np.concatenate([self._shapes, shapes])

    def _in_silence(self) -> Presence:
        self._silent_s += 1
        self._present_for_s -= 1
        if self._silent_s >= FORGOTTEN_AFTER_S:
            self._breathing, self._unsure_for_s = BreathingMeter(), LISTENING_S
        return Presence()

    def _with(self, motion: Motion, end_s: float) -> Presence:
        self._unsure_for_s, self._silent_s = self._unsure_for_s - 1, 0
        moving = motion.is_moving(was_moving=self._moving_s > 0)
        self._moving_s = self._moving_s + 1 if moving else 0
        self._brisk_s = self._brisk_s + 1 if moving and motion.change > BRISK_CHANGE else 0
        if self._brisk_s >= (WALK_S if self._is_resting else BRISK_LASTING_S):
            self._breathing, self._is_resting, self._present_for_s = BreathingMeter(), False, 0
            self._unsure_for_s = LISTENING_AFTER_WALK_S
        else:
            self._breathing.add(in_steps(self._time_s, self._shapes[:, 0], end_s - 1))
        self._present_for_s = max(self._present_for_s - 1, self._hold_s())
        present = self._present_for_s > 0
        self._is_resting &= present
        breaths_per_min = None if self._brisk_s else self._breathing.breaths_per_min
        return Presence(
            present or (None if self._is_listening() else False),
            moving,
            round(motion.level, 2) if moving else 0.0,
            breaths_per_min and round(breaths_per_min, 1),
        )

    def _is_listening(self) -> bool:
        breathing = self._breathing
        may_show = breathing.heard_s < LONGEST_LISTENING_S and breathing.evidence > FAINT_EVIDENCE
        return self._unsure_for_s > 0 or may_show

    def _hold_s(self) -> int:
        """Returns for how long this second's signs show someone to be present."""
        evidence = self._breathing.evidence
        self._is_resting |= evidence > CLEAR_EVIDENCE
        if self._is_resting and (self._moving_s or evidence > FAINT_EVIDENCE):
            return RESTING_HOLD_S
        if self._moving_s >= (BRISK_LASTING_S if self._brisk_s else FAINT_LASTING_S):
            return WALKER_HOLD_S
        is_settling = self._present_for_s > 0 and evidence > SETTLING_EVIDENCE
        return int(self._moving_s > 0 or is_settling)
