"""These test changing a site while it runs, through its routes and in an editor."""

import re
import stat
import time
from contextlib import closing
from itertools import count as numbers

import httpx
import numpy as np
import pytest

from headcount.core.errors import HeadcountError
from headcount.service import api
from headcount.service.editing.site_file import Draft, editing
from headcount.service.running import RunningSite
from tests.network import free_port, sending_udp, until
from tests.service.clocked import HALL
from tests.service.sites import ADMIN, ADMIN_TOKEN, PHOTO_SITE, TOKEN, radio_line
from tests.videos import write_video

SETUP = "/api/v1/setup"
EYE = '[sensors.{0}]\nzone = "{0}"\nsource = "trio.png"\nmethod = "faces"\nevery_s = 0.5\n'
COMMENTED = (
    f"# Our shop\n[zones.a]  # the front\ncapacity = 5  # by law\n\n[zones.b]\n\n{EYE.format('a')}"
)


@pytest.fixture
def running(site_file):
    with RunningSite(site_file(COMMENTED)) as site:
        yield site


def test_an_edit_keeps_comments_and_puts_the_password_apart(running, tmp_path):
    address = f"rtsp://me:hunter2@127.0.0.1:{free_port()}/eye"
    with editing(running) as draft:
        draft.put("zones", "a", {"capacity": 6})
        draft.put("sensors", "front door", {"zone": "b", "source": address})
    text, secrets = running.path.read_text(), tmp_path / "site.secrets"
    assert text.startswith(COMMENTED.replace("= 5", "= 6"))
    assert ("hunter2" in text, "hunter2" in secrets.read_text()) == (False, True)
    assert stat.S_IMODE(secrets.stat().st_mode) == 0o600
    assert running.setups["front door"].source.url == address
    with editing(running) as draft:
        draft.remove("sensors", "front door")
    assert "hunter2" not in secrets.read_text()


@pytest.mark.parametrize(
    ("part", "keys", "cause"),
    [
        ("zones", {"capacity": -1}, "greater than or equal to 0"),
        ("zones", {"capacity": [None]}, "cannot hold"),
        ("sensors", {"source": "/etc/passwd"}, "not a photo, a video or a capture"),
        ("sensors", {"source": "file:///etc/passwd"}, "not a live address"),
        ("sensors", {"source": "192.0.2.1/cgi?password=hunter2"}, "its source is no file"),
        ("sensors", {"model": "~no-such-user/a.model"}, "no known user"),
        ("sensors", {"source": "${HOME}"}, "only in the site file"),
        ("sensors", {"part": "${HOME}"}, "only in the site file"),
        ("sensors", {"polygon": [[0, 0], [9, 9], [9, 0], [0, 9]]}, "crosses itself"),
        ("notify", {"url": "nonsense://hunter2"}, "no address that Apprise knows"),
    ],
)
def test_a_wrong_edit_changes_nothing(running, tmp_path, part, keys, cause):
    before = running.setups["a"]
    with pytest.raises(HeadcountError, match=cause), editing(running) as draft:
        draft.put(part, "a", keys)
    assert (running.path.read_text(), running.setups["a"]) == (COMMENTED, before)
    assert not (tmp_path / "site.secrets").exists()


def test_a_change_in_an_editor_is_followed_and_a_wrong_one_reported(running):
    running.path.write_text(COMMENTED.replace("capacity", "capcity"))
    [fault] = until(running.faults)
    assert "Did you mean 'capacity'? The site runs on" in fault
    version = running.hub.status.version
    until(lambda: running.hub.status.version > version)
    running.path.write_text(COMMENTED + EYE.format("b"))
    until(lambda: running.hub.status.zones["b"]["count"] == 3)
    assert running.faults() == []


def test_a_save_during_a_slow_change_is_not_missed(running, monkeypatch):
    def planned_slowly(site):
        monkeypatch.undo()
        running.path.write_text(COMMENTED.replace("= 5", "= 77"))
        return running.planned(site)

    monkeypatch.setattr(running, "planned", planned_slowly)
    running.path.write_text(COMMENTED.replace("= 5", "= 6"))
    until(lambda: running.site.zones["a"].capacity == 77)


def test_a_renamed_zone_keeps_its_sensor_history_and_alert_and_frees_its_name(running):
    with editing(running) as draft:
        draft.put("zones", "a", {"capacity": 1})
    until(lambda: running.hub.status.alerts)
    first = running.store.readings("a", 0, 2e9, 1)
    with editing(running) as draft:
        draft.rename_zone("a", "front")
    until(lambda: running.hub.status.zones["front"]["count"] == 3)
    assert running.store.readings("front", 0, 2e9, 1) == first
    assert [(a.id, a.zone, a.closed_s) for a in running.hub.status.alerts] == [(1, "front", None)]
    assert "[zones.front]  # the front\ncapacity = 1  # by law" in running.path.read_text()
    with editing(running) as draft:
        draft.put("zones", "a", {})
    assert running.store.readings("a", 0, 2e9, 1) == []


def test_each_comment_stays_with_its_own_table(site_file):
    tables = {name: f"# about {name}\n[zones.{name}]\nreset_at = 03:00:00\n\n" for name in "abc"}
    draft = Draft(site_file("# Our shop\n\n" + "".join(tables.values())))
    draft.remove("zones", "b")
    draft.put("zones", "Café 1", {"capacity": 2})
    assert draft.text == f'# Our shop\n\n{tables["a"]}{tables["c"]}[zones."Café 1"]\ncapacity = 2\n'


@pytest.mark.parametrize("text", ["zones = {a = {capacity = 1}}", "zones.a.capacity = 1"])
def test_a_layout_that_cannot_be_edited_is_refused(site_file, text):
    with pytest.raises(HeadcountError, match="in an editor"):
        Draft(site_file(text)).rename_zone("a", "b")


def test_a_file_that_has_ended_is_played_again_for_a_changed_sensor(site_file, tmp_path, trio):
    write_video(tmp_path / "a.mp4", [trio] * 15)
    with RunningSite(site_file(COMMENTED.replace("trio.png", "a.mp4"))) as site:
        until(lambda: site.hub.status.sensors["a"]["fault"] == "it has ended")
        with editing(site) as draft:
            draft.put("sensors", "a", {"part": "x"})
        until(lambda: site.hub.status.zones["a"]["count"] == 3)


def test_other_sensors_lose_no_reading_even_on_the_same_source(site_file):
    port = free_port()
    radio = f'[sensors.{{0}}]\nzone = "{{0}}"\nsource = "udp://127.0.0.1:{port}"\n'
    radio += 'method = "wifi-presence"\n'
    zones = "".join(f"[zones.{name}]\n" for name in "abcd")
    path = site_file(
        zones + EYE.format("a") + EYE.format("b") + radio.format("c") + radio.format("d")
    )
    lines = (radio_line(number) for number in numbers())
    with RunningSite(path) as site, sending_udp(port, lines, rate_hz=50):
        until(
            lambda: site.hub.status.zones["a"]["count"] and site.hub.status.sensors["c"]["up"], 90
        )
        start_s, camera = time.time(), site.feeds.cameras["a"]
        for part in "xyz":
            with editing(site) as draft:
                draft.put("sensors", "b", {"part": part})
                draft.put("sensors", "d", {"part": part})
            time.sleep(1)
        until(lambda: site.hub.status.sensors["d"]["up"])
        assert site.feeds.cameras["a"] is camera
        seen, heard = (site.store.readings(zone, start_s, 2e9, 999) for zone in "ac")
    assert {row["count"] for row in seen} == {3}
    assert not any("no_signal" in row["flags"] for row in heard)
    assert len(heard) >= int(np.ptp([row["time_s"] for row in heard]))


def test_nothing_changes_without_the_admin_token(serve, site_file):
    site = serve(site_file(PHOTO_SITE), HEADCOUNT_ADMIN_TOKEN=ADMIN_TOKEN)
    routes = {
        (method, re.sub("{.*?}", "count", route.path.replace("{part}", "zones")))
        for router in api.ROUTERS
        for route in router.routes
        for method in route.methods
        if method != "GET" or route.path.startswith(SETUP)
    }
    with closing(httpx.Client(base_url=site.base_url, trust_env=False)) as reader:
        reader.post("/login", data={"token": f"{TOKEN} "})
        assert reader.get("/api/v1/status").json()["may_change"] is False
        routes.remove(("POST", "/logout"))
        for client in (site, reader):
            allowed = {path for m, path in routes if client.request(m, path).status_code != 403}
            assert allowed == {"/login", "/api/v1/count", "/api/v1/sensors/count/count"}
    foreign = ADMIN | {"Origin": "http://evil.example"}
    assert site.patch(f"{SETUP}/zones/new", json={}, headers=foreign).status_code == 403
    assert "new" in site.patch(f"{SETUP}/zones/new", json={}, headers=ADMIN).json()["zones"]


def test_a_login_outlasts_a_restart_but_not_a_new_token_or_signing_out(serve, site_file):
    path, port = site_file("[zones.a]\n"), free_port()

    def restarted(site, **environment):
        site.process.kill()
        site.process.wait()
        return serve(path, port, **environment)

    def status_with(cookie):
        options = {"headers": {"Cookie": f"headcount={cookie}"}, "trust_env": False}
        return httpx.get(f"http://127.0.0.1:{port}/api/v1/zones", **options).status_code

    site, cookies = serve(path, port), []
    for _ in range(2):
        site.cookies.clear()
        cookies.append(site.post("/login", data={"token": TOKEN}).cookies["headcount"])
    site.post("/logout")
    site = restarted(site)
    assert [*map(status_with, cookies)] == [200, 401]
    restarted(site, HEADCOUNT_TOKEN="a-new-and-long-enough-token")
    assert status_with(cookies[0]) == 401


def test_an_open_alert_keeps_its_peak_and_its_acknowledgement(site):
    hall = site(HALL)
    for people in (12, 20, 15):
        hall.run(5, a=people)
    [alert] = [each for each in hall.hub.status.alerts if each.kind == "over_capacity"]
    hall.hub.acknowledge(alert)
    hall.run(30, a=1)
    [stored] = [each for each in hall.store.alerts(before_id=9, limit=9) if each.id == alert.id]
    assert (stored.peak, stored.message) == (20, "20 people, with a capacity of 10")
    assert stored.opened_s < stored.acknowledged_s < stored.closed_s


def test_a_sensor_is_starting_and_not_silent_while_loops_compile(site, monkeypatch):
    from headcount.core import progress

    hall = site(HALL)
    monkeypatch.setattr(progress.compiling, "is_set", lambda: True)
    hall.run(200)
    assert (hall.alerts(), hall.hub.status.sensors["a"]["starting"]) == ([], True)
    monkeypatch.undo()
    hall.run(80)
    assert hall.alerts() == [("sensor_silent", True)]
