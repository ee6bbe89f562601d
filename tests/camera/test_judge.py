"""The second opinion of `heads`."""

import cv2
import numpy as np
import pytest

import headcount
from headcount import HeadcountError
from headcount.camera.heads import METHOD
from headcount.camera.heads.cells import Blend, cells_of
from headcount.camera.heads.clues import CLUES, clues, with_large_heads
from headcount.camera.heads.finder import HeadFinder
from headcount.camera.heads.geometry import Map
from headcount.camera.heads.judge import Judge
from headcount.camera.heads.training.judging import _matched
from headcount.core.model import arrays_of, new_model

SIDE_PX = 640


def look(cell_px, *heads):
    """Each head is x, y and size in pixels, and its chance."""
    maps = np.zeros((len(Map), SIDE_PX // cell_px, SIDE_PX // cell_px), np.float32)
    maps[Map.LOG_DENSITY] = maps[Map.CENTRE_LOGIT] = -20
    for x, y, size, chance in heads:
        values = 0, np.log(chance / (1 - chance)), np.log(8 * size / cell_px), 0, 0
        maps[:, y // cell_px, x // cell_px] = values
    return cells_of(maps, np.full(2, cell_px))


@pytest.mark.parametrize(
    ("close", "glanced", "chances"),
    [
        ([], (304, 304, 150, 0.8), [0.8]),
        ([(320, 310, 100, 0.2)], (304, 304, 150, 0.8), [0.8]),
        ([(320, 310, 100, 0.9)], (304, 304, 150, 0.8), [0.9]),
        ([(340, 270, 20, 0.6)], (304, 304, 150, 0.8), [0.6, 0.8]),
        ([], (304, 304, 40, 0.8), []),
    ],
    ids=["missed", "faint", "found twice", "a small one behind it", "small enough to look at"],
)
def test_a_glance_adds_each_large_head_once(close, glanced, chances):
    merged = with_large_heads(look(8, *close), look(32, glanced))
    np.testing.assert_allclose(merged.chance[merged.peaks], chances, atol=1e-6)


@pytest.mark.parametrize("heads", [[], [(0, 0, 30, 0.5), (639, 639, 900, 0.5)]])
def test_there_are_clues_at_the_corners_and_for_nobody(heads):
    close = look(8, *heads)
    rows = clues(close, close, look(32))
    assert rows.shape == (len(heads), CLUES)
    assert np.isfinite(rows).all()


def test_two_doubtful_heads_make_one_only_once_judged():
    cells = look(8, (100, 100, 30, 0.39), (500, 500, 30, 0.39))
    blend = Blend(threshold=0.4, crowded=1)
    assert round(cells.people(blend)) == 0
    assert round(cells._replace(judged=True).people(blend)) == 1


def test_someone_close_to_the_camera_is_counted_beside_those_far_off(portrait):
    far = np.tile(portrait[:300:4, 80:380:4], (8, 6, 1))
    far[150:] = 150
    near = cv2.resize(portrait[:300, 80:380], (600, 600))
    [reading] = headcount.count(np.hstack([far, near]))
    assert reading.count == 13
    assert sum(x > far.shape[1] for x, _ in reading.points) == 1


def finder_that_sees(cells, judge):
    """It notes the scale of each look."""
    finder, scales = (
        HeadFinder(arrays_of(METHOD.default_model())["network"].tobytes(), Blend(), judge),
        [],
    )
    finder._cells_at = lambda _, scale: scales.append(scale) or cells
    return finder, scales


def judge_that_says(logit):
    return Judge(np.zeros((CLUES + 1, 1)), np.array([0, logit]))


def crowd(people, head_px):
    cells = look(8, (100, 100, head_px, 0.8))
    density = np.full_like(cells.density, people / cells.density.size)
    return cells._replace(density=density, nearby_density=density)


@pytest.mark.parametrize(
    ("people", "head_px", "judge", "looks"),
    [
        (900, 8, judge_that_says(1), [0.25, 1, 1.35]),
        (900, 16, judge_that_says(1), [0.25, 1]),
        (300, 8, judge_that_says(1), [0.25, 1]),
        (900, 8, None, [0.25, 1]),
    ],
)
def test_only_a_throng_of_small_heads_gets_a_closer_look(people, head_px, judge, looks):
    finder, scales = finder_that_sees(crowd(people, head_px), judge)
    finder.looks(np.zeros((768, 1024, 3), np.uint8))
    assert scales == pytest.approx(looks)


@pytest.mark.parametrize(("logit", "believed"), [(1, True), (-1, False)])
def test_density_counts_only_if_the_judge_believes_in_one_head(logit, believed):
    finder, _ = finder_that_sees(crowd(200, 20), judge_that_says(logit))
    seen = finder(np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8))
    assert (seen.people > 100, seen.doubtful > 100) == (believed, not believed)


@pytest.mark.parametrize("name", ["judge/hidden", "judge/weights"])
def test_a_model_with_a_cut_judge_is_called_damaged(name, tmp_path):
    arrays = arrays_of(METHOD.default_model())
    new_model("heads", arrays | {name: arrays[name][1:]}).save(tmp_path / "m")
    with pytest.raises(HeadcountError, match="damaged"):
        headcount.load_model(tmp_path / "m")


def test_a_peak_is_taught_as_a_head_only_if_no_surer_one_has_that_head():
    peaks = np.array([[100, 100, 20, 20], [106, 100, 20, 20], [300, 100, 20, 20]], float)
    matched = _matched(peaks, np.array([0.4, 0.9, 0.9]), np.array([[101, 100, 20, 20.0]]), 1)
    assert matched.tolist() == [False, True, False]
