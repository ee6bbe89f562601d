"""These test the photo default on cameras that it never saw: tiles, fisheyes and poor light."""

import cv2
import numpy as np
import pytest

import headcount
from headcount.camera.heads import DOUBT_PREFIX, views
from headcount.camera.heads.doubt import Doubt, doubt_of
from headcount.camera.heads.evidence import (
    APPEARANCE,
    DOUBT_FEATURES,
    TERMS,
    Evidence,
    picture_quality,
)
from headcount.camera.heads.maps import NetworkRunner
from headcount.camera.heads.training.ranges import Trial, fit_ranges
from headcount.camera.photos import read_rgb
from headcount.core.model import arrays_of, under


def through_a_lens(rgb, radius_px):
    rows, columns = np.indices(rgb.shape[:2])
    inside = np.hypot(columns - rgb.shape[1] / 2, rows - rgb.shape[0] / 2) < radius_px
    return rgb * inside[..., None].astype(np.uint8)


@pytest.mark.parametrize("shape", [(3024, 4032), (1500, 1500), (400, 9000), (9000, 400)])
def test_each_point_belongs_to_one_tile_which_shows_it(shape):
    points = np.random.default_rng(0).uniform(0, shape[::-1], (500, 2))
    tiles = list(views.tiles(np.zeros((*shape, 3), np.uint8)))
    assert (sum(tile.owns(points).astype(int) for tile in tiles) == 1).all()
    for tile in tiles:
        inner = (points[tile.owns(points)] - tile.to_picture[:, 2]) / tile.to_picture.diagonal()
        assert ((inner >= 0) & (inner < tile.rgb.shape[1::-1])).all()


@pytest.mark.parametrize(("shape", "radius_px"), [((800, 800), 395), ((720, 1280), 450)])
def test_a_lens_circle_is_found_though_cut_or_captioned(shape, radius_px):
    rgb = through_a_lens(np.full((*shape, 3), 120, np.uint8), radius_px)
    cv2.putText(rgb, "12:00", (5, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)
    expected = shape[1] / 2, shape[0] / 2, radius_px
    assert views.lens_circle(rgb) == pytest.approx(expected, abs=8)


def test_black_bars_darkness_and_a_spotlight_are_no_lens(trio):
    barred = np.pad(trio, ((90, 90), (90, 90), (0, 0)))
    spotlit = through_a_lens(np.full((600, 600, 3), 120, np.uint8), 100)
    assert [views.lens_circle(rgb) for rgb in (trio, barred, trio // 20, spotlit)] == [None] * 4


def test_under_a_fisheye_people_at_every_angle_count_once(portrait):
    one = np.full((900, 900, 3), 150, np.uint8)
    one[60:210, 375:525] = portrait[:300:2, 80:380:2]
    rgb, angles = np.full_like(one, 150), range(10, 360, 52)
    for angle in angles:
        turn = cv2.getRotationMatrix2D((450, 450), angle, 1)
        turned = cv2.warpAffine(one, turn, (900, 900), borderValue=(150, 150, 150))
        rgb = np.where(turned != 150, turned, rgb)
    [reading] = headcount.count(through_a_lens(rgb, 445))
    assert (reading.count, "unfamiliar" in reading.flags) == (len(angles), True)
    from_centre = np.hypot(*(np.array(reading.points) - 450).T)
    np.testing.assert_allclose(from_centre, 332, atol=25)


def test_only_a_photo_with_hidden_detail_pays_for_tiles(shared, monkeypatch):
    monkeypatch.setattr(views, "tiles", lambda _: pytest.fail("it was tiled"))
    street = cv2.imread(min((shared / "data/photos/street/test").iterdir()))[..., ::-1]
    enlarged = cv2.resize(street, (4032, 3024), interpolation=cv2.INTER_CUBIC)
    assert not views.has_hidden_detail(enlarged)
    [small], [large] = (headcount.count(np.ascontiguousarray(rgb)) for rgb in (street, enlarged))
    assert large.count == pytest.approx(small.count, rel=0.1)


@pytest.mark.parametrize(
    ("name", "people", "most_error_share"),
    [
        ("night", 112, 0.38),
        ("thermal-street", 112, 0.3),
        ("aerial", 106, 0.35),
        ("fisheye", 89, 0.4),
    ],
)
def test_cameras_that_nothing_trained_on(shared, name, people, most_error_share):
    """A guard against getting worse. Night and fisheye are still far from good."""
    result = headcount.evaluate(shared / f"data/photos/{name}/test.csv", method="heads")
    assert result.mae * result.samples / people <= most_error_share
    assert result.coverage >= 0.8


def test_a_dim_scene_is_unfamiliar_though_a_lamp_is_bright(portrait):
    dim = portrait // 4
    dim[-60:, :200] = 255
    [by_day], [at_night] = headcount.count(portrait), headcount.count(dim)
    assert ("unfamiliar" in by_day.flags, "unfamiliar" in at_night.flags) == (False, True)
    assert at_night.low <= 1 <= at_night.high


def test_describe_sees_the_people_in_a_drone_photo(shared):
    [found] = headcount.describe(shared / "data/photos/aerial/lawn-2.jpg")
    assert (found.density != "none", "unfamiliar" in found.flags) == (True, True)


def unfitted_doubt():
    zeros = np.zeros(APPEARANCE), np.zeros((APPEARANCE, APPEARANCE)), -np.ones(APPEARANCE + 1)
    scenes = np.ones(APPEARANCE + 1), np.zeros(APPEARANCE + 1)
    return Doubt(*zeros, *scenes, np.zeros((2, DOUBT_FEATURES, 2)))


def test_ranges_hold_on_a_new_source_and_are_tight_where_peaks_are_clear():
    rng = np.random.default_rng(0)

    def trial(source):
        people, spread = rng.uniform(20, 80), rng.choice([0.03, 0.3])
        sums = people, (people * spread) ** 2, 0, 0, 0, people, 0, people
        evidence = Evidence(*sums, 3, 100, 1, np.ones(256))
        return Trial(evidence, round(people * rng.lognormal(0, spread)), source, is_poor=False)

    trials = [trial(source) for source in "abcd" for _ in range(150)]
    trials += [each._replace(evidence=each.evidence._replace(doubted=999)) for each in trials]
    doubt, _ = fit_ranges(unfitted_doubt(), trials)
    new = [trial("e") for _ in range(600)]
    low, high = np.rint([doubt.bounds(each.evidence, is_unfamiliar=False) for each in new]).T
    truths = np.array([each.truth for each in new])
    is_clear = np.array([each.evidence.variance**0.5 < each.evidence.people / 10 for each in new])
    assert 0.87 < np.mean((low <= truths) & (truths <= high)) < 0.97
    assert (high - low)[is_clear].mean() < (high - low)[~is_clear].mean() / 3


def crowd_trial(people, truth, source, *, in_crowds=0, light=100):
    """Returns a trial whose peaks are equally clear however much of its count the density gave."""
    peaks = people + 1 - in_crowds
    sums = people, peaks / 10 - 0.05, peaks / 10 - 0.02, 0, in_crowds, people, 0, people
    evidence = Evidence(*sums, 3, light, 1, np.ones(256))
    return Trial(evidence, round(truth), source, is_poor=False)


def test_a_crowd_that_no_range_can_reach_does_not_widen_every_other():
    rng = np.random.default_rng(0)
    sizes = {"a": 300, "b": 300, "c": 300, "crowds": 25}
    trials = [
        crowd_trial(50, 50 * rng.lognormal(0, 0.1), source, light=light)
        for light in (100, 10)
        for source, photos in sizes.items()
        for _ in range(photos)
    ]
    lost = [crowd_trial(0, 600, "crowds", light=10)] * 2
    ranges = [
        fit_ranges(unfitted_doubt(), each)[1][len(trials) - 1] for each in (trials, trials + lost)
    ]
    assert np.ptp(ranges[1]) < 2 * np.ptp(ranges[0])


def test_a_source_that_is_undercounted_raises_the_top_of_a_range_and_not_its_bottom():
    rng = np.random.default_rng(0)

    def bounds(bias):
        trials = [
            crowd_trial(50, 50 * rng.lognormal(bias * (source == "a"), 0.1), source, light=light)
            for light in (100, 10)
            for source in "abcdef"
            for _ in range(200)
        ]
        doubt, _ = fit_ranges(unfitted_doubt(), trials)
        return doubt.bounds(trials[0].evidence, is_unfamiliar=False)

    (low, high), (biased_low, biased_high) = bounds(0), bounds(0.3)
    assert biased_high > 1.15 * high
    assert biased_low == pytest.approx(low, rel=0.04)


def test_a_few_crowds_that_were_counted_well_do_not_make_unfamiliar_ones_sure():
    rng = np.random.default_rng(0)
    trials = [
        crowd_trial(200, 200 * rng.lognormal(0, spread), source, in_crowds=dense, light=light)
        for light in (100, 10)
        for source in "abc"
        for dense, spread in [(0, 0.2)] * 100 + [(150, 0.02)] * 10
    ]
    doubt, _ = fit_ranges(unfitted_doubt(), trials)
    by_peaks, by_density = (
        np.ptp(doubt.bounds(crowd_trial(200, 0, "d", in_crowds=dense).evidence, is_unfamiliar=True))
        for dense in (0, 200)
    )
    assert by_density > 0.95 * by_peaks


@pytest.mark.parametrize(
    "doubt", [{"unresolved": 20}, {"bodies": 0}, {"faint": 20}, {"variance": 200}]
)
def test_each_sign_of_doubt_widens_a_crowd_s_range_at_both_ends(doubt):
    shipped = doubt_of(under(DOUBT_PREFIX, arrays_of(headcount.load_model("heads"))))
    clear = Evidence(300, 4, 2, 0, 280, 300, 100, 300, 3, 100, 1, np.ones(256), unresolved=3)
    (low, high), (lower, higher) = (
        shipped.bounds(each, is_unfamiliar=False) for each in (clear, clear._replace(**doubt))
    )
    assert (lower < low - 3, higher > high + 3) == (True, True)


def test_undercounted_crowds_widen_both_ends_of_a_crowd_s_range_and_no_other():
    rng = np.random.default_rng(0)

    def trials(source, errors, in_crowds=0):
        made = (
            crowd_trial(300, 300 * np.exp(error), source, in_crowds=in_crowds, light=light)
            for light in (100, 10)
            for error in errors
        )
        return [each._replace(is_part=bool(in_crowds)) for each in made]

    def margins(worst):
        sparse = [each for source in "abcd" for each in trials(source, rng.normal(0, 0.05, 100))]
        crowds = trials("e", np.linspace(0, 0.3, 50), 300)
        crowds += trials("f", [*np.linspace(0, 0.3, 46), 0.45, 0.45, worst, worst], 300)
        doubt, _ = fit_ranges(unfitted_doubt(), sparse + crowds)
        return [each.evidence.terms() @ doubt.term_weights for each in (sparse[0], crowds[0])]

    # No gain reaches the two worst, so the next two must be covered.
    (sparse, crowd), (sparse_beside_worse, worse_crowd) = margins(0.3), margins(1.5)
    assert worse_crowd[1] > 0.44 > crowd[1]
    assert worse_crowd[0] == pytest.approx(worse_crowd[1], rel=0.1)
    assert sparse_beside_worse == pytest.approx(sparse, rel=0.2)


def test_parts_of_photos_do_not_hide_the_misses_of_whole_ones():
    rng = np.random.default_rng(0)

    def trials(source, number, spread):
        truths = 50 * rng.lognormal(0, spread, (2, number))
        return [crowd_trial(50, t, source, light=100 / 10**i) for i in (0, 1) for t in truths[i]]

    wholes = trials("a", 40, 0.25)
    parts = [each._replace(is_part=True) for each in trials("a", 600, 0.05)]
    others = [each for source in "bcdefgh" for each in trials(source, 200, 0.15)]
    low, high = fit_ranges(unfitted_doubt(), [*wholes, *parts, *others])[1][:40].T
    truths = np.array([each.truth for each in wholes[:40]])
    assert np.mean((low <= truths) & (truths <= high)) >= 0.9


@pytest.mark.parametrize(("missed", "are_covered"), [(1, False), (2, True)])
def test_an_end_may_miss_one_photo_of_a_source_s_twenty_but_not_two(missed, are_covered):
    rng = np.random.default_rng(0)
    hard = [crowd_trial(50, 70 if i < missed else 50, "a") for i in range(20)]
    others = [
        crowd_trial(50, 50 * rng.lognormal(0, 0.1), source, light=light)
        for light in (100, 10)
        for source in "bcdefgh"
        for _ in range(200)
    ]
    [(_, high), *_] = fit_ranges(unfitted_doubt(), hard + others)[1]
    assert (high >= 70) == are_covered


def test_an_unfamiliar_picture_s_range_is_never_the_narrower():
    doubt = unfitted_doubt()._replace(term_weights=np.ones((TERMS, 2)))
    doubt.weights[:, 0] = -9
    evidence = crowd_trial(50, 0, "a").evidence
    familiar, other = (doubt.bounds(evidence, is_unfamiliar=each) for each in (False, True))
    assert familiar == other != pytest.approx((50, 50), abs=5)


@pytest.mark.parametrize(("doubted", "high"), [(8, 11), (400, 402)])
def test_a_range_reaches_a_crowd_that_the_rescorer_rejected(doubted, high):
    evidence = Evidence(2, 1, 0, doubted, 0, 2, 0, 2 + doubted, 3, 100, 1, np.ones(256))
    assert round(unfitted_doubt().bounds(evidence, is_unfamiliar=True)[1]) == high


@pytest.mark.parametrize(("doubted", "low"), [(20, 32), (200, 2)])
def test_a_range_reaches_down_to_no_crowd_if_most_of_it_was_rejected(doubted, low):
    evidence = Evidence(32, 1, 0, doubted, 30, 32, 1, 32 + doubted, 3, 100, 1, np.ones(256))
    assert evidence.widened(32, 32)[0] == low


@pytest.mark.parametrize(
    ("in_crowds", "bodies", "scene", "is_pattern"),
    [(300, 0, -1, True), (300, 1, -1, False), (300, 0, 1, False), (5, 0, -1, False)],
)
def test_density_is_doubted_only_if_neither_a_body_nor_the_scene_bears_it_out(
    in_crowds, bodies, scene, is_pattern
):
    doubt = unfitted_doubt()._replace(crowd_scene=np.r_[np.zeros(APPEARANCE), scene])
    sums = in_crowds, 0, 0, 0, in_crowds, in_crowds, bodies, in_crowds
    assert doubt.may_be_a_pattern(Evidence(*sums, 1, 100, 1, np.ones(256))) == is_pattern


def test_a_doubted_crowd_is_flagged_and_stays_within_the_range(shared, monkeypatch):
    photo = min((shared / "data/photos/dense/test").iterdir())
    [believed] = headcount.count(photo)
    monkeypatch.setattr(Doubt, "may_be_a_pattern", lambda *_: True)
    [doubted] = headcount.count(photo)
    assert doubted.count < believed.count / 3
    assert (doubted.high > 0.8 * believed.count, "unfamiliar" in doubted.flags) == (True, True)


@pytest.mark.parametrize(("name", "least", "most"), [("dense", 0, 0), ("empty", 0.6, 1)])
def test_the_shipped_model_tells_a_crowd_s_scene_from_another(shared, name, least, most):
    arrays = arrays_of(headcount.load_model("heads"))
    doubt = doubt_of(under(DOUBT_PREFIX, arrays))
    runner = NetworkRunner(arrays["network"].tobytes())

    def is_doubted(rgb):
        sums = 300, 0, 0, 0, 300, 300, 0, 300
        summary = runner.coarse_pass(rgb)[1]
        return doubt.may_be_a_pattern(Evidence(*sums, 1, *picture_quality(rgb), summary))

    photos = (shared / f"data/photos/{name}/test").iterdir()
    assert least <= np.mean([is_doubted(read_rgb(path)) for path in photos]) <= most
