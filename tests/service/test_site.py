from pathlib import Path

import numpy as np
import pytest

from headcount import HeadcountError, Zone
from headcount.service.site import read_site
from headcount.service.zones import grade

START = '[zones.hall]\n[sensors.a]\nzone = "hall"\n'
CAMERA = f'{START}source = "rtsp://me:hunter2@127.0.0.1:9/a"\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "[zones.hall]\ncapasity = 4",
            "zones.hall: there is no key 'capasity'. Did you mean 'capacity'?",
        ),
        ("[Zone.hall]", "Did you mean 'zones'?"),
        ("[zones.hall]\narea_m2 = 0", "zones.hall.area_m2: Input should be greater than 0"),
        ("[zones.hall]\narea_m2 = 6,5", "not valid TOML"),
        (
            CAMERA.replace('= "hall"', '= "hal"'),
            "sensors.a.zone: there is no zone 'hal'. Did you mean 'hall'?",
        ),
        (f'{CAMERA}method = "head"', "Did you mean 'heads'?"),
        (f'{CAMERA}model = "room.model"', "sensors.a: rtsp://127.0.0.1:9 is not a capture"),
        (f'{CAMERA}method = "heads"\nlines = [[0, 0, 5, 5]]', "lines need tracks"),
        (CAMERA.replace("rtsp://", ""), "its source is no file"),
        (f'{START}source = "two.dat"\nmethod = "wifi-texture"', "needs a model"),
        (f'{START}source = "gone.dat"', "gone.dat does not exist"),
        (
            f'{START}source = "${{NOT_SET}}"',
            "sensors.a.source needs the environment variable NOT_SET",
        ),
        ('database = "two.dat"\n[zones.hall]', "cannot be used as a site's database"),
    ],
)
def test_a_mistake_names_its_key_and_no_password(run, site_file, text, cause):
    done = run("serve", site_file(text), "--port", 0)
    assert (done.status, "hunter2" in done.err) == (1, False)
    assert cause in done.err


def test_secrets_come_from_the_environment_and_paths_from_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("BROKER", "hunter2")
    text = '[mqtt]\r\nhost = "localhost"\r\npassword = "${BROKER}"\r\n[zones."é"]\r\n'
    (tmp_path / "a.toml").write_text(text, encoding="utf-16")
    site = read_site(tmp_path / "a.toml")
    assert (site.mqtt.password.get_secret_value(), "hunter2" in repr(site)) == ("hunter2", False)
    assert (site.database, list(site.zones)) == (tmp_path / "site.db", ["é"])


def test_another_address_than_loopback_needs_a_token(run, site_file, monkeypatch):
    monkeypatch.delenv("HEADCOUNT_TOKEN", raising=False)
    done = run("serve", site_file("[zones.hall]"), "--host", "0.0.0.0")
    assert (done.status, "needs a token" in done.err) == (2, True)


def test_fruins_grades_depend_on_the_kind_of_place():
    assert [grade(2.5, kind) for kind in ("walkway", "stairs", "queue")] == ["F", "E", "D"]
    assert [grade(density, "walkway") for density in (0, 0.3, 0.32)] == ["A", "A", "B"]


def test_ground_points_give_the_area_and_the_local_peak():
    zone = Zone(
        ground_pixels=[[40, 0], [60, 0], [100, 100], [0, 100]],
        ground_metres=[[0, 0], [10, 0], [10, 20], [0, 20]],
    )
    points = np.array([[50.0, 99], [52, 99], [54, 98], [50, 1], [5, 5]])
    inside = points[zone.contains(points)]
    assert (zone.area_m2, len(inside), zone.peak_per_m2(inside)) == pytest.approx((200, 4, 0.75))


def test_a_few_chinese_words_in_a_long_file_stay_chinese(tmp_path):
    text = (Path(__file__).parents[1] / "release/stored/1/site.toml").read_text()
    name = "炒读寇际炒读寇际炒"
    (tmp_path / "a").write_text(text.replace('name = "headcount"', f'name = "{name}"'), "utf-8")
    assert read_site(tmp_path / "a").mqtt.username == name


def test_a_polygon_that_crosses_itself_or_misses_the_picture_is_refused():
    def place(*corners):
        return Zone(corners)

    with pytest.raises(HeadcountError, match="crosses itself"):
        place([0, 0], [1000, 0], [0, 700], [900, 690])
    notched = place([700, 0], [900, 0], [900, 400], [800, 100], [700, 400])
    notched.check_within((1920, 1080))
    with pytest.raises(HeadcountError, match="768 × 576"):
        notched.check_within((768, 576))
