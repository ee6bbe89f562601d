"""`wifi-presence` on every real recording, at its own packet rate and thinned to 10 a second."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean, median

import numpy as np

import headcount
from benchmarks.common import DATA, percent, print_table, sets_folder
from headcount.wifi import Capture, read
from headcount.wifi.capture import packets_at

WIFI = DATA / "wifi"

# None stands for a recording's own rate.
RATES_HZ = (None, 10)

# The rates that the maker's phone gives.
BREATHS_PER_MIN = {"4_19_sn1.dat": 14.5, "4_19_sn2.dat": 15.2}

MOVING = {
    **{f"ESP32-{chip.upper()}": f"motion/movement_{chip}_*" for chip in ("c3", "c6", "s3")},
    "rooms A and B": "walking/*/[1-8]p.dat",
    "one person walking or running": "one-person/*/*[kn]ing-*.dat",
}
QUIET = {
    **{f"ESP32-{chip.upper()}": f"motion/baseline_{chip}_*" for chip in ("c3", "c6", "s3")},
    "rooms A and B": "walking/*/0p.dat",
}
RESTING = {"sitting": "one-person/*/*sitting*.dat", "lying": "lying/*.dat"}
EMPTY = {"rooms A and B": "walking/*/0p.dat", "ESP32-S3": "seated-esp32/0p.csv"}


def thinned(capture: Capture, rate_hz: float | None) -> Capture:
    if rate_hz is None:
        return capture
    return packets_at(capture, np.unique(capture.time_s * rate_hz // 1, return_index=True)[1])


@cache
def readings(path: Path, rate_hz: float | None) -> list[headcount.Reading]:
    return list(headcount.count(thinned(read(path), rate_hz), method="wifi-presence"))


def row(
    name: str, paths: Sequence[Path], holds: Callable[[headcount.Reading], object], after_s: float
) -> list[object]:
    found = [
        [bool(holds(r)) for path in paths for r in readings(path, rate_hz) if r.time_s > after_s]
        for rate_hz in RATES_HZ
    ]
    return [name, len(found[0]), *(percent(fmean(each)) for each in found)]


def share_rows(sets: Path) -> Iterator[list[object]]:
    def files(patterns: dict[str, str]) -> dict[str, list[Path]]:
        return {name: sorted(WIFI.glob(pattern)) for name, pattern in patterns.items()}

    seated = {"1–3 seated by an ESP32-S3": "seated-esp32/[1-3]p.csv"}
    two_days = {"ESP32, two days": sorted(sets.glob("thu4n/datasets/01-tvat-raw/tvat-NA-?.csv"))}
    for title, groups, after_s in (
        ("`moving`, with movement", files(MOVING), 0),
        ("`moving`, in quiet", files(QUIET), 0),
        ("`present`, at rest, after 60 s", files(RESTING), 60),
        ("`present`, at rest, after 30 s", files(seated), 30),
        ("`present`, empty, after 30 s", files(EMPTY) | two_days, 30),
        ("a breathing rate, empty", files(EMPTY) | two_days, 0),
    ):
        field = title.split("`")[1] if "`" in title else "breaths_per_min"
        for name, paths in groups.items():
            yield [title, *row(name, paths, lambda r, field=field: getattr(r, field), after_s)]


def delay_s(quiet: Capture, moving: Capture) -> float:
    """Joins 8 s of quiet to movement from the same radio."""
    before = packets_at(quiet, np.flatnonzero(quiet.time_s < 8))
    joined = Capture(
        np.r_[before.time_s, 8 + moving.time_s],
        np.concatenate([before.csi, moving.csi]),
        data_indices=moving.data_indices,
    )
    found = headcount.count(joined, method="wifi-presence")
    return next((r.time_s - 8 for r in found if r.time_s > 8 and r.moving), np.inf)


def delay_row() -> list[object]:
    takes = (sorted(WIFI.glob(f"motion/{kind}_*")) for kind in ("baseline", "movement"))
    pairs = [*zip(*takes, strict=True)]
    pairs += [(path.with_stem("0p"), path) for path in WIFI.glob(MOVING["rooms A and B"])]
    delays_s = [delay_s(read(quiet), read(moving)) for quiet, moving in pairs]
    return [len(pairs), median(delays_s), max(delays_s)]


def breathing_rows() -> Iterator[list[object]]:
    for name, true in BREATHS_PER_MIN.items():
        rates = [r.breaths_per_min for r in readings(WIFI / "two-days" / name, None)]
        yield [name, true, median(filter(None, rates)), percent(fmean(map(bool, rates)))]


if __name__ == "__main__":
    header = ["share of seconds", "recordings", "seconds", "at their own rate", "at 10 packets/s"]
    print_table("Presence", header, share_rows(sets_folder(__doc__)))
    print_table("Delay", ["starts", "median (s)", "longest (s)"], [delay_row()])
    print_table("Breathing", ["file", "true", "median", "seconds with a rate"], breathing_rows())
