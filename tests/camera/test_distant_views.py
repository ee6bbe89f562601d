"""A view whose people are too small to find must say so, and its range must reach them."""

import numpy as np
import pytest

import headcount
from headcount.camera.heads import DOUBT_PREFIX, METHOD
from headcount.camera.heads.doubt import doubt_of
from headcount.camera.heads.evidence import APPEARANCE, Evidence, picture_quality
from headcount.camera.heads.maps import NetworkRunner
from headcount.camera.heads.training.familiarity import DistantView, fit_distance
from headcount.camera.heads.training.ranges import Trial
from headcount.camera.photos import read_rgb
from headcount.core.model import arrays_of, new_model, under

DISTANT_VIEW, HIDDEN_PEOPLE = f"{DOUBT_PREFIX}distant_view", f"{DOUBT_PREFIX}hidden_people"


def reading_with(arrays, rgb, tmp_path):
    new_model("heads", arrays).save(tmp_path / "m")
    [reading] = headcount.count(rgb, model=tmp_path / "m")
    return reading


@pytest.mark.parametrize(("sureness", "high"), [(0.5, 21), (1, 401), (3, 401)])
def test_a_distant_view_is_flagged_and_the_top_of_its_range_rises(
    portrait, tmp_path, sureness, high
):
    always = {DISTANT_VIEW: np.r_[np.zeros(APPEARANCE), sureness], HIDDEN_PEOPLE: np.array(400.0)}
    [near] = headcount.count(portrait)
    distant = reading_with(arrays_of(METHOD.default_model()) | always, portrait, tmp_path)
    assert (distant.count, distant.high) == (near.count, high)
    assert ("unfamiliar" in near.flags, "unfamiliar" in distant.flags) == (False, True)


def test_a_model_that_was_stored_without_it_takes_no_view_for_distant(portrait, tmp_path):
    arrays = dict(arrays_of(METHOD.default_model()))
    del arrays[DISTANT_VIEW], arrays[HIDDEN_PEOPLE]
    [shipped], stored = headcount.count(portrait), reading_with(arrays, portrait, tmp_path)
    assert (stored.low, stored.high, stored.flags) == (shipped.low, shipped.high, shipped.flags)


def test_the_fit_knows_new_distant_views_and_how_many_they_may_hide():
    rng = np.random.default_rng(0)

    def evidence(distance):
        summary = rng.uniform(1, 2, 256) + distance * (np.arange(256) < 20)
        return Evidence(0, 0, 0, 0, 0, 0, 0, 0, 0, 100, 1, summary)

    trials = [Trial(evidence(0), 0, source, is_poor=False) for source in "abcd" * 150]
    views = [DistantView(evidence(1).appearance, n, f"video {n % 5}") for n in range(101)]
    shipped = doubt_of(under(DOUBT_PREFIX, arrays_of(METHOD.default_model())))
    doubt = fit_distance(shipped, trials, np.ones(len(trials), bool), views)
    near, far = (np.mean([doubt.out_of_sight(evidence(d)) > 0 for _ in range(500)]) for d in (0, 1))
    assert (near < 0.02, far > 0.95) == (True, True)
    assert doubt.hidden_people == pytest.approx(90)


def test_a_negative_number_of_hidden_people_is_called_damaged(tmp_path):
    arrays = arrays_of(METHOD.default_model()) | {HIDDEN_PEOPLE: np.array(-1.0)}
    new_model("heads", arrays).save(tmp_path / "m")
    with pytest.raises(headcount.HeadcountError, match="damaged"):
        headcount.load_model(tmp_path / "m")


@pytest.mark.parametrize("name", ["classroom", "meeting", "street"])
def test_no_photo_of_these_sets_is_taken_for_a_distant_view(shared, name):
    arrays = arrays_of(METHOD.default_model())
    doubt = doubt_of(under(DOUBT_PREFIX, arrays))
    runner = NetworkRunner(arrays["network"].tobytes())

    def is_distant(rgb):
        summary = runner.coarse_pass(rgb)[1]
        return doubt.out_of_sight(Evidence(*[0] * 9, *picture_quality(rgb), summary)) > 0

    photos = sorted((shared / f"data/photos/{name}/test").iterdir())
    assert [path.name for path in photos if is_distant(read_rgb(path))] == []
