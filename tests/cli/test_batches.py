import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.network import free_port, until


@pytest.fixture
def call(room, room_model, tmp_path):
    (folder := tmp_path / "archive").mkdir()
    for number in range(60):
        (folder / f"{number:02}.dat").symlink_to(room / f"{number % 3}.dat")
    return "count", folder, tmp_path / "gone.dat", "--model", room_model, "--out"


@pytest.fixture
def serial_run(run, call, tmp_path):
    assert run(*call, tmp_path / "serial.csv").status == 1
    return (tmp_path / "serial.csv").read_bytes()


@pytest.fixture
def start():
    with ExitStack() as processes:

        def started(*arguments):
            command = [sys.executable, "-m", *map(str, arguments)]
            process = processes.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
            processes.callback(process.kill)
            return process

        yield started


def wait_for_rows(path):
    until(lambda: path.exists() and path.stat().st_size > 3000, 90)


def test_a_killed_local_worker_loses_nothing(call, serial_run, start, tmp_path):
    batch = start("headcount", *call, tmp_path / "a.csv", "--jobs", 2)
    wait_for_rows(tmp_path / "a.csv")
    next(p for p in psutil.Process(batch.pid).children() if "spawn_main" in str(p.cmdline())).kill()
    assert (batch.wait(90), (tmp_path / "a.csv").read_bytes()) == (1, serial_run)


def test_a_killed_dask_worker_loses_nothing(call, serial_run, start, tmp_path):
    port = free_port()
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    address = f"tcp://127.0.0.1:{port}"
    start("dask", "scheduler", "--port", port, *local)
    workers = [
        start("dask", "worker", address, "--no-nanny", "--nthreads", 1, *local) for _ in "ab"
    ]
    batch = start("headcount", *call, tmp_path / "a.csv", "--scheduler", address)
    wait_for_rows(tmp_path / "a.csv")
    workers[0].kill()
    assert (batch.wait(90), (tmp_path / "a.csv").read_bytes()) == (1, serial_run)


@pytest.mark.parametrize("kept_share", [0.0005, 0.5, 1])
def test_resume_doubles_and_drops_no_row(run, call, serial_run, tmp_path, kept_share):
    (tmp_path / "a.csv").write_bytes(serial_run[: int(kept_share * len(serial_run))])
    done = run(*call, tmp_path / "a.csv", "--resume", "--json")
    assert (tmp_path / "a.csv").read_bytes() == serial_run
    assert len(done.lines) <= 900 * (1.03 - kept_share)


def test_a_foreign_file_is_not_resumed(run, call, tmp_path):
    (tmp_path / "a.csv").write_text("my,own\n1,2\n")
    assert "cannot be resumed" in run(*call, tmp_path / "a.csv", "--resume").err
    assert (tmp_path / "a.csv").read_text() == "my,own\n1,2\n"
