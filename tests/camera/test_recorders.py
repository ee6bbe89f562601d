"""Video as CCTV recorders save it."""

import numpy as np
import pytest

import headcount
from headcount.camera.videos import read_video
from tests.videos import write_video


@pytest.fixture(scope="module")
def cases(shared):
    return shared / "cases/recorders"


@pytest.fixture(scope="module")
def plain(cases):
    return list(headcount.count(cases / "plain.mp4", every_s=2))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("raw.264", {}),
        ("b-frames.avi", {}),
        ("wide-pixels.mp4", {}),
        ("wide-pixels-unmarked.mp4", {"aspect": "4:3"}),
    ],
)
def test_it_counts_as_the_plain_file_does(cases, plain, name, options):
    readings = list(headcount.count(cases / name, every_s=2, **options))
    assert [r.time_s for r in readings] == pytest.approx([r.time_s for r in plain], abs=0.01)
    assert [r.count for r in readings] == pytest.approx([r.count for r in plain], abs=1)
    times_s = [frame.time_s for frame in read_video(cases / name)]
    assert times_s == pytest.approx(np.arange(42) / 7, abs=0.01)


def test_bare_jpegs_are_a_video_whose_rate_is_said_to_be_assumed(cases, plain, caplog):
    assert len(list(read_video(cases / "stream.mjpeg"))) == 42
    assert "25 frames" in caplog.text
    readings = list(headcount.count(cases / "stream.mjpeg", every_s=2, rate_hz=7))
    assert [r.count for r in readings] == pytest.approx([r.count for r in plain], abs=1)


def test_a_playlist_is_not_followed(run, tmp_path, trio):
    write_video(tmp_path / "secret.mp4", [trio] * 2)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile secret.mp4\n")
    done = run("count", tmp_path / "list.mp4")
    assert (done.status, done.out) == (1, "")
