"""These test the training of `heads` and `faces`."""

import sys
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

import headcount
from headcount import HeadcountError
from headcount.camera.heads.training import clutter
from headcount.camera.heads.training.crops import Changes, _targets, random_crop
from headcount.camera.marked import MarkedPhoto


@pytest.fixture
def labels(trio, tmp_path):
    """Returns a function that writes eight photos of three people, with `marked` labelled."""

    def written(marked=3, size="85,105"):
        rows = ["file,x,y,w,h"]
        for number in range(8):
            Image.fromarray(trio[3 * number :]).save(tmp_path / f"{number}.jpg")
            rows += [
                f"{number}.jpg,{145 + 300 * i},{120 - 3 * number},{size}" for i in range(marked)
            ]
        (tmp_path / "labels.csv").write_text("\n".join(rows))
        return tmp_path / "labels.csv"

    return written


@pytest.fixture
def torch(missing):
    if not find_spec("torch"):
        missing("needs the train extra")
    import torch

    return torch


def test_faces_retrains_from_boxes(labels, portrait, tmp_path):
    headcount.train("faces", labels()).save(tmp_path / "m")
    [reading] = headcount.count(portrait[:300, :450], model=tmp_path / "m")
    np.testing.assert_allclose(reading.boxes, [[183, 68, 85, 105]], atol=15)
    assert headcount.load_model(tmp_path / "m").card["held_out"]["f1"] == 1


def test_tuning_heads_moves_the_count_towards_the_labels(torch, shared, tmp_path):
    # Every second head is left unmarked, which the shipped model cannot know.
    folder = shared / "data/photos/street"
    header, *rows = (folder / "train.csv").read_text().splitlines()
    names = list(dict.fromkeys(row.split(",")[0] for row in rows))[:8]
    halved = [f"{folder}/{row}" for row in rows[::2] if row.split(",")[0] in names]
    (labels := tmp_path / "labels.csv").write_text("\n".join([header, *halved]))
    headcount.train("heads", labels).save(tmp_path / "m")
    tuned = headcount.evaluate(labels, model=tmp_path / "m")
    assert tuned.mae < 0.8 * headcount.evaluate(labels, method="heads").mae


@pytest.mark.parametrize(("rubble_share", "recedes"), [(0, False), (1, True)])
def test_drawn_rubble_recedes_as_a_crowd_does_and_other_heaps_do_not(
    monkeypatch, rubble_share, recedes
):
    monkeypatch.setattr(clutter, "HEAP_SHARE", 1)
    wall, rng = np.full((200, 200, 3), 128, np.uint8), np.random.default_rng(0)
    heaps = np.array([clutter.clutter(wall, 128, rng, rubble_share) for _ in range(20)], float)
    far, near = (np.abs(np.diff(rows, axis=2)).mean() for rows in np.array_split(heaps, 4, 1)[::3])
    assert (far > 1.1 * near) == recedes


def test_weights_that_make_up_for_each_other_round_better_than_the_nearest(torch):
    from headcount.camera.quantising import round_weights

    torch.manual_seed(0)
    convolution = torch.nn.Conv2d(8, 6, 3).requires_grad_(False)
    convolution.weight[0] = 0
    seen, unseen = 3 + torch.rand(2, 4, 8, 24, 24)
    exact = convolution(unseen)
    step = convolution.weight.abs().amax(dim=(1, 2, 3), keepdim=True).clamp(min=1e-9) / 64
    nearest = torch.conv2d(unseen, (convolution.weight / step).round() * step, convolution.bias)

    round_weights(convolution, seen)
    levels = convolution.weight / step
    torch.testing.assert_close(levels, levels.round(), atol=1e-4, rtol=0)
    assert (convolution(unseen) - exact).norm() < (nearest - exact).norm() / 2


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")
def test_a_resumed_run_equals_an_unbroken_one(torch, labels, tmp_path, monkeypatch, workers):
    from headcount.camera import learning
    from headcount.camera.heads.training.batches import Batches, Mix
    from headcount.camera.heads.training.losses import Objective
    from headcount.camera.heads.training.network import Network
    from headcount.camera.marked import marked_photo, one_per_picture
    from headcount.core.labels import read_labels

    monkeypatch.setattr(learning, "CHECKPOINT_EVERY_STEPS", 2)
    photos = [marked_photo(label) for label in one_per_picture(read_labels(labels()))]
    batches = Batches(photos, Mix(shares={"people": 1}, crops_per_step=2))
    run = batches.at, learning.Pace(steps=3, decay_steps=3, peak_rate=1e-3), tmp_path / "checkpoint"
    unbroken, resumed = Network(), Network()
    learning.learn(Objective(unbroken), *run)
    learning.learn(Objective(resumed), *run, learning.Machine(workers=workers))
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict())
    assert unbroken.bn1.num_batches_tracked == 0
    assert unbroken.layer2[0].bn1.num_batches_tracked == 3


def test_each_head_has_one_centre_and_adds_one_to_the_density():
    cells = np.array([[4.25, 9.5], [20.5, 0.75], [40, 3]])
    density, centres, shapes, weights = _targets(cells, np.array([16, 48, 16]), size_weight=1)
    assert density.sum() == pytest.approx(2)
    assert np.argwhere(centres == 1).tolist() == [[0, 20], [9, 4]]
    np.testing.assert_allclose(shapes[:, 9, 4], [np.log(16), -0.25, 0], atol=1e-6)
    np.testing.assert_allclose(shapes[:, 0, 20], [np.log(48), 0, 0.25], atol=1e-6)
    assert weights[0].sum() == pytest.approx(2)


@pytest.fixture
def chessboard(tmp_path):
    """Returns a photo of squares of 6 pixels, which is marked all over with heads of 12."""
    squares = np.indices((768, 1024)) // 6
    Image.fromarray(np.uint8(squares.sum(axis=0) % 2 * 255)).save(path := tmp_path / "board.png")
    marks = [(x, y, 12, 12) for x in range(8, 1024, 32) for y in range(8, 768, 32)]
    return MarkedPhoto(path, np.array(marks, float), "dense")


def crops_of(photo, **changes):
    return [random_crop(photo, np.random.default_rng(s), Changes(**changes)) for s in range(12)]


def test_zooming_out_puts_more_heads_in_a_crop(chessboard):
    usual, far = (sum(c.density.sum() for c in crops_of(chessboard, zoom=z)) for z in (1, 0.6))
    assert far / usual == pytest.approx(0.6**-2, rel=0.15)


def test_a_crop_is_only_as_coarse_as_its_heads_allow(chessboard):
    def contrast(least_head_px):
        coarse = {"low_resolution_share": 1, "most_shrinking": 8, "least_head_px": least_head_px}
        return np.mean([crop.rgb.std() for crop in crops_of(chessboard, **coarse)])

    assert contrast(2) < 0.6 * contrast(8)


def test_without_the_train_extra_the_message_names_it(labels, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(HeadcountError, match=r"headcount\[train\]"):
        headcount.train("heads", labels())


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0.jpg,,5,,,", "both x and y"),
        ("0.jpg,,5,5,,", "needs w and h"),
        ("0.jpg,,5,5,-1,9", "cannot be negative"),
        ("0.jpg,4,,,,", "a count but no marks"),
        ("0.jpg,4,50,50,30,30", "count is 4, but"),
        ("0.jpg,,5000,50,30,30", "do not fit 0.jpg, which is 900 × 300"),
        ("0.jpg,,0.5,0.4,0.1,0.1", "in pixels"),
        ("labels.csv,0,,,,", "not a photo"),
    ],
)
def test_marks_that_cannot_train_name_their_row(labels, row, cause):
    (path := labels()).write_text(f"file,count,x,y,w,h\n{row}\n")
    with pytest.raises(HeadcountError, match=f"row 2: .*{cause}"):
        headcount.train("faces", path)


def test_evaluate_scores_boxes_and_shows_the_worst_photos(labels, tmp_path):
    result = headcount.evaluate(labels(marked=2), method="faces", report=tmp_path / "a.html")
    assert (result.samples, result.mae, result.f1) == (8, 1, pytest.approx(0.8))
    assert (tmp_path / "a.html").read_text().count("data:image/jpeg") == 8
