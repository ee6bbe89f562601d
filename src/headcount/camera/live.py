"""A live camera, or a file played as one, is decoded once however many read it."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from headcount.camera.frame import Frame
from headcount.camera.kinds import is_photo
from headcount.camera.photos import read_photo
from headcount.camera.videos import decoded, upright
from headcount.core.errors import HeadcountError
from headcount.core.files import head_of
from headcount.core.sources import Address, Input, now_text

# Opening or reading a stream fails after this long.
TIMEOUT_S = 8

# A camera whose newest frame is older than this is silent.
SILENT_S = 4.0

# The wait before reconnecting doubles from the first value with each failure, up to the second.
FIRST_RETRY_S = 0.5
LONGEST_RETRY_S = 8.0

# A photo that is played as a camera is repeated this often.
STILL_EVERY_S = 0.25

# A video's first frame is due this long after its playing starts.
PLAY_DELAY_S = 0.04

# TCP loses no packets, which would damage frames. FFmpeg takes the timeout in microseconds.
RTSP_OPTIONS = {"rtsp_transport": "tcp", "timeout": str(TIMEOUT_S * 10**6)}


log = logging.getLogger(__name__)


class Camera:
    """Decodes a source in its own thread, and reconnects by itself.

    Only the newest frame is kept, so a slow reader skips ahead. Times are in seconds since it was
    made. `fault` says why there is no picture, or is None.
    """

    def __init__(self, source: Input, *, loop: bool = False) -> None:
        self._source, self._loop, self._start_s = source, loop, time.monotonic()
        self._newest: tuple[av.VideoFrame, float] | Frame | None = None
        self._news, self._closed = threading.Condition(), threading.Event()
        self._converter = VideoReformatter()
        self._origin: Literal["photo", "live"] = "live"
        self.fault: str | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def newest(self, after_s: float = -1, wait_s: float = 0) -> Frame | None:
        """Returns the newest frame if it is later than `after_s`, waiting up to `wait_s`.

        It returns None if there is no such frame, or the camera is silent or closed.
        """

        def is_ready() -> bool:
            return self._newest_s() > max(after_s, self._now_s() - SILENT_S, -1)

        with self._news:
            if not self._news.wait_for(lambda: is_ready() or self._closed.is_set(), wait_s):
                return None
            if isinstance(self._newest, tuple):  # only frames that are used are converted
                frame = upright(self._converter, *self._newest)
                self._newest = replace(frame, taken_at=now_text(), origin=self._origin)
            return None if self._closed.is_set() else self._newest

    def frames(self, every_s: float) -> Iterator[Frame]:
        """Yields a frame about every `every_s` until closed. In a silence they are `missing`."""
        last_s, due_s = -1.0, 0.0
        while not self._closed.wait(due_s - self._now_s()):
            due_s = max(due_s, self._now_s() - every_s / 2) + every_s
            if frame := self.newest(last_s, SILENT_S):
                last_s = frame.time_s + 1e-6
                yield frame
            elif not self._closed.is_set():
                blank = np.zeros((1, 1, 3), np.uint8)
                yield Frame(blank, (1, 1), round(self._now_s(), 6), now_text(), missing=True)

    def close(self) -> None:
        """Stops the decoding, and wakes whoever waits for a frame."""
        self._closed.set()
        with self._news:
            self._news.notify_all()
        self._thread.join(1)

    def _now_s(self) -> float:
        return time.monotonic() - self._start_s

    def _newest_s(self) -> float:
        """Returns the time of the newest frame, or −1 before the first."""
        if isinstance(self._newest, Frame):
            return self._newest.time_s
        return self._newest[1] if self._newest else -1

    def _run(self) -> None:
        """Keeps the newest frame until closed. A stream that fails is retried, and a file not."""
        retry_s = FIRST_RETRY_S
        while not self._closed.is_set():
            try:
                for frame in self._decoded():
                    if self._closed.is_set():
                        return
                    with self._news:
                        self._newest, self.fault = (frame, self._now_s()), None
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

    def _decoded(self) -> Iterator[av.VideoFrame]:
        """Yields the frames of one connection, or of one playing of a file."""
        if isinstance(self._source, Path):
            yield from self._played(self._source)
            return
        with av.open(**_opening(self._source), timeout=TIMEOUT_S) as container:
            if not container.streams.video:
                raise HeadcountError("it sends no video")
            yield from (frame for frame in container.decode(video=0) if not frame.is_corrupt)

    def _played(self, path: Path) -> Iterator[av.VideoFrame]:
        """Yields a video's frames at its own pace, or a photo again and again."""
        if is_photo(head_of(path)):
            self._origin = "photo"
            still = av.VideoFrame.from_ndarray(read_photo(path).rgb, format="rgb24")
            while not self._closed.wait(STILL_EVERY_S):
                yield still
            return
        begun_s = self._now_s() + PLAY_DELAY_S
        for time_s, frame in decoded(path):
            self._closed.wait(begun_s + time_s - self._now_s())
            yield frame


def live_frames(address: Address, every_s: float) -> Iterator[Frame]:
    """Yields a camera's frames about every `every_s`, and closes it afterwards."""
    with closing(Camera(address)) as camera:
        yield from camera.frames(every_s)


def _opening(address: Address) -> dict[str, Any]:
    """Returns the arguments of `av.open` for a stream, or for this system's local camera."""
    name = address.url.partition("://")[2]
    if address.scheme != "camera":
        return {"file": f"{address.scheme}://{name}", "options": dict(RTSP_OPTIONS)}
    if sys.platform == "darwin":
        return {"file": f"{name}:none", "format": "avfoundation", "options": {"framerate": "30"}}
    if sys.platform == "win32":
        return {"file": f"video={name}", "format": "dshow"}
    return {"file": f"/dev/video{name}" if name.isdecimal() else name, "format": "v4l2"}
