"""Wrong outputs, full disks, too little memory, and Ctrl-C."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from headcount.camera import photos
from tests.network import until
from tests.videos import write_video


@pytest.fixture
def files(tmp_path, monkeypatch, trio, room, room_model):
    monkeypatch.chdir(tmp_path)
    for name in ("a.jpg", "b.jpg"):
        Image.fromarray(trio).save(name)
    for name in ("a.mp4", "b.mp4"):
        write_video(name, [trio] * 3)
    for name in ("0.dat", "1.dat", "2.dat", "labels.csv", "room.model"):
        shutil.copy(room / name, name)


@pytest.mark.parametrize(
    "call",
    [
        "count b.jpg --out a.jpg",
        "describe b.jpg --out a.jpg",
        "count 1.dat --out 0.dat",
        "count 1.dat --out room.model",
        "watch b.mp4 --out a.mp4",
        "watch b.mp4 --tracks a.mp4",
        "watch b.mp4 --line 0,9,99,9 --crossings a.mp4",
        "train wifi labels.csv --out a.jpg",
        "evaluate labels.csv --model room.model --report a.jpg",
        "simulate --people 1 --out labels.csv",
        "convert 0.dat --out labels.csv",
    ],
)
def test_no_output_replaces_a_file_of_another_kind(run, files, call):
    before = (out := Path(call.split()[-1])).read_bytes()
    done = run(*call.split())
    assert (done.status, "is not replaced" in done.err, out.read_bytes()) == (1, True, before)


def test_one_file_under_two_spellings_is_not_two_outputs(run, files):
    done = run("watch", "a.mp4", "--tracks", "./z.mp4", "--draw", Path.cwd() / "z.mp4")
    assert (done.status, "two outputs" in done.err) == (2, True)


@pytest.mark.parametrize(
    "call",
    [
        "count 0.dat --out z.csv",
        "count a.jpg --method faces --draw drawn",
        "watch a.mp4 --draw z.mp4",
        "convert 0.dat --out z.npz",
        "inspect 0.dat --json",
    ],
)
def test_a_disk_that_takes_no_more_gets_a_clear_error(files, call):
    if not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    limited = 'trap "" XFSZ; ulimit -f 1; exec "$@"' if "--json" not in call else '"$@" > /dev/full'
    command = ["sh", "-c", limited, "sh", sys.executable, "-m", "headcount", *call.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert "cannot be written" in done.stderr


def test_a_file_that_runs_out_of_memory_is_named_and_the_rest_are_done(run, files, monkeypatch):
    decode = photos.decode_photo

    def failing(file, path, pixels):
        return np.empty(2**60, np.uint8) if path.name == "a.jpg" else decode(file, path, pixels)

    monkeypatch.setattr(photos, "decode_photo", failing)
    done = run("count", "a.jpg", "b.jpg", "--method", "faces", "--json")
    assert (done.status, [line["source"] for line in done.lines]) == (1, ["b.jpg"])
    assert "a.jpg" in done.err
    assert "memory" in done.err


def test_ctrl_c_stops_a_batch_of_long_videos_and_its_workers(files, trio):
    write_video("a.mp4", (np.roll(trio, n, 1) for n in range(400)))
    shutil.copy("a.mp4", "b.mp4")
    call = "count", "a.mp4", "b.mp4", "--every-s", "0.01", "--jobs", "2"
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-m", "headcount", *call], **options) as batch:

        def busy():
            found = [p for p in psutil.Process(batch.pid).children() if p.cpu_times().user > 2]
            return len(found) == 2 and found

        workers = until(busy, 90)
        os.killpg(batch.pid, signal.SIGINT)
        assert "Traceback" not in batch.communicate(timeout=10)[1]
    assert (batch.returncode, psutil.wait_procs(workers, 10)[1]) == (130, [])
