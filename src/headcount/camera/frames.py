"""One reader for photos and video."""

import math
from collections.abc import Iterator
from pathlib import Path

from headcount.camera.frame import Frame, array_frame
from headcount.camera.kinds import picture_kind
from headcount.camera.photos import read_photo
from headcount.core.addresses import Address
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import head_of
from headcount.core.method import Source


def frames_of(
    source: Source, *, every_s: float, enough_pixels: float = math.inf
) -> Iterator[Frame]:
    if isinstance(source, Address) and source.kind == "video":
        from headcount.camera.live import live_frames

        return live_frames(source, every_s)
    if isinstance(source, Address):
        raise UsageError(f"{source} is a radio, and gives no pictures. Count it with a WiFi model.")
    if isinstance(source, Path):
        return read_frames(source, every_s=every_s, enough_pixels=enough_pixels)
    return iter([array_frame(source)])


def read_frames(
    path: Path,
    *,
    every_s: float,
    enough_pixels: float = math.inf,
    start_s: float = 0,
    end_s: float = math.inf,
) -> Iterator[Frame]:
    kind = picture_kind(head_of(path))
    if kind is None:
        raise HeadcountError(
            f"{path} is not a photo or a video that Headcount reads. "
            "If it is a WiFi capture, count it with a WiFi model."
        )
    if kind == "photo":
        yield read_photo(path, enough_pixels=enough_pixels)
    else:
        from headcount.camera.videos import read_video  # FFmpeg is slow to load

        yield from read_video(path, every_s=every_s, start_s=start_s, end_s=end_s)
