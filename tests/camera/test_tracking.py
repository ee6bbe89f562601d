import cv2
import numpy as np
import pytest

import headcount
from benchmarks import tracking
from headcount import HeadcountError
from headcount.camera.motion.foreground import shadows
from headcount.camera.motion.silhouettes import Silhouette, fuzzy_c_means
from headcount.camera.motion.splitting import Heights, split
from headcount.camera.tracking.mot import read_detections
from tests.camera.scenes import BLUE, RATE_HZ, RED, figure, pictures

MIDDLE = [(160, 0, 160, 240)]


def followed(rgbs, **options):
    return list(headcount.watch(rgbs, rate_hz=RATE_HZ, detector="motion", alarms=False, **options))


def test_two_who_cross_keep_their_identities_and_are_counted_each_way():
    people = (lambda t: 20 + 35 * t, 150, RED), (lambda t: 300 - 35 * t, 156, BLUE)
    seen = followed(pictures(8, *people), lines=MIDDLE)
    early, late = ([t.id for t in sorted(seen[i].tracks, key=lambda t: t.box)] for i in (15, 70))
    assert (len(early), late) == (2, early[::-1])
    assert {moment.count for moment in seen[10:]} == {2}
    assert (seen[-1].entered, seen[-1].exited) == ((1,), (1,))


def test_hovering_on_a_line_counts_once():
    hovering = lambda t: min(20 + 35 * t, 160) + 5 * np.sin(6 * t) + 35 * max(t - 9, 0)  # noqa: E731
    last = followed(pictures(11, (hovering, 150, RED)), lines=[*MIDDLE, (100, 0, 100, 60)])[-1]
    assert (last.entered, last.exited) == ((1, 0), (0, 0))


def test_someone_who_stands_still_stays_counted():
    seen = followed(pictures(70, (lambda t: min(-20 + 35 * t, 200), 150, RED)))
    assert {moment.count for moment in seen[30:]} == {1}


def test_a_vehicle_is_not_a_person():
    def with_van(step, rgb):
        return cv2.rectangle(rgb, (8 * step - 400, 30), (8 * step - 280, 85), (20, 90, 30), -1)

    rgbs = pictures(8, (lambda t: 20 + 30 * t, 200, RED))
    assert max(m.count for m in followed(with_van(*each) for each in enumerate(rgbs))[52:]) == 1


def test_a_change_of_size_in_mid_stream_keeps_the_track():
    rgbs = list(pictures(6, (lambda t: 20 + 35 * t, 150, RED)))
    seen = followed([*rgbs[:45], *(cv2.resize(rgb, None, fx=2, fy=2) for rgb in rgbs[45:])])
    [before], [after] = seen[40].tracks, seen[50].tracks
    assert after.id == before.id
    np.testing.assert_allclose(after.box, [370, 180, 40, 120], atol=10)


def test_a_merged_silhouette_splits_at_its_heads():
    rgb, heights = np.full((60, 40, 3), 255, np.uint8), Heights()
    figure(rgb, 10, 60, RED)
    figure(rgb, 28, 60, RED)
    for _ in range(8):
        heights.add(60, 60)
    bodies = split(Silhouette(0, 0, (rgb[..., 2] < 255).view("u1")), heights, np.empty((0, 4)))
    np.testing.assert_allclose(sorted(b.box[0] + b.box[2] / 2 for b in bodies), [10, 28], atol=3)


def test_height_is_learnt_for_each_row_despite_outliers():
    heights = Heights()
    for number, row in enumerate(np.random.default_rng(0).uniform(100, 280, 300)):
        heights.add(row, (10 + 0.2 * row) * (1.7 if number % 8 == 0 else 1))
    assert [heights.standing_at(row) for row in (100, 250)] == pytest.approx([30, 60], abs=2)


def test_a_shadow_is_darker_but_keeps_its_colour():
    now = np.array([[80, 112, 64], [120, 60, 60], [20, 28, 16], [110, 154, 88]], np.uint8)
    assert shadows(now, np.tile(np.uint8([100, 140, 80]), (4, 1))).tolist() == [1, 0, 0, 0]


def test_fuzzy_c_means_finds_the_centres():
    points = np.random.default_rng(0).normal(0, 0.1, (200, 2)) + np.repeat([[0], [3]], 100, axis=0)
    centres = fuzzy_c_means(points, np.array([[1.0, 1], [2, 2]]))
    np.testing.assert_allclose(centres, [[0, 0], [3, 3]], atol=0.05)


@pytest.mark.parametrize(
    "text",
    [
        "1,-1,11.5,21,30,60,0.9,-1,-1,-1\n",
        "My boxes\r\nFrame;ID;Left;Top;Width;Height;Conf\r\n\r\n1;-1;11,5;21;30;60;0,9\r\n",
        "1.0 -1  11.5 21 30 60\n",
    ],
)
def test_detections_as_people_save_them(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert read_detections(tmp_path / "a.txt")[0].boxes.tolist() == [[10.5, 20, 30, 60]]


def test_a_quoted_number_keeps_its_thousands(tmp_path):
    (tmp_path / "a.txt").write_text('1,-1,"1,200.5",21,30,60\n')
    assert read_detections(tmp_path / "a.txt")[0].boxes.tolist() == [[1199.5, 20, 30, 60]]


@pytest.mark.parametrize(
    ("row", "cause"),
    [("0,1,5,5,9,9", "count from 1"), ("2,1,5,5,9", "no height"), ("2,1,5,x,9,9", "top is 'x'")],
)
def test_a_bad_detection_names_its_row(tmp_path, row, cause):
    (tmp_path / "a.txt").write_text(f"1,1,5,5,9,9\n{row}\n")
    with pytest.raises(HeadcountError, match=f"row 2: .*{cause}"):
        read_detections(tmp_path / "a.txt")


def test_pets_from_the_pixels_alone(shared):
    seen = headcount.watch(tracking.VIDEO, detector="motion", alarms=False)
    mota, idf1 = tracking.mota_and_idf1(seen, tracking.truth_in(tracking.PETS))
    assert (mota >= 0.75, idf1 >= 0.65) == (True, True)
