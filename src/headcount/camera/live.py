"""A live camera, or a file played as one, is decoded once however many read it."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from headcount.camera.connections import SNAPSHOT_FORMATS, connect, stamp_s, video_packets
from headcount.camera.conversion import Converter, pixel_aspect_of
from headcount.camera.frame import Frame
from headcount.camera.kinds import picture_kind
from headcount.camera.pacing import PacedDecoder
from headcount.camera.photos import read_photo
from headcount.camera.videos import frame_step_s, opened, unreadable, video_stream
from headcount.core.errors import HeadcountError
from headcount.core.sources import Address, Input, now_text

# A camera whose newest frame is older than this is silent.
SILENT_S = 4.0

# The wait before reconnecting doubles from the first value with each failure, up to the second.
FIRST_RETRY_S = 0.5
LONGEST_RETRY_S = 8.0

# A photo that is played as a camera is repeated this often, and a snapshot fetched no more often.
STILL_EVERY_S = 0.25

# A video's first frame is due this long after its playing starts.
PLAY_DELAY_S = 0.04

log = logging.getLogger(__name__)


class _Decoded(NamedTuple):
    """A frame that is not yet converted, since most are never used."""

    frame: av.VideoFrame
    time_s: float
    pixel_aspect: float = 1


class Camera:
    """Decodes a source in its own thread, and reconnects by itself.

    Only the newest frame is kept, so a slow reader skips ahead. Its quickest reader wants one in
    each `every_s`, which may be changed. Times are in seconds since it was made. `fault` says why
    there is no picture, or is None.
    """

    def __init__(self, source: Input, *, loop: bool = False, every_s: float = 0) -> None:
        self._source, self._loop, self._start_s = source, loop, time.monotonic()
        self.every_s, self._key_step_s = every_s, math.inf
        # Which frames are read is a matter of timing, so no two runs could agree to the pixel.
        self._converter = Converter(exact=False)
        self._newest: _Decoded | Frame | None = None
        self._news, self._closed = threading.Condition(), threading.Event()
        self._origin: Literal["photo", "live"] = "live"
        self.fault: str | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def newest(self, after_s: float = -1, wait_s: float = 0) -> Frame | None:
        """Returns the newest frame if it is later than `after_s`, waiting up to `wait_s`.

        It returns None if there is no such frame, or the camera is silent or closed.
        """

        def is_ready() -> bool:
            oldest_s = max(after_s, self.now_s() - SILENT_S)
            return self._newest is not None and self._newest.time_s > oldest_s

        with self._news:
            if not self._news.wait_for(lambda: is_ready() or self._closed.is_set(), wait_s):
                return None
            if isinstance(self._newest, _Decoded):
                frame = self._converter.upright(*self._newest)
                self._newest = replace(frame, taken_at=now_text(), origin=self._origin)
            return None if self._closed.is_set() else self._newest

    def frames(self, every_s: float, stop: threading.Event | None = None) -> Iterator[Frame]:
        """Yields a frame about every `every_s`, until it is closed or `stop` is set.

        In a silence they are `missing`.
        """
        last_s, due_s = -1.0, self.now_s()
        while not (stop or self._closed).wait(due_s - self.now_s()) and not self._closed.is_set():
            due_s = max(due_s, self.now_s() - every_s / 2) + every_s
            if frame := self.newest(last_s, SILENT_S):
                last_s = frame.time_s + 1e-6
                yield frame
            elif not self._closed.is_set():
                blank = np.zeros((1, 1, 3), np.uint8)
                yield Frame(blank, (1, 1), round(self.now_s(), 6), now_text(), missing=True)

    def close(self) -> None:
        """Stops the decoding, and wakes whoever waits for a frame."""
        self._closed.set()
        with self._news:
            self._news.notify_all()
        self._thread.join(1)

    def now_s(self) -> float:
        """Returns the present, by the clock of its frames."""
        return time.monotonic() - self._start_s

    def _run(self) -> None:
        """Keeps the newest frame until closed. A stream that fails is retried, and a file not."""
        retry_s = FIRST_RETRY_S
        while not self._closed.is_set():
            try:
                for decoded in self._decoded():
                    if self._closed.is_set():
                        return
                    with self._news:
                        self._newest, self.fault = decoded, None
                        self._news.notify_all()
                    retry_s = FIRST_RETRY_S
                if self._loop or self._closed.is_set():
                    continue
                cause = "it has ended"
            except HeadcountError as error:
                cause = str(error)
            except (av.FFmpegError, OSError, ValueError) as error:
                # Their full text holds the address, password and all.
                cause = getattr(error, "strerror", None) or type(error).__name__
            if self.fault is None:
                log.warning("%s gives no picture: %s", self._source, cause)
            self.fault, retry_s = cause, min(2 * retry_s, LONGEST_RETRY_S)
            self._closed.wait(None if isinstance(self._source, Path) else retry_s)

    def _decoded(self) -> Iterator[_Decoded]:
        """Yields the frames of one connection, or of one playing of a file."""
        if isinstance(self._source, Address):
            yield from self._received(self._source)
        elif picture_kind(self._source) == "photo":
            self._origin = "photo"
            still = av.VideoFrame.from_ndarray(read_photo(self._source).rgb, format="rgb24")
            while not self._closed.wait(STILL_EVERY_S):
                yield _Decoded(still, self.now_s())
        else:
            with opened(self._source) as container:
                yield from self._played(container, self._source)

    def _received(self, address: Address) -> Iterator[_Decoded]:
        """Yields a stream's frames. An address that gives one photo is asked again and again."""
        while True:
            due_s = self.now_s() + max(min(self.every_s, SILENT_S) / 2, STILL_EVERY_S)
            with connect(address) as container:
                is_snapshot = container.format.name in SNAPSHOT_FORMATS
                yield from self._paced(video_stream(container, "it"), video_packets(container))
            if not is_snapshot or self._closed.wait(due_s - self.now_s()):
                return

    def _played(self, container: InputContainer, path: Path) -> Iterator[_Decoded]:
        stream, decoded = video_stream(container, path), None
        packets = self._on_time(container, stream, frame_step_s(stream, path))
        for decoded in self._paced(stream, packets):
            yield decoded
        if decoded is None and not self._closed.is_set():
            raise unreadable(path)

    def _on_time(
        self, container: InputContainer, stream: av.VideoStream, step_s: float
    ) -> Iterator[tuple[Any, float]]:
        """Yields a file's packets with their times, each when a camera would send it."""
        due_s, before_s = self.now_s() + PLAY_DELAY_S - step_s, math.inf
        for packet in container.demux(stream):
            if packet.size:
                stamped_s = stamp_s(packet)
                is_later = stamped_s is not None and stamped_s >= before_s
                due_s += (stamped_s or 0) - before_s if is_later else step_s
                before_s = math.inf if stamped_s is None else stamped_s
                if self._closed.wait(due_s - self.now_s()):
                    return
                yield packet, due_s

    def _paced(
        self, stream: av.VideoStream, packets: Iterator[tuple[Any, float | None]]
    ) -> Iterator[_Decoded]:
        decoder = PacedDecoder(stream, self._decode_every_s(), self.now_s, self._key_step_s)
        for frame, came_s in decoder.frames(packets):
            decoder.every_s, self._key_step_s = self._decode_every_s(), decoder.key_step_s
            yield _Decoded(frame, came_s, pixel_aspect_of(stream))

    def _decode_every_s(self) -> float:
        # With longer between its frames, a camera would be taken to be silent.
        return min(self.every_s, SILENT_S * 3 / 4)


def live_frames(address: Address, every_s: float) -> Iterator[Frame]:
    """Yields a camera's frames about every `every_s`, and closes it afterwards."""
    with closing(Camera(address, every_s=every_s)) as camera:
        yield from camera.frames(every_s)
