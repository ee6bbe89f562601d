"""One reader of frames, for photos, videos, live cameras and pictures in memory."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from headcount.camera.frame import ENOUGH_PIXELS, Frame
from headcount.camera.kinds import picture_kind
from headcount.camera.photos import frame_in_memory, read_photo
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.sources import Address, InMemory, Source


def frames_of(
    source: Source,
    *,
    every_s: float,
    enough_pixels: float = ENOUGH_PIXELS,
    start_s: float = 0,
    end_s: float = math.inf,
    rate_hz: float | None = None,
) -> Iterator[Frame]:
    """Yields a photo's one frame, or a frame for each `every_s` of anything else; with 0, all."""
    if isinstance(source, Address | InMemory) and source.kind == "capture":
        raise UsageError(f"{source} is a radio, and gives no pictures. Count it with a WiFi model.")
    if isinstance(source, Address):
        from headcount.camera.live import live_frames

        yield from live_frames(source, every_s)
        return
    kind = source.kind if isinstance(source, InMemory) else picture_kind(source)
    if kind is None:
        raise HeadcountError(
            f"{source} is not a photo or a video that Headcount reads. "
            "If it is a WiFi capture, count it with a WiFi model."
        )
    if kind == "photo":
        yield read_photo(source, enough_pixels=enough_pixels)
    elif isinstance(source, InMemory):
        assert isinstance(source.value, Iterable)
        yield from source.value
    else:
        from headcount.camera.videos import read_video  # FFmpeg is slow to load.

        yield from read_video(
            source, every_s=every_s, start_s=start_s, end_s=end_s, rate_hz=rate_hz
        )


def timed_frames(pictures: Iterable[object], rate_hz: float) -> Iterator[Frame]:
    """Yields RGB arrays or PIL images as the frames of a video."""
    for number, picture in enumerate(pictures):
        frame = frame_in_memory(picture)
        # Frames can be held for a while, and a camera's library may fill the same array again.
        yield replace(
            frame, rgb=frame.rgb.copy(), time_s=round(number / rate_hz, 6), origin="recording"
        )
