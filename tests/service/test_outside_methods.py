"""A method from another package works wherever ours do."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.network import until

PACKAGE = Path(__file__).parents[1] / "outside_package"
SITE = """
[zones.hall]
[zones.office]

[sensors.lamps]
zone = "hall"
source = "2.png"
method = "lamps"
every_s = 0.2
options.least_grey = 100

[sensors.ripple]
zone = "office"
source = "two.dat"
method = "ripple"
loop = true
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder that pip installed the package into. It builds with no network."""
    folder = tmp_path_factory.mktemp("site-packages")
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    pip = sys.executable, "-m", "pip", "install", "--quiet", *offline
    subprocess.run([*pip, "--target", folder, PACKAGE], check=True)
    return folder


@pytest.fixture
def command(installed, tmp_path, monkeypatch):
    """Runs headcount with the package, beside photos of so many lamps and one dim one."""
    monkeypatch.setenv("PYTHONPATH", str(installed), prepend=os.pathsep)
    for lamps in range(4):
        rgb = np.zeros((40, 100, 3), np.uint8)
        rgb[10:20, 90:100] = 150
        for lamp in range(lamps):
            rgb[10:20, 20 * lamp : 20 * lamp + 10] = 255
        Image.fromarray(rgb).save(tmp_path / f"{lamps}.png")

    def call(*arguments):
        words = [sys.executable, "-m", "headcount", *map(str, arguments)]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)

    return call


def lines(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_it_counts_in_a_batch_with_its_own_option_and_measurement(command, tmp_path):
    options = "--method", "lamps", "--option", "least_grey=100", "--jobs", 2, "--out", "a.csv"
    found = lines(command("count", ".", *options, "--json"))
    assert [(each["count"], each["lit_share"]) for each in found] == [
        (lamps, lamps / 40) for lamps in (1, 2, 3, 4)
    ]
    with (tmp_path / "a.csv").open() as table:
        assert [row["lit_share"] for row in csv.DictReader(table)][1] == "0.05"


def test_an_option_of_the_wrong_type_is_named(command):
    done = command("count", "1.png", "--method", "lamps", "--option", "least_grey=bright")
    assert (done.returncode, "least_grey cannot be 'bright'" in done.stderr) == (2, True)


def test_it_is_scored_and_its_health_is_checked(command, tmp_path):
    Image.new("RGB", (100, 40), "white").save(tmp_path / "white.png")
    (tmp_path / "truth.csv").write_text("file,count\n1.png,1\n2.png,4\nwhite.png,1\n")
    [found] = lines(command("evaluate", "truth.csv", "--method", "lamps", "--json"))
    assert (found["mae"], found["unknown"]) == (1, 1)


def test_it_gets_windows_of_its_own_length(command, room):
    still, busy = (
        lines(command("count", room / f"later-{people}.dat", "--method", "ripple", "--json"))
        for people in (0, 2)
    )
    assert [each["time_s"] for each in busy] == list(range(2, 25))
    assert max(each["ripple"] for each in still) < min(each["ripple"] for each in busy)


def test_it_is_a_sites_sensor(command, site_file, serve):
    client = serve(site_file(SITE))

    def sensors():
        return {each["name"]: each for each in client.get("/api/v1/status").json()["sensors"]}

    until(lambda: sensors()["ripple"].get("ripple") and sensors()["lamps"]["count"], 90)
    assert (sensors()["lamps"]["lit_share"], sensors()["ripple"]["up"]) == (0.075, True)
    assert [zone["count"] for zone in client.get("/api/v1/zones").json()] == [3, None]
