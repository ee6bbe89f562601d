"""`wifi-presence` on every real recording, at its own packet rate and thinned to 10 a second."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate, chain, islice, product
from pathlib import Path
from statistics import fmean, median
from unittest.mock import patch

import numpy as np

import headcount
from benchmarks.common import DATA, percent, print_table, sets_folder
from headcount.wifi import Capture, read
from headcount.wifi.capture import packets_at
from headcount.wifi.presence import motion
from headcount.wifi.presence.detector import Presence, PresenceDetector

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

MOTION_THRESHOLDS = [
    {"FAINTEST_CHANGE": faintest, "PLAIN_CHANGE": plain, "NOISE_MULTIPLE": multiple}
    for faintest, plain, multiple in product(
        (0.005, 0.007, 0.01, 0.014, 0.02), (0.012, 0.017, 0.024, 0.034, 0.048), (1, 1.4, 2, 2.8, 4)
    )
]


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


def left_out_rows() -> Iterator[list[object]]:
    """Yields each chip's and room's shares, by the thresholds that do best on all the others."""
    sources = {name: (MOVING[name], QUIET[name]) for name in QUIET if name.startswith("ESP32")}
    for room in "ab":
        sources[f"room {room.upper()}"] = tuple(
            f"walking/room-{room}/{people}p.dat" for people in ("[1-8]", "0")
        )
    seconds = [[motions(pattern) for pattern in pair] for pair in sources.values()]
    shares = np.array([moving_shares(seconds, thresholds) for thresholds in MOTION_THRESHOLDS])
    errors = 1 - shares[..., 0] + shares[..., 1]
    for own, name in enumerate(sources):
        others = np.delete(errors, own, axis=1).sum(axis=1)
        # Many settings tie, so the figure is the mean over those.
        yield [name, *map(percent, shares[np.isclose(others, others.min()), own].mean(axis=0))]


def motions(pattern: str) -> list[list[motion.Motion]]:
    """Returns the motion in each second of each recording."""
    found = []
    for path in sorted(WIFI.glob(pattern)):
        with patch.object(PresenceDetector, "_with", return_value=Presence()) as given:
            list(headcount.count(path, method="wifi-presence"))
        found.append([call.args[0] for call in given.call_args_list])
    return found


def moving_shares(seconds: Sequence[Sequence[list]], thresholds: dict[str, float]) -> list:
    def share(recordings: list[list[motion.Motion]]) -> float:
        def step(was_moving: bool, second: motion.Motion) -> bool:
            return second.is_moving(was_moving=was_moving)

        runs = (islice(accumulate(each, step, initial=False), 1, None) for each in recordings)
        return fmean(chain.from_iterable(runs))

    with patch.multiple(motion, **thresholds):
        return [[share(recordings) for recordings in pair] for pair in seconds]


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
    print_table("`moving`, held out", ["left out", "with movement", "in quiet"], left_out_rows())
    print_table("Delay", ["starts", "median (s)", "longest (s)"], [delay_row()])
    print_table("Breathing", ["file", "true", "median", "seconds with a rate"], breathing_rows())
