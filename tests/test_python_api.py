"""The public functions, as a Python user calls them."""

import doctest
import inspect
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import headcount
from headcount import HeadcountError, extend
from headcount.wifi import Capture
from tests.camera.scenes import RED, pictures
from tests.videos import write_video

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (headcount, headcount.wifi, extend)
    for name in module.__all__
}
FUNCTIONS = [name for name, thing in PUBLIC.items() if inspect.isfunction(thing)]
WITH_EXAMPLES = [name for name, thing in PUBLIC.items() if ">>>" in (thing.__doc__ or "")]


def numbers(readings):
    return [(each.time_s, each.count, each.low, each.high) for each in readings]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_public_function_documents_its_parameters_and_has_an_example(name):
    text = PUBLIC[name].__doc__
    assert [p for p in inspect.signature(PUBLIC[name]).parameters if f" {p}: " not in text] == []
    assert (">>>" in text, "SKIP" in text) == (True, False)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_each_example_gives_what_it_shows(name, tmp_path, monkeypatch, trio, day):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(trio).save("hall.jpg")
    for each in ("day.dat", "day.mp4"):
        shutil.copy(day / each, each)
    names = {"headcount": headcount, "numpy": np, "Path": Path}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_a_list_may_mix_arrays_images_and_files(trio, tmp_path):
    Image.fromarray(trio).save(tmp_path / "a.png")
    given = [trio, Image.fromarray(trio[:, :600]).convert("L"), tmp_path / "a.png", trio[:, :300]]
    found = [(Path(each.source).name, each.count) for each in headcount.count(given)]
    assert found == [("array", 3), ("image", 2), ("a.png", 3), ("array-2", 1)]


def test_a_pil_image_is_turned_upright_as_its_file_is(shared):
    with Image.open(path := shared / "cases/media/exif6.jpg") as image:
        opened, filed = headcount.count([image, path])
    assert opened.points == filed.points


def test_a_capture_in_memory_counts_as_its_file_does(room, room_model):
    read = headcount.wifi.read(room / "later-2.dat")
    own = Capture(time_s=read.time_s + 1.7e9, csi=read.csi)
    expected = numbers(headcount.count(room / "later-2.dat", model=room_model))
    assert numbers(headcount.count(read, model=room_model)) == expected
    assert numbers(headcount.count(own, model=room_model)) == expected


def test_a_capture_and_a_picture_are_not_mixed_up(room, room_model, trio):
    with pytest.raises(HeadcountError, match="gives no pictures"):
        next(headcount.count(headcount.wifi.read(room / "0.dat"), method="heads"))
    with pytest.raises(HeadcountError, match="a WiFi model counts captures"):
        next(headcount.count(trio, model=room_model))


def test_rows_in_memory_give_the_model_that_their_file_does(room, room_model):
    rows = [{"File": headcount.wifi.read(room / f"{n}.dat"), "Count": n} for n in range(3)]
    table = pd.DataFrame({"file": [room / f"later-{n}.dat" for n in range(3)], "count": range(3)})
    table["end_s"] = [np.nan, 24, None]
    model = headcount.train("wifi", rows)
    assert model.card["held_out"] == headcount.load_model(room_model).card["held_out"]
    assert headcount.evaluate(table, model=model) == headcount.evaluate(
        room / "later.csv", model=room_model
    )


def test_pictures_in_memory_are_scored(trio, tmp_path):
    rows = [{"file": trio, "count": 3}, {"file": Image.fromarray(trio[:, :300]), "count": 2}]
    assert headcount.evaluate(rows, method="heads", report=tmp_path / "a.html").mae == 0.5


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"file": "gone.dat", "count": 1}], "row 1: there is no file 'gone.dat'"),
        ([{"count": 1}], "row 1: it names no file"),
        ([{"file": 7, "count": 1}], "row 1: .* not a int"),
        ([("a.dat", 1)], "row 1: give a dict"),
        ([], "at least one labels file"),
    ],
)
def test_a_bad_row_in_memory_is_named(rows, cause):
    with pytest.raises(HeadcountError, match=cause):
        headcount.train("wifi", rows)


def test_activities_are_learnt_with_no_counts(tmp_path):
    def rows(seed):
        return [
            {
                "file": headcount.simulate(1, activity=doing, rate_hz=50, seed=seed),
                "activity": doing,
            }
            for doing in ("walking", "sitting")
        ]

    headcount.train("wifi", rows(0)).save(tmp_path / "m")
    later = rows(1)
    found = headcount.evaluate(later, model=tmp_path / "m", report=tmp_path / "a.html")
    assert (found.accuracy > 0.9, found.unknown, found.mae, found.exact) == (True, 0, None, None)
    *_, last = headcount.count(later[0]["file"], model=tmp_path / "m")
    assert (last.activity, last.count, last.high) == ("walking", None, None)
    with pytest.raises(HeadcountError, match="row 2: it has no count, though other rows have"):
        headcount.train("wifi", [later[0] | {"count": 1}, later[1]])


def test_an_unknown_count_is_missing_in_a_table_and_not_0(trio):
    table = headcount.to_dataframe(headcount.count([trio, np.zeros_like(trio)]))
    assert (table["count"][0], table["count"].isna().tolist()) == (3, [False, True])


def test_jobs_give_the_same_readings_and_leave_the_environment_alone(trio, tmp_path, monkeypatch):
    Image.fromarray(trio).save(tmp_path / "a.png")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    given = [tmp_path, trio[:, :300], Image.fromarray(trio[:, :600])]
    assert list(headcount.count(given, jobs=2)) == list(headcount.count(given))
    assert os.environ["OMP_NUM_THREADS"] == "2"


def red_figure(rgb):
    columns = np.flatnonzero(((rgb[..., 0] > 150) & (rgb[..., 1] < 70)).any(axis=0))
    return headcount.Detections([[columns.mean() - 10, 90, 20, 60]], [0.7])


def test_a_function_drives_the_tracker_on_frames_and_on_a_file(tmp_path):
    def walk():
        return pictures(6, (lambda time_s: 60 + 35 * time_s, 150, RED))

    options = {"detector": red_figure, "lines": [(160, 0, 160, 240)], "alarms": False}
    video = write_video(tmp_path / "a.mp4", walk())
    for seen in (headcount.watch(walk(), rate_hz=10, **options), headcount.watch(video, **options)):
        moments = list(seen)
        [crossing] = [each for moment in moments for each in moment.crossings]
        assert (len(moments), moments[-1].entered, crossing.direction) == (60, (1,), "in")
        assert crossing.time_s == pytest.approx(100 / 35, abs=0.5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Frames need rate_hz"),
        ({"rate_hz": 0}, "Frames need rate_hz"),
        ({"rate_hz": 5, "detector": lambda rgb: []}, "must return headcount.Detections"),
        ({"rate_hz": 5, "detector": "yolo"}, "no detector 'yolo'"),
        ({"rate_hz": 5, "zones": [[0, 0, 9, 9]]}, "three or more corners"),
    ],
)
def test_a_wrong_call_of_watch_says_what_is_needed(trio, options, cause):
    with pytest.raises(HeadcountError, match=cause):
        next(headcount.watch([trio], **options))


@pytest.mark.parametrize(
    ("boxes", "scores", "cause"),
    [
        ([[1, 2, 3]], [1], r"shape \(n, 4\)"),
        ([[1, 2, 3, 4]], [90], "from 0 to 1"),
        ([[1, 2, -3, 4]], [1], "no size below 0"),
        ([[1, np.nan, 3, 4]], [1], "finite"),
    ],
)
def test_wrong_detections_are_refused(boxes, scores, cause):
    with pytest.raises(HeadcountError, match=cause):
        headcount.Detections(boxes, scores)


def test_a_methods_numpy_numbers_and_nan_become_what_json_holds():
    measured = {"level": np.float32(0.5), "rate": np.nan, "bands": np.array([1, np.inf])}
    result = extend.Result(extend.Window(0, None), count=np.int64(2), measurements=measured)
    shown = json.dumps([result.count, result.measurements], allow_nan=False)
    assert shown == '[2, {"level": 0.5, "rate": null, "bands": [1.0, null]}]'
