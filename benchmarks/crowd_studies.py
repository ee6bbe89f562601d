"""This repeats the crowd paper's own studies on validation photos, and times the Gabor bank."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from scipy import fft, ndimage
from skimage import data

from benchmarks.common import best_seconds, percent, print_table, sets_folder
from benchmarks.crowd_accuracy import mask_figures
from headcount.camera.crowd import annotation, segmentation, svm, training
from headcount.camera.crowd.layout import full_mask, photo_class
from headcount.camera.crowd.scores import Prediction, crowd_evaluation
from headcount.camera.marked import MarkedPhoto
from headcount.camera.photos import read_photo
from headcount.core.arrays import Floats
from headcount.texture.gabor import SPREAD, gabor_energies, wavelengths_px
from recipes.crowd import crowd_photos


def fft_gabor_bank(shape: tuple[int, int], wavelengths: Floats) -> Callable[[Floats], Floats]:
    """Returns the quickest plain version: one FFT, and an inverse of just each filter's band.

    Its filters are made beforehand. It wraps round at the borders, which ours mirror.
    """
    grid, bank = (shape[1] // 8, shape[0] // 8), []
    for wavelength in wavelengths:
        step = min(max(int(wavelength // 4), 1), 8)
        bins = [fft.fftfreq(side // step, 1 / (side // step)).round().astype(int) for side in shape]
        down, across = bins[0][:, None] / shape[0], bins[1] / shape[1]
        for angle in np.radians(range(0, 180, 30)):
            waves = ((across, np.cos(angle)), (down, np.sin(angle)))
            apart_sq = sum(((f - way / wavelength + 0.5) % 1 - 0.5) ** 2 for f, way in waves)
            gains = np.exp(-2 * (np.pi * SPREAD * wavelength) ** 2 * apart_sq) / step**2
            bank.append((np.ix_(*bins), gains.astype("f4"), 1.6 * SPREAD * wavelength / step))

    def energies(grey: Floats) -> Floats:
        spectrum, found = fft.fft2(grey - grey.mean()), []
        for band, gains, spread in bank:
            size = np.abs(fft.ifft2(spectrum[band] * gains, overwrite_x=True))
            smooth = cv2.GaussianBlur(size, (0, 0), spread, borderType=cv2.BORDER_REFLECT)
            found.append(cv2.resize(smooth, grid, interpolation=cv2.INTER_AREA))
        return np.dstack(found).reshape(*grid[::-1], len(wavelengths), 6)

    return energies


def speed_row() -> list[object]:
    """Returns the bank's time and the FFT version's in ms, their ratio, and how they differ."""
    grey, wavelengths = data.camera()[100:388].astype(np.float32), wavelengths_px((288, 512))
    by_fft = fft_gabor_bank(grey.shape, wavelengths)
    works = [lambda: gabor_energies(grey, wavelengths), lambda: by_fft(grey)]
    (ours_s, peer_s), (ours, peer) = best_seconds(*works, rounds=3), (work() for work in works)
    apart = percent(np.abs(ours - peer).mean() / peer.mean())
    return [1e3 * ours_s, 1e3 * peer_s, f"{peer_s / ours_s:.1f}×", apart]


def bank_rows(known: list[MarkedPhoto], held_out: list[MarkedPhoto]) -> Iterator[list[object]]:
    """Yields the masks' figures for two settings of the bank."""
    labels = [photo.label() for photo in known[::3] if photo.scene != "groups"]
    for bank in (segmentation.GaborBank(2, 1.6), segmentation.GaborBank(3, 3)):
        arrays = segmentation.fit_cells(training.frames_with_heads(labels), bank)
        masks = (
            (photo, full_mask(layout.regions > 0, frame.size))
            for photo in held_out
            if photo.scene in ("street", "dense", "empty")
            for frame in [read_photo(photo.path)]
            for layout in [segmentation.texture_layout(arrays, frame, 1, bank)]
        )
        yield [*bank, *mask_figures(masks)]


def edge_rows(photos: list[MarkedPhoto]) -> Iterator[list[object]]:
    """Yields each edge operator's error against the grey picture, as the paper measures it."""
    greys = [annotation.small_grey(read_photo(photo.path).rgb) for photo in photos]

    def strong(operator):
        return lambda g: 255.0 * (np.hypot(operator(g / 1.0, 0), operator(g / 1.0, 1)) > 150)

    edges = {"Canny": annotation.canny, "Sobel": strong(ndimage.sobel)}
    for name, find in (edges | {"Prewitt": strong(ndimage.prewitt)}).items():
        errors = np.array([np.mean((find(grey) / 1.0 - grey) ** 2) for grey in greys])
        powers = np.array([np.mean((grey / 1.0) ** 2) for grey in greys])
        decibels = [10 * np.log10(top / errors).mean() for top in (powers, 255**2)]
        yield [name, np.sqrt(errors).mean(), *decibels]


def class_rows(known: list[MarkedPhoto], held_out: list[MarkedPhoto]) -> Iterator[list[object]]:
    """Yields precision, recall and F for each family of features, and for each kernel."""
    seen, unseen = (
        np.array([annotation.photo_features(read_photo(photo.path).rgb) for photo in photos])
        for photos in (known, held_out)
    )
    classes = np.array([photo_class(len(photo.marks)) for photo in known])
    trials = [(name, part, training.KERNEL) for name, part in annotation.FAMILIES.items()]
    for name, part, kernel in trials + [("fused", slice(None), k) for k in svm.KERNELS]:
        machine = svm.fit_svm(seen[:, part], classes, kernel=kernel, cost=training.COST)
        pairs = zip(held_out, svm.classify(machine, unseen[:, part]), strict=True)
        found = crowd_evaluation(
            [Prediction(p.label(), c) for p, c in pairs], method="", split=None
        )
        yield [name, kernel, found.precision, found.recall, found.f1]


if __name__ == "__main__":
    known, held_out = crowd_photos(sets_folder(__doc__))
    print_table("Gabor features", ["ms", "by FFT, ms", "ratio", "difference"], [speed_row()])
    header = ["features", "kernel", "precision", "recall", "F-score"]
    print_table("Classes", header, class_rows(known, held_out))
    print_table("Edges", ["operator", "RMSE", "SNR (dB)", "PSNR (dB)"], edge_rows(held_out))
    header = ["shortest wavelength", "ratio", "heads inside", "far pixels marked", "empty marked"]
    print_table("Banks", header, bank_rows(known, held_out))
