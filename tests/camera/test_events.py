"""These test the default alarms and the named events, on drawn figures and on real footage."""

import csv
import logging

import numpy as np
import pytest

import headcount
from headcount.camera import novelty
from headcount.camera.videos import read_video
from headcount.core.errors import UsageError
from tests.camera.scenes import BLUE, RED, TALL_PX, pacing, pictures
from tests.videos import write_video


def watched(seconds, *people, **options):
    """Watches drawn figures with a detector that is told where they are."""
    times_s = iter(np.arange(0, seconds, 0.1))

    def detector(_):
        time_s = next(times_s)
        boxes = [[x_at(time_s) - 11, foot - TALL_PX, 22, TALL_PX] for x_at, foot, _ in people]
        return headcount.Detections(boxes, [0.9] * len(boxes))

    frames = pictures(seconds, *people)
    return list(headcount.watch(frames, rate_hz=10, detector=detector, **options))


def times_of(kind, moments):
    return [m.time_s for m in moments if kind in (event.kind for event in m.events)]


def test_running_is_an_alarm_from_the_first_second_and_walking_never():
    walker, runner = (watched(4, (pacing(speed), 200, RED)) for speed in (50, 130))
    assert not any(moment.abnormal or moment.flags for moment in walker)
    assert times_of("unusual", runner)[0] < 1
    assert [moment.abnormal for moment in runner] == [moment.score > 1 for moment in runner]


def test_someone_who_sits_does_not_hide_a_runner():
    x_at, times_s = pacing(130), iter(np.arange(0, 3, 0.1))

    def detector(_):
        boxes = [[x_at(next(times_s)) - 11, 200 - TALL_PX, 22, TALL_PX], [20, 20, 40, 52]]
        return headcount.Detections(boxes, [0.9, 0.9])

    moments = headcount.watch(pictures(3, (x_at, 200, RED)), rate_hz=10, detector=detector)
    assert times_of("unusual", moments)[0] < 1


def test_a_slow_camera_is_warned_of(caplog):
    list(headcount.watch(pictures(1.2), rate_hz=2))
    assert caplog.text.count("Under 6 frames a second") == 1


def test_a_dash_of_an_instant_does_not_open_an_alarm():
    def x_at(time_s):
        return 100 + 20 * np.clip((time_s - 1) / 0.15, 0, 1)

    assert not times_of("unusual", watched(3, (x_at, 200, RED)))


@pytest.mark.parametrize(("ways", "scatters"), [((-1, 1, -1, 1), True), ((1, 1, 1, 1), False)])
def test_a_crowd_that_scatters_is_an_alarm_and_one_that_sets_off_together_is_not(ways, scatters):
    def person(way, start, foot):
        return (lambda time_s: start + way * 45 * max(time_s - 3, 0)), foot, RED

    crowd = map(person, ways, (110, 190, 110, 190), (90, 90, 200, 200))
    alarms_s = times_of("unusual", watched(5, *crowd))
    assert (3 < alarms_s[0] < 4.5) if scatters else not alarms_s


def test_a_places_own_speeds_count_once_enough_was_seen(monkeypatch):
    def brisk_from_14_s(time_s):
        return pacing(18, runs_from_s=14)(time_s)

    assert not times_of("unusual", watched(18, (brisk_from_14_s, 200, RED)))
    monkeypatch.setattr(novelty, "LEARN_S", 10)
    assert not times_of("unusual", watched(18, (brisk_from_14_s, 200, RED)))
    monkeypatch.setattr(novelty, "KNOWN_AFTER_S", 0.5)
    assert 15 <= times_of("unusual", watched(18, (brisk_from_14_s, 200, RED)))[0] < 17


def test_loitering_and_the_wrong_way_are_off_until_they_are_set():
    people = (lambda _: 60, 200, RED), (lambda time_s: 250 - 30 * time_s, 100, BLUE)
    places = {"lines": [(160, 0, 160, 120)], "zones": [[0, 150, 120, 150, 120, 239, 0, 239]]}
    assert not any(moment.events for moment in watched(6, *people, **places))
    moments = watched(6, *people, **places, loiter_s=4, one_way=[1])
    assert times_of("loitering", moments)[0] == pytest.approx(4.1)
    assert 3 < times_of("wrong_way", moments)[0] < 4.5
    flipped = watched(6, *people, lines=[(160, 120, 160, 0)], one_way=[1])
    assert not times_of("wrong_way", flipped)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"one_way": [1]}, "no line 1"),
        ({"loiter_s": 0}, "above 0"),
        ({"loiter_s": 5, "alarms": False}, "turned off"),
    ],
)
def test_a_wrong_setting_names_its_fault(options, cause):
    with pytest.raises(UsageError, match=cause):
        watched(1, **options)


def test_a_short_training_says_so_and_counts_the_alarms_in_later_time(tmp_path, caplog):
    write_video(tmp_path / "a.mp4", pictures(20, (pacing(30, runs_from_s=17), 200, RED)))
    with caplog.at_level(logging.WARNING):
        model = headcount.train("novelty", [{"file": tmp_path / "a.mp4", "label": "normal"}])
    held_out = model.card["held_out"]
    assert (held_out["too_short_to_tell"], "too short to tell" in caplog.text) == (True, True)
    assert held_out["alarms_per_hour"] == pytest.approx(3600 / 6, rel=0.05)
    assert held_out["false_alarms"] == pytest.approx(0.45, abs=0.1)


def test_a_fall_shows_in_the_table_the_json_and_the_csv(run, shared, tmp_path):
    video = shared / "data/video/falls/person-1-fall-15.mp4"
    assert "FALL, around x" in run("watch", video).out
    [event] = run("watch", video, "--json").lines[-1]["events"]
    assert (event["kind"], event["box"][2] > event["box"][3]) == ("fall", True)
    run("watch", video, "--out", tmp_path / "a.csv")
    assert [*csv.DictReader((tmp_path / "a.csv").read_text().splitlines())][-1]["events"] == "fall"


@pytest.mark.parametrize("name", ["person-2-fall-13", "person-2-fall-14"])
def test_a_slow_fall_is_found(shared, name):
    assert times_of("fall", list(headcount.watch(shared / f"data/video/falls/{name}.mp4")))


def test_a_clip_that_ends_with_someone_down_shows_a_fall_in_its_last_frame(shared):
    frames = [
        f.rgb for f in read_video(shared / "data/video/falls/person-1-fall-13.mp4", end_s=2.6)
    ]
    moments = list(headcount.watch(frames, rate_hz=len(frames) / 2.6))
    assert [moment.frame for moment in moments] == [*range(len(frames))]
    assert times_of("fall", moments) == [moments[-1].time_s]


def test_a_fall_outlasts_a_black_frame_and_a_picture_that_seems_frozen(shared):
    video = shared / "data/video/falls/person-1-fall-13.mp4"
    frames = [frame.rgb for frame in read_video(video, every_s=0.1, end_s=2.4)]
    frames += [np.zeros_like(frames[0]), *[frames[-1]] * 100]
    moments = list(headcount.watch(frames, rate_hz=10))
    assert "covered" in moments[-1].flags
    assert times_of("fall", moments)[0] < 4 < moments[-1].time_s == times_of("fall", moments)[-1]


@pytest.mark.parametrize(
    "name",
    [
        *("falls/person-3-daily-07", "falls/person-3-daily-18"),
        *("doors/hall", "doors/reception", "doors/ceiling"),
        # A newcomer passes where someone left the first, and the second looks straight down.
        *("doors/shop", "doors/train-boarding-1"),
    ],
)
def test_squatting_sitting_and_walking_raise_nothing(shared, name):
    assert not any(moment.events for moment in headcount.watch(shared / f"data/video/{name}.mp4"))


def test_a_real_escape_is_caught_with_no_model(shared):
    alarms_s = times_of("unusual", headcount.watch(shared / "data/video/umn/umn01_lawn.mp4"))
    assert 16.1 < alarms_s[0] < 18.1
