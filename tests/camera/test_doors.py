"""The tracker and the lines, on boxes whose true paths are known."""

import csv

import cv2
import numpy as np
import pytest

import headcount
from headcount import Detections, HeadcountError, LineCounter, Track, Tracker
from headcount.camera.lines import WatchedLine
from headcount.camera.tracking import kalman
from headcount.camera.tracking.cues import flow_of
from tests.camera.scenes import BLUE, RED, pictures
from tests.videos import write_video

NOBODY = Detections([], [])


def totals(boxes, line=(0, 200, 400, 200), *, ids=None, **options):
    """Of one person's boxes at 10 a second, and a second with nobody after them."""
    counter = LineCounter(line, **options)
    for step, box in enumerate([*boxes, *[None] * 10]):
        counter.update([Track(ids[step] if ids else 1, box, 1)] if box else [], step / 10)
    return counter.entered, counter.exited


def standing_at(foot, height=100):
    return 180, foot - height, 40, height


@pytest.mark.parametrize("rate_hz", [3, 10, 60])
def test_walkers_keep_their_identities_at_any_frame_rate(rate_hz):
    rng, tracker, ids = np.random.default_rng(0), Tracker(), set()
    for time_s in np.arange(0, 6, 1 / rate_hz):
        boxes = np.array([[80 * time_s, 100, 40, 100], [480 - 80 * time_s, 112, 40, 100]])
        found = Detections(boxes + rng.normal(0, 1.5, (2, 4)), [0.9, 0.8])
        tracks = tracker.update(found, time_s)
        ids |= {track.id for track in tracks}
    assert (ids, [track.box[0] > 240 for track in tracks]) == ({1, 2}, [True, False])


def test_a_weak_detection_carries_a_track_on_and_starts_none():
    tracker = Tracker()
    for step in range(50):
        boxes = [[5 * step, 100, 40, 100], [400, 300, 40, 100]]
        tracks = tracker.update(Detections(boxes, [0.9 if step < 5 else 0.2, 0.2]), step / 10)
    assert [(track.id, round(track.box[0])) for track in tracks] == [(1, 245)]


@pytest.mark.parametrize(
    ("left", "options", "shown_s"),
    [(110, {}, 0.5), (110, {"out_of_sight_s": 1.5}, 1.5), (75, {"out_of_sight_s": 1.5}, 0.5)],
)
def test_only_someone_who_is_wholly_hidden_is_reported_for_longer(left, options, shown_s):
    tracker, in_front, behind = Tracker(**options), [100, 50, 100, 250], [left, 60, 50, 120]
    for step in range(-16, 1):
        tracker.update(Detections([in_front, behind], [0.9, 0.9]), step / 8)
    counts = [len(tracker.update(Detections([in_front], [0.9]), step / 8)) for step in range(1, 24)]
    assert counts.count(2) == 8 * shown_s


@pytest.mark.parametrize("seconds", [-1, 4, np.nan])
def test_a_time_out_of_sight_that_cannot_be_kept_is_refused(seconds):
    with pytest.raises(HeadcountError, match="from 0 to 3 s"):
        Tracker(out_of_sight_s=seconds)


def test_optical_flow_follows_someone_who_turns_while_undetected():
    def x_at(time_s):
        return 200 - 50 * abs(time_s - 2)

    tracker = Tracker()
    for step, rgb in enumerate(pictures(2.9, (x_at, 150, RED))):
        found = Detections([[x_at(step / 10) - 10, 90, 20, 60]], [0.9]) if step < 20 else NOBODY
        tracks = tracker.update(found, step / 10, rgb)
    assert [track.box[0] + 10 for track in tracks] == [pytest.approx(x_at(2.8), abs=8)]


@pytest.mark.parametrize("left", [-15, 150, 285])
def test_flow_is_found_anywhere_in_the_picture_and_nowhere_beyond_it(left):
    scene = cv2.blur(np.random.default_rng(0).integers(0, 256, (240, 330), np.uint8), (3, 3))
    before, now = scene[:, 5:325], scene[:, 2:322]
    [shift], [is_sure] = flow_of(np.array([[left, 90, 50, 80.0]]), before, now)
    assert (is_sure, shift.tolist()) == (True, pytest.approx([3, 0], abs=0.2))
    for beyond in ([3 * left - 900, 400, 50, 80.0], [left, 0, 1e20, 1e20]):
        assert not flow_of(np.array([beyond]), before, now)[1]


def crossings_of(found_at, x_at, height_at=lambda step: 60):
    """Of a walker over a line at x = 160, whom the detector finds only at the steps `found_at`."""
    tracker, line = Tracker(), LineCounter((160, 0, 160, 240))
    for step, rgb in enumerate(pictures(6, (x_at, 150, RED))):
        found = Detections([[x_at(step / 10) - 10, 90, 20, height_at(step)]], [0.9])
        line.update(
            tracker.update(found if step in found_at else NOBODY, step / 10, rgb), step / 10
        )
    return line.entered, line.exited


def test_someone_who_is_first_detected_past_the_line_is_followed_back_over_it():
    assert crossings_of(range(38, 60), lambda t: 40 + 40 * t) == (1, 0)
    assert crossings_of(range(38, 60), lambda t: 180 + 10 * t) == (0, 0)


def test_someone_who_is_lost_past_the_line_and_found_again_counts_once():
    assert crossings_of([*range(20), *range(45, 60)], lambda t: 110 + 35 * t) == (1, 0)


def test_a_brief_box_far_past_the_line_is_not_believed_to_have_crossed():
    def entered(steps):
        line = LineCounter((160, 0, 160, 240))
        for step in range(20):
            track = Track(1, (220, 90, 25, 70), 1, first_box=(60, 90, 25, 70))
            line.update([track] if step < steps else [], step / 10)
        return line.entered

    assert (entered(3), entered(10)) == (0, 1)


def test_someone_whose_legs_are_hidden_past_the_line_counts_once():
    assert crossings_of(range(60), lambda t: 100 + 40 * t, lambda n: 60 if n < 25 else 20) == (1, 0)


def test_someone_who_waits_at_the_line_and_crosses_it_unseen_counts():
    tracker, line = Tracker(), LineCounter((160, 0, 160, 240))
    for step in range(50):
        found = Detections([[130 + 4.5 * max(step - 20, 0), 90, 20, 60]], [0.9])
        line.update(tracker.update(NOBODY if 21 < step < 29 else found, step / 10), step / 10)
    assert (line.entered, line.exited) == (1, 0)


def test_someone_who_stands_mostly_outside_the_picture_keeps_their_identity():
    tracker, found = Tracker(), Detections([[90, 215, 20, 60]], [0.9])
    seen = [
        [track.id for track in tracker.update(NOBODY if step % 5 == 4 else found, step / 10, rgb)]
        for step, rgb in enumerate(pictures(3))
    ]
    assert seen == [[1]] * 30


def test_a_box_that_never_moved_lends_nobody_its_identity():
    tracker, line = Tracker(), LineCounter((160, 0, 160, 240))
    for step in range(50):
        box = [120, 90, 30, 80] if step < 3 else [170 + step, 90, 30, 80]
        found = NOBODY if 3 <= step < 20 else Detections([box], [0.9])
        line.update(tracker.update(found, step / 10), step / 10)
    assert (line.entered, line.exited) == (0, 0)


def test_a_shift_by_flow_moves_a_state_and_makes_it_surer():
    before = kalman.first_state(np.array([0, 0, 60, 60.0]), 1)[None]
    predicted = kalman.predicted(before, 0.1, 1)
    [moved], [distance] = kalman.shifted(before, predicted, np.array([[8.0, 0]]), 0.1)
    assert moved[:2, :2] == pytest.approx(np.array([[38, 80], [30, 0]]), rel=0.03)
    assert (moved[0, 2] < 0.3 * predicted[0, 0, 2], distance < 1) == (True, True)


def test_someone_who_stops_and_is_no_longer_detected_stays_until_they_go():
    tracker, [empty] = Tracker(), pictures(0.1)
    for step, rgb in enumerate(pictures(3, (lambda t: min(40 + 50 * t, 140), 150, RED))):
        box = [min(30 + 5 * step, 130), 90, 20, 60]
        tracker.update(Detections([box], [0.9]), step / 10, rgb)
    stays = [len(tracker.update(NOBODY, time_s, rgb)) for time_s in range(4, 4000)]
    assert (set(stays), tracker.update(NOBODY, 4001, empty)) == ({1}, ())


def test_time_cannot_step_back():
    (tracker := Tracker()).update(NOBODY, 5)
    with pytest.raises(HeadcountError, match="Times must rise"):
        tracker.update(NOBODY, 4)


def test_feet_that_leave_the_picture_just_after_the_line_count():
    boxes = [(180, foot - 200, 80, min(200, 410 - foot)) for foot in range(150, 400, 10)]
    assert totals(boxes, (400, 200, 0, 200), size=(400, 210)) == (1, 0)


def test_a_track_that_breaks_at_the_line_counts_once():
    boxes = [standing_at(foot) if not 190 < foot < 220 else None for foot in range(100, 300, 8)]
    assert totals(boxes, ids=[1] * 13 + [2] * 12) == (0, 1)


def test_a_far_smaller_box_does_not_carry_on_a_track_that_ended():
    def totals_with(heir):
        boxes = [(100, 20, 100, 200)] * 10 + [None] * 2 + [heir] * 10
        return totals(boxes, ids=[1] * 11 + [2] * 11)

    assert (totals_with((100, -20, 100, 180)), totals_with((130, 120, 40, 40))) == ((1, 0), (0, 0))


def test_one_wild_box_counts_nothing():
    assert totals([standing_at(150)] * 9 + [standing_at(260, 210)] + [standing_at(150)] * 9) == (
        0,
        0,
    )


def test_feet_that_someone_in_front_hides_have_not_gone_back():
    counter, in_front = LineCounter((400, 200, 0, 200)), Track(2, (150, 170, 100, 200), 1)
    for step in range(30):
        tracks = [Track(1, standing_at(min(150 + 10 * step, 240)), 1)]
        tracks = [Track(1, (180, 140, 40, 40), 1), in_front] if step > 18 else tracks
        counter.update(tracks, step / 10)
    assert (counter.entered, counter.exited) == (1, 0)


def test_movement_that_no_track_explains_widens_the_totals():
    def last(*people):
        options = {"detector": lambda rgb: NOBODY, "lines": [(160, 0, 160, 240)], "alarms": False}
        return [*headcount.watch(pictures(6, *people), rate_hz=10, **options)][-1]

    [(low, high)] = last((lambda t: 60 + 35 * t, 150, RED)).entered_range
    assert (last().entered_range, low, high >= 1) == (((0, 0),), 0, True)


@pytest.fixture(scope="module")
def door(tmp_path_factory):
    folder = tmp_path_factory.mktemp("door")
    people = (lambda t: 20 + 35 * t, 150, RED), (lambda t: 300 - 28 * t, 220, BLUE)
    write_video(folder / "a.mp4", pictures(8, *people))
    return folder


def test_each_crossing_is_listed_with_its_time(run, door, tmp_path):
    options = "--detector", "motion", "--line", "0,0,0,9", "--line", "160,0,160,240"
    assert run("watch", door / "a.mp4", *options, "--crossings", tmp_path / "a.csv").status == 0
    with (tmp_path / "a.csv").open() as table:
        rows = [(float(r["time_s"]), r["line"], r["direction"]) for r in csv.DictReader(table)]
    assert rows == [(pytest.approx(4, abs=0.2), "2", "in"), (pytest.approx(5, abs=0.2), "2", "out")]


@pytest.mark.parametrize("line", ["160 0 160 240", '"160,0,160,240"', '"(160,0; 0; 160,0; 240)"'])
def test_a_door_is_scored_against_its_totals(door, tmp_path, line):
    rows = f"file,line,start_s,entered,exited\na.mp4,{line},0,1,1\na.mp4,{line},0,4,0\n"
    (door / "labels.csv").write_text(rows)
    found = headcount.evaluate(door / "labels.csv", detector="motion", report=tmp_path / "a.html")
    assert (found.crossings, found.wrong, found.exact, found.coverage) == (6, 4, 0.5, 0.5)
    assert "a.mp4" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize(
    ("cells", "cause"), [("1 2 3,1,1", "four numbers"), ("1 2 3 4,1,", "exited is ''")]
)
def test_a_bad_door_names_its_row(door, cells, cause):
    (door / "bad.csv").write_text(f"file,line,entered,exited\na.mp4,{cells}\n")
    with pytest.raises(HeadcountError, match=f"row 2: .*{cause}"):
        headcount.evaluate(door / "bad.csv")


def scripted(boxes, *, covered=(), rate_hz=10, **options):
    """The moments of a plain scene in which a function finds one of these boxes in each frame."""
    rgbs = [rgb * (step not in covered) for step, rgb in enumerate(pictures(len(boxes) / 10))]
    rest = iter(Detections([box], [0.9]) if box else NOBODY for box in boxes)
    options |= {"rate_hz": rate_hz, "detector": lambda rgb: next(rest), "alarms": False}
    return [*headcount.watch(rgbs, **options)]


def test_feet_below_the_pictures_edge_are_in_a_zone_and_on_a_line_that_reach_it():
    boxes = [(60 + 8 * step, 143, 40, 100) for step in range(25)]
    last = scripted(boxes, lines=[(160, 0, 160, 240)], zones=[[0, 0, 320, 0, 320, 240, 0, 240]])[-1]
    assert (last.entered, last.zones) == ((1,), (1,))


def test_a_crossing_at_the_very_end_or_while_blind_is_in_the_range():
    line = [(160, 0, 160, 240)]
    last = scripted([(60 + 8 * step, 100, 40, 100) for step in range(13)], lines=line)[-1]
    assert (last.entered_range, last.exited_range) == (((0, 1),), ((0, 0),))
    [(low, high)] = scripted([None] * 60, covered=range(5, 55), lines=line)[-1].entered_range
    assert (low, high >= 2) == (0, True)


def test_frames_that_are_seconds_apart_are_still_counted():
    assert [moment.count for moment in scripted([(60, 90, 40, 100)] * 5, rate_hz=0.3)] == [1] * 5


def test_a_dark_view_is_flagged_and_widens_a_tracked_count(trio):
    first = next(headcount.watch([trio // 8], rate_hz=1, detector="heads", alarms=False))
    # In a clear view it would be 2 to 5: one either way, and one whom the detector may have missed.
    assert (first.count, first.low, first.high, first.flags) == (3, 1, 11, ("poor_view",))


def test_a_video_that_a_line_does_not_fit_fails_alone_and_is_named(run, door, tmp_path):
    write_video(tmp_path / "small.mp4", (rgb[:100, :100] for rgb in pictures(1)))
    options = "--detector", "motion", "--line", "160,0,160,240", "--no-alarms"
    done = run("watch", tmp_path / "small.mp4", door / "a.mp4", *options)
    assert (done.status, "small.mp4: The line" in done.err, "1 entered" in done.out) == (
        1,
        True,
        True,
    )


def test_counts_are_scored_whatever_another_tool_wrote_under_entered(trio):
    rows = [{"file": trio, "count": 3, "entered": "yesterday"}]
    assert headcount.evaluate(rows, method="heads").mae == 0


def test_people_who_hide_one_another_on_a_line_widen_its_range():
    def high(*lefts):
        line = WatchedLine((0, 50, 100, 50), 1, (100, 100))
        tracks = [Track(number, (left, 10, 40, 80), 1.0) for number, left in enumerate(lefts)]
        for step in range(11):
            line.update(tracks, step / 5, np.full((100, 100), 100 * (step % 2), np.uint8))
        return line.totals.entered_range[1]

    assert (high(5, 55), high(5, 20, 55)) == (0, 4)


@pytest.mark.parametrize(("gap_s", "high"), [(0.2, 0), (1, 0), (31, 4)])
def test_frames_that_never_came_widen_a_lines_range(gap_s, high):
    line = WatchedLine((0, 50, 100, 50), 1, (100, 100))
    for time_s in [*np.linspace(0, 10, 51), 10 + gap_s]:
        line.update([], time_s, np.zeros((100, 100), np.uint8))
    assert line.totals.entered_range == (0, high)
