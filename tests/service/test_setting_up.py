"""These set a site up in Chromium alone, with a camera through MediaMTX and a radio on loopback."""

import re
import sys
import tomllib
from itertools import count

from playwright.sync_api import expect

from tests.network import free_port, sending_udp
from tests.service.browser import check_page, click_at, go, sign_in
from tests.service.sites import ADMIN_TOKEN, PHOTO_SITE, radio_line

# It sends a video again and again, at its own pace.
LOOPING_PUBLISHER = """
import av, sys, time
with av.open(sys.argv[2], "w", format="rtsp", options={"rtsp_transport": "tcp"}) as out:
    stream = out.add_stream("libx264", 10, {"preset": "ultrafast", "tune": "zerolatency", "g": "5"})
    stream.codec_context.width, stream.codec_context.height = 384, 288
    with av.open(sys.argv[1]) as video:
        frames = [f.to_ndarray(width=384, height=288, format="rgb24")
                  for f, _ in zip(video.decode(video=0), range(150))]
    while True:
        for rgb in frames:
            time.sleep(0.1)
            out.mux(stream.encode(av.VideoFrame.from_ndarray(rgb)))
"""


def add(page, what, **fields):
    page.get_by_role("link", name=f"Add a {what}").click()
    for label, value in fields.items():
        page.get_by_label(label, exact=True).fill(value)


def save(page):
    page.get_by_role("button", name="Save").click()


def test_from_an_empty_folder_to_a_counted_door_with_an_alert(
    page, start, rtsp_server, serve, shared, tmp_path
):
    address = f"rtsp://me:hunter2@127.0.0.1:{rtsp_server()}/door"
    replies = []
    page.on("response", lambda reply: "/api/" in reply.url and replies.append(reply))
    page.goto(str(serve(None, HEADCOUNT_TOKEN="").base_url))
    page.get_by_role("link", name="Set up your first zone").click()
    add(page, "zone", Name="Shop", Capacity="0")
    check_page(page, "New zone")
    save(page)

    add(page, "sensor", Name="Front door", Source=address)
    page.get_by_role("button", name="Test the source").click()
    expect(page.get_by_text("It gives no picture")).to_be_visible()
    video = shared / "data/video/pets09/PETS09-S2L1.mp4"
    start(sys.executable, "-c", LOOPING_PUBLISHER, video, address)
    for _ in range(20):
        page.get_by_role("button", name="Test the source").click()
        if page.get_by_text(re.compile("It works|It gives no")).inner_text().startswith("It works"):
            break
        page.wait_for_timeout(1000)
    expect(page.get_by_text("The picture is 384 × 288 pixels.")).to_be_visible()
    check_page(page, "New sensor")
    save(page)

    expect(page.locator(".stage")).to_be_visible()
    click_at(page, (0.55, 0.1), (0.55, 0.9))
    page.get_by_role("button", name="Flip").click()
    expect(page.get_by_text("if their feet are")).to_be_visible()
    check_page(page, "Draw on Front door")
    save(page)
    expect(page.get_by_text(re.compile(r"As saved: .* [1-9]\d* in"))).to_be_visible(timeout=90_000)
    go(page, "/")
    expect(page.locator(".zone")).to_contain_text("Over capacity", timeout=90_000)

    text = (tmp_path / "site.toml").read_text()
    [[_, y1, _, y2]] = tomllib.loads(text)["sensors"]["Front door"]["lines"]
    assert y1 > y2
    assert "hunter2" not in text + "".join(each.text() for each in replies if "setup" in each.url)


def test_drawing_warns_undoes_and_counts_by_pointer_and_keyboard(page, serve, site_file, tmp_path):
    site = serve(site_file(PHOTO_SITE + "[zones.other]\n"), HEADCOUNT_ADMIN_TOKEN=ADMIN_TOKEN)
    sign_in(page, site, ADMIN_TOKEN, "#/setup/draw/eye")
    expect(page.get_by_text("3 people in view now")).to_be_visible()
    page.locator(".stage").dblclick()
    expect(page.get_by_text("That point is on top of another")).to_be_visible()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.locator(".stage").press(key)
    page.get_by_role("button", name="Remove").click()

    page.get_by_label("Draw", exact=False).first.select_option("polygon")
    click_at(page, (0.02, 0.05), (0.3, 0.05), (0.02, 0.95), (0.3, 0.95))
    expect(page.get_by_text("The outline crosses itself")).to_be_visible()
    for _ in range(2):
        page.get_by_role("button", name="Undo").click()
    click_at(page, (0.3, 0.95), (0.02, 0.95))
    expect(page.get_by_text("1 person in the outline now")).to_be_visible()
    save(page)
    expect(page.get_by_text("As saved: 1 person")).to_be_visible()
    assert site.post("/api/v1/sensors/eye/count").json()["count"] == 1

    page.get_by_role("link", name="Count another zone with this camera").click()
    page.get_by_label("Name").fill("second")
    page.get_by_role("combobox", name="Zone").select_option("other")
    save(page)
    expect(page.locator(".stage path.other")).to_have_count(1)
    sensors = tomllib.loads((tmp_path / "site.toml").read_text())["sensors"]
    assert sensors["second"] == {"zone": "other", "source": "trio.png"}

    go(page, "/setup/receiver")
    page.get_by_text("More settings").click()
    check_page(page, "Send alerts")


def test_a_radio_is_tested_and_its_room_recorded_and_trained(page, serve, site_file, tmp_path):
    port, room = free_port(), {"people": 0}
    site = serve(site_file("[zones.office]\n"), HEADCOUNT_ADMIN_TOKEN=ADMIN_TOKEN)
    sign_in(page, site, ADMIN_TOKEN, "#/setup")
    # The radio's own clock runs four times as fast, so that short recordings are enough.
    with sending_udp(port, (radio_line(n, room["people"]) for n in count()), rate_hz=200):
        add(page, "sensor", Name="radio", Source=f"udp://127.0.0.1:{port}")
        page.get_by_role("button", name="Test the source").click()
        expect(page.get_by_text("It works: 50 packets/s")).to_be_visible(timeout=90_000)
        save(page)
        page.get_by_label("Seconds", exact=True).fill("10")
        page.get_by_label("Delay").fill("0")
        for room["people"] in (0, 2):
            page.get_by_label("People in the room").fill(str(room["people"]))
            page.get_by_role("button", name="Record").click()
            expect(page.get_by_text(f"{room['people']} people: ")).to_be_visible()
        assert page.locator("meter").evaluate("meter => meter.value") > 0.1
        check_page(page, "Signal")
        page.get_by_role("button", name="Train", exact=True).click()
        expect(page.get_by_text("The sensor now uses radio-1.model")).to_be_visible(timeout=90_000)
        go(page, "/")
        expect(page.locator(".zone .count")).to_have_text("2")
    assert 'model = "radio-1.model"' in (tmp_path / "site.toml").read_text()
