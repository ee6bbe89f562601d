"""The paper finds crowd regions by each cell's Gabor energies, and SVMs that sort the cells."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from headcount.camera.crowd import svm
from headcount.camera.crowd.layout import LEAST_SHARE, Layout, grid_size, layout_of, region_class
from headcount.camera.frame import Frame, grey_of, scaled
from headcount.core.arrays import Arrays, Booleans, Bytes, Floats, Integers
from headcount.core.model import under
from headcount.texture.gabor import ORIENTATIONS, gabor_energies, wavelengths_px

# Pictures are filtered at the area of this many rows and columns, to keep up with video.
SHAPE = (288, 512)
FEATURES = len(wavelengths_px(SHAPE)) * ORIENTATIONS

# These are added before a logarithm is taken, so that noise near 0 is not blown up.
GREY_OFFSET = 20
ENERGY_FLOOR = 1e-3

# A cell is crowd within the first distance of a head, and background beyond the second, as shares
# of the picture's size. Training leaves out the cells in between.
NEAR_HEAD = 0.012
FAR_FROM_HEADS = 0.07

# Training samples up to this many cells of each photo, half of them crowd.
CELLS_PER_PHOTO = 40

# The most cells, and the C, of the SVM that tells crowd from background.
MOST_CELLS = 9000
CROWD_COST = 3

# The most cells, and the C, of the SVM that gives a crowded cell's class.
MOST_CLASS_CELLS = 2500
CLASS_COST = 1

# Margins are smoothed by a Gaussian of this standard deviation, and are crowd above this level.
SMOOTHING_CELLS = 1.0
LEAST_MARGIN = -0.1


class GaborBank(NamedTuple):
    """Sets the shortest wavelength and the smoothing ratio. The defaults are the paper's."""

    shortest_px: float = 2
    smoothing: float = 1.6


def cell_features(rgb: Bytes, bank: GaborBank) -> Floats:
    """Returns the logarithms of a picture's Gabor energies, of shape (rows, columns, features).

    The logarithm of the picture is filtered, so that a shadow changes only a texture's level.
    """
    grey = scaled(grey_of(rgb), math.sqrt(math.prod(SHAPE) / (rgb.size / 3)))
    wavelengths = wavelengths_px(SHAPE, bank.shortest_px)
    energies = gabor_energies(
        np.log(grey + np.float32(GREY_OFFSET)), wavelengths, smoothing=bank.smoothing
    )
    return np.log(energies + ENERGY_FLOOR).reshape(*energies.shape[:2], -1)


def fit_cells(photos: Iterable[tuple[Frame, Floats]], bank: GaborBank) -> Arrays | None:
    """Returns both SVMs' arrays, given frames and the (x, y) of their heads.

    It returns None if the frames show no crowd, or nothing else.
    """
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
        "crowd": svm.fit_svm(features, np.sign(truth), kernel="gaussian", cost=CROWD_COST),
        "packing": svm.fit_svm(
            features[crowded], truth[crowded], kernel="gaussian", cost=CLASS_COST
        ),
    }
    return {f"{name}/{k}": v for name, arrays in machines.items() for k, v in arrays.items()}


def texture_layout(arrays: Arrays, frame: Frame, density: int, bank: GaborBank) -> Layout:
    """Returns the regions that the SVMs find in a frame, whose own class is `density`."""
    features, grid = cell_features(frame.rgb, bank), grid_size(frame.size)
    rows = features.reshape(-1, features.shape[2])
    margin = svm.margins(under("crowd/", arrays), rows)[:, -1].reshape(features.shape[:2])
    smooth = cv2.resize(cv2.GaussianBlur(margin, (0, 0), SMOOTHING_CELLS), grid)
    packing = svm.classify(under("packing/", arrays), rows).reshape(features.shape[:2])
    packing = np.asarray(cv2.resize(packing.astype("u1"), grid, interpolation=cv2.INTER_NEAREST))
    crowd = smooth > LEAST_MARGIN

    def region_density(inside: Booleans) -> int:
        """Returns a region's class, bounded by the photo's, which is the more reliable."""
        least = density if inside.sum() > crowd.sum() / 2 else 1
        return min(max(round(packing[inside].mean()), least), density + 1)

    return layout_of(crowd, density, region_density)


def _true_classes(cells: tuple[int, ...], size: tuple[int, int], heads: Floats) -> Integers:
    """Returns for each cell in turn 0 far from any head, the local class near one, or else −1."""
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
