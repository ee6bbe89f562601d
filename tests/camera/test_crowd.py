"""These test `describe`, `search` and the training of `crowd`."""

import shutil

import numpy as np
import pytest
from PIL import Image
from skimage import data
from sklearn.svm import SVC

import headcount
from headcount.camera.crowd import svm
from headcount.jobs import searching

pipelines = pytest.mark.parametrize("texture", [False, True])


@pytest.fixture
def album(trio, tmp_path):
    """Returns a folder with two photos of three people, and two of a wall."""
    (folder := tmp_path / "album").mkdir()
    for number in range(2):
        Image.fromarray(trio[20 * number :]).save(folder / f"people-{number}.jpg")
        Image.fromarray(data.brick()[20 * number :]).save(folder / f"wall-{number}.jpg")
    return folder


def names(done):
    return [line["source"].rpartition("/")[2] for line in done.lines]


@pipelines
def test_a_packed_photo_and_a_copy_of_twice_its_size_agree(shared, texture):
    photo = Image.open(shared / "data/photos/dense/test/IMG_5.jpg").convert("RGB")
    double = photo.resize((2 * photo.width, 2 * photo.height))
    [small], [large] = (headcount.describe(np.asarray(p), texture=texture) for p in (photo, double))
    assert small.regions[0].density == large.regions[0].density == "high"
    assert small.crowd_share == pytest.approx(large.crowd_share, abs=0.05)
    assert "crowd" in small.keywords


@pipelines
@pytest.mark.parametrize(("shape", "top"), [((1, 1), 256), ((3, 4000), 256), ((200, 200), 1)])
def test_a_tiny_narrow_or_flat_picture_has_no_crowd(texture, shape, top):
    rgb = np.random.default_rng(0).integers(0, top, (*shape, 3), np.uint8)
    [found] = headcount.describe(rgb, texture=texture)
    assert (found.density, found.crowd_share, found.regions) == ("none", 0, ())


def test_masks_cover_the_heads_and_never_share_a_name(run, album, trio, tmp_path):
    Image.fromarray(trio).save(album / "wall-0.png")
    done = run("describe", album, "--masks", tmp_path / "m", "--draw", tmp_path / "d", "--json")
    assert [line["density"] for line in done.lines] == ["low", "low", "none", "low", "none"]
    wall, people = (np.asarray(Image.open(tmp_path / f"m/wall-0{end}.png")) for end in ("", "-2"))
    assert (wall.max(), people.shape) == (0, (300, 900))
    assert people[115, [145, 445, 745]].tolist() == [255] * 3
    assert people.mean() / 255 == pytest.approx(done.lines[3]["crowd_share"], abs=0.01)
    assert len(list((tmp_path / "d").iterdir())) == 5


def test_search_by_word_and_by_example(run, album):
    found = run("search", album, "--keyword", "People", "--json")
    assert sorted(names(found)) == ["people-0.jpg", "people-1.jpg"]
    assert names(run("search", album, "--like", album / "wall-0.jpg", "--json"))[0] == "wall-1.jpg"
    done = run("search", album, "--keyword", "zebra")
    assert (done.status, "crowd, empty" in done.err) == (2, True)


def test_the_index_opens_only_what_changed_and_survives_damage(run, album, cache, monkeypatch):
    opened, kind_of = [], searching.kind_of
    monkeypatch.setattr(searching, "kind_of", lambda path: opened.append(path) or kind_of(path))

    def search():
        opened.clear()
        return len(run("search", album, "--keyword", "low", "--json").lines), len(opened)

    assert [search(), search()] == [(2, 4), (2, 0)]
    shutil.copy(album / "people-0.jpg", album / "wall-0.jpg")
    assert search() == (3, 1)
    [index] = cache.rglob("*.db")
    index.write_bytes(b"damaged" * 999)
    assert [search(), search()] == [(3, 4), (3, 0)]
    assert len(list(album.iterdir())) == 4


def test_a_users_own_words_are_learnt(run, album, tmp_path):
    rows = "file,keywords\npeople-0.jpg,Crew NASA\nwall-0.jpg,bricks\n"
    (album / "labels.csv").write_text(rows)
    assert run("train", "crowd", album / "labels.csv", "--out", tmp_path / "m").status == 0
    found = headcount.describe(album / "people-1.jpg", album / "wall-1.jpg", model=tmp_path / "m")
    assert [each.keywords for each in found] == [("crew", "nasa"), ("bricks",)]


@pytest.mark.parametrize(("ours", "theirs"), [("polynomial", "poly"), ("gaussian", "rbf")])
def test_stored_machines_agree_with_scikit_learn(ours, theirs):
    points = np.random.default_rng(0).normal(size=(80, 3))
    points, classes = (points - points.mean(0)) / points.std(0), np.arange(80) % 2
    peer = SVC(kernel=theirs, gamma=1 / 3, coef0=1).fit(points, classes)
    margins = svm.margins(svm.fit_svm(points, classes, kernel=ours, cost=1), points)[:, 1]
    np.testing.assert_allclose(margins, peer.decision_function(points), atol=0.03)


def test_evaluate_gives_classes_and_a_report(album, tmp_path):
    (album / "a.csv").write_text("file,count\npeople-0.jpg,3\nwall-0.jpg,0\nwall-1.jpg,500\n")
    result = headcount.evaluate(album / "a.csv", method="crowd", report=tmp_path / "a.html")
    assert (result.recall, result.precision) == pytest.approx((2 / 3, 0.5))
    assert "Confusion matrix: density" in (tmp_path / "a.html").read_text()


def test_the_densities_that_a_user_taught_are_given_and_scored(trio, tmp_path):
    """The network finds three people in one kind of photo and none in the other."""
    brick = np.dstack([data.brick()] * 3)
    rows = [
        {"file": np.roll(rgb, 7 * shift, axis=1), "count": people}
        for rgb, people in ((trio, 500), (brick, 150))
        for shift in range(4)
    ]
    model = headcount.train("crowd", rows)
    assert [each.density for each in headcount.describe([trio, brick], model=model)] == [
        "high",
        "medium",
    ]
    assert headcount.evaluate(rows, model=model).accuracy == 1
    assert headcount.evaluate(rows, method="crowd").accuracy == 0
