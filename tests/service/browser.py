"""What the tests in Chromium share."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

expect.set_options(timeout=30_000)


def sign_in(page, site, token, address=""):
    page.goto(f"{site.base_url}/{address}".replace("//#", "/#"))
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out", include_hidden=True)).to_be_attached()


def go(page, address):
    page.evaluate("address => { location.hash = address }", address)


def check_page(page, heading):
    """Waits for a page, and checks it for access and for fitting the screen in both modes."""
    expect(page.get_by_role("heading", name=heading, exact=True).first).to_be_visible()
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found = Axe().run(page).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert not serious, [(each["id"], each["nodes"][0]["html"]) for each in serious]
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def watch_for_trouble(page):
    """Returns a list that gathers script errors, and requests to any other host."""
    trouble = []
    own = re.compile(r"data:|(blob:)?http://127\.0\.0\.1:")
    page.on("request", lambda request: own.match(request.url) or trouble.append(request.url))
    page.on("pageerror", lambda error: trouble.append(error))
    return trouble


def click_at(page, *shares):
    """Clicks the drawing stage at each (x, y), in shares of its size."""
    stage = page.locator(".stage")
    for x, y in shares:
        box = stage.bounding_box()
        stage.click(position={"x": x * box["width"], "y": y * box["height"]})
