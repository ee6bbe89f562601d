"""A site's sensors give what the commands give."""

import numpy as np
import pytest
from PIL import Image

import headcount
from headcount.service.running import RunningSite
from tests.network import until
from tests.videos import write_video

SENSOR = '[zones.{0}]\n[sensors.{0}]\nzone = "{0}"\nsource = "{1}"\n'


@pytest.mark.parametrize("right_px", [900, 600])
def test_a_polygon_gives_the_numbers_of_count_with_that_zone(site_file, trio, tmp_path, right_px):
    Image.fromarray(trio // 8).save(tmp_path / "dark.png")
    corners = [[0, 0], [right_px, 0], [right_px, 300], [0, 300]]
    [filed] = headcount.count(tmp_path / "dark.png", zone=corners)
    with RunningSite(site_file(SENSOR.format("a", "dark.png") + f"polygon = {corners}")) as site:
        until(lambda: site.hub.status.sensors["a"]["count"], 30)
        live = site.hub.status.sensors["a"]
    assert [live[key] for key in ("count", "low", "high", "flags")] == [
        *(filed.count, filed.low, filed.high),
        ("poor_view",),
    ]


def test_a_heads_sensor_on_a_frozen_picture_is_covered(site_file, trio, tmp_path, monkeypatch):
    monkeypatch.setattr("headcount.camera.health.QUIET_S", 1)
    write_video(tmp_path / "a.mp4", [trio] * 100)
    with RunningSite(site_file(SENSOR.format("a", "a.mp4") + "every_s = 0.3")) as site:
        until(lambda: "covered" in site.hub.status.zones["a"]["flags"], 30)
        assert site.hub.status.zones["a"]["count"] is None


@pytest.mark.parametrize("name", ["a.mp4", "a.dat"])
def test_of_two_sensors_on_one_file_only_the_one_that_loops_goes_on(
    site_file, trio, tmp_path, monkeypatch, name
):
    monkeypatch.setattr("headcount.camera.live.SILENT_S", 1)
    write_video(tmp_path / "a.mp4", [np.roll(trio, step, axis=1) for step in range(5)])
    headcount.simulate(1, seconds=4, rate_hz=50, out=tmp_path / "a.dat")
    settings = 'model = "room.model"\n' if name == "a.dat" else "every_s = 0.5\n"
    text = SENSOR.format("once", name) + settings + SENSOR.format("again", name) + settings
    with RunningSite(site_file(text + "loop = true")) as site:
        until(lambda: "ended" in (site.hub.status.sensors["once"]["fault"] or ""), 60)
        ended_s = site.hub.status.zones["once"]["time_s"]
        until(lambda: site.hub.status.zones["again"]["time_s"] > ended_s + 1, 30)
        assert [each["up"] for each in site.hub.status.sensors.values()] == [False, True]
