import argparse
import logging
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

DATA = Path(__file__).parents[2] / "shared/data"

_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def sets_folder(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sets", type=Path, help="the full photo sets, as in recipes/README.md")
    return parser.parse_args().sets


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def line(cells: Iterable[object]) -> str:
        texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return f"| {' | '.join(texts)} |"

    logging.getLogger("headcount").setLevel(logging.ERROR)  # warnings would break the rows up
    print(f"\n{title}\n\n{line(header)}\n|{'---|' * len(header)}")
    for row in rows:
        print(line(row), flush=True)


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def best_seconds(
    *works: Callable[[], object], rounds: int = 7, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Each one's quickest run. They take turns, so a busy machine slows all of them alike."""

    def seconds(work: Callable[[], object]) -> float:
        start = clock()
        work()
        return clock() - start

    runs = [[seconds(work) for work in works] for _ in range(rounds + 1)]
    return [min(each) for each in zip(*runs[1:], strict=True)]


def python_cost(*arguments: object) -> tuple[float, float]:
    """CPU seconds and peak MB of a Python process. A small parent keeps its own size out."""
    command = [sys.executable, "-c", _MEASURED, sys.executable, *map(str, arguments)]
    seconds, peak_mb = subprocess.check_output(command).split()
    return float(seconds), float(peak_mb)


def command_cost(*arguments: object) -> tuple[float, float]:
    return python_cost("-m", "headcount", *arguments)
