"""This tests the tiled Gaussian mixture against OpenCV's whole one."""

import cv2
import numpy as np

from headcount.camera.motion import foreground


def test_tiles_give_what_one_whole_mixture_gives():
    rng = np.random.default_rng(0)
    scene = rng.integers(60, 140, (75, 110, 3), np.uint8)
    whole, tiled, seen = foreground._subtractor(scene), foreground.Mixture(scene), 0
    for step in range(50):
        rgb = cv2.add(scene, rng.integers(0, 4 + step // 4, scene.shape, np.uint8))
        rgb[step : step + 30, 2 * step : 2 * step + 15] += np.uint8(15 + step)
        mask = tiled.mask(rgb)
        np.testing.assert_array_equal(mask, whole.apply(rgb, learningRate=0) & 1)
        whole.apply(rgb, learningRate=0.01)
        tiled.learn(rgb, 0.01)
        seen += int(mask.sum())
    assert seen > 15_000
    np.testing.assert_array_equal(tiled.background, whole.getBackgroundImage())
