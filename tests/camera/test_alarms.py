from itertools import chain, islice, repeat

import numpy as np
import pytest
import pywt

import headcount
from benchmarks.alarms import shaken
from headcount import HeadcountError
from headcount.camera.behaviour.classifier import grey_wolf_search
from headcount.camera.behaviour.features import haar_bands
from headcount.camera.behaviour.trajectories import DESCRIBED, TrajectoryMeter
from headcount.camera.flow import FlowMeter
from headcount.camera.motion import MotionDetector
from headcount.camera.novelty import TimedLearner
from headcount.camera.stabiliser import stabilised
from headcount.camera.tracking.pipeline import TrackingPipeline
from headcount.core.labels import Label
from headcount.core.verdicts import Verdict, alarm_evaluation
from tests.camera.scenes import BLUE, RED, frames, pacing, pictures
from tests.videos import write_video


def walking(seconds, runs_from_s=np.inf):
    people = (pacing(35, runs_from_s=runs_from_s), 200, RED), (pacing(30), 100, BLUE)
    return pictures(seconds, *people)


def watched(given):
    return list(TrackingPipeline(MotionDetector(), TimedLearner(10)).run(given))


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """Two people pace for 14 s, and then the nearer one runs for 8 s."""
    folder = tmp_path_factory.mktemp("street")
    write_video(folder / "a.mp4", walking(22, runs_from_s=14))
    rows = "file,label,start_s,end_s\na.mp4,normal,0,14\na.mp4,Abnormal,14,22\n"
    (folder / "labels.csv").write_text(rows)
    return folder


def test_a_runner_is_flagged_and_pointed_at(run, street):
    lines = run("watch", street / "a.mp4", "--learn-s", 10, "--json").lines
    assert (lines[50]["score"], lines[50]["flags"]) == (None, ["learning"])
    assert [line["abnormal"] for line in lines[:140] + lines[150:]] == [False] * 140 + [True] * 70
    _, top, _, height = lines[160]["where"]
    assert 140 < top + height / 2 < 200


def test_events_tracks_and_film(run, street, tmp_path):
    outputs = "--tracks", tmp_path / "a.txt", "--draw", tmp_path / "a.mp4"
    options = "--detector", "motion", "--learn-s", 10, "--line", "160,0,160,120"
    done = run("watch", street / "a.mp4", *options, *outputs)
    assert (done.out.count("ABNORMAL"), len(done.out.splitlines())) == (1, 5)
    assert "line 1: 1 entered, 1 exited" in done.out
    rows = np.loadtxt(tmp_path / "a.txt", delimiter=",")
    assert (rows.shape[1], rows[:, 0].max()) == (10, 220)
    assert [m.time_s for m in headcount.watch(tmp_path / "a.mp4")][-1] == pytest.approx(21.9)
    again = run("watch", street / "a.mp4", "--detections", tmp_path / "a.txt", "--json").lines
    assert again[100]["count"] == 2


def test_neither_a_light_nor_shaking_is_an_alarm():
    lit = (rgb // 2 if step < 130 else rgb for step, rgb in enumerate(walking(16)))
    steady = list(frames(walking(16)))
    for seen in (watched(frames(lit)), watched([*steady[:110], *shaken(steady[110:])])):
        assert not any(result.alarm.abnormal for result in seen if result.alarm)
        assert (seen[-1].count, seen[-1].alarm.score < 1) == (2, True)


@pytest.mark.parametrize("fault", ["covered", "frozen"])
def test_a_covered_or_frozen_camera_has_no_count(fault):
    rgbs = list(walking(12))
    stuck = rgbs[-1] if fault == "frozen" else np.full_like(rgbs[0], 9)
    last = watched(frames(chain(rgbs, islice(repeat(stuck), 30))))[-1]
    assert (last.count, last.alarm, last.flags) == (None, None, ("covered",))


@pytest.mark.parametrize("method", ["novelty", "behaviour"])
def test_a_stored_model_tells_running_from_walking(street, tmp_path, method):
    headcount.train(method, street / "labels.csv").save(tmp_path / "m")
    labels, page = street / "labels.csv", tmp_path / "a.html"
    assert headcount.evaluate(labels, model=tmp_path / "m", report=page).auc > 0.95
    assert page.read_text().count("data:image/png") == 2
    seen = list(headcount.watch(street / "a.mp4", model=tmp_path / "m"))
    assert seen[190].score > seen[90].score


def test_behaviour_needs_both_kinds(street):
    (street / "one.csv").write_text("file,label\na.mp4,normal\n")
    with pytest.raises(HeadcountError, match="only normal rows"):
        headcount.train("behaviour", street / "one.csv")


@pytest.mark.parametrize(("line", "cause"), [("1,1,900,5", "outside"), ("1,2,3", "two different")])
def test_a_bad_line_names_its_fault(run, street, line, cause):
    done = run("watch", street / "a.mp4", "--line", line)
    assert (done.status, cause in done.err) == (2, True)


def test_haar_bands_agree_with_pywavelets():
    signal = np.random.default_rng(0).normal(size=8)
    energies = [(band**2).sum() for band in pywt.wavedec(signal, "haar")[::-1]]
    np.testing.assert_allclose(haar_bands(signal), energies)


def test_trajectories_tell_a_struggle_from_a_walk_at_the_same_speed():
    def features(x_at):
        meter = TrajectoryMeter()
        for steady in stabilised(frames(pictures(2, (x_at, 150, RED)))):
            meter.update(steady)
        return meter.features()

    def unsteadiness(x_at):
        """How much the speed across differs between a trajectory's first span and its second."""
        root = np.zeros((DESCRIBED, DESCRIBED))
        root[np.triu_indices(DESCRIBED)] = features(x_at)[DESCRIBED:]
        return root[0, 0] + root[4, 4] - np.sqrt(2) * root[0, 4]

    assert not features(lambda t: 100).any()
    assert np.expm1(features(lambda t: 100 + 40 * t)[0]) == pytest.approx(40, rel=0.3)
    jerks = unsteadiness(lambda t: 100 + 40 * t + 6 * np.sin(7 * t))
    assert jerks > 2 * unsteadiness(lambda t: 100 + 40 * t)


def test_the_wolves_find_the_useful_bits():
    useful = np.arange(16) % 3 == 0
    assert (grey_wolf_search(lambda bits: (bits != useful).sum(), 16, seed=0) == useful).all()


def test_alarm_figures_on_a_case_worked_on_paper(tmp_path):
    cases = [(False, 0), (False, 2), (True, 1), (True, 3)]
    verdicts = [Verdict(Label(path=tmp_path, abnormal=a), 0, s, s > 0.5) for a, s in cases]
    found = alarm_evaluation(verdicts, method="", split=None)
    figures = found.auc, found.eer, found.decidability, found.precision
    assert figures == pytest.approx((0.75, 0.5, 1, 2 / 3))


def test_an_escape_on_a_real_lawn(shared):
    model = headcount.train("novelty", shared / "data/video/umn/lawn-train.csv")
    assert headcount.evaluate(shared / "data/video/umn/lawn-test.csv", model=model).auc > 0.95


@pytest.mark.parametrize(
    ("x", "foot", "px_per_s"), [(150, 150, 30), (8, 62, 30), (305, 238, 30), (150, 150, 180)]
)
def test_flow_gives_a_persons_speed_anywhere_in_the_picture_and_none_elsewhere(x, foot, px_per_s):
    meter, person = FlowMeter(), (lambda time_s: x + px_per_s * (time_s - 0.1), foot, RED)
    _, flow = map(meter.flow, stabilised(frames(pictures(0.2, person))))
    trunk = flow.velocity[foot - 45 : foot - 25, x - 4 : x + 4, 0]
    assert np.median(trunk) == pytest.approx(px_per_s, rel=0.2)
    assert not flow.velocity[:, 60:90].any()


@pytest.mark.parametrize("part", [np.s_[150:170], np.s_[140:200], np.s_[:, 20:56]])
def test_a_narrow_picture_is_watched(part):
    strips = (np.ascontiguousarray(rgb[part]) for rgb in walking(1))
    assert len(watched(frames(strips))) == 10
