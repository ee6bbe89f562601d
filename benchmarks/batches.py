"""Many photos: two jobs beside one, and a repeated search. It needs two idle cores, and Linux."""

import os
import shutil
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from benchmarks.common import DATA, print_table
from headcount.jobs.searching import search

PHOTOS = sorted((DATA / "photos/street/test").iterdir())


def jobs_row(folder: Path) -> list[object]:
    folder.mkdir()
    for number, photo in enumerate(islice(cycle(PHOTOS), 400)):
        shutil.copy(photo, folder / f"{number}.jpg")

    def run(jobs: int) -> tuple[float, bytes]:
        cores, start_s = sorted(os.sched_getaffinity(0))[:jobs], time.monotonic()
        command = sys.executable, "-m", "headcount", "count", folder, "--json", "--jobs", str(jobs)
        out = subprocess.check_output(command, preexec_fn=lambda: os.sched_setaffinity(0, cores))
        return time.monotonic() - start_s, out

    (one_s, serial), (two_s, shared) = run(1), run(2)
    return [one_s, two_s, f"{one_s / two_s:.2f}×", "yes" if serial == shared else "no"]


def search_rows(folder: Path) -> list[list[object]]:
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
        header = ["seconds, one job on one core", "`--jobs 2`", "ratio", "same output"]
        print_table("400 photos", header, [jobs_row(Path(temporary, "photos"))])
        header = ["search", "seconds", "photos opened"]
        print_table("10,000 thumbnails", header, search_rows(Path(temporary, "thumbnails")))
