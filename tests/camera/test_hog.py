"""These test the descriptor, the scan and the suppression of `faces`."""

import numpy as np
import pytest

from headcount.camera.faces.detector import Candidates, Templates, score_map, suppress
from headcount.camera.faces.hog import NORM_EPSILON, PAPERS, SQUARE, hog_blocks


def plain_hog(grey):
    """Returns the descriptor as a slow, plain version computes it."""
    padded = np.pad(grey.astype(float), 1, mode="edge")
    across, down = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    cells = np.zeros((grey.shape[0] // 8, grey.shape[1] // 8, 9))
    for y, x in np.ndindex(grey.shape):
        lower, upper_share = divmod(np.degrees(np.arctan2(down[y, x], across[y, x])) % 180 / 20, 1)
        strength = np.hypot(down[y, x], across[y, x])
        cells[y // 8, x // 8, int(lower) % 9] += strength * (1 - upper_share)
        cells[y // 8, x // 8, int(lower + 1) % 9] += strength * upper_share
    blocks = []
    for row, column in np.ndindex(len(cells) - 1, cells.shape[1] - 1):
        block = cells[row : row + 2, column : column + 2].ravel()
        block = np.minimum(block / np.sqrt(block @ block + NORM_EPSILON**2), 0.2)
        blocks.append(block / np.sqrt(block @ block + 0.2**2))
    return np.concatenate(blocks)


def test_the_papers_window_gives_3780_values_equal_to_a_plain_version(portrait):
    grey = portrait[60:188, 190:254, 1]
    assert hog_blocks(grey).size == PAPERS.describe(grey, 32, 64, 72).size == 3780
    np.testing.assert_allclose(hog_blocks(grey).ravel(), plain_hog(grey), atol=5e-4)


@pytest.mark.parametrize("window", [SQUARE, PAPERS])
def test_correlation_scores_each_window_as_its_own_descriptor_would(portrait, window):
    grey = np.ascontiguousarray(portrait[..., 1])
    x, y = 8 * (20 + window.columns / 2), 8 * (11 + window.rows / 2)
    descriptor = window.describe(grey, x, y, window.face_px)
    weights = np.random.default_rng(0).normal(size=(3, len(descriptor)))
    scores = score_map(hog_blocks(grey), Templates(window, weights, np.arange(3.0)))
    assert scores[11, 20] == pytest.approx((weights @ descriptor + np.arange(3)).max(), abs=1e-3)


def test_suppression_keeps_the_best_of_each_face():
    centre_boxes = np.array(
        [[50, 50, 40, 40], [54, 50, 40, 40], [45, 45, 10, 10], [95, 50, 40, 40.0]]
    )
    assert suppress(Candidates(centre_boxes, np.array([1, 2, 0.5, 0.1]))).scores.tolist() == [
        2,
        0.1,
    ]
