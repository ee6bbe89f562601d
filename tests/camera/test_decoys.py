"""These test how the recipes make the decoys that the rescorer learns from."""

import numpy as np
import pytest
from PIL import Image

from headcount.camera.heads import METHOD
from headcount.camera.heads.scaling import FINE_PIXELS
from headcount.camera.marked import MarkedPhoto
from headcount.camera.people.training.crops import BoxedPhoto
from headcount.core.model import arrays_of
from recipes import decoys
from recipes.decoys import DECOYS, PATCHES

GREEN, RED = (0, 200, 0), (255, 0, 0)


@pytest.fixture
def made(tmp_path, monkeypatch):
    """This makes decoys of a ground, and pastes on someone who is all red."""
    monkeypatch.setattr(decoys, "CANDIDATES_EACH", 2)
    someone = np.full((100, 100, 3), RED, np.uint8)
    boxed = BoxedPhoto(lambda: someone, np.array([[0, 0, 0.5, 1]]), np.array([False]), "voc", "a")
    graph = arrays_of(METHOD.default_model())["network"].tobytes()

    def of(grounds, numbers):
        photos = []
        for number, rgb in enumerate(grounds):
            Image.fromarray(rgb).save(path := tmp_path / f"{number}.png")
            photos.append(MarkedPhoto(path, np.empty((0, 4)), "scenes"))
        return [*decoys.decoys(photos, [boxed], graph, lambda source: numbers.get(source, 0))]

    return of


def lawn(height=300, width=400):
    return np.full((height, width, 3), GREEN, np.uint8)


def test_only_a_pasted_person_is_marked(made):
    found = made([lawn()], {DECOYS: 3, PATCHES: 6})
    assert [each.scene for each in found] == [DECOYS] * 3 + [PATCHES] * 6
    assert {len(each.marks) for each in found} == {0, 1}
    for each in found:
        rows, columns = np.nonzero((each.read().rgb == RED).all(axis=2))
        if len(each.marks):
            [[x, y, width, height]] = each.marks
            assert (columns.mean() + 0.5, rows.mean() + 0.5, len(rows)) == (x, y, width * height)
        else:
            assert len(rows) == 0


@pytest.mark.parametrize("shape", [(300, 400), (100, 2000)])
def test_a_patch_leaves_most_of_its_photo_as_the_fine_pass_sees_it(made, monkeypatch, shape):
    monkeypatch.setattr(decoys, "PEOPLED_SHARE", 0)
    found = [each.read().rgb for each in made([lawn(*shape)], {PATCHES: 4})]
    assert [rgb.size / 3 for rgb in found] == pytest.approx([FINE_PIXELS] * 4, rel=0.01)
    assert 0.01 < max((rgb != GREEN).any(axis=2).mean() for rgb in found) < 0.15


def test_the_candidates_that_fool_the_network_most_are_kept(made, monkeypatch, trio):
    monkeypatch.setattr(decoys, "CLUTTER_SHARE", 0)
    found = made([lawn(), np.tile(trio[::3, ::3], (6, 2, 1))], {DECOYS: 2})
    assert [each.path.name for each in found] == ["1.png"] * 2
