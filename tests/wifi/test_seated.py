import numpy as np
import pytest
from scipy import signal

import headcount
from headcount import HeadcountError
from headcount.core.landmarks import Landmarks, read_landmarks
from headcount.wifi import Capture, read
from headcount.wifi.formats.intel5300 import encode_simulated
from headcount.wifi.seated import autoencoder, clarity, matching
from headcount.wifi.seated.bandwidth import BandwidthMeter
from headcount.wifi.seated.scores import convergence_s
from headcount.wifi.seated.spectrogram import spectrogram
from headcount.wifi.seated.training import carson_bandwidths_hz
from headcount.wifi.simulation.recording import Scene, simulate
from headcount.wifi.simulation.room import Habits
from headcount.wifi.windowing import Window
from tests.camera.scenes import pictures
from tests.videos import write_video

RESTLESS = Habits(pause_s=5, length_s=0.7, variety=0)


def crowd(path, *scenes, rate_hz=200, seed=0):
    made = [
        Scene(people, seconds, ["fidgeting"], *more or [0], RESTLESS)
        for people, seconds, *more in scenes
    ]
    simulate(path, made, rate_hz=rate_hz, room=0, seed=seed)
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seated")
    crowd(folder / "1.dat", *[(1, 120)] * 6, seed=99)
    crowd(folder / "0.dat", (0, 20))
    (folder / "labels.csv").write_text("file,count\n1.dat,1\n0.dat,0\n")
    headcount.train("wifi-seated", folder / "labels.csv").save(folder / "m")
    return folder / "m"


def bandwidths(doppler_hz, *, kept=slice(None), antennas=3, turns=False):
    """Eq. 1, with one steady echo and a breathing one."""
    rng, time_s = np.random.default_rng(0), np.arange(800) / 200
    static, echo, chest = np.exp(2j * np.pi * rng.random((3, antennas, 1, 30)))
    now = time_s[:, None, None, None]
    csi = 30 * static + 2 * echo * np.exp(2j * np.pi * doppler_hz * now)
    csi += 5 * chest * np.exp(1j * np.sin(1.5 * now)) + rng.normal(0, 0.7, csi.shape)
    csi *= 1j ** (turns * rng.integers(0, 4, (800, antennas, 1, 1)))
    capture = Capture(time_s[kept], csi[kept].astype(np.complex64))
    return BandwidthMeter().bandwidths_hz(Window(0, capture))[100:]


def test_the_spectrogram_equals_scipys_on_even_packets():
    signals = np.random.default_rng(0).normal(size=(400, 2))
    signals -= signals.mean(axis=0)
    ours = spectrogram(
        (np.arange(400) + 1e-6) / 200, signals, steps=90, highest_hz=99, noise_from_hz=60
    )[0]
    theirs = signal.spectrogram(signals.T, 200, "hann", 200, 198)[2].sum(axis=0).T[:90, 2:100]
    np.testing.assert_allclose(ours[:, 2:] / ours[:, 2:].mean(), theirs / theirs.mean(), atol=1e-2)


@pytest.mark.parametrize("options", [{}, {"antennas": 1}, {"turns": True}])
@pytest.mark.parametrize("doppler_hz", [9, 31])
def test_bandwidth_is_the_doppler_shift_despite_noise_and_breathing(doppler_hz, options):
    np.testing.assert_allclose(bandwidths(doppler_hz, **options), doppler_hz + 1, atol=1)


def test_dropped_packets_and_gaps_are_not_fidgets():
    kept = np.random.default_rng(1).random(800) > 0.3
    kept[400:470] = False
    found = bandwidths(0, kept=kept)
    assert np.isnan(found[110:230]).all()
    assert np.nanmax(found) < matching.EDGES_HZ[0]


@pytest.mark.parametrize("divergence", matching.DIVERGENCES)
def test_the_maximum_of_seven_draws_is_matched_to_seven(divergence):
    draws = np.random.default_rng(0).exponential(4, (7, 50_000))
    person, seven, nobody = (
        matching.histogram(x, matching.EDGES_HZ) for x in (draws.ravel(), draws.max(axis=0), [0])
    )
    assert matching.best_count(seven, matching.crowd_shares(person, nobody), divergence) == 7


def test_masking_leaves_one_person_and_the_quiet_share_and_thins_the_fast_tail():
    person, nobody = np.array([80.0, 12, 8]), np.array([1.0, 0, 0])
    plain, masked = (matching.crowd_shares(person, nobody, m) for m in (0, matching.MASKING))
    np.testing.assert_allclose(masked[:2], plain[:2])
    np.testing.assert_allclose(masked[:, 0], plain[:, 0])
    assert (masked[2:, 2] < plain[2:, 2]).all()
    assert (np.diff(masked[:, 2]) > 0).all()


def test_the_autoencoder_passes_new_fidgets_and_stops_a_walker():
    def person_hz(seed):
        rng = np.random.default_rng(seed)
        return np.repeat(rng.uniform(4, 14, 600) * (rng.random(600) < 0.15), 100)

    arrays = autoencoder.fit_autoencoder(person_hz(0))
    crowd_hz = np.max([person_hz(seed) for seed in range(1, 6)], axis=0)
    assert autoencoder.disturbed(arrays, crowd_hz).mean() < 0.05
    assert not autoencoder.disturbed(arrays, np.zeros(400)).any()
    crowd_hz[3000:3500] = 40
    assert autoencoder.disturbed(arrays, crowd_hz)[3000:3500].all()


def test_the_sparsity_penalty_quietens_the_hidden_units(monkeypatch):
    rng = np.random.default_rng(0)
    person_hz = np.repeat(rng.uniform(4, 14, 600) * (rng.random(600) < 0.15), 100)
    crowds_hz = matching.synthetic_crowds(person_hz, people=20, steps=200, rng=rng)

    def activity():
        arrays = autoencoder.fit_autoencoder(person_hz)
        return autoencoder._layers(arrays, crowds_hz / arrays["top_hz"])[0].mean()

    monkeypatch.setattr(autoencoder, "CROWDS", 100)
    with_penalty = activity()
    monkeypatch.setattr(autoencoder, "SPARSITY_WEIGHT", 0)
    assert with_penalty < activity() - 0.05


def test_the_estimate_sharpens_and_follows_a_change(model, tmp_path):
    readings = list(headcount.count(crowd(tmp_path / "a", (6, 180), (0, 80)), model=model))
    assert (readings[0].count, readings[0].flags) == (None, ("simulated", "learning"))
    early, late = readings[4], readings[44]
    assert late.low <= 6 <= late.high < late.low + early.high - early.low
    assert (abs(late.count - 6) <= 1, readings[-1].count) == (True, 0)


def test_a_passer_by_is_flagged_and_left_out(model, tmp_path):
    readings = list(headcount.count(crowd(tmp_path / "a", (2, 120, 30)), model=model))
    assert all("disturbed" in readings[index].flags for index in (4, 14, 24))
    assert readings[-1].low <= 2 <= readings[-1].high < 4


@pytest.mark.parametrize(
    ("seconds", "rate_hz", "flag"), [(2, 200, "learning"), (20, 8, "low_rate")]
)
def test_too_short_or_too_slow_is_unknown(tmp_path, seconds, rate_hz, flag):
    path = crowd(tmp_path / "a", (3, seconds), rate_hz=rate_hz)
    *_, last = headcount.count(path, method="wifi-seated")
    assert (last.count, flag in last.flags) == (None, True)


def test_a_slower_radio_is_flagged_and_counted_with_a_cut_prior(model, tmp_path):
    whole = read(crowd(tmp_path / "a", (4, 180)))
    (tmp_path / "b").write_bytes(encode_simulated(whole.time_s[::3], whole.csi[::3], first=0))
    *_, last = headcount.count(tmp_path / "b", model=model)
    assert ("low_rate" in last.flags, last.low <= 4 <= last.high) == (True, True)


@pytest.mark.parametrize(("rate_hz", "antennas"), [(78, 1), (78, 3)])
def test_the_shipped_model_counts_by_a_prior_of_the_same_kind_of_radio(tmp_path, rate_hz, antennas):
    """The prior of the paper's radio would count about six of these ten with one antenna."""
    counts = []
    for seed in range(700, 703):
        scene = Scene(10, 180, ["fidgeting"])
        simulate(tmp_path / "a.dat", [scene], rate_hz=rate_hz, room=seed % 5, seed=seed)
        capture = read(tmp_path / "a.dat")
        heard = Capture(capture.time_s, capture.csi[:, :antennas])
        *_, last = headcount.count(heard, method="wifi-seated")
        counts.append(last.count)
    assert np.mean(counts) == pytest.approx(10, abs=2)


def test_the_clear_share_is_the_same_however_many_fidgets_overlap():
    rng = np.random.default_rng(0)
    for people in (1, 10):
        fidgets = rng.random((people, 50_000)) < 0.1
        clear = fidgets & (rng.random(fidgets.shape) < 0.4)
        shares = clarity.shares_of(20.0 * np.any([fidgets, clear], axis=1))
        assert shares == pytest.approx([1, 0.4], abs=0.03)


def test_gains_undo_a_miscount_that_follows_clarity_and_go_no_further_than_was_seen():
    shares = np.random.default_rng(0).uniform([1, 1.1, 0.2], [1, 1.3, 0.6], (500, 3))
    truths = np.full(len(shares), 10)
    gains = clarity.fit_gains(shares, truths * np.exp(shares @ [2, -2, 1]), truths)
    assert clarity.gain_at(np.array([1, 1.2, 0.3]), gains) == pytest.approx(np.exp(0.1))
    assert clarity.gain_at(np.array([1, 1.15, 0.4]), gains) == pytest.approx(np.exp(-0.1))
    assert clarity.gain_at(np.array([1, 1.2, 0]), gains) == pytest.approx(np.exp(0.2), abs=0.02)


def test_a_gain_of_two_gives_the_histogram_of_twice_the_people():
    assert clarity.multiplied(np.array([50, 30, 20]), 2) == pytest.approx([25, 39, 36])


def test_evaluate_gives_the_papers_figures_and_plots(model, tmp_path):
    crowd(tmp_path / "a", (2, 60))
    (tmp_path / "a.csv").write_text("file,count\na,4\n")
    result = headcount.evaluate(tmp_path / "a.csv", model=model, report=tmp_path / "a.html")
    error = 4 - list(headcount.count(tmp_path / "a", model=model))[-1].count
    assert (result.final_mae, result.nmse) == (error, (error / 4) ** 2) != (0, 0)
    assert (tmp_path / "a.html").read_text().count("data:image/png") == 2
    assert convergence_s([None, 9, 5, 7, 6, 5]) == 16


def test_carsons_rule_on_a_steady_speed():
    time_s = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.06, 100))
    points_m = time_s[:, None, None] * np.array([[0.3, 0.4], [0, 0.1], [np.nan, np.nan]])
    found = carson_bandwidths_hz(Landmarks(time_s - time_s[0], points_m), 5.32e9)
    assert np.median(found) == pytest.approx(2 * 0.5 / 0.05635, rel=0.01)


def test_landmarks_are_scaled_by_the_pupils_and_need_their_columns(tmp_path):
    header = "time,X_LEFT_EYE,Y_LEFT_EYE,X_RIGHT_EYE,Y_RIGHT_EYE,X_NOSE,Y_NOSE"
    (path := tmp_path / "a.csv").write_text(f"{header}\n0,.5,.2,.4,.2,.4,.2\n40,.5,.2,.4,.2,.4,.4")
    found = read_landmarks(path, aspect=2)
    assert (found.time_s[1], np.ptp(found.points_m[:, 2, 1])) == pytest.approx((0.04, 0.06336))
    path.write_text(path.read_text().replace("Y_NOSE", "other"))
    with pytest.raises(HeadcountError, match="no column Y_NOSE"):
        read_landmarks(path, aspect=2)


def test_a_video_of_nobody_gives_no_prior(tmp_path):
    write_video(tmp_path / "a.mp4", pictures(2))
    (tmp_path / "a.csv").write_text("file,count\na.mp4,1\n")
    with pytest.raises(HeadcountError, match=r"row 2: .*shows nobody"):
        headcount.train("wifi-seated", tmp_path / "a.csv")


def test_priors_from_a_real_video_and_real_landmarks(shared, tmp_path):
    folder = shared / "data/video/seated"
    rows = f"file,count\n{folder}/speaker.mp4,1\n{folder}/second-landmarks.csv,\n"
    (tmp_path / "a.csv").write_text(rows)
    assert headcount.train("wifi-seated", tmp_path / "a.csv").card["prior_s"] == pytest.approx(
        58, abs=2
    )


@pytest.mark.parametrize("room", "ab")
def test_a_real_empty_room_has_nobody(shared, room):
    *_, last = headcount.count(
        shared / f"data/wifi/walking/room-{room}/0p.dat", method="wifi-seated"
    )
    assert (last.count, "uncalibrated" in last.flags) == (0, True)
