import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.sites import NAME, PHOTO_SITE, TOKEN

expect.set_options(timeout=30_000)


@pytest.fixture
def page(missing):
    if not (chromium := shutil.which("chromium")):
        missing("needs chromium")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 375, "height": 700})
        browser.close()


def test_the_dashboard_on_a_phone_by_keyboard(page, serve, site_file, tmp_path):
    site, asked, errors = serve(site_file(PHOTO_SITE)), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(str(site.base_url))
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator(".zone .count")).to_have_text("3")
    expect(page.locator(".zone .name")).to_have_text(NAME)
    expect(page.locator("#alerts")).to_contain_text("3 people, with a capacity of 2")
    expect(page.locator("#chart .band")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 375

    page.get_by_text("Count this frame").press("Enter")
    expect(page.locator("#views > :last-child figcaption")).to_contain_text("3 people")
    page.get_by_label("Draw a").select_option("line")
    for key in ("Enter", "ArrowDown", "Enter"):
        page.locator(".stage").press(key)
    expect(page.locator("output")).to_have_text("lines = [[450, 150, 450, 156]]")
    page.locator("#photo").set_input_files(tmp_path / "trio.png")
    expect(page.locator("#counted")).to_contain_text("3 people")

    site.process.kill()
    expect(page.locator("#lost")).to_be_visible()
    expect(page.locator(".zone .count")).to_have_text("unknown")
    assert not errors
    assert all(re.match(f"data:|(blob:)?{site.base_url}", url) for url in asked)


def test_a_methods_own_measurements_are_shown_as_text(page, serve, site_file):
    measured = {"lit_share": 0.0751234, "lamps": 0, "hum": None, "<i>signs": ["<b>exit</b>", "up"]}

    def add_measurements(route):
        status = route.fetch().json()
        route.fulfill(json=status | {"sensors": [each | measured for each in status["sensors"]]})

    site = serve(site_file(PHOTO_SITE))
    page.route(re.compile("/api/v1/status"), add_measurements)
    page.goto(str(site.base_url))
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#sensors .note").first).to_have_text(
        f"{NAME} · faces · lit share: 0.07512 · lamps: 0 · hum: unknown · <i>signs: <b>exit</b>, up"
    )
    expect(page.locator("#sensors b, #sensors i")).to_have_count(0)
    page.unroute_all(behavior="ignoreErrors")
