"""Runs the wheel on emulated 64-bit ARM Linux, and compares its counts with this machine's.

Run it by hand, on Debian with qemu-user and mmdebstrap, by a Python that has Headcount installed.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared/data"

# Debian 12 has this Python, and a C library that takes wheels up to manylinux 2.36.
SUITE, PYTHON = "bookworm", "3.11"
PLATFORMS = ["manylinux2014_aarch64", *(f"manylinux_2_{n}_aarch64" for n in range(17, 37))]

# This is how Linux describes a core of the Raspberry Pi 4.
CORTEX_A72 = """processor : {}
Features : fp asimd evtstrm crc32 cpuid
CPU implementer : 0x41
CPU architecture: 8
CPU variant : 0x0
CPU part : 0xd08
CPU revision : 3

"""

COMMANDS = {
    "a photo": ["count", min((DATA / "photos/meeting/test").iterdir())],
    "a door": ["watch", DATA / "video/doors/ceiling.mp4", "--line=240,120,0,120", "--no-alarms"],
    "a capture": ["count", DATA / "wifi/walking/room-b/3p.dat"],
    "the demo": ["demo"],
}

# Sums are rounded in another order on ARM, so a count that is near a half may differ by one.
LEAST_EQUAL_SHARE = 0.95


def emulated_python(folder: Path) -> list[str | Path]:
    """Installs Debian's Python and the wheel for ARM, and returns the command that runs it."""
    root, pip = folder / "debian", [sys.executable, "-m", "pip", "--quiet"]
    packages = "--include=python3,libstdc++6,libgomp1"
    subprocess.check_call(
        ["mmdebstrap", "--quiet", "--variant=extract", "--arch=arm64", packages, SUITE, root]
    )
    subprocess.check_call([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT])
    options = ["--only-binary=:all:", f"--python-version={PYTHON}"]
    options += [f"--platform={platform}" for platform in PLATFORMS]
    target = f"--target={root}/usr/lib/python3/dist-packages"
    subprocess.check_call([*pip, "install", *options, target, *folder.glob("*.whl")])
    # QEMU would show this machine's own x86 cores, on which ONNX Runtime crashes as it loads.
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text("".join(map(CORTEX_A72.format, range(os.cpu_count() or 1))))
    return ["qemu-aarch64", "-cpu", "cortex-a72", "-L", root, root / "usr/bin/python3", "-I"]


def readings(python: Sequence[str | Path], command: Sequence[str | Path]) -> list[dict]:
    printed = subprocess.check_output([*python, "-m", "headcount", *command, "--json"])
    return [json.loads(line) for line in printed.splitlines()]


def check(emulated: Sequence[str | Path]) -> None:
    for name, command in COMMANDS.items():
        here, there = readings([sys.executable], command), readings(emulated, command)
        pairs = [(ours["count"], theirs["count"]) for ours, theirs in zip(here, there, strict=True)]
        equal = fmean(ours == theirs for ours, theirs in pairs)
        print(f"{name}: {equal:.1%} of {len(pairs)} counts are equal", flush=True)
        assert equal >= LEAST_EQUAL_SHARE, pairs
        for total in ("entered", "exited"):
            assert here[-1].get(total) == there[-1].get(total)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        check(emulated_python(Path(temporary)))
