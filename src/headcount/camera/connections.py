"""Opening a live camera by its address, and reading its packets for as long as they hold video."""

import os
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer

from headcount.camera.containers import FORMATS, LENIENT
from headcount.core.errors import HeadcountError
from headcount.core.sources import Address

# Opening a stream fails after this long, and so does one that sends no video for as long.
TIMEOUT_S = 8

# An address that gives one photo at a time is of these formats.
SNAPSHOT_FORMATS = ("jpeg_pipe", "png_pipe")

# These formats have no clock, so FFmpeg makes their time stamps up.
_UNSTAMPED = ("mpjpeg", "mjpeg", "h264", "hevc", *SNAPSHOT_FORMATS)

# A camera on macOS says "try again" between its frames. It is then asked after this long.
TRY_AGAIN_S = 0.005

# A camera's certificate is checked only if this variable, or the site file, names a CA file.
CA_FILE_VARIABLE = "HEADCOUNT_CA_FILE"

# From this version of libavformat, that of FFmpeg 8, RTSP can check a certificate.
CHECKS_RTSPS_FROM = 62


def connect(address: Address) -> InputContainer:
    """Opens a camera. A password with a % in it is tried in each way that it may be meant."""
    *others, last = address.spellings()
    for url in others:
        try:
            return _opened(address, url)
        except (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError):
            continue
    return _opened(address, last)


def video_packets(container: InputContainer) -> Iterator[tuple[Any, float | None]]:
    """Yields the first video stream's packets with their stamps in seconds, if they have any."""
    stream, heard_s = container.streams.video[0], time.monotonic()
    is_stamped = container.format.name not in _UNSTAMPED
    for packet in _every_packet(container):
        if packet is not None and packet.stream_index == stream.index and packet.size:
            yield packet, stamp_s(packet) if is_stamped else None
            heard_s = time.monotonic()
        elif time.monotonic() > heard_s + TIMEOUT_S:  # Its sound keeps the connection alive.
            raise HeadcountError("its video has stopped")


def stamp_s(packet: Any) -> float | None:
    """Returns the time at which a packet is to be decoded, if it says."""
    ticks = packet.pts if packet.dts is None else packet.dts
    return None if ticks is None or not packet.time_base else float(ticks * packet.time_base)


def _every_packet(container: InputContainer) -> Iterator[Any]:
    """Yields the packets of all streams, and None whenever the device has none yet."""
    while True:
        try:
            yield from container.demux()
            return
        except BlockingIOError:
            time.sleep(TRY_AGAIN_S)
            yield None


def _opened(address: Address, url: str) -> InputContainer:
    arguments = _of_device(url) if address.scheme == "camera" else _of_stream(address, url)
    return av.open(**arguments, **LENIENT, timeout=TIMEOUT_S)


def _of_stream(address: Address, url: str) -> dict[str, Any]:
    ca_file = address.ca_file or os.environ.get(CA_FILE_VARIABLE)
    # Nearly every camera signs its own certificate. FFmpeg takes the timeout in microseconds.
    options = {"timeout": str(TIMEOUT_S * 10**6), "tls_verify": str(int(bool(ca_file)))}
    options |= {"ca_file": str(ca_file)} if ca_file else {}
    if address.scheme.startswith("http"):
        # A plain address needs those too, since it may redirect to HTTPS. If it does not, PyAV 19
        # warns of them. Cameras open in threads, where a filter cannot be set only for a while.
        warnings.filterwarnings("ignore", "The demuxer did not use these options: .*tls_verify")
        options["format_whitelist"] = ",".join((*FORMATS, *SNAPSHOT_FORMATS))
        # Its first frame says all that is needed, and a slow camera would take long to send more.
        options |= {"analyzeduration": "1", "fpsprobesize": "0"}
    else:
        options["rtsp_flags"] = "prefer_tcp"  # TCP loses no packets, which would damage frames.
    is_too_old = av.library_versions["libavformat"][0] < CHECKS_RTSPS_FROM
    if ca_file and address.scheme == "rtsps" and is_too_old:
        raise HeadcountError("this PyAV cannot check its certificate. Run: pip install -U av")
    return {"file": url, "container_options": options}


def _of_device(url: str) -> dict[str, Any]:
    name = url.partition("://")[2]
    if sys.platform == "darwin":
        return {"file": f"{name}:none", "format": "avfoundation", "options": {"framerate": "30"}}
    if sys.platform == "win32":
        return {"file": f"video={name}", "format": "dshow"}
    return {"file": f"/dev/video{name}" if name.isdecimal() else name, "format": "v4l2"}
