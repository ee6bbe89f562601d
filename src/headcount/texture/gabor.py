"""A bank of Gabor filters, run as separable filters on a pyramid."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from headcount.core.arrays import Floats

# The filters are 30° apart.
ORIENTATIONS = 6

# The Gaussian's deviation, in wavelengths, that makes a filter one octave wide.
SPREAD = 3 * math.sqrt(math.log(2) / 2) / math.pi

# A level is halved only while that leaves this many pixels to a wavelength.
FEWEST_SAMPLES = 4.0

# The deviation of the blur before each halving.
ANTIALIAS_PX = 0.6


def wavelengths_px(shape: tuple[int, ...], shortest_px: float = 2) -> Floats:
    """Returns wavelengths that double from the shortest, up to the picture's radius."""
    radius_px = max(math.hypot(*shape) / 2, shortest_px)
    return shortest_px * 2.0 ** np.arange(int(math.log2(radius_px / shortest_px)) + 1)


def gabor_energies(
    grey: Floats, wavelengths: Floats, *, smoothing: float = 1.6, cell_px: int = 8
) -> Floats:
    """Returns each response's smoothed size in each cell, as (rows, columns, wavelengths, 6).

    Orientations go from 0° to 150°. Borders are mirrored, so that they look like no edge.
    """
    level, step = (grey - grey.mean()).astype(np.float32), 1
    cells = max(grey.shape[1] // cell_px, 1), max(grey.shape[0] // cell_px, 1)
    energies = np.empty((*cells[::-1], len(wavelengths), ORIENTATIONS), np.float32)
    for index, wavelength_px in enumerate(wavelengths.tolist()):
        while wavelength_px >= 2 * step * FEWEST_SAMPLES:
            level, step = _halved(level), 2 * step
        # What halving took from a wave of this length is given back.
        halvings = 2 * math.pi * 2.0 ** np.arange(math.log2(step)) / wavelength_px
        gain = 1 / float(
            np.prod(np.cos(halvings / 2) * np.exp(-((ANTIALIAS_PX * halvings) ** 2) / 2))
        )
        spread_px = smoothing * SPREAD * wavelength_px / step
        for orientation, size in _responses(level, wavelength_px / step):
            smooth = cv2.GaussianBlur(size, (0, 0), spread_px, borderType=cv2.BORDER_REFLECT)
            method = cv2.INTER_AREA if step < cell_px else cv2.INTER_LINEAR
            energies[..., index, orientation] = (
                cv2.resize(smooth, cells, interpolation=method) * gain
            )
    return energies


def _halved(level: Floats) -> Floats:
    """Returns the next level of the pyramid: blurred, and half as wide and high."""
    size = max(round(level.shape[1] / 2), 1), max(round(level.shape[0] / 2), 1)
    smooth = cv2.GaussianBlur(level, (5, 5), ANTIALIAS_PX, borderType=cv2.BORDER_REFLECT)
    return np.asarray(cv2.resize(smooth, size, interpolation=cv2.INTER_AREA), np.float32)


def _responses(level: Floats, wavelength_px: float) -> Iterator[tuple[int, Floats]]:
    """Yields each orientation's index, and the size of its response at every pixel.

    Mirror-image orientations differ only in signs, so they share four separable filters.
    """
    reach = math.ceil(3 * SPREAD * wavelength_px)
    offsets = np.arange(-reach, reach + 1)
    bell = np.exp(-0.5 * (offsets / (SPREAD * wavelength_px)) ** 2)

    def filtered(across: Floats, down: Floats) -> Floats:
        if min(np.abs(across).max(), np.abs(down).max()) < 1e-9:
            return np.zeros_like(level)
        return np.asarray(cv2.sepFilter2D(level, -1, across, down, borderType=cv2.BORDER_REFLECT))

    for orientation in range(ORIENTATIONS // 2 + 1):
        angle = math.pi * orientation / ORIENTATIONS
        x, y = (
            bell / bell.sum() * np.exp(2j * math.pi * offsets * share / wavelength_px)
            for share in (math.cos(angle), math.sin(angle))
        )
        even, odd = filtered(x.real, y.real), filtered(x.imag, y.imag)
        odd_across, odd_down = filtered(x.imag, y.real), filtered(x.real, y.imag)
        yield orientation, np.asarray(cv2.magnitude(even - odd, odd_across + odd_down))
        if 0 < orientation < ORIENTATIONS // 2:
            mirrored = cv2.magnitude(even + odd, odd_across - odd_down)
            yield ORIENTATIONS - orientation, np.asarray(mirrored)
