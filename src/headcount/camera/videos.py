"""Video frames, upright and at their true times."""

import logging
import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer

from headcount.camera.containers import open_file
from headcount.camera.conversion import Converter, pixel_aspect_of
from headcount.camera.frame import LIMIT_MEGAPIXELS, Frame, too_large
from headcount.camera.kinds import is_bare_mjpeg, picture_kind
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.progress import progress

# Containers round time stamps, often to a millisecond.
TIME_SLACK_S = 1e-3

# A file is cut short if its packets end this long before its stated length.
CUT_SLACK_S = 0.25

# A bare stream that states no rate is taken to have this one, as FFmpeg takes it.
ASSUMED_RATE_HZ = 25

# These formats stamp only the order of decoding, which B-frames can delay by up to so long.
_STAMPED_BY_DECODING = ("avi", "asf")
REORDERING_S = 1.0

# FFmpeg's flags for containers that have no time stamps, or whose stamps can start again.
_UNSTAMPED = 0x0080
_UNINDEXED = _UNSTAMPED | 0x0200

log = logging.getLogger(__name__)


def read_video(
    path: Path,
    *,
    every_s: float = 0,
    start_s: float = 0,
    end_s: float = math.inf,
    rate_hz: float | None = None,
) -> Iterator[Frame]:
    """Yields the first frame at or after each multiple of `every_s` from `start_s`; with 0, all.

    `rate_hz` is for a bare stream, which has no time stamps.
    """
    due_s, converter = start_s, Converter(exact=True)
    for time_s, frame, stream in decoded(path, start_s, rate_hz):
        if time_s >= end_s:
            return
        if time_s + TIME_SLACK_S >= due_s:
            if every_s > TIME_SLACK_S:
                due_s += every_s * ((time_s + TIME_SLACK_S - due_s) // every_s + 1)
            yield converter.upright(frame, time_s, pixel_aspect_of(stream))


def created_s(path: Path) -> float | None:
    """Returns the Unix time at which the file says that it was made, if it does."""
    with opened(path) as container, suppress(KeyError, ValueError):
        return datetime.fromisoformat(container.metadata["creation_time"]).timestamp()
    return None


def duration_s(path: Path) -> float | None:
    """Returns the length that the file states, if it does."""
    with opened(path) as container:
        return container.duration / av.time_base if container.duration else None


def unreadable(path: Path) -> HeadcountError:
    """Returns the error for a video that gives no frame."""
    return HeadcountError(
        f"{path} is cut short or damaged: no frame can be read. Copy or export it again."
    )


def opened(path: Path) -> InputContainer:
    """Opens a video's file, or says why it cannot be."""
    try:
        return open_file(path, is_mjpeg=is_bare_mjpeg(path))
    except av.FFmpegError as error:
        if picture_kind(path) != "video":
            raise HeadcountError(
                f"{path} is not a video in a format that Headcount reads."
            ) from None
        raise unreadable(path) from error


def video_stream(container: InputContainer, source: object) -> av.VideoStream:
    """Returns the first video stream, if it can be decoded."""
    if not container.streams.video:
        raise HeadcountError(f"{source} has no picture in it. Give a video or a photo.")
    stream = container.streams.video[0]
    if stream.codec_context is None:
        raise HeadcountError(f"{source} is in a codec that FFmpeg lacks. Export it as H.264.")
    if stream.codec_context.width * stream.codec_context.height > LIMIT_MEGAPIXELS * 1e6:
        raise too_large(source)
    return stream


def frame_step_s(stream: av.VideoStream, path: Path, rate_hz: float | None = None) -> float:
    """Returns the time between frames that have no stamps, and warns if it is a guess."""
    if not stream.container.format.flags & _UNSTAMPED:
        if rate_hz:
            raise UsageError(f"{path} has its own clock, so it takes no rate_hz.")
        return 1 / float(stream.guessed_rate or ASSUMED_RATE_HZ)
    stated_hz = stream.codec_context.name != "mjpeg" and stream.codec_context.framerate
    if not (rate_hz or stated_hz):
        log.warning(
            "%s has no clock, so %d frames a second are assumed. Give its own with --rate-hz.",
            *(path, ASSUMED_RATE_HZ),
        )
    return 1 / float(rate_hz or stated_hz or ASSUMED_RATE_HZ)


def decoded(
    path: Path, start_s: float = 0, rate_hz: float | None = None
) -> Generator[tuple[float, av.VideoFrame, av.VideoStream], None, None]:
    """Yields each frame between its time and its stream, from the key frame before `start_s`."""
    with opened(path) as container:
        stream = video_stream(container, path)
        decoding = _Decoding(container, stream, frame_step_s(stream, path, rate_hz))
        first_stamp_s = _first_stamp_s(path) if start_s > 0 else None
        if first_stamp_s is not None:
            decoding.skip(first_stamp_s, start_s)
        for time_s, frame in progress(decoding, "Reading video", total=stream.frames or None):
            yield time_s, frame, stream
        if decoding.time_s is None:
            raise unreadable(path)
        if decoding.is_cut():
            log.warning("%s is cut short: it ends at %.1f s.", path, decoding.time_s)
        elif decoding.damaged:
            log.warning("%s: skipped %d damaged frame(s).", path, decoding.damaged)


def _first_stamp_s(path: Path) -> float | None:
    """Returns the time stamp from which a video's times count, if it has stamps."""
    with opened(path) as container:
        decoding = _Decoding(container, container.streams.video[0], step_s=0)
        return next((decoding.stamp_s(frame) for _, frame in decoding), None)


class _Decoding:
    """Yields whole frames with their seconds since the first, and notes what went wrong."""

    def __init__(self, container: InputContainer, stream: av.VideoStream, step_s: float) -> None:
        self._container, self._stream, self._step_s = container, stream, step_s
        self._is_stamped = not container.format.flags & _UNSTAMPED
        self._by_decoding = container.format.name in _STAMPED_BY_DECODING
        self._reached_s = 0.0
        self.time_s: float | None = None
        self.damaged = 0
        self._first_stamp_s: float | None = None
        self._unread = self._packets()

    def skip(self, first_stamp_s: float, start_s: float) -> None:
        """Moves on to the last key frame at or before `start_s`, decoding nothing."""
        self._first_stamp_s, tick_s = first_stamp_s, float(self._stream.time_base or 1)
        wanted = int(
            (first_stamp_s + start_s - TIME_SLACK_S - REORDERING_S * self._by_decoding) / tick_s
        )
        if not self._container.format.flags & _UNINDEXED:
            with suppress(av.FFmpegError):
                self._container.seek(wanted, stream=self._stream)
        # Where stamps can start again, as in two recordings joined, only a scan finds the place.
        since_key_frame, last_dts = [], -math.inf
        for packet in self._unread:
            since_key_frame.append(packet)
            if packet is None or packet.pts is None or packet.pts > wanted:
                break
            if packet.dts is not None and last_dts > (last_dts := packet.dts):
                break
            if packet.is_keyframe:
                del since_key_frame[:-1]
        self._unread = chain(since_key_frame, self._unread)

    def __iter__(self) -> Iterator[tuple[float, av.VideoFrame]]:
        before_s = None
        for frame in self._frames():
            stamp_s = self.stamp_s(frame)
            if self.time_s is None:
                first_s = self._first_stamp_s
                self.time_s = 0.0 if stamp_s is None or first_s is None else stamp_s - first_s
            elif stamp_s is None or before_s is None or stamp_s < before_s:
                self.time_s += self._step_s  # a bare stream with no times, or two joined end to end
            else:
                self.time_s += stamp_s - before_s
            before_s = stamp_s
            yield self.time_s, frame

    def stamp_s(self, frame: av.VideoFrame) -> float | None:
        """Returns a frame's time stamp, if it has one that FFmpeg did not make up."""
        ticks = frame.dts if self._by_decoding else frame.pts
        if ticks is None or not self._is_stamped:
            return None
        return float(ticks * (self._stream.time_base or 0))

    def is_cut(self) -> bool:
        """Tells whether the packets stop before the length that the file states."""
        stated_s = (self._container.duration or 0) / av.time_base
        return 0 < self._reached_s < stated_s - max(CUT_SLACK_S, 2 * self._step_s)

    def _frames(self) -> Iterator[av.VideoFrame]:
        for packet in self._unread:
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                self.damaged += 1
                continue
            self.damaged += sum(frame.is_corrupt for frame in frames)
            yield from (frame for frame in frames if not frame.is_corrupt)

    def _packets(self) -> Iterator[av.Packet | None]:  # type: ignore[type-arg]
        try:
            # Every stream, since the stated length is that of the longest, which may be sound.
            for packet in self._container.demux():
                if packet.pts is not None and packet.time_base:
                    ends_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    self._reached_s = max(self._reached_s, ends_s)
                if packet.stream_index == self._stream.index and packet.size:
                    self.damaged += packet.is_corrupt
                    if not packet.is_corrupt:
                        yield packet
        except av.FFmpegError:
            self.damaged += 1
        yield None  # flushes the decoder
