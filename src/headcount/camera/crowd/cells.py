"""The paper's regions: Gabor energies for each cell, and SVMs that sort the cells."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from headcount.camera.crowd import svm
from headcount.camera.crowd.density import LEAST_SHARE, region_class
from headcount.camera.crowd.layout import Layout, grid_size, layout_of
from headcount.camera.frame import Frame, grey_of, scaled
from headcount.core.arrays import Arrays, Booleans, Bytes, Floats, Integers
from headcount.core.model import under
from headcount.texture.gabor import ORIENTATIONS, gabor_energies, wavelengths_px

SHAPE = (288, 512)
FEATURES = len(wavelengths_px(SHAPE)) * ORIENTATIONS
NEAR_HEAD, FAR_FROM_HEADS = 0.012, 0.07
"""As shares of the picture's size. Training leaves out the cells in between."""

CELLS_PER_PHOTO, MOST_CELLS, MOST_CLASS_CELLS = 40, 9000, 2500
LEAST_MARGIN, SMOOTHING_CELLS = -0.1, 1.0


class Bank(NamedTuple):
    shortest_px: float = 2
    smoothing: float = 1.6


def cell_features(rgb: Bytes, bank: Bank) -> Floats:
    """(rows, columns, features). In logarithms, a shadow changes a texture's level and no more."""
    grey = scaled(grey_of(rgb), math.sqrt(math.prod(SHAPE) / (rgb.size / 3)))
    wavelengths = wavelengths_px(SHAPE, bank.shortest_px)
    energies = gabor_energies(np.log(grey + np.float32(20)), wavelengths, smoothing=bank.smoothing)
    return np.log(energies + 1e-3).reshape(*energies.shape[:2], -1)


def fit_cells(photos: Iterable[tuple[Frame, Floats]], bank: Bank) -> Arrays | None:
    """From frames and their head points. None if they show no crowd, or nothing else."""
    rng, rows, classes = np.random.default_rng(0), [], []
    for frame, heads in photos:
        features = cell_features(frame.rgb, bank)
        truth = _true_classes(features.shape[1::-1], frame.size, heads)
        for side in (truth == 0, truth > 0):
            chosen = rng.permutation(np.flatnonzero(side))[: CELLS_PER_PHOTO // 2]
            rows += list(features.reshape(len(truth), -1)[chosen])
            classes += list(truth[chosen])
    order = rng.permutation(len(rows))[:MOST_CELLS]
    features, truth = np.array(rows)[order], np.array(classes)[order]
    if truth.all() or not truth.any():
        return None
    crowded = np.flatnonzero(truth)[:MOST_CLASS_CELLS]
    machines = {
        "crowd": svm.fit_svm(features, np.sign(truth), kernel="gaussian", cost=3),
        "packing": svm.fit_svm(features[crowded], truth[crowded], kernel="gaussian", cost=1),
    }
    return {f"{name}/{k}": v for name, arrays in machines.items() for k, v in arrays.items()}


def texture_layout(arrays: Arrays, frame: Frame, density: int, bank: Bank) -> Layout:
    features, grid = cell_features(frame.rgb, bank), grid_size(frame.size)
    rows = features.reshape(-1, features.shape[2])
    margin = svm.margins(under("crowd/", arrays), rows)[:, -1].reshape(features.shape[:2])
    smooth = cv2.resize(cv2.GaussianBlur(margin, (0, 0), SMOOTHING_CELLS), grid)
    packing = svm.classify(under("packing/", arrays), rows).reshape(features.shape[:2])
    packing = np.asarray(cv2.resize(packing.astype("u1"), grid, interpolation=cv2.INTER_NEAREST))
    crowd = smooth > LEAST_MARGIN

    def region_density(inside: Booleans) -> int:
        """The photo's class is the surer, and bounds each region's."""
        least = density if inside.sum() > crowd.sum() / 2 else 1
        return min(max(round(packing[inside].mean()), least), density + 1)

    return layout_of(crowd, density, region_density)


def _true_classes(cells: tuple[int, ...], size: tuple[int, int], heads: Floats) -> Integers:
    """For each cell: 0 far from any head, the local class near one, and -1 in between."""
    if len(heads) == 0:
        return np.zeros(math.prod(cells), int)
    picture_px, tree = math.sqrt(size[0] * size[1]), KDTree(heads)
    centres = (np.indices(cells[::-1]).reshape(2, -1).T[:, ::-1] + 0.5) * size / cells
    nearest = tree.query(centres)[0] / picture_px
    classes = np.where(nearest > FAR_FROM_HEADS, 0, -1)
    near, radius_px = nearest < NEAR_HEAD, picture_px * math.sqrt(LEAST_SHARE / math.pi)
    around = tree.query_ball_point(centres[near], radius_px, return_length=True)
    classes[near] = [region_class(people, LEAST_SHARE) for people in around]
    return classes
