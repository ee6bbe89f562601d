"""Days composed from real capture spans and real frames, since no public set has both at once."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import av
import numpy as np

from benchmarks.common import DATA
from headcount.camera.frame import at_most
from headcount.camera.videos import read_video
from headcount.core.arrays import Bytes, Floats
from headcount.core.labels import read_labels
from headcount.wifi import Capture, read
from headcount.wifi.formats.intel5300 import encode_simulated

FRAMES_PER_S = 5
FILM_SPANS_S = {0: (0.0, 5.0), 1: (8.0, 18.0)}
"""Model-labelled: when the room's video shows nobody, and one person."""


@cache
def recording(room: str, split: str, people: int) -> Capture:
    labels = read_labels(DATA / f"wifi/walking/room-{room}/{split}.csv")
    [label] = [each for each in labels if each.count == people]
    whole = read(label.path)
    inside = (whole.time_s >= label.start_s) & (whole.time_s < label.end_s)
    return Capture(whole.time_s[inside] - label.start_s, whole.csi[inside])


@cache
def footage(people: int) -> list[Bytes]:
    [video], (start_s, end_s) = (DATA / "video/room").glob("*.mp4"), FILM_SPANS_S[people]
    frames = read_video(video, every_s=1 / FRAMES_PER_S, start_s=start_s, end_s=end_s)
    forwards = [at_most(frame.rgb, 384 * 216) for frame in frames]
    return forwards + forwards[::-1]


def comings_and_goings(rng: np.random.Generator) -> Floats:
    """When the room changes between empty and occupied, from before a day to after it."""
    return np.cumsum(rng.uniform(12, 40, 60)) - 150


def write_capture(path: Path, changes_s: Floats, seconds: float, room: str, split: str) -> None:
    """Each turn starts elsewhere in its recording, and goes round again if that runs out."""
    with path.open("wb") as file:
        for turn, (start_s, end_s) in enumerate(pairwise(changes_s.clip(0, seconds))):
            source = recording(room, split, turn % 2)
            length_s = source.time_s[-1] + 0.02
            time_s = np.r_[source.time_s, source.time_s + length_s, source.time_s + 2 * length_s]
            time_s -= time_s[np.searchsorted(time_s, 17 * turn % length_s)]
            if len(rows := np.flatnonzero((time_s >= 0) & (time_s < end_s - start_s))):
                csi = source.csi[rows % len(source.csi)]
                file.write(encode_simulated(start_s + time_s[rows], csi, first=0))


def film(changes_s: Floats, offset_s: float, seconds: float) -> Sequence[Bytes]:
    turns = np.searchsorted(changes_s, offset_s + np.arange(0, seconds, 1 / FRAMES_PER_S)) - 1
    return [footage(turn % 2)[step % len(footage(turn % 2))] for step, turn in enumerate(turns)]


def write_film(path: Path, frames: Sequence[Bytes], rate: int = FRAMES_PER_S) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for rgb in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
        container.mux(stream.encode())


def repeat_film(part: Path, path: Path, times: int) -> None:
    with av.open(path, "w") as container:
        for turn in range(times):
            with av.open(part) as source:
                [video] = source.streams.video
                if turn == 0:
                    stream = container.add_stream_from_template(video)
                for packet in source.demux(video):
                    if packet.size:
                        packet.pts += turn * video.duration
                        packet.dts += turn * video.duration
                        packet.stream = stream
                        container.mux(packet)
