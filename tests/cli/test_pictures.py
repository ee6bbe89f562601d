import numpy as np
import pytest
from PIL import Image

from headcount import Reading
from headcount.camera.photos import frame_in_memory
from headcount.reports.drawing import drawn
from tests.videos import write_video


@pytest.fixture
def album(trio, portrait, tmp_path):
    (folder := tmp_path / "album").mkdir()
    Image.fromarray(trio).save(folder / "a.jpg")
    Image.fromarray(portrait).save(folder / "a.png")
    write_video(folder / "b.mp4", [trio] * 15)
    (folder / "notes.txt").write_text("not a picture")
    return folder


def test_a_folder_is_counted_with_no_set_up(run, album):
    done = run("count", album, "--json")
    assert (done.status, done.err) == (0, "")
    found = [(x["source"][-5:], x["time_s"], x["count"], len(x["points"])) for x in done.lines]
    assert found == [("a.jpg", 0, 3, 3), ("a.png", 0, 1, 1), ("b.mp4", 0, 3, 3), ("b.mp4", 1, 3, 3)]


def test_drawings_keep_their_size_and_never_share_a_name(run, album):
    for _ in range(2):
        assert len(run("count", album, "--draw", album / "drawn", "--json").lines) == 4
    names = sorted(path.name for path in (album / "drawn").iterdir())
    assert names == ["a-2.jpg", "a.jpg", "b-00000.000s.jpg", "b-00001.000s.jpg"]
    with Image.open(album / "drawn/a.jpg") as picture:
        assert picture.size == (900, 300)


def test_drawings_never_replace_the_inputs(run, album):
    before = (album / "a.jpg").read_bytes()
    assert run("count", album / "a.jpg", "--draw", album).status == 2
    assert (album / "a.jpg").read_bytes() == before


@pytest.mark.parametrize(("people", "is_heat_map"), [(3, False), (400, True)])
def test_a_dense_crowd_is_drawn_as_a_heat_map(people, is_heat_map):
    points = tuple(map(tuple, np.random.default_rng(0).uniform(300, 500, (people, 2))))
    reading = Reading(source="", time_s=0, method="", count=people, low=0, high=9, points=points)
    picture = np.asarray(drawn(frame_in_memory(np.full((600, 600, 3), 90, np.uint8)), reading))
    changed = (picture != 90).any(axis=2)
    assert changed[300:500, 300:500].any()
    assert (changed[300:500, 300:500].mean() > 0.99) == is_heat_map
    assert not changed[100:200].any()


def test_a_file_of_the_wrong_kind_fails_alone(run, album, room, room_model):
    done = run("count", room / "0.dat", album / "a.png", "--json")
    assert (done.status, len(done.lines), "WiFi model" in done.err) == (1, 1, True)
    assert "not a WiFi capture" in run("count", album / "a.png", "--model", room_model).err


@pytest.mark.parametrize("every_s", ["-1", "nan"])
def test_a_bad_interval_is_a_wrong_call(run, album, every_s):
    assert run("count", album, "--every-s", every_s).status == 2


@pytest.mark.parametrize("method", ["heads", "faces"])
def test_a_shipped_card_names_its_data_and_terms(run, method):
    [card] = run("inspect", method, "--json").lines
    assert all(source["terms"] and source["made_by"] for source in card["data"])
    assert card["held_out"]["samples"] > 50


def test_drawings_are_not_counted_again_and_an_empty_photo_is_mentioned(run, album):
    run("count", album, "--draw", album / "drawn")
    (album / "failed.jpg").touch()
    done = run("count", album, "--json")
    assert (done.status, len(done.lines), "failed.jpg is empty" in done.err) == (0, 4, True)


def test_a_run_is_not_resumed_with_another_method(run, album, tmp_path):
    run("count", album, "--out", out := tmp_path / "a.csv")
    before, done = out.read_bytes(), run("count", album, "--out", out, "--resume", "--method=faces")
    assert (done.status, "another method" in done.err, out.read_bytes()) == (1, True, before)
