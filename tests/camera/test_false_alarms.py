"""These test how the recipes find a network's false alarms, and show them to it."""

from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

from headcount.camera.heads import METHOD
from headcount.camera.heads.maps import NetworkRunner
from headcount.camera.marked import MarkedPhoto
from headcount.core.model import arrays_of


@pytest.fixture
def recipe(missing):
    if not find_spec("torch"):
        missing("needs the train extra")
    from recipes import false_alarms

    return false_alarms


@pytest.fixture
def graph():
    return arrays_of(METHOD.default_model())["network"].tobytes()


@pytest.fixture
def poster(trio, tmp_path):
    """Returns a function that gives a wall with a block of small faces, under these marks."""
    wall = np.full((768, 1024, 3), 128, np.uint8)
    wall[400:580, 600:780] = np.tile(trio[::5, ::5], (3, 1, 1))
    Image.fromarray(wall).save(path := tmp_path / "wall.png")
    return lambda *marks: MarkedPhoto(path, np.reshape(marks, (-1, 4)), "voc bodies")


def test_a_part_is_a_false_alarm_only_if_the_probe_sees_nobody(recipe, graph, poster):
    parts = recipe.search(graph, [poster()], lambda _: 0).parts
    assert max(part.people for part in parts) == pytest.approx(9, abs=3)
    assert recipe.search(graph, [poster()], lambda _: 4).parts == []


def test_a_photo_is_mislabelled_only_if_the_probe_is_sure_of_somebody(recipe, graph, poster):
    assert recipe.search(graph, [poster()], lambda _: 4).mislabelled == set()
    assert recipe.search(graph, [poster()], lambda _: 8).mislabelled == {poster().path}


def test_no_part_meets_someone_who_is_marked(recipe, graph, poster):
    assert recipe.search(graph, [poster([690, 490, 180, 180])], lambda _: 0).parts == []
    assert recipe.search(graph, [poster([100, 100, 180, 180])], lambda _: 0).parts


@pytest.mark.parametrize("logit", [0, 8])
def test_a_resumed_run_gets_what_its_search_found(recipe, graph, poster, tmp_path, logit):
    found, stored = recipe.search(graph, [poster()], lambda _: logit), tmp_path / "found.npz"
    recipe.search_once(graph, [poster()], lambda _: logit, stored)
    resumed = recipe.search_once(graph, [poster()], lambda _: pytest.fail("it searched"), stored)
    np.testing.assert_equal(resumed.parts, found.parts)
    assert resumed.mislabelled == found.mislabelled
    assert found.parts or found.mislabelled


def test_each_step_gains_its_own_seeded_crops_of_nobody(recipe, graph, poster):
    from headcount.camera.heads.training.batches import Batches, Mix

    known = Batches([poster([690, 490, 20, 20])], Mix(shares={"voc bodies": 1}, crops_per_step=2))
    batch_at = recipe.added_to([known], recipe.search(graph, [poster()], lambda _: 0).parts, 3)
    rgb, density, *_, weights = batch_at(0)
    assert rgb[:2].equal(known.at(0)[0])
    assert weights[2:].tolist() == [3] * recipe.PARTS_PER_STEP
    assert not density[2:].any()
    assert rgb[2:].equal(batch_at(0)[0][2:])
    assert not rgb[2:].equal(batch_at(1)[0][2:])


def test_tuning_lowers_the_count_in_a_false_alarm(recipe, graph, poster, tmp_path, monkeypatch):
    from headcount.camera.learning import ONE_PROCESS, Pace
    from recipes import heads_tuning

    monkeypatch.setattr(heads_tuning, "PART_WEIGHTS", [2])
    monkeypatch.setattr(heads_tuning, "PACE", Pace(steps=3, decay_steps=1, peak_rate=1e-4))
    Image.new("RGB", (640, 480), "grey").save(plain := tmp_path / "plain.png")
    known = [MarkedPhoto(plain, np.empty((0, 4)), "dense")]
    tuned = heads_tuning.tuned_graph(graph, known, [poster()], lambda _: 0, tmp_path, ONE_PROCESS)
    before, after = (
        NetworkRunner(each).pass_at(poster().read().rgb, 1).density.sum() for each in (graph, tuned)
    )
    assert after < 0.8 * before
