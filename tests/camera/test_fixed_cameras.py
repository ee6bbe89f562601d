"""Cameras share one copy of each network, which runs only where their pictures change."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from headcount.camera import heads
from headcount.camera.heads.changes import WHOLE_EVERY, FixedCamera, RememberedMaps
from headcount.camera.networks import open_session
from headcount.core.model import arrays_of


class CellMeans:
    """Stands in for the network, and notes how many pixels it is shown."""

    def __init__(self):
        self.pixels = []

    def __call__(self, rgb):
        self.pixels.append(rgb.size // 3)
        padded = np.pad(rgb, [(0, -side % 8) for side in rgb.shape[:2]] + [(0, 0)])
        return cv2.resize(padded, None, None, 1 / 8, 1 / 8, cv2.INTER_AREA).transpose(2, 0, 1)


def scene(*corners, grey=90):
    rgb = np.full((301, 413, 3), grey, np.uint8)
    for left, top in corners:
        rgb[top : top + 30, left : left + 12] = 200, 60, 60
    return rgb


def test_maps_that_are_renewed_in_parts_equal_those_of_the_whole():
    remembered = RememberedMaps(network := CellMeans())
    for corners in ([], [(0, 0), (405, 290)], [(50, 70), (70, 90)], [(200, 100)], []):
        np.testing.assert_array_equal(remembered(scene(*corners)), CellMeans()(scene(*corners)))
    assert sum(network.pixels[1:]) < network.pixels[0]


def test_noise_is_no_change_but_a_slow_dusk_adds_up_to_one():
    remembered, rng = RememberedMaps(CellMeans()), np.random.default_rng(0)
    camera, noise = FixedCamera(CellMeans()), rng.integers(0, 16, (301, 413, 3), np.uint8)
    assert [camera.repeats(rgb) for rgb in (scene(), scene() + noise, scene((9, 9)))] == [0, 1, 0]
    shown = [remembered(scene(grey=grey))[0, 0, 0] for grey in range(90, 40, -5)]
    assert np.abs(shown - np.arange(90, 40, -5)).max() < 20


def test_even_a_still_picture_is_looked_at_again():
    camera = FixedCamera(CellMeans())
    looks = [not camera.repeats(scene()) for _ in range(WHOLE_EVERY + 1)]
    assert np.flatnonzero(looks).tolist() == [0, WHOLE_EVERY]


def test_small_changes_do_not_put_off_a_look_at_the_whole():
    network, whole = CellMeans(), []
    camera = FixedCamera(lambda rgb: network(rgb)[[0] * 5] - np.float32(9))
    for number in range(2 * WHOLE_EVERY + 1):
        if not camera.repeats(rgb := scene((9, 9)) if number // 20 % 2 else scene()):
            camera.fine_pass(rgb, None)
            whole += [number] * (network.pixels[-1] == network.pixels[0])
    assert whole == [0, WHOLE_EVERY, 2 * WHOLE_EVERY]


def test_large_heads_are_shrunk_in_steps_and_each_step_is_remembered():
    network, rgb = CellMeans(), np.zeros((768, 1024, 3), np.uint8)
    camera = FixedCamera(lambda rgb: network(rgb)[[0] * 5] - np.float32(9))
    for head_px in (None, 64, 39, 70, 66, None):
        camera.fine_pass(rgb, head_px)
    assert network.pixels == [1024 * 768, 524 * 393]


def test_a_zoom_is_rounded_to_a_step_and_yields_to_large_heads():
    network, rgb = CellMeans(), np.zeros((768, 1024, 3), np.uint8)
    camera = FixedCamera(lambda rgb: network(rgb)[[0] * 5] - np.float32(9))
    for head_px, zoom in ((None, 1.1), (None, 0.9), (None, 1.2), (None, 1.3), (64, 1.5)):
        camera.fine_pass(rgb, head_px, zoom)
    assert network.pixels == [1024 * 768, 1280 * 960, 524 * 393]


def test_a_camera_counts_as_its_pictures_would_alone(trio):
    detect = heads.METHOD.detect_function(heads.METHOD.default_model())
    in_turn, wall = detect.for_one_camera(), np.full((600, 900, 3), 150, np.uint8)
    counts = []
    for people in (0, 1, 1, 3, 2, 0):
        rgb = wall.copy()
        rgb[200:300, : 100 * people] = trio[::3, : 300 * people : 3]
        found, alone = in_turn(rgb), detect(rgb)
        assert found.people == pytest.approx(alone.people, abs=0.3)
        counts.append(found.count)
    assert counts == [0, 1, 1, 3, 2, 0]


def test_sensors_that_start_at_once_share_a_session():
    graph = arrays_of(heads.METHOD.default_model())["network"]
    with ThreadPoolExecutor(4) as pool:
        sessions = list(pool.map(lambda _: open_session(graph.tobytes()), range(4)))
    assert len(set(map(id, sessions))) == 1


def test_equal_graphs_in_other_folders_do_not_since_their_weights_may_lie_beside_them(tmp_path):
    graph = arrays_of(heads.METHOD.default_model())["network"].tobytes()
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "m.onnx").write_bytes(graph)
    first, again, other = (open_session(tmp_path / folder / "m.onnx") for folder in "aab")
    assert (first is again, first is other) == (True, False)
