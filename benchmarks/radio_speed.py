"""Reading captures beside csiread, the seated bandwidth beside SciPy, and memory on long files."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import csiread
import numpy as np
from scipy import signal

from benchmarks.common import DATA, best_seconds, command_cost, print_table
from headcount.core.arrays import Complexes, Floats
from headcount.wifi import read
from headcount.wifi.formats import pcap
from headcount.wifi.seated.bandwidth import BandwidthMeter
from headcount.wifi.simulation.recording import Scene, simulate
from headcount.wifi.sources import windows_of

FORMATS = DATA / "wifi/formats"
PEERS = {
    "intel5300/sample_0x1_ap.dat": lambda path: csiread.Intel(path, 3, 2, if_report=False),
    "atheros/ath_csi_1.dat": lambda path: csiread.Atheros(path, 3, 2, if_report=False),
    "nexmon/example_43455c0.pcap": lambda path: csiread.Nexmon(path, "43455c0", 80, False),
    "nexmon/example_4366c0.pcap": lambda path: csiread.Nexmon(path, "4366c0", 80, False),
    "esp32_csi_tool/example_csi.csv": lambda path: csiread.ESP32(path, False),
}


def reading_rows(path: Path) -> Iterator[list[object]]:
    for name, peer in PEERS.items():
        content, header = (FORMATS / name).read_bytes(), pcap.HEADER_BYTES * name.endswith("pcap")
        path.write_bytes(content[:header] + content[header:] * (10**7 // len(content)))
        ours, theirs = best_seconds(lambda: read(path), lambda p=peer: p(str(path)).read())
        packets = len(read(path).time_s)
        yield [name, f"{packets / ours:,.0f}", f"{packets / theirs:,.0f}", f"{theirs / ours:.1f}×"]


def scipy_bandwidths_hz(csi: Complexes) -> Floats:
    phases = np.unwrap(np.angle(csi[:, 1:] * csi[:, :-1].conj()).reshape(len(csi), -1), axis=0)
    phases -= phases.mean(axis=0)
    signals = phases @ np.linalg.eigh(phases.T @ phases).eigenvectors[:, -5:]
    hz, _, powers = signal.spectrogram(signals.T, 200, "hann", 200, 198)
    power = powers.mean(axis=0)[3:]
    floor = np.median(power[65:], axis=0)
    total = np.cumsum(np.where(power > 5 * floor, power - floor, 0), axis=0)
    return hz[3 + (total < 0.95 * total[-1]).sum(axis=0)] * (total[-1] > 0)


def bandwidth_row(path: Path) -> list[object]:
    simulate(path, [Scene(5, 60, ["fidgeting"])], rate_hz=200, room=0, seed=0)
    windows, csi, meter = list(windows_of(path)), read(path).csi, BandwidthMeter
    ours, peer = best_seconds(
        lambda: list(map(meter().bandwidths_hz, windows)), lambda: scipy_bandwidths_hz(csi)
    )
    return [1e3 * ours / 60, 1e3 * peer / 60, f"{peer / ours:.1f}×"]


def memory_rows(path: Path) -> Iterator[list[object]]:
    minute = path.read_bytes()
    for name, command, part, copies in (
        ("`inspect`, 200 MB and 2 GB", ["inspect"], minute, 78),
        ("the same, gzipped", ["inspect"], gzip.compress(minute, 1), 78),
        ("`wifi-seated`, 6 and 60 minutes", ["count", "--method", "wifi-seated"], minute, 6),
    ):
        costs = []
        for times in (copies, 10 * copies):
            with path.open("wb") as file:
                file.writelines([part] * times)
            costs.append(command_cost(*command, path))
        (short_s, short_mb), (long_s, long_mb) = costs
        yield [name, f"{long_s / short_s:.1f}×", round(short_mb), round(long_mb)]


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        capture = Path(temporary, "capture")
        print_table("`read`", ["sample", "packets/s", "csiread", "ratio"], reading_rows(capture))
        print_table("A second's bandwidths", ["ms", "SciPy's", "ratio"], [bandwidth_row(capture)])
        header = ["work", "time, long over short", "peak MB, short", "long"]
        print_table("Ten times the capture", header, memory_rows(capture))
