"""Video frames, upright and at their true times."""

import logging
import math
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from headcount.camera.frame import LIMIT_MEGAPIXELS, Frame, too_large
from headcount.camera.kinds import is_video
from headcount.core.errors import HeadcountError
from headcount.core.files import open_input
from headcount.core.progress import progress

# Containers round time stamps, often to a millisecond.
TIME_SLACK_S = 1e-3

# A file is cut short if its packets end this long before its stated length.
CUT_SLACK_S = 0.25
_AV_VERSION = int(av.__version__.partition(".")[0])

# Before version 19, which has no such option, PyAV refuses a file whose title is not UTF-8.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if _AV_VERSION < 19 else {}
# FFmpeg's flags for containers that have no time stamps, or whose stamps can start again.
_UNINDEXED = 0x0080 | 0x0200

log = logging.getLogger(__name__)


def read_video(
    path: Path, *, every_s: float = 0, start_s: float = 0, end_s: float = math.inf
) -> Iterator[Frame]:
    """Yields the first frame at or after each multiple of `every_s` from `start_s`; with 0, all."""
    due_s, converter = start_s, VideoReformatter()
    for time_s, frame in decoded(path, start_s):
        if time_s >= end_s:
            return
        if time_s + TIME_SLACK_S >= due_s:
            if every_s > TIME_SLACK_S:
                due_s += every_s * ((time_s + TIME_SLACK_S - due_s) // every_s + 1)
            yield upright(converter, frame, time_s)


def upright(converter: VideoReformatter, frame: av.VideoFrame, time_s: float) -> Frame:
    """Returns a decoded frame as upright RGB. Keep one `converter`, which is slow to set up."""
    if _AV_VERSION >= 17:  # threads cost more to wake than a frame takes to convert
        rgb = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
    else:  # an older converter keeps the first colour space that it sees
        rgb = frame.to_ndarray(format="rgb24")
    rgb = np.rot90(rgb, round(frame.rotation / 90))
    size = rgb.shape[1], rgb.shape[0]
    return Frame(np.ascontiguousarray(rgb, np.uint8), size, round(time_s, 6))


def created_s(path: Path) -> float | None:
    """Returns the Unix time at which the file says that it was made, if it does."""
    with _opened(path) as container, suppress(KeyError, ValueError):
        return datetime.fromisoformat(container.metadata["creation_time"]).timestamp()
    return None


def duration_s(path: Path) -> float | None:
    """Returns the length that the file states, if it does."""
    with _opened(path) as container:
        return container.duration / av.time_base if container.duration else None


def _unreadable(path: Path) -> HeadcountError:
    return HeadcountError(
        f"{path} is cut short or damaged: no frame can be read. Copy or export it again."
    )


def _opened(path: Path) -> InputContainer:
    with open_input(path) as file:
        if not is_video(file.read(1024)):
            raise HeadcountError(f"{path} is not a video in a format that Headcount reads.")
    try:
        return av.open(f"file:{path}", **_LENIENT)
    except av.FFmpegError as error:
        raise _unreadable(path) from error


def decoded(path: Path, start_s: float = 0) -> Generator[tuple[float, av.VideoFrame], None, None]:
    """Yields each frame after its time, from the last key frame at or before `start_s`."""
    first_stamp_s = _first_stamp_s(path) if start_s > 0 else None
    with _opened(path) as container:
        if not container.streams.video:
            raise HeadcountError(f"{path} has no picture in it. Give a video or a photo.")
        stream = container.streams.video[0]
        if stream.codec_context is None:
            raise HeadcountError(f"{path} is in a codec that FFmpeg lacks. Export it as H.264.")
        if stream.codec_context.width * stream.codec_context.height > LIMIT_MEGAPIXELS * 1e6:
            raise too_large(path)
        decoding = _Decoding(container, stream)
        if first_stamp_s is not None:
            decoding.skip(first_stamp_s, start_s)
        yield from progress(decoding, "Reading video", total=stream.frames or None)
        if decoding.time_s is None:
            raise _unreadable(path)
        if decoding.is_cut():
            log.warning("%s is cut short: it ends at %.1f s.", path, decoding.time_s)
        elif decoding.damaged:
            log.warning("%s: skipped %d damaged frame(s).", path, decoding.damaged)


def _first_stamp_s(path: Path) -> float | None:
    """Returns the time stamp from which a video's times count, if it has stamps."""
    with closing(decoded(path)) as frames:
        return next(frames)[1].time


class _Decoding:
    """Yields whole frames with their seconds since the first, and notes what went wrong."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self._container, self._stream = container, stream
        self._step_s = 1 / float(stream.guessed_rate or 25)
        self._reached_s = 0.0
        self.time_s: float | None = None
        self.damaged = 0
        self._first_stamp_s: float | None = None
        self._unread = self._packets()

    def skip(self, first_stamp_s: float, start_s: float) -> None:
        """Moves on to the last key frame at or before `start_s`, decoding nothing."""
        self._first_stamp_s, tick_s = first_stamp_s, float(self._stream.time_base or 1)
        wanted = int((first_stamp_s + start_s - TIME_SLACK_S) / tick_s)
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
            stamp_s = (
                None if frame.pts is None else float(frame.pts * (self._stream.time_base or 0))
            )
            if self.time_s is None:
                first_s = self._first_stamp_s
                self.time_s = 0.0 if stamp_s is None or first_s is None else stamp_s - first_s
            elif stamp_s is None or before_s is None or stamp_s < before_s:
                self.time_s += self._step_s  # a bare stream with no times, or two joined end to end
            else:
                self.time_s += stamp_s - before_s
            before_s = stamp_s
            yield self.time_s, frame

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
                if packet.stream.index == self._stream.index and packet.size:
                    self.damaged += packet.is_corrupt
                    if not packet.is_corrupt:
                        yield packet
        except av.FFmpegError:
            self.damaged += 1
        yield None  # flushes the decoder
