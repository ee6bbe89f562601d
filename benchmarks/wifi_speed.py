"""Speed and memory of the WiFi path, as ratios within one run."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import csiread
import numpy as np
import pywt
from scipy import ndimage
from skimage.feature import graycomatrix, graycoprops
from threadpoolctl import threadpool_limits

import headcount
from benchmarks.common import DATA, best_seconds, command_cost, print_table
from headcount.core.arrays import Floats
from headcount.wifi import TextureFeatures, read
from headcount.wifi.simulation.recording import Scene, simulate

WAVELET = pywt.ContinuousWavelet(f"cmor2.0-{6 / (2 * np.pi):.6f}")
SCALES = pywt.frequency2scale(WAVELET, np.linspace(1, 60, 60) / 1000)


def composed(raw: Floats) -> list[float]:
    """The same steps from SciPy, PyWavelets and scikit-image."""
    mean = ndimage.uniform_filter1d(raw, 51)
    variance = ndimage.uniform_filter1d(raw**2, 51) - mean**2
    clean = ndimage.uniform_filter1d(np.where((raw - mean) ** 2 > 9 * variance, mean, raw), 5)
    changes = clean - clean.mean(axis=1, keepdims=True)
    signals = np.linalg.eigh(changes @ changes.T).eigenvectors[:, -2:].T @ changes
    coefficients = pywt.cwt(signals, SCALES, WAVELET, method="fft")[0]
    decades = np.log10(np.linalg.norm(coefficients, axis=1) / clean.mean())
    shares = clean / clean.mean() / 2, (decades + 2) / 4
    images = [np.clip(32 * share, 0, 31).astype(np.uint8) for share in shares]
    features = []
    for image in images:
        matrices = graycomatrix(image, [1], [0, np.pi / 4], 32, normed=True)
        for name in ("ASM", "entropy", "contrast", "correlation"):
            values = graycoprops(matrices, name)
            features += [values.mean(), values.std()]
    steps = abs(images[0][:-1, :-1].astype(int) - images[0][1:, 1:]).ravel()
    p = np.bincount(steps) / len(steps)
    return [*features, (steps**2).mean(), p @ p, -p @ np.log10(p + 1e-300), steps.mean() / 32]


def peer_rows(folder: Path) -> Iterator[list[object]]:
    simulate(folder / "a.dat", [Scene(2, 32)], rate_hz=1000, room=0, seed=0)
    amplitude = abs(read(folder / "a.dat").csi[:32_000, 0, 0]).astype(float)
    windows = np.ascontiguousarray(amplitude.reshape(8, 4000, 30).transpose(0, 2, 1))
    works = (
        lambda: TextureFeatures(rate_hz=1000).transform(windows),
        lambda: [composed(window) for window in windows],
    )
    peer_name = "SciPy, scikit-image, and PyWavelets with its FFT option"
    for threads in (1, os.cpu_count()):
        # Idle BLAS threads spin, so CPU time would charge one work for the other's.
        with threadpool_limits(threads):
            ours, peer = best_seconds(*works, clock=time.perf_counter)
        what = f"`TextureFeatures`, one 30 × 4000 window, BLAS threads: {threads}"
        yield [what, 1e3 * ours / 8, peer_name, 1e3 * peer / 8, f"{peer / ours:.1f}×"]

    real = DATA / "wifi/walking/room-a/4p.dat"
    ours, peer = best_seconds(
        lambda: read(real), lambda: csiread.Intel(str(real), 3, 2, if_report=False).read()
    )
    yield ["`read`, 9,865 packets", 1e3 * ours, "csiread", 1e3 * peer, f"{peer / ours:.1f}×"]


def length_rows(folder: Path) -> Iterator[list[object]]:
    room = DATA / "wifi/walking/room-a"
    headcount.train("wifi", room / "train.csv").save(folder / "room.model")
    costs = []
    for copies in (1, 10):
        (folder / "a.dat").write_bytes((room / "4p.dat").read_bytes() * copies)
        costs.append(command_cost("count", folder / "a.dat", "--model", folder / "room.model"))
        yield [f"{3 * copies} minutes", *costs[-1]]
    yield ["ratio", *(f"{long / short:.2f}×" for short, long in zip(*costs, strict=True))]


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        header = ["work", "ms", "peer", "its ms", "ratio"]
        print_table("Against peers", header, peer_rows(Path(temporary)))
        print_table("`count`", ["capture", "CPU seconds", "peak MB"], length_rows(Path(temporary)))
