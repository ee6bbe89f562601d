"""This measures what a command's first run after an install spends on compiling its loops."""

import os
from collections.abc import Iterator
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.common import DATA, command_cost, print_table

COMMANDS = {
    "`watch`": ("watch", DATA / "video/tud/TUD-Campus/video.mp4"),
    "`count`, Intel 5300": ("count", DATA / "wifi/walking/room-b/3p.dat"),
    "`count`, ESP32": ("count", DATA / "wifi/seated-esp32/1p.csv"),
    "`count`, Nexmon": ("count", DATA / "wifi/formats/nexmon/40mhz_1600085286.pcap"),
    "`count --method wifi-seated`": (
        *("count", DATA / "wifi/walking/room-b/3p.dat"),
        "--method=wifi-seated",
    ),
    "`watch --detector motion`": (
        *("watch", DATA / "video/tud/TUD-Campus/video.mp4"),
        "--detector=motion",
    ),
}


def rows() -> Iterator[list[object]]:
    for name, command in COMMANDS.items():
        with TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            first_s, second_s = (command_cost(*command)[0] for _ in range(2))
        yield [name, first_s, second_s, first_s - second_s]


if __name__ == "__main__":
    print_table("CPU seconds", ["command", "first run", "second", "more"], rows())
