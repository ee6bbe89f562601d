"""A view whose people are too small to show a head must say so, and its range must reach them."""

from dataclasses import replace

import numpy as np
import pytest

import headcount
from headcount.camera.frame import at_most
from headcount.camera.heads import DISTANT_PREFIX, METHOD, distant
from headcount.camera.heads.changes import FixedCamera
from headcount.camera.heads.distant import Distance
from headcount.camera.heads.evidence import APPEARANCE, Evidence
from headcount.camera.heads.maps import Map, decode_maps
from headcount.camera.heads.training.distance import Sighting, fit_distance, fit_scene
from headcount.camera.photos import read_rgb
from headcount.core.model import arrays_of, new_model

# This is ribbed sand, since a plain picture is taken for a covered lens.
BEACH = (np.indices((640, 640, 3))[0] % 40 + (200, 180, 140)).astype(np.uint8)


def maps_of(people, probability=0.9):
    """Returns the third network's maps of people who are 20 pixels across, far apart in rows."""
    maps = np.zeros((len(Map), 80, 80), np.float32)
    maps[Map.LOG_DENSITY] = maps[Map.CENTRE_LOGIT] = -20
    rows, columns = 4 + 4 * np.array(divmod(np.arange(people), 18))
    maps[Map.CENTRE_LOGIT, rows, columns] = np.log(probability / (1 - probability))
    maps[Map.LOG_SIZE] = np.log(20)
    return decode_maps(maps, np.full(2, 8))


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Counts a picture that looks distant, in which the third network finds 47 people."""
    monkeypatch.setattr(distant, "distant_pass", lambda *_: maps_of(47))

    def reading(rgb, sureness):
        scene, margins = np.r_[np.zeros(APPEARANCE), 1], np.log([2, 2])
        fitted = Distance(scene, np.array([0, 0, sureness]), np.array(0.4), margins)
        changed = {DISTANT_PREFIX + name: array for name, array in fitted._asdict().items()}
        new_model("heads", arrays_of(METHOD.default_model()) | changed).save(tmp_path / "m")
        return next(headcount.count(rgb, model=tmp_path / "m"))

    return reading


def test_a_view_that_may_be_distant_keeps_its_count_and_its_range_reaches_the_rest(read):
    reading = read(BEACH, sureness=0.5)
    assert (reading.count, reading.low, reading.high) == (0, 0, 81)
    assert "unfamiliar" in reading.flags


def test_a_view_that_is_surely_distant_is_counted_with_a_point_on_each_head(read):
    reading = read(BEACH, sureness=1.5)
    assert (reading.count, reading.low, reading.high) == (47, 22, 97)
    assert set(reading.flags) == {"poor_view", "unfamiliar"}
    assert (len(reading.points), tuple(reading.points[0])) == (47, (36, 24))


def test_specks_alone_only_raise_the_top_of_the_range(read):
    reading = read(BEACH, sureness=-0.5)
    assert (reading.count, reading.low, reading.high) == (0, 0, 48)


@pytest.mark.parametrize(("threshold", "clear"), [(0.2, 9), (0.275, 9), (0.4, 0)])
def test_a_peak_is_clear_by_the_threshold_of_its_own_network(threshold, clear):
    distance = Distance(np.zeros(APPEARANCE + 1), np.zeros(3), np.array(threshold), np.zeros(2))
    nobody = Evidence(*[0] * 9, 100, 1, np.ones(256))
    _, found_anew, _ = distance.signs(nobody, maps_of(9, probability=0.45))
    assert np.expm1(found_anew) == pytest.approx(clear)


def test_a_view_of_large_heads_never_pays_for_the_third_network(read, portrait, monkeypatch):
    monkeypatch.setattr(distant, "distant_pass", lambda *_: pytest.fail("it ran"))
    reading = read(portrait, sureness=1.5)
    assert (reading.count, reading.flags) == (1, ())


def test_on_video_the_third_network_runs_again_only_where_the_picture_changed():
    pixels = []

    class Runner:
        def maps(self, rgb):
            pixels.append(rgb.size / 3)
            return np.zeros((len(Map), -(-len(rgb) // 8), -(-rgb.shape[1] // 8)), np.float32) - 20

    runner, camera, later = Runner(), FixedCamera(run=None), BEACH.copy()
    later[300:312, 300:305] = 0
    for rgb in (BEACH, later):
        distant.distant_pass(runner, rgb, camera)
    whole, changed = pixels
    assert changed < 0.02 * whole


def test_a_model_that_was_stored_without_it_counts_a_near_view_the_same(portrait, tmp_path):
    shipped = arrays_of(METHOD.default_model())
    arrays = {name: array for name, array in shipped.items() if DISTANT_PREFIX not in name}
    new_model("heads", arrays).save(tmp_path / "m")
    [now], [stored] = headcount.count(portrait), headcount.count(portrait, model=tmp_path / "m")
    assert (stored.low, stored.high, stored.flags) == (now.low, now.high, now.flags)


@pytest.mark.parametrize(("name", "value"), [("threshold", 0.0), ("margins", [1.0, -1.0])])
def test_a_setting_that_makes_no_sense_is_called_damaged(tmp_path, name, value):
    arrays = arrays_of(METHOD.default_model()) | {DISTANT_PREFIX + name: np.array(value)}
    new_model("heads", arrays).save(tmp_path / "m")
    with pytest.raises(headcount.HeadcountError, match="damaged"):
        headcount.load_model(tmp_path / "m")


def test_the_fit_flags_new_distant_views_and_hardly_any_others():
    rng = np.random.default_rng(0)

    def sightings(number, *, far_off):
        for _ in range(number):
            summary = rng.uniform(1, 2, 256) + 0.3 * far_off * (np.arange(256) < 20)
            truth = int(rng.integers(20, 200)) * far_off
            found = round(truth * rng.uniform(0.5, 1.2)) + rng.poisson(3)
            yield Sighting(Evidence(*[0] * 9, 100, 1, summary), maps_of(found), truth)

    def worth_a_look(distance, seen):
        return [each for each in seen if distance.is_worth_a_look(each.evidence)]

    far, near, held_out = ([*sightings(600, far_off=each)] for each in (True, False, False))
    scene = fit_scene(
        *(np.array([s.evidence.appearance for s in v]) for v in (far, near, held_out))
    )
    far = worth_a_look(scene, sightings(100, far_off=True))
    distance = fit_distance(scene, far, worth_a_look(scene, held_out), len(held_out))

    def flagged_share(far_off):
        seen = sightings(400, far_off=far_off)
        signs = [distance.signs(s.evidence, s.maps) for s in worth_a_look(scene, seen)]
        return np.sum(signs @ distance.sureness > 0) / 400

    assert flagged_share(far_off=False) < 0.02
    assert flagged_share(far_off=True) > 0.95
    # The network above finds as few as half of the people, and seldom many more than there are.
    assert np.exp(distance.margins) == pytest.approx([1.25, 1.85], abs=0.15)


def test_a_small_copy_of_a_drone_photo_is_flagged_and_its_range_holds_its_81_people(shared):
    [reading] = headcount.count(at_most(read_rgb(shared / "data/photos/aerial/lawn-1.jpg"), 1e6))
    assert (reading.low <= 81 <= reading.high, "unfamiliar" in reading.flags) == (True, True)


@pytest.mark.parametrize("name", ["classroom", "meeting", "street"])
def test_no_photo_of_these_sets_is_taken_for_a_distant_view(shared, name, monkeypatch):
    mend, are_distant = distant.DistantCounter.__call__, []

    def noting(counter, rgb, evidence, found, _camera):
        # A flag that the photo has for another reason must not hide this one.
        unflagged = replace(found, unfamiliar=False)
        are_distant.append(mend(counter, rgb, evidence, unflagged).unfamiliar)
        return found

    monkeypatch.setattr(distant.DistantCounter, "__call__", noting)
    readings = list(headcount.count(shared / f"data/photos/{name}/test"))
    assert are_distant == [False] * len(readings)
