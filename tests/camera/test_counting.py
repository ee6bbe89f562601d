"""These test both shipped picture counters, `heads` and `faces`."""

import numpy as np
import pytest
from PIL import Image
from skimage import data

import headcount
from headcount import HeadcountError
from headcount.camera.counting import (
    KNOTS,
    MedianSmoother,
    PictureCounter,
    count_range,
    fit_margins,
)
from headcount.camera.heads import METHOD, maps
from headcount.camera.photos import read_rgb
from headcount.core.model import arrays_of
from tests.videos import write_video

both = pytest.mark.parametrize("method", ["heads", "faces"])


def centres(reading):
    if reading.points is not None:
        return np.array(sorted(reading.points))
    boxes = np.array(sorted(reading.boxes))
    return boxes[:, :2] + boxes[:, 2:] / 2


@both
def test_finds_each_person_in_the_right_place(trio, method):
    [reading] = headcount.count(trio, method=method)
    assert (reading.count, reading.flags) == (3, ())
    assert reading.low <= 3 <= reading.high
    np.testing.assert_allclose(centres(reading), [[145, 115], [445, 115], [745, 115]], atol=25)


@both
@pytest.mark.parametrize("name", ["brick", "grass", "gravel"])
def test_finds_no_crowd_in_a_texture(method, name):
    [reading] = headcount.count(np.dstack([getattr(data, name)()] * 3), method=method)
    # One of the gravel's thousand stones passes for a face, and one tuft of grass for a head.
    assert reading.count <= ((method, name) in {("faces", "gravel"), ("heads", "grass")})


@both
@pytest.mark.parametrize(
    "name",
    [
        "upright.png",
        "exif6.jpg",
        "cmyk.jpg",
        "grey.png",
        "grey16.png",
        "rgba.png",
        "photo.heic",
        "rotated.mp4",
    ],
)
def test_awkward_files_show_one_person_in_one_place(shared, method, name):
    plain, other = (
        next(headcount.count(shared / "cases/media" / each, method=method))
        for each in ("upright.png", name)
    )
    assert other.count == 1
    np.testing.assert_allclose(centres(other), centres(plain), atol=12)


@both
def test_a_huge_photo_agrees_with_a_small_copy(trio, tmp_path, method):
    Image.fromarray(trio).resize((9000, 3000), Image.Resampling.BICUBIC).save(tmp_path / "a.jpg")
    [small], [huge] = (headcount.count(x, method=method) for x in (trio, tmp_path / "a.jpg"))
    np.testing.assert_allclose(centres(huge) / 10, centres(small), atol=15)


@both
def test_a_dark_picture_is_flagged_and_a_blank_one_unknown(trio, method):
    [dark] = headcount.count(trio // 8, method=method)
    assert dark.flags[0] == "poor_view"
    assert dark.low < 3 < dark.high
    noise = np.random.default_rng(0).integers(0, 6, (480, 640, 3), np.uint8)
    [blank] = headcount.count(noise, method=method)
    assert (blank.count, blank.high, blank.flags) == (None, None, ("covered", "poor_view"))


def test_heads_too_small_to_see_are_flagged(shared):
    photo = Image.open(shared / "data/photos/dense/test/IMG_5.jpg").convert("RGB")
    [reading] = headcount.count(np.asarray(photo.reduce(4)))
    assert "poor_view" in reading.flags


@both
@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (17, 23)])
def test_any_shape_of_picture_gets_a_reading(method, shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert next(headcount.count(noise, method=method)).count in (0, None)


@pytest.mark.parametrize("array", [np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8)])
def test_an_array_that_is_not_rgb_says_what_is_needed(array):
    with pytest.raises(HeadcountError, match=r"uint8 array of shape \(height, width, 3\)"):
        next(headcount.count(array))


def test_tiles_leave_no_seams(trio, monkeypatch):
    runner = maps.NetworkRunner(arrays_of(METHOD.default_model())["network"].tobytes())
    whole = runner.maps(trio)
    monkeypatch.setattr(maps, "TILE_PX", 160)
    assert np.abs(runner.maps(trio) - whole).mean() < 0.05


def test_a_missed_frame_does_not_show_but_a_change_does(trio, tmp_path):
    two = trio.copy()
    two[:, 600:] = 128
    path = write_video(tmp_path / "a.mp4", [trio] * 3 + [two] + [trio] * 2 + [two] * 4, rate_hz=1)
    assert [reading.count for reading in headcount.count(path)] == [3] * 7 + [2] * 3


def test_a_count_that_wavers_about_a_half_holds_still():
    smoother, wavering = MedianSmoother(), np.random.default_rng(0).normal(20.5, 0.3, 200)
    assert len({smoother.count(index / 10, people) for index, people in enumerate(wavering)}) == 1


def test_ranges_cover_new_errors_at_every_size_of_count():
    rng = np.random.default_rng(0)
    estimates = np.rint(np.exp(rng.uniform(2, 7, 6000)))
    truths = np.rint(estimates * rng.normal(1.05, np.where(estimates > 100, 0.3, 0.1)))
    margins = fit_margins(estimates[:3000], truths[:3000], np.ones(3000))
    low, high = np.array([count_range(margins, count) for count in estimates[3000:]]).T
    held = (low <= truths[3000:]) & (truths[3000:] <= high)
    for part in (estimates[3000:] < 50, estimates[3000:] > 200):
        assert 0.85 < held[part].mean() < 0.96


def test_a_few_photos_with_errors_one_way_also_widen_the_range_the_other_way():
    truths = np.linspace(500, 750, 30)
    low, high = count_range(fit_margins(np.full(30, 500.0), truths, np.ones(30)), 500)
    assert (low, high) == (pytest.approx(345, abs=8), pytest.approx(725, abs=12))


def test_heads_too_faint_to_count_are_flagged_and_stay_in_the_range():
    faint = headcount.Detections(np.ones((7, 4)), np.ones(7), people=0, too_faint=7)
    people = PictureCounter(np.zeros((len(KNOTS), 2))).count(faint, 0, dark=False)
    assert people == (0, 0, 7, ("poor_view",))


def test_a_size_of_count_that_was_never_tested_gets_a_wide_range():
    low, high = count_range(fit_margins(np.full(99, 3.0), np.full(99, 3.0), np.ones(99)), 200)
    assert (low < 150, high > 300) == (True, True)


@pytest.mark.parametrize(
    ("method", "name", "most_mae"),
    [
        ("heads", "street", 15),
        ("heads", "dense", 120),
        ("heads", "classroom", 2.5),
        ("heads", "meeting", 1.8),
        ("faces", "meeting", 3.2),
        ("heads", "empty", 0.3),
        ("faces", "empty", 0.3),
    ],
)
def test_shipped_models_on_real_photos(shared, method, name, most_mae):
    """A guard against getting worse. The docs' figures are from the full sets, and not these."""
    result = headcount.evaluate(shared / f"data/photos/{name}/test.csv", method=method)
    assert result.mae <= most_mae
    assert result.coverage >= 0.85


def test_gravel_counts_as_nobody_but_not_surely(shared):
    [gravel] = (shared / "data/photos/empty/test").glob("railroad_track_sun_agf*")
    rejected = METHOD.load(arrays_of(METHOD.default_model())).evidence(read_rgb(gravel)).doubted
    [reading] = headcount.count(gravel)
    assert (reading.count, reading.flags, reading.high) == (0, ("unfamiliar",), round(rejected))
    assert reading.high > 60
    [twice] = headcount.count(np.tile(read_rgb(gravel), (1, 2, 1)))
    assert (twice.count, twice.flags, twice.high > 100) == (0, ("unfamiliar",), True)


def test_a_flagged_picture_is_never_surely_empty():
    nobody = headcount.Detections([], [], bounds=(0, 0.1), unfamiliar=True)
    people = PictureCounter(np.zeros((len(KNOTS), 2))).count(nobody, 0, dark=False)
    assert people == (0, 0, 1, ("unfamiliar",))
