"""This times two jobs beside one, and a repeated search. It needs two idle cores, and Linux."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from benchmarks.common import DATA, print_table
from headcount.jobs.searching import search

PHOTOS = sorted((DATA / "photos/street/test").iterdir())


def jobs_row(folder: Path) -> list[object]:
    """Returns the seconds that one job and two take on 400 photos, and how they compare.

    Two separate commands, with half of the photos each, show what the two cores can give at best.
    """
    folder.mkdir()
    for number, photo in enumerate(islice(cycle(PHOTOS), 400)):
        shutil.copy(photo, folder / f"{number}.jpg")

    cores = sorted(os.sched_getaffinity(0))[:2]

    def run(given: list[Path], on: list[int]) -> bytes:
        command = sys.executable, "-m", "headcount", "count", *given, "--json"
        on_cores = "taskset", "--cpu-list", ",".join(map(str, on))
        return subprocess.check_output([*on_cores, *command, "--jobs", str(len(on))])

    def timed(*runs: tuple[list[Path], list[int]]) -> tuple[float, bytes]:
        start_s = time.monotonic()
        with ThreadPoolExecutor() as threads:
            out = b"".join(threads.map(run, *zip(*runs, strict=True)))
        return time.monotonic() - start_s, out

    files = sorted(folder.iterdir())
    (one_s, serial), (two_s, shared) = timed((files, cores[:1])), timed((files, cores))
    apart_s, _ = timed((files[:200], cores[:1]), (files[200:], cores[1:]))
    ratios = f"{one_s / two_s:.2f}×", f"{one_s / apart_s:.2f}×"
    return [one_s, two_s, *ratios, "yes" if serial == shared else "no"]


def search_rows(folder: Path) -> list[list[object]]:
    """Returns the seconds and the photos opened for a first and a repeated search of 10,000."""
    folder.mkdir()
    with Image.open(PHOTOS[0]) as photo:
        for number in range(10_000):
            top, left = divmod(5 * number, 900)
            photo.crop((left, top, left + 48, top + 36)).save(folder / f"{number}.jpg")
    opened, rows = set(), []
    sys.addaudithook(lambda event, details: event == "open" and opened.add(str(details[0])))
    for name in ("first", "repeated"):
        opened.clear()
        start_s = time.monotonic()
        search(folder, keyword="empty", like=None, model=None)
        rows.append([name, time.monotonic() - start_s, sum(n.endswith(".jpg") for n in opened)])
    return rows


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        os.environ["XDG_CACHE_HOME"] = temporary
        header = [
            "seconds, one job on one core",
            "`--jobs 2`",
            "ratio",
            "two commands' ratio",
            "same output",
        ]
        print_table("400 photos", header, [jobs_row(Path(temporary, "photos"))])
        header = ["search", "seconds", "photos opened"]
        print_table("10,000 thumbnails", header, search_rows(Path(temporary, "thumbnails")))
