"""A real server's history: resets, kills, damage, and a second server."""

import time
from contextlib import closing

import numpy as np
import pytest
from pydantic import TypeAdapter

from headcount.service import replies
from headcount.service.history.packs import CELLS, CROSSINGS, VISITS
from headcount.service.store import Store
from tests.camera.scenes import RED, pictures
from tests.network import until
from tests.service.clocked import HALL
from tests.service.sites import ADMIN
from tests.videos import write_video

WALKER = """
[zones.hall]
[sensors.door]
zone = "hall"
source = "walker.mp4"
detector = "motion"
alarms = false
lines = [[160, 0, 160, 240]]
polygon = [[120, 0], [200, 0], [200, 240], [120, 240]]
loop = true
"""


@pytest.fixture
def door(site_file, tmp_path):
    write_video(tmp_path / "walker.mp4", pictures(5, (lambda s: 20 + 55 * s, 200, RED)))
    return site_file(WALKER)


def test_a_door_is_counted_and_only_an_admin_resets_it(serve, door, run):
    client = serve(door, HEADCOUNT_ADMIN_TOKEN=ADMIN["Authorization"].split()[1])
    until(lambda: "headcount_dwell_median_seconds{" in client.get("/metrics").text, 90)
    route = "/api/v1/zones/hall"
    footfall = TypeAdapter(list[replies.Footfall]).validate_json(
        client.get(f"{route}/footfall").text
    )
    assert sum(step.entered for step in footfall) >= 1
    replies.Status.model_validate_json(client.get("/api/v1/status", headers=ADMIN).text)
    assert client.post(f"{route}/reset", json={"count": 0}).status_code == 403
    assert client.post(f"{route}/reset", json={"count": -1}, headers=ADMIN).status_code == 422
    assert client.post(f"{route}/reset", json={"count": 70}, headers=ADMIN).json()["count"] >= 70
    assert "Where people stood" in client.get("/report").text

    schema = client.get("/openapi.json").json()
    assert "requestBody" in schema["paths"]["/api/v1/count"]["post"]
    assert schema["components"]["securitySchemes"]["HTTPBearer"]["scheme"] == "bearer"
    assert "in use by another running site" in run("serve", door, "--port", 0).err
    assert run("backup", door, "--out", door.with_name("copy.db")).status == 0
    with closing(Store(door.with_name("copy.db"))) as copy:
        assert copy.facts(VISITS, "hall", 0, 4e9)["stay_s"][0] == pytest.approx(80 / 55, abs=0.4)
        assert set(copy.facts(CELLS, "hall", 0, 4e9)["cell"] % 16) <= {6, 7, 8, 9, 10}


def test_no_crossing_that_was_shown_is_lost_or_doubled(serve, door, request):
    rng, shown = np.random.default_rng(0), 0
    for _ in range(request.config.getoption("kills")):
        client = serve(door)

        def total(client=client):
            return client.get("/api/v1/status").json()["sensors"][0]["entered"]

        until(lambda before=shown: total() > before, 60)
        time.sleep(rng.uniform(0, 0.3))
        shown = total()
        client.process.kill()
        client.process.wait()
        with closing(Store(door.with_name("site.db"))) as store:
            stored = (store.facts(CROSSINGS, "hall", 0, 4e9)["direction"] > 0).sum()
            assert shown <= stored == store.note("lines door")["entered"] <= shown + 1


def test_csv_gives_expired_time_as_minutes_and_keeps_to_its_limit(site, serve):
    (hall := site(HALL, (time.time() - 3600) // 60 * 60 - 1)).run(180, a=2)
    list(hall.store.tidy(0, drop_before_s=hall.start_s + 121))
    client, route = serve(hall.path), f"/api/v1/zones/hall/history?until={hall.start_s + 999}"
    lines = client.get(f"{route}&format=csv").text.splitlines()[1:]
    assert ["minute_mean" in line for line in lines] == [True] * 2 + [False] * 60
    assert len(client.get(f"{route}&format=csv&limit=5").text.splitlines()) == 6


def test_a_damaged_page_gets_advice_and_no_traceback(site, serve, run, tmp_path):
    (hall := site(HALL, time.time() - 99 * 86_400)).run(20, a=2)
    list(hall.store.tidy(time.time()))
    [(page,)] = hall.store._rows("SELECT rootpage FROM sqlite_master WHERE name = 'packs'")
    hall.store.close()
    with hall.site.database.open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(b"\xff" * 4096)
    reply = serve(hall.path).get("/api/v1/zones/hall/history?format=csv")
    assert (reply.status_code, "restore a backup" in reply.text) == (503, True)
    assert "is damaged" in run("backup", hall.path, "--out", tmp_path / "copy.db").err
    assert "Traceback" not in (tmp_path / "log").read_text()
