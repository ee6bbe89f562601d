"""What every camera method shares: health, zones, and reading only what is needed."""

import csv
from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image

import headcount
from headcount.camera import heads, videos
from headcount.camera.frame import Frame
from headcount.camera.method import FrameOptions
from headcount.camera.photos import read_rgb
from tests.camera.scenes import BLUE, RED, pacing, pictures
from tests.videos import write_video


def whole(width, height):
    return [0, 0, width, 0, width, height, 0, height]


@pytest.mark.parametrize("method", ["heads", "faces"])
@pytest.mark.parametrize("darkness", [1, 8])
def test_a_zone_of_the_whole_picture_changes_nothing(trio, method, darkness):
    [plain] = headcount.count(trio // darkness, method=method)
    assert [*headcount.count(trio // darkness, method=method, zone=whole(900, 300))] == [plain]


def test_a_zone_keeps_the_doubt_of_a_faint_scene(shared, portrait):
    [path] = (shared / "data/photos/empty/test").glob("railroad_track_sun_agf*")
    gravel = read_rgb(path).copy()
    height, width, _ = gravel.shape
    gravel[:75, -75:] = portrait[:300:4, 80:380:4]
    [plain], [all_of_it], [half] = (
        headcount.count(gravel, zone=zone)
        for zone in (None, whole(width, height), whole(width / 2, height))
    )
    assert all_of_it == plain
    assert plain.count == 1
    assert (15 < half.high < plain.high, half.flags) == (True, ("unfamiliar",))


def test_a_zone_counts_and_marks_only_its_own_people(run, trio, tmp_path):
    Image.fromarray(trio).save(tmp_path / "a.png")
    [found] = run("count", tmp_path / "a.png", "--zone", "0,0 600,0 600,300 0,300", "--json").lines
    assert (found["count"], [x < 600 for x, _ in found["points"]]) == (2, [True, True])


def test_a_frozen_live_camera_has_no_count_and_a_slide_keeps_its(trio):
    def last(origin):
        frames = (Frame(trio, (900, 300), time_s, origin=origin) for time_s in range(0, 14, 2))
        *_, result = heads.METHOD.start(heads.METHOD.default_model(), FrameOptions()).run(frames)
        return result.count, result.flags

    assert last("live") == (None, ("covered",))
    assert last("recording") == last("photo") == (3, ())


def test_footage_that_freezes_has_no_count(trio, tmp_path):
    moving = [np.roll(trio, 9 * step, axis=1) for step in range(5)]
    video = write_video(tmp_path / "a.mp4", moving + moving[-1:] * 8, rate_hz=1)
    first, *_, last = headcount.count(video)
    assert (first.count, last.count, last.flags) == (3, None, ("covered",))
    assert [*headcount.describe(video)][-1].flags == ("covered",)


def test_a_dead_camera_is_watched_as_no_signal(monkeypatch):
    monkeypatch.setattr("headcount.camera.live.SILENT_S", 0.2)
    moments = headcount.watch("camera://99", lines=[(0, 0, 0, 9)], zones=[whole(9, 9)])
    first = next(moments)
    moments.close()
    assert (first.flags, first.count, first.zones) == (("no_signal",), None, (None,))


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    folder = tmp_path_factory.mktemp("street")
    people = (pacing(35), 200, RED), (pacing(30), 100, BLUE)
    write_video(folder / "a.mp4", pictures(6, *people))
    write_video(folder / "b.mp4", pictures(5, people[0]))
    return folder


def test_watch_gives_ranges_zones_and_a_table_for_a_folder(run, street, tmp_path):
    zones = "--zone", "0,0,320,0,320,120,0,120", "--zone", "0,0,320,0,320,240,0,240"
    options = "--detector", "motion", "--line", "160,0,160,240", "--out", tmp_path / "a.csv"
    done = run("watch", street, *zones, *options, "--no-alarms")
    assert ("b.mp4" in done.out, done.out.count("line 1: "), done.err) == (True, 2, "")
    with (tmp_path / "a.csv").open() as table:
        rows = list(csv.DictReader(table))
    shown = [rows[59][name] for name in ("count", "low", "high", "zones", "entered", "score")]
    assert (len(rows), shown, rows[-1]["zones"]) == (110, ["2", "1", "3", "1 2", "2", ""], "0 1")


@pytest.mark.parametrize("command", ["count", "watch"])
def test_a_drawn_video_is_decoded_once(run, street, tmp_path, monkeypatch, command):
    passes, decoded = [], videos.decoded
    monkeypatch.setattr(videos, "decoded", lambda *given: passes.append(given) or decoded(*given))
    done = run(command, street / "b.mp4", "--draw", tmp_path / "out.mp4")
    assert (done.status, len(passes)) == (0, 1)


def test_two_outputs_cannot_share_a_file(run, street, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run("watch", street / "a.mp4", "--tracks", "./z.mp4", "--draw", tmp_path / "z.mp4")
    assert (done.status, "two outputs" in done.err) == (2, True)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_late_span_gives_the_same_frames_and_decodes_few_others(tmp_path, suffix):
    with av.open(path := tmp_path / f"a.{suffix}", "w") as container:
        stream = container.add_stream("libx264", 10, {"g": "20", "bf": "2"})
        stream.codec_context.width = stream.codec_context.height = 64
        for step in range(600):
            rgb = np.full((64, 64, 3), step % 250, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
        container.mux(stream.encode())

    def shown(frames):
        return [(frame.time_s, frame.rgb[0, 0, 0]) for frame in frames]

    everything = shown(videos.read_video(path))
    for first in (1, 20, 333, 599):
        span = videos.read_video(path, start_s=first / 10, end_s=first / 10 + 0.95)
        assert shown(span) == everything[first : first + 10]
        assert first / 10 - next(videos.decoded(path, first / 10))[0] <= 2.01


def test_a_span_of_two_recordings_joined_keeps_its_times(tmp_path):
    greys = [np.full((64, 64, 3), grey, np.uint8) for grey in range(0, 240, 4)]
    parts = (write_video(tmp_path / f"{n}.ts", each) for n, each in enumerate([greys, greys[::-1]]))
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    expected = [frame for frame in videos.read_video(joined) if frame.time_s >= 8]
    late = videos.read_video(joined, start_s=8)
    assert [replace(f, rgb=f.rgb[0, 0, 0]).__dict__ for f in late] == [
        replace(f, rgb=f.rgb[0, 0, 0]).__dict__ for f in expected
    ]
