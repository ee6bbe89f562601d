import csv
import gc
import shutil
import subprocess
import sys

import pytest
from matplotlib.image import imread
from PIL import Image


def test_help_loads_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "headcount", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "simulate" in done.stdout
    assert "typer" in done.stderr
    assert "numpy" not in done.stderr


def test_counting_a_photo_loads_only_what_it_needs(tmp_path):
    Image.effect_noise((64, 64), 40).save(photo := tmp_path / "noise.png")
    command = [sys.executable, "-X", "importtime", "-m", "headcount", "count", photo]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "onnxruntime" in loaded
    assert not loaded & {"av", "charset_normalizer", "matplotlib", "numba", "scipy", "torch"}
    assert "headcount.jobs.events" not in loaded  # The command `watch` would bring it.


def test_garbage_is_collected_while_a_command_runs_and_after_a_wrong_call(run, monkeypatch):
    monkeypatch.setattr(
        "headcount.jobs.inspecting.inspect", lambda *_, **__: {"on": gc.isenabled()}
    )
    assert run("inspect", "any", "--json").lines == [{"on": True}]
    assert (run("inspect").status, gc.isenabled()) == (2, True)


def test_demo_is_mostly_right_and_says_that_it_is_simulated(run):
    lines = run("demo", "--json").lines
    assert sum(line["count"] == line["truth"] for line in lines) / len(lines) > 0.75
    assert all("simulated" in line["flags"] for line in lines)
    shown = run("demo").out
    assert "Simulated, not a real room" in shown
    assert "headcount train wifi" in shown


def test_train_then_count(run, room, tmp_path):
    assert run("train", "wifi", room / "labels.csv", "--out", tmp_path / "m").status == 0
    assert run("count", room / "later-0.dat", "--model", tmp_path / "m", "--json").lines[1] == {
        "source": str(room / "later-0.dat"),
        "time_s": 8,
        "taken_at": None,
        "method": "wifi",
        "count": 0,
        "low": 0,
        "high": 0,
        "flags": ["simulated"],
    }
    table = run("count", room / "later-0.dat", "--model", tmp_path / "m").out
    assert table.splitlines()[2].split() == ["8.00", "0", "0", "to", "0", "simulated"]


def test_a_folder_gives_its_captures_in_order(run, room, room_model):
    sources = [line["source"] for line in run("count", room, "--model", room_model, "--json").lines]
    assert list(dict.fromkeys(sources)) == [str(path) for path in sorted(room.glob("*.dat"))]


def test_one_bad_input_does_not_stop_the_others(run, room, room_model, tmp_path):
    inputs = room / "gone.dat", room / "labels.csv", room / "later-1.dat"
    done = run("count", *inputs, "--model", room_model, "--json", "--out", tmp_path / "a.csv")
    assert (done.status, len(done.lines)) == (1, 6)
    assert "gone.dat does not exist" in done.err
    assert "labels.csv is not" in done.err
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 7


def test_a_failed_run_leaves_an_existing_out_file(run, room, room_model, tmp_path):
    (kept := tmp_path / "kept").write_text("old")
    inputs = room / "later-1.dat", room / "gone.dat"
    assert run("count", *inputs, "--model", room_model, "--out", kept).status == 1
    assert run("train", "wifi", room / "0.dat", "--out", kept).status == 1
    assert run("simulate", "--people", 1, "--out", kept).status == 1
    assert run("simulate", "--people", 99, "--out", tmp_path / "new").status == 2
    assert kept.read_text() == "old"
    assert len((tmp_path / "kept.partial").read_text().splitlines()) == 7


def test_an_input_is_never_the_output(run, room, room_model):
    for path in (room / "0.dat", room_model):
        done = run("count", room / "0.dat", "--model", room_model, "--out", path)
        assert (done.status, "also an input" in done.err) == (1, True)


def test_a_file_name_stays_text_in_a_spreadsheet(run, room, room_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(room / "later-0.dat", "=1+1.dat")
    run("count", "=1+1.dat", "--model", room_model, "--out", "a.csv")
    row = next(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert (row["source"], row["count"], row["flags"]) == ("'=1+1.dat", "0", "simulated")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("count 0.dat --method wifi-texture", "needs a model"),
        ("count 0.dat --model room.model --method wifi", "not both"),
        ("train sonar labels.csv --out m", "no method 'sonar'"),
        ("evaluate labels.csv", "model or the method"),
        ("evaluate labels.csv --model room.model --split time", "trains its own"),
        ("evaluate labels.csv --method wifi --split best", "no split 'best'"),
        ("evaluate labels.csv --method wifi --split time --folds 1", "2 or more"),
        ("evaluate labels.csv --model room.model --folds 3", "belong to a split"),
        ("inspect 0.dat --plot a.doc", "must end in"),
        ("simulate --people 1 --out a --activity flying", "no activity 'flying'"),
        ("simulate --people 1 --out a --rate-hz 5000", "from 1 to 1000"),
        ("simulate --people 1 --out a --seconds nan", "above 0"),
        ("simulate --people 1 --out a --seconds 80000 --rate-hz 1000", "past the limit"),
    ],
)
def test_a_wrong_call_exits_with_2(run, room, room_model, monkeypatch, call, cause):
    monkeypatch.chdir(room)
    done = run(*call.split())
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


@pytest.mark.parametrize("split", ["time", "random"])
def test_evaluate_within_the_labels(run, room, split):
    call = "evaluate", room / "labels.csv", "--method", "wifi", "--split", split, "--folds", 3
    [result] = run(*call, "--json").lines
    assert (result["split"], result["samples"], result["unknown"]) == (split, 45, 0)
    assert result["exact"] > 0.8
    assert run(*call, "--json").lines == [result]


def test_simulate_then_inspect(run, tmp_path):
    mixed = "--activity", "walking", "--activity", "sitting"
    run("simulate", "--people", 3, *mixed, "--seconds", 5, "--out", tmp_path / "$a$.dat")
    [found] = run("inspect", tmp_path / "$a$.dat", "--json", "--plot", tmp_path / "a.png").lines
    assert (found["format"], found["packets"], found["skipped"]) == ("intel5300", 501, 0)
    assert (found["links"], found["subcarriers"]) == ({"3x1": 501}, {"30": 501})
    assert (found["duration_s"], found["rate_hz"]) == pytest.approx((5, 100), abs=0.03)
    assert imread(tmp_path / "a.png")[..., :3].std() > 0.2


def test_inspect_gives_a_models_card(run, room_model):
    assert run("inspect", room_model, "--json").lines[0]["held_out"]["split"] == "time"
    assert "rx: 3, tx: 1, subcarriers: 30" in run("inspect", room_model).out


def test_a_cut_capture_warns_once_on_standard_error(run, room, room_model, tmp_path):
    (tmp_path / "a.dat").write_bytes((room / "later-1.dat").read_bytes()[:-300])
    done = run("count", tmp_path / "a.dat", "--model", room_model, "--json")
    assert (done.status, len(done.lines), done.err.count("skipped 1 cut")) == (0, 6, 1)
