"""Which of a live stream's packets to decode: no more than is needed, and none that is stale."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import av

# Once packets are read this long after they came, all are passed over up to a fresh key frame.
LATE_S = 2.5

# A camera's clock may run this much slower than ours, and that is no lag.
CLOCK_DRIFT = 0.01

# Packets that are passed over cost nothing, so a lag that lasts this long is the camera's own.
CATCHING_UP_S = 3.0

# Key frames alone are enough if they come within this share more than the time between counts.
KEY_FRAME_SLACK = 0.1

# Then one is decoded only if this share of that time has passed since the last.
LEAST_KEY_FRAME_SHARE = 0.25

# No packet is held back from a reader that wants frames more often than this, as a tracker does.
LEAST_HOLD_S = 0.5

# Any other reader does without the frames that no frame refers to, if they come this fast. Of a
# slower stream, too few would be left.
LEAST_THINNED_HZ = 12


class PacedDecoder:
    """Decodes one connection's packets, for a reader that wants a frame in each `every_s`.

    `key_step_s` is the time between key frames, which an earlier connection may have measured.
    """

    def __init__(
        self,
        stream: av.VideoStream,
        every_s: float,
        clock: Callable[[], float],
        key_step_s: float = math.inf,
    ) -> None:
        self._stream, self.every_s, self._clock = stream, every_s, clock
        self._least_offset_s, self._read_s = math.inf, clock()
        self._key_s, self.key_step_s = -math.inf, key_step_s
        self._decoded_s = self._passing_since_s = -math.inf
        self._wants_key_frame, self._held = False, list[Any]()

    def frames(
        self, packets: Iterable[tuple[Any, float | None]]
    ) -> Iterator[tuple[av.VideoFrame, float]]:
        """Yields frames with the time at which each came, given packets with their stamps in s."""
        for packet, stamp_s in packets:
            now_s = self._clock()
            came_s = now_s - self._lag_s(stamp_s, now_s)
            if packet.is_keyframe:
                if self._key_s > -math.inf:
                    self.key_step_s = came_s - self._key_s
                self._key_s = came_s
            if now_s - came_s > LATE_S:
                self._pass_over(now_s)
            elif self._has_key_frames_enough(came_s):
                yield from ((frame, came_s) for frame in self._alone(packet, came_s))
            elif packet.is_keyframe or not self._wants_key_frame:
                self._wants_key_frame, self._passing_since_s = False, -math.inf
                yield from ((frame, came_s) for frame in self._in_turn(packet, came_s))
        yield from ((frame, self._clock()) for frame in self._decoded(None))

    def _lag_s(self, stamp_s: float | None, now_s: float) -> float:
        """Returns how much later than the promptest packet this one is read."""
        if stamp_s is None:
            return 0
        drifted_s = self._least_offset_s + CLOCK_DRIFT * (now_s - self._read_s)
        self._least_offset_s, self._read_s = min(drifted_s, now_s - stamp_s), now_s
        return now_s - stamp_s - self._least_offset_s

    def _pass_over(self, now_s: float) -> None:
        if self._passing_since_s == -math.inf:
            self._stream.codec_context.flush_buffers()
            self._passing_since_s, self._wants_key_frame = now_s, True
        elif now_s - self._passing_since_s > CATCHING_UP_S:
            self._least_offset_s, self._passing_since_s = math.inf, -math.inf

    def _has_key_frames_enough(self, came_s: float) -> bool:
        longest_s = (1 + KEY_FRAME_SLACK) * self.every_s
        return max(self.key_step_s, came_s - self._key_s) <= longest_s

    def _alone(self, packet: Any, came_s: float) -> list[av.VideoFrame]:
        """Returns a key frame that is due, without the wait for later ones that B-frames cause."""
        self._wants_key_frame, self._passing_since_s = True, -math.inf
        if (
            not packet.is_keyframe
            or came_s < self._decoded_s + LEAST_KEY_FRAME_SHARE * self.every_s
        ):
            return []
        self._decoded_s = came_s
        frames = self._decoded(packet) + self._decoded(None)
        self._stream.codec_context.flush_buffers()
        return frames[-1:]

    def _in_turn(self, packet: Any, came_s: float) -> list[av.VideoFrame]:
        """Decodes a packet, unless a key frame is due before the reader wants another picture.

        Those packets are held, and are decoded after all if that key frame is late.
        """
        if packet.is_keyframe and self._held:
            self._held.clear()
            self._stream.codec_context.flush_buffers()
        self._held.append(packet)
        is_fast = (self._stream.guessed_rate or 0) >= LEAST_THINNED_HZ
        is_thinned = is_fast and self.every_s >= LEAST_HOLD_S
        self._stream.codec_context.skip_frame = "NONREF" if is_thinned else "DEFAULT"
        due_in_s = self._key_s + self.key_step_s - came_s
        is_near = -KEY_FRAME_SLACK * self.every_s < due_in_s < self.every_s
        if is_near and self.every_s >= LEAST_HOLD_S and not packet.is_keyframe:
            return []
        held, self._held = self._held, []
        for earlier in held[:-1]:
            self._decoded(earlier)
        return self._decoded(packet)

    def _decoded(self, packet: Any) -> list[av.VideoFrame]:
        with suppress(av.InvalidDataError):  # One damaged packet is no reason to connect again.
            return [frame for frame in self._stream.decode(packet) if not frame.is_corrupt]
        return []
