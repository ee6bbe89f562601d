"""This repeats the crowd paper's own studies on validation photos, and times the Gabor bank."""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy import ndimage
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


def plain_gabor_energies(grey: Floats, wavelengths: Floats) -> Floats:
    """Returns the same bank's energies from whole kernels at full size, as a slow reference."""

    def filtered(picture: Floats, kernel: Floats) -> Floats:
        return cv2.filter2D(picture, -1, kernel.astype("f4"), borderType=cv2.BORDER_REFLECT)

    def bell(spread_px: float) -> Floats:
        line = cv2.getGaussianKernel(2 * int(np.ceil(3 * spread_px)) + 1, spread_px)
        return line @ line.T

    found, grid = [], (grey.shape[1] // 8, grey.shape[0] // 8)
    for wavelength in wavelengths:
        envelope, smoothing = bell(SPREAD * wavelength), bell(1.6 * SPREAD * wavelength)
        y, x = np.indices(envelope.shape) - len(envelope) // 2
        for angle in np.radians(range(0, 180, 30)):
            phase = 2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength
            parts = [filtered(grey - grey.mean(), envelope * f(phase)) for f in (np.cos, np.sin)]
            smooth = filtered(cv2.magnitude(*parts), smoothing)
            found.append(cv2.resize(smooth, grid, interpolation=cv2.INTER_AREA))
    return np.dstack(found).reshape(*grid[::-1], len(wavelengths), 6)


def speed_row() -> list[object]:
    """Returns the bank's time and the plain version's in ms, their ratio, and how they differ."""
    grey, wavelengths = data.camera()[100:388].astype(np.float32), wavelengths_px((288, 512))
    works = [lambda f=f: f(grey, wavelengths) for f in (gabor_energies, plain_gabor_energies)]
    (ours_s, peer_s), (ours, peer) = best_seconds(*works, rounds=3), (work() for work in works)
    apart = percent(np.abs(ours - peer).mean() / peer.mean())
    return [1e3 * ours_s, 1e3 * peer_s, f"{peer_s / ours_s:.0f}×", apart]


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
    print_table("Gabor features", ["ms", "`filter2D` ms", "ratio", "difference"], [speed_row()])
    header = ["features", "kernel", "precision", "recall", "F-score"]
    print_table("Classes", header, class_rows(known, held_out))
    print_table("Edges", ["operator", "RMSE", "SNR (dB)", "PSNR (dB)"], edge_rows(held_out))
    header = ["shortest wavelength", "ratio", "heads inside", "far pixels marked", "empty marked"]
    print_table("Banks", header, bank_rows(known, held_out))
