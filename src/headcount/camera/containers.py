"""Opening a file or a stream with FFmpeg, held to the formats that hold their own pictures."""

from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

AV_VERSION = int(av.__version__.partition(".")[0])

# Any other format might be a playlist, whose addresses FFmpeg would follow.
FORMATS = (
    *("mov", "matroska", "avi", "flv", "asf", "ogg", "mpeg", "mpegts", "mxf", "nut", "ivf", "dv"),
    *("dhav", "ifv", "wtv", "rm", "yuv4mpegpipe", "mpjpeg", "mjpeg"),
    *("h264", "hevc", "m4v", "mpegvideo", "obu"),
)

# Before version 19, which has no such option, PyAV refuses a title that is not UTF-8.
LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if AV_VERSION < 19 else {}


def open_file(path: Path, *, is_mjpeg: bool = False) -> InputContainer:
    """Opens a local file, or raises `av.FFmpegError`."""
    options = {"format_whitelist": ",".join(FORMATS), "protocol_whitelist": "file"}
    named = "mjpeg" if is_mjpeg else None
    return av.open(f"file:{path}", "r", format=named, container_options=options, **LENIENT)


def holds_video(path: Path) -> bool:
    """Tells whether FFmpeg finds a video stream with a size in a file."""
    try:
        with open_file(path) as container:
            codecs = (stream.codec_context for stream in container.streams.video)
            return any(codec is None or codec.width > 0 for codec in codecs)
    except av.FFmpegError:
        return False
