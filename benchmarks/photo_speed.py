"""This measures speed and memory on photos, as ratios within one run."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from PIL import Image

import headcount
from benchmarks import peers
from benchmarks.common import (
    DATA,
    best_seconds,
    command_cost,
    print_table,
    python_cost,
    sets_folder,
)
from headcount.camera import heads
from headcount.camera.photos import read_rgb
from headcount.core.arrays import Bytes
from headcount.core.model import arrays_of
from headcount.core.results import Reading

PHOTOS = sorted((DATA / "photos/street/test").iterdir())
BARE_START = """
import numpy, onnxruntime, sys
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
session.run(None, {"rgb": numpy.zeros((1, 3, 768, 1024), "f4")})
"""


def counted(photo: Bytes | Path, method: str = "heads") -> Reading:
    """Returns the reading of one photo."""
    return next(headcount.count(photo, method=method))


def heads_rows() -> Iterator[list[object]]:
    """Yields the mean time over the street photos, and the longest, since their zooms differ."""
    rgbs = [read_rgb(path) for path in PHOTOS]
    works = [partial(counted, rgb) for rgb in rgbs]
    theirs, *times = best_seconds(partial(peers.csrnet(), rgbs[0]), *works, rounds=3)
    for work, ours in (("`heads`, on average", fmean(times)), ("at worst", max(times))):
        name = "a network of CSRNet's shape"
        yield [work, 1e3 * ours, name, 1e3 * theirs, f"{theirs / ours:.1f}×"]


def speed_rows(folder: Path, sets: Path) -> Iterator[list[object]]:
    """Yields the time in ms of each method, and of the whole command, beside a peer's."""
    yield from heads_rows()
    rgb = read_rgb(PHOTOS[0])
    for name, peer in (
        ("dlib's HOG, from 24 pixels", peers.dlib_hog()),
        ("YuNet, a small network", peers.yunet(sets)),
    ):
        works = partial(counted, rgb, "faces"), partial(peer, rgb)
        ours, theirs = best_seconds(*works, rounds=3)
        yield ["`faces`", 1e3 * ours, name, 1e3 * theirs, f"{theirs / ours:.1f}×"]
    (folder / "a.onnx").write_bytes(arrays_of(heads.METHOD.default_model())["network"].tobytes())
    ours = min(command_cost("count", PHOTOS[0])[0] for _ in range(3))
    theirs = min(python_cost("-c", BARE_START, folder / "a.onnx")[0] for _ in range(3))
    name = "importing ONNX Runtime and running the network"
    yield ["the whole command", 1e3 * ours, name, 1e3 * theirs, f"1 / {ours / theirs:.2f}"]


def aerial_row() -> list[object]:
    """Returns the time of a drone photo over the mean of the streets', and its command's MB."""
    aerial = DATA / "photos/aerial/lawn-1.jpg"
    works = [partial(counted, path) for path in (aerial, *PHOTOS)]
    aerial_s, *streets_s = best_seconds(*works, rounds=3)
    return [f"{aerial_s / fmean(streets_s):.1f}×", round(command_cost("count", aerial)[1])]


def memory_rows(folder: Path) -> Iterator[list[object]]:
    """Yields how each command's time and peak memory in MB grow with its input."""
    with Image.open(PHOTOS[0]) as photo:
        photo.resize((8000, 6000)).save(folder / "huge.png", compress_level=1)
    # A crowd takes more memory than a sparse photo does, so both folders hold every photo.
    for photos in (40, 400):
        (folder / str(photos)).mkdir()
        for number in range(photos):
            shutil.copy(PHOTOS[number % len(PHOTOS)], folder / f"{photos}/{number}.jpg")
    for command in ("count", "count --method faces", "describe"):
        costs = [
            command_cost(*command.split(), folder / name) for name in ("40", "400", "huge.png")
        ]
        yield [f"`{command}`", f"{costs[1][0] / costs[0][0]:.1f}×", *(round(mb) for _, mb in costs)]


if __name__ == "__main__":
    sets = sets_folder(__doc__)
    with TemporaryDirectory() as temporary:
        header = ["work", "ms", "peer", "its ms", "ratio"]
        print_table("One photo of 1024 × 768", header, speed_rows(Path(temporary), sets))
        print_table("12 megapixels from the air", ["time", "MB"], [aerial_row()])
        header = ["command", "time, 400 photos over 40", "MB, 40", "400 photos", "48 megapixels"]
        print_table("Growth", header, memory_rows(Path(temporary)))
