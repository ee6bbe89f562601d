"""These run whole tasks of a reader in Chromium, on a phone's screen."""

import csv
import re
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect

from headcount.service.alerts import Alert
from headcount.service.site import read_site
from headcount.service.store import Batch, Store
from tests.network import free_port
from tests.service.browser import check_page, go, sign_in
from tests.service.sites import ADMIN_TOKEN, NAME, PHOTO_SITE, TOKEN

THIRTY_ZONES = 'timezone = "Asia/Tokyo"\n' + "".join(
    f'[zones."room {n}"]\ncapacity = 100\n' for n in range(29)
)


def store_history(path):
    """Room 28 held 150 for ten minutes, three days ago. There are 110 alerts that have ended."""
    start_s, batch = time.time() // 3600 * 3600 - 3 * 86_400, Batch()
    for second in range(0, 3600, 10):
        people = 150 if second < 600 else 40
        batch.readings.append(
            {"name": "room 28", "time_s": start_s + second, "flags": (), "occupied": True}
            | {"count": people, "low": people, "high": people, "people_per_m2": None, "grade": None}
        )
    batch.alerts.append(Alert(1, NAME, "over_capacity", "", "Earlier", start_s, peak=1))
    batch.alerts += (
        Alert(n, "room 1", "surge", "", f"#{n}", start_s, start_s) for n in range(2, 112)
    )
    with closing(Store(read_site(path).database)) as store:
        store.write(batch)
    return path


def test_every_page_on_a_phone_with_thirty_zones(page, serve, site_file, tmp_path):
    site = serve(
        store_history(site_file(THIRTY_ZONES + PHOTO_SITE)), HEADCOUNT_ADMIN_TOKEN=ADMIN_TOKEN
    )
    sign_in(page, site, f"{ADMIN_TOKEN} ")
    first = page.locator(".zone").first
    expect(first.locator(".count")).to_have_text("3")
    expect(first.get_by_role("link")).to_have_text(NAME)
    first.get_by_text("Grade A").click()
    expect(first.get_by_text("people move freely")).to_be_visible()
    check_page(page, "Overview")

    page.get_by_role("link", name="room 28").press("Enter")
    page.get_by_label("Span").select_option(label="Last week")
    page.reload()
    expect(page.get_by_text("The peak and the mean of each 60 min")).to_be_visible()
    expect(page.locator(".chart .scatterlayer .trace")).to_have_count(2)
    assert page.evaluate("Math.max(...document.querySelector('.chart').data[0].y)") == 150
    check_page(page, "By weekday and hour")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    row = next(csv.DictReader(Path(download.value.path()).read_text().splitlines()))
    assert download.value.suggested_filename == "room-28-history.csv"
    assert (row["zone"], row["local_time"][-6:]) == ("room 28", "+09:00")

    go(page, "/alerts")
    expect(page.locator("li").first).to_contain_text("At its peak: 3 people, with a capacity of 2")
    page.get_by_role("button", name="Acknowledge").first.click()
    expect(page.locator("li").first).to_contain_text("acknowledged")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("li").nth(1)).to_contain_text("#86")
    check_page(page, "Alerts")

    go(page, "/sensors")
    page.get_by_text("Count this frame").press("Enter")
    expect(page.get_by_role("status")).to_contain_text("3 people")
    check_page(page, "Sensors")
    for address, heading in {
        "/reports": "Reports",
        "/photo": "Count a photo",
        "/setup": "1. Zones",
        f"/sign/{quote(NAME, safe='')}": NAME,
    }.items():
        go(page, address)
        check_page(page, heading)
    expect(page.get_by_role("status")).to_have_text("Full. Please wait")
    for address, heading in {"docs": "Headcount API", "report": "room 28"}.items():
        page.goto(str(site.base_url.join(address)))
        check_page(page, heading)


def test_a_wall_screen_outlasts_a_restart_and_signing_out_ends_it(page, serve, site_file):
    path, port = site_file(PHOTO_SITE.replace("every_s = 0.5", "every_s = 60")), free_port()
    site = serve(path, port)
    page.goto(str(site.base_url.join("docs")))
    check_page(page, "Headcount")
    sign_in(page, site, TOKEN, "#/sensors")
    expect(page.locator("li")).to_contain_text(re.compile(r"3 people.*counted \d+ s ago"))
    site.process.kill()
    expect(page.locator("#lost")).to_be_visible()
    expect(page.locator("li strong")).to_have_text("eye: unknown")
    serve(path, port)
    expect(page.locator("li strong")).to_contain_text("3 people")
    go(page, "/setup")
    expect(page.get_by_role("status")).to_contain_text("Sign in with the admin token")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_what_cannot_load_or_comes_late_is_never_shown_as_new(page, serve, site_file, tmp_path):
    sign_in(page, serve(site_file(PHOTO_SITE)), TOKEN, f"#/zones/{quote(NAME, safe='')}")
    expect(page.locator(".chart").first).to_be_visible()
    page.route(re.compile("/history[?]"), lambda route: route.abort())
    page.get_by_label("Span").select_option(label="Last hour")
    expect(page.get_by_text("The history cannot be shown. The server cannot be")).to_be_visible()
    expect(page.locator(".chart").first).to_be_hidden()

    go(page, "/photo")
    held = []
    page.route("**/api/v1/count", lambda route: route.continue_() if held else held.append(route))
    for name in ("first.png", "second.png"):
        photo = {
            "name": name,
            "mimeType": "image/png",
            "buffer": (tmp_path / "trio.png").read_bytes(),
        }
        page.get_by_label("Photo", exact=True).set_input_files(photo)
    expect(page.get_by_role("status")).to_contain_text("second.png: 3 people")
    held[0].fulfill(json={"count": 99, "low": 99, "high": 99, "flags": [], "picture": "data:,"})
    page.wait_for_timeout(300)
    expect(page.get_by_role("status")).to_contain_text("second.png: 3 people")


def test_a_methods_own_measurements_are_shown_as_text(page, serve, site_file):
    measured = {"lit_share": 0.0751234, "lamps": 0, "hum": None, "<i>signs": ["<b>exit</b>", "up"]}

    def add_measurements(route):
        status = route.fetch().json()
        route.fulfill(json=status | {"sensors": [each | measured for each in status["sensors"]]})

    page.route(re.compile("/api/v1/status"), add_measurements)
    sign_in(page, serve(site_file(PHOTO_SITE)), TOKEN, "#/sensors")
    expect(page.locator("li .note").first).to_have_text(
        f"{NAME} · faces · lit share: 0.07512 · lamps: 0 · hum: unknown · <i>signs: <b>exit</b>, up"
    )
    expect(page.locator("li b, li i")).to_have_count(0)
