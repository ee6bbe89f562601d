"""These test the coarse and fine passes of `heads`, and the rescoring of its peaks."""

import cv2
import numpy as np
import pytest

import headcount
from headcount import HeadcountError
from headcount.camera.heads import DOUBT_PREFIX, METHOD
from headcount.camera.heads.bodies import Bodies, body_features, with_bodies
from headcount.camera.heads.detector import Look
from headcount.camera.heads.doubt import doubt_of
from headcount.camera.heads.evidence import APPEARANCE
from headcount.camera.heads.heads_alone import HeadsAloneDetector
from headcount.camera.heads.maps import Blend, Map, decode_maps
from headcount.camera.heads.rescoring import (
    PEAK_FEATURES,
    Rescorer,
    peak_features,
    with_large_heads,
)
from headcount.camera.heads.rivals import RIVAL_FEATURES, rival_features
from headcount.camera.heads.training.postprocessing import Example, _matched, _peak_weights
from headcount.core.model import arrays_of, new_model, under

SIDE_PX = 640


def one_pass(cell_px, *heads):
    """Returns the maps of these heads, each an x, y and size in pixels, and a probability."""
    maps = np.zeros((len(Map), SIDE_PX // cell_px, SIDE_PX // cell_px), np.float32)
    maps[Map.LOG_DENSITY] = maps[Map.CENTRE_LOGIT] = -20
    for x, y, size, probability in heads:
        values = 0, np.log(probability / (1 - probability)), np.log(8 * size / cell_px), 0, 0
        maps[:, y // cell_px, x // cell_px] = values
    return decode_maps(maps, np.full(2, cell_px))


@pytest.mark.parametrize(
    ("fine", "coarse_head", "probabilities"),
    [
        ([], (304, 304, 150, 0.8), [0.8]),
        ([(320, 310, 100, 0.2)], (304, 304, 150, 0.8), [0.8]),
        ([(320, 310, 100, 0.9)], (304, 304, 150, 0.8), [0.9]),
        ([(340, 270, 20, 0.6)], (304, 304, 150, 0.8), [0.6, 0.8]),
        ([], (304, 304, 40, 0.8), []),
    ],
    ids=[
        "missed",
        "faint",
        "found twice",
        "a small one behind it",
        "small enough for the fine pass",
    ],
)
def test_the_coarse_pass_adds_each_large_head_once(fine, coarse_head, probabilities):
    merged = with_large_heads(one_pass(8, *fine), one_pass(32, coarse_head))
    np.testing.assert_allclose(merged.probability[merged.peaks], probabilities, atol=1e-6)


@pytest.mark.parametrize("heads", [[], [(0, 0, 30, 0.5), (639, 639, 900, 0.5)]])
def test_there_are_peak_features_at_the_corners_and_for_nobody(heads):
    fine = one_pass(8, *heads)
    rows = peak_features(fine, fine, one_pass(32))
    assert rows.shape == (len(heads), PEAK_FEATURES)
    assert np.isfinite(rows).all()


def test_a_peak_knows_whether_its_rival_is_surer_and_how_near_it_is():
    centre_boxes = np.array([[0, 0, 10, 10], [3, 0, 10, 10], [500, 0, 10, 10.0]])
    nearness = np.exp(-np.array([1, 9 / 49, 1 / 25]))
    expected = [[0, 0, 0, *0.4 * nearness], [*0.9 * nearness, 0, 0, 0], [0] * 6]
    rows = rival_features(centre_boxes, np.array([0.9, 0.4, 0.7]))
    np.testing.assert_allclose(rows, expected, atol=1e-6)


@pytest.mark.parametrize("peaks", [0, 1])
def test_with_no_other_peak_there_is_no_rival(peaks):
    rows = rival_features(np.ones((peaks, 4)), np.ones(peaks))
    np.testing.assert_array_equal(rows, np.zeros((peaks, RIVAL_FEATURES)), strict=True)


def test_a_stored_rescorer_that_knows_no_rivals_gives_them_no_weight(trio):
    arrays, rivals = arrays_of(METHOD.default_model()), slice(-1 - RIVAL_FEATURES, -1)
    zeroed = arrays["judge/hidden"].copy()
    zeroed[rivals] = 0
    padded, stored = (
        METHOD.detect_function(new_model("heads", arrays | {"judge/hidden": hidden}))(trio)
        for hidden in (zeroed, np.delete(zeroed, rivals, axis=0))
    )
    assert stored.people == padded.people > 2


def test_two_doubtful_heads_make_one_only_once_rescored():
    maps = one_pass(8, (100, 100, 30, 0.39), (500, 500, 30, 0.39))
    blend = Blend(threshold=0.4, crowded=1)
    assert round(maps.people(blend)) == 0
    assert round(maps._replace(rescored=True).people(blend)) == 1


@pytest.mark.parametrize(("heads_per_cell", "gain"), [(0.25, 1.0), (1, 1.3)])
def test_a_tighter_crowd_gets_a_higher_gain(heads_per_cell, gain):
    maps = np.full((len(Map), 10, 10), -20, np.float32)
    maps[Map.LOG_DENSITY] = np.log(heads_per_cell)
    people = decode_maps(maps, np.full(2, 8)).people(Blend(density_gain=0.9, packing_gain=0.4))
    assert people == pytest.approx(100 * heads_per_cell * gain, rel=1e-3)


def test_someone_close_to_the_camera_is_counted_beside_those_far_off(portrait):
    far = np.tile(portrait[:300:4, 80:380:4], (8, 6, 1))
    far[150:] = 150
    near = cv2.resize(portrait[:300, 80:380], (600, 600))
    [reading] = headcount.count(np.hstack([far, near]))
    assert reading.count == 13
    assert sum(x > far.shape[1] for x, _ in reading.points) == 1


def detector_that_sees(maps, rescorer):
    """Returns a detector whose every pass gives `maps`, and the list of its passes' scales."""
    detector, scales = (
        HeadsAloneDetector(
            arrays_of(METHOD.default_model())["network"].tobytes(), Blend(), rescorer
        ),
        [],
    )
    detector._runner.pass_at = lambda _, scale: scales.append(scale) or maps
    return detector, scales


def constant_rescorer(logit):
    return Rescorer(np.zeros((PEAK_FEATURES + 1, 1)), np.array([0, logit]))


def crowd(people, head_px):
    maps = one_pass(8, (100, 100, head_px, 0.8))
    density = np.full_like(maps.density, people / maps.density.size)
    return maps._replace(density=density, nearby_density=density)


@pytest.mark.parametrize(
    ("people", "head_px", "rescorer", "passes"),
    [
        (900, 8, constant_rescorer(1), [0.25, 1, 1.35]),
        (900, 16, constant_rescorer(1), [0.25, 1]),
        (300, 8, constant_rescorer(1), [0.25, 1]),
        (900, 8, None, [0.25, 1]),
    ],
)
def test_in_a_stored_model_only_a_distant_crowd_gets_a_second_fine_pass(
    people, head_px, rescorer, passes
):
    detector, scales = detector_that_sees(crowd(people, head_px), rescorer)
    detector.passes(np.zeros((768, 1024, 3), np.uint8))
    assert scales == pytest.approx(passes)


@pytest.mark.parametrize(("logit", "believed"), [(1, True), (-1, False)])
def test_in_a_stored_model_density_counts_only_if_the_rescorer_accepts_one_head(logit, believed):
    detector, _ = detector_that_sees(crowd(200, 20), constant_rescorer(logit))
    seen = detector(np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8))
    assert (seen.people > 100, seen.too_faint > 100) == (believed, not believed)


@pytest.mark.parametrize(
    "name",
    [
        "judge/hidden",
        "judge/weights",
        "doubt/weights",
        "doubt/term_weights",
        "doubt/sure_crowd",
        "distant/scene",
        "distant/sureness",
        "distant/margins",
        "distant/network",
        "bodies",
    ],
)
def test_a_model_with_a_cut_array_is_called_damaged(name, tmp_path):
    arrays = arrays_of(METHOD.default_model())
    new_model("heads", arrays | {name: arrays[name][1:]}).save(tmp_path / "m")
    with pytest.raises(HeadcountError, match="damaged"):
        headcount.load_model(tmp_path / "m")


def test_a_peak_is_taught_as_a_head_only_if_no_surer_one_has_that_head():
    costs = np.array([[0.1], [0.5], [9]])
    assert _matched(costs, np.array([0.4, 0.9, 0.9])).tolist() == [False, True, False]


def test_a_body_claims_its_head_or_stands_in_for_one():
    maps = one_pass(8, (120, 112, 24, 0.8), (120, 240, 24, 0.9))
    bodies = Bodies(np.array([[100, 100, 40, 160], [400, 100, 40, 130.0]]), np.full((2, 2), 0.7))
    merged, owners = with_bodies(maps, bodies)
    np.testing.assert_allclose(merged.centre_boxes[merged.peaks][:, 0], [420, 124, 124])
    assert owners.tolist() == [1, 0, -1]
    assert body_features(merged, bodies, owners)[:, 9].tolist() == [0, 0, 0.7]


@pytest.mark.parametrize(("logit", "share"), [(2, 1), (-4, 0)])
def test_density_counts_only_near_peaks_that_the_rescorer_believes(logit, share):
    maps = one_pass(8, (100, 100, 20, 0.5))
    look = Look(maps, np.zeros((1, PEAK_FEATURES)), *[None] * 4)
    assert look.rescored(constant_rescorer(logit)).density.sum() == pytest.approx(share, abs=0.01)


def reading_of_a_crowd(logit, trust):
    """Returns the count, the range and the flag of 800 by density, whose peaks have this logit."""
    stored = under(DOUBT_PREFIX, arrays_of(METHOD.default_model()))
    stored = {name: np.zeros_like(array) for name, array in stored.items() if name != "sure_crowd"}
    stored["weights"][:, 0] = -3
    if trust is not None:
        stored["sure_crowd"] = np.r_[np.zeros(APPEARANCE), trust]
    maps, nobody = crowd(800, 20), Bodies(np.empty((0, 4)), np.empty((0, 2)))
    every_third = np.zeros_like(maps.peaks)
    every_third[::3, ::3] = True
    maps = maps._replace(peaks=every_third, probability=np.full_like(maps.density, 0.5))
    rows, owners = np.zeros((every_third.sum(), PEAK_FEATURES)), np.full(every_third.sum(), -1)
    look, doubt = Look(maps, rows, owners, nobody, np.ones(256), (100, 1)), doubt_of(stored)
    _, evidence = look.believed(constant_rescorer(logit), doubt, Blend())
    is_unfamiliar = doubt.is_unfamiliar(evidence)
    return evidence.people, doubt.bounds(evidence, is_unfamiliar=is_unfamiliar), is_unfamiliar


@pytest.mark.parametrize(("trust", "people"), [(None, 0), (-2, 0), (0.5, 400), (1, 800), (3, 800)])
def test_a_crowd_s_scene_keeps_rejected_density_but_is_never_sure_of_it(trust, people):
    count, (low, high), is_unfamiliar = reading_of_a_crowd(-4, trust)
    assert count == pytest.approx(people, abs=10)
    assert (low < 1, high > 790, is_unfamiliar) == (True, True, True)


def test_a_crowd_whose_peaks_are_believed_gains_nothing_from_its_scene():
    count, (low, _), is_unfamiliar = reading_of_a_crowd(2, trust=1)
    assert count == pytest.approx(reading_of_a_crowd(2, trust=0)[0])
    assert (low > 700, is_unfamiliar) == (True, False)


def test_a_peak_in_a_crowd_weighs_by_the_people_whom_it_stands_for():
    def weight(heads_per_cell):
        maps = one_pass(8, *[(x, y, 4, 0.5) for x in range(0, 640, 16) for y in range(0, 640, 16)])
        maps = maps._replace(nearby_density=np.full_like(maps.density, heads_per_cell))
        return np.median(_peak_weights(Example(Look(maps, *[None] * 5), None, 0, "decoy")))

    # One cell in four is a peak.
    assert weight(1) / weight(0.25) == pytest.approx(4, rel=0.05)
    assert weight(0.001) > weight(1)
