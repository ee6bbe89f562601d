import csv
import re
import socket
import sqlite3
import time
from contextlib import ExitStack, closing
from urllib.parse import quote

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from headcount.service import api
from headcount.service.history.archive import Archive
from headcount.service.history.packs import READINGS
from tests.network import until
from tests.service.sites import NAME, PHOTO_SITE, TOKEN, count

HISTORY = f"/api/v1/zones/{quote(NAME, safe='')}/history"


@pytest.fixture
def client(serve, site_file):
    served = serve(site_file(PHOTO_SITE))
    until(lambda: len(served.get(HISTORY).json()) > 3, 60)
    return served


def test_zones_history_alerts_metrics_and_pictures(client, tmp_path):
    [zone] = client.get("/api/v1/zones").json()
    assert [zone[key] for key in ("name", "count", "people_per_m2", "grade")] == [NAME, 3, 0.5, "A"]
    assert [alert["kind"] for alert in client.get("/api/v1/alerts").json()] == ["over_capacity"]
    [people, *_] = text_string_to_metric_families(client.get("/metrics").text)
    assert people.samples[0][:3] == ("headcount_people", {"zone": NAME}, 3)

    rows, first = client.get(HISTORY).json(), client.get(HISTORY, params={"limit": 2})
    assert first.json() + client.get(HISTORY + first.links["next"]["url"]).json() == rows[:4]
    span = {"since": rows[1]["taken_at"], "until": rows[2]["time_s"], "format": "csv"}
    table = csv.DictReader(client.get(HISTORY, params=span).text.splitlines())
    assert [float(row["time_s"]) for row in table] == [row["time_s"] for row in rows[1:3]]
    for query in (
        "since=yesterday",
        "limit=10001",
        "step_s=7",
        "format=xls",
        "since=0001-01-01T00:00+23:00x",
    ):
        assert client.get(f"{HISTORY}?{query}").status_code == 422
    assert client.get("/api/v1/zones/' OR 1=1/history").status_code == 404

    assert client.get("/api/v1/sensors/eye/view").content.startswith(b"\xff\xd8")
    assert client.post("/api/v1/sensors/eye/count").json()["count"] == 3
    assert (
        client.post("/api/v1/count", content=(tmp_path / "trio.png").read_bytes()).json()["count"]
        == 3
    )
    assert client.post("/api/v1/count", content=b"text").status_code == 422
    assert client.post("/api/v1/count", content=bytes(26 * 2**20)).status_code == 413
    assert "/api/v1/alerts" in client.get("/docs").text
    assert {path.suffix for path in tmp_path.iterdir()} == {
        "",
        ".db",
        ".db-shm",
        ".db-wal",
        ".dat",
        ".lock",
        ".model",
        ".png",
        ".toml",
    }


def test_no_route_gives_data_without_the_token(client):
    with httpx.Client(base_url=client.base_url, trust_env=False) as stranger:
        routes = [
            (r.path, method)
            for router in api.ROUTERS
            for r in router.routes
            for method in r.methods
        ]
        answers = {
            (method, path): stranger.request(method, re.sub("{.*}", "eye", path)).status_code
            for path, method in [*routes, ("/openapi.json", "GET"), ("/static/app.js", "GET")]
        }
        assert {route for route, status in answers.items() if status != 401} == {
            ("GET", "/healthz"),
            ("GET", "/login"),
            ("POST", "/logout"),
        }
        assert len(answers) > 12
        assert client.get("/api/v1/zones", headers={"Host": "evil.example"}).status_code == 400
        for foreign in ({"Origin": "http://evil.example"}, {"Sec-Fetch-Site": "cross-site"}):
            assert client.post("/api/v1/sensors/eye/count", headers=foreign).status_code == 403
        assert (
            stranger.get("/metrics", headers={"Cookie": "headcount=9999999999.0"}).status_code
            == 401
        )
        assert stranger.post("/login", data={"token": TOKEN}).status_code == 303
        guesses = [stranger.post("/login", data={"token": n}).status_code for n in range(12)]
        assert (guesses[0], guesses[-1], client.get("/metrics").status_code) == (401, 429, 429)
        assert stranger.get("/metrics").status_code == 200


def test_a_replayed_radio_counts_and_a_view_is_off_by_default(serve, site_file):
    crowd = '[sensors.c]\nzone = "b"\nsource = "trio.png"\nmethod = "crowd"'
    radio = '[sensors.r]\nzone = "a"\nsource = "two.dat"\nmodel = "room.model"\n'
    client = serve(site_file(f"[zones.a]\n[zones.b]\n{radio}{crowd}"))
    assert until(lambda: count(client)) == 2
    assert until(lambda: client.get("/api/v1/status").json()["sensors"][1].get("density")) == "low"
    assert client.get("/api/v1/sensors/c/view").status_code == 404
    client.process.terminate()
    assert client.process.wait(15) == 0


def test_all_that_was_shown_survives_kills(serve, site_file, request):
    site = site_file(PHOTO_SITE)
    shown, alerts, rng = set(), set(), np.random.default_rng(0)
    for _ in range(request.config.getoption("kills")):
        client = serve(site)
        until(lambda c=client: count(c), 60)
        end_s = time.monotonic() + rng.uniform(0.2, 1.5)
        while time.monotonic() < end_s:
            status = client.get("/api/v1/status").json()
            shown.add(round(1000 * status["zones"][0]["time_s"]))
            alerts |= {alert["id"] for alert in status["alerts"]}
        client.process.kill()
        client.process.wait()
    with closing(sqlite3.connect(site.with_name("site.db"))) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert alerts == {number for (number,) in database.execute("SELECT id FROM alerts")} == {1}
    # Some may have left their table for a pack.
    stored = Archive(site.with_name("site.db")).facts(READINGS, NAME, 0, time.time())
    assert shown <= set(stored["time_ms"].tolist())


def test_a_disk_that_refuses_writes_is_shown_and_recovers(client):
    resource = pytest.importorskip("resource")

    def faults():
        return client.get("/api/v1/status").json()["faults"]

    resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (1, -1))
    assert "cannot be stored" in until(faults)[0]
    meanwhile = client.get("/api/v1/zones").json()[0]
    resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    until(lambda: not faults())
    assert (
        client.get(HISTORY, params={"since": meanwhile["time_s"]}).json()[0]["time_s"]
        == meanwhile["time_s"]
    )


def test_stalled_uploads_hold_up_nobody_and_leave_no_traceback(serve, site_file, tmp_path):
    client = serve(site_file("[zones.hall]"))
    request = (
        f"POST /api/v1/count HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        "Content-Length: 9999\r\n\r\nabc"
    )
    with ExitStack() as stalled:
        for _ in range(6):
            address = "127.0.0.1", client.base_url.port
            stalled.enter_context(socket.create_connection(address)).sendall(request.encode())
        photo = (tmp_path / "trio.png").read_bytes()
        assert client.post("/api/v1/count", content=photo).json()["count"] == 3
    assert (
        'headcount_open_alerts{kind="over_capacity",zone="hall"} 0' in client.get("/metrics").text
    )
    assert "Traceback" not in (tmp_path / "log").read_text()
