"""A real broker, a real RTSP server and a webhook, all on loopback."""

import json
import socket
import sys
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

import headcount
from tests.network import free_port, until
from tests.service.sites import NAME, PHOTO_SITE, count

PUBLISHER = """
import av, sys, time
from PIL import Image
picture = Image.open("trio.png")
with av.open(sys.argv[1], "w", format="rtsp", options={"rtsp_transport": "tcp"}) as out:
    stream = out.add_stream("libx264", 10, {"preset": "ultrafast", "tune": "zerolatency", "g": "5"})
    stream.codec_context.width, stream.codec_context.height = picture.size
    while time.sleep(0.1) is None:
        out.mux(stream.encode(av.VideoFrame.from_image(picture)))
"""


def wait_for_port(port):
    def answers():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    until(answers)


def test_home_assistant_finds_the_site_through_every_restart(start, serve, site_file, request):
    port, heard = free_port(), {}
    broker = start("mosquitto", "-p", port)
    wait_for_port(port)
    home = Client(CallbackAPIVersion.VERSION2)
    home.on_connect = lambda *_: home.subscribe("#")
    home.on_message = lambda _, __, message: heard.update({message.topic: message.payload.decode()})
    home.reconnect_delay_set(1, 1)
    home.connect("127.0.0.1", port)
    home.loop_start()
    request.addfinalizer(lambda: (home.disconnect(), home.loop_stop()))
    site = serve(
        site_file(f'{PHOTO_SITE}[zones.nowhere]\n[mqtt]\nhost = "127.0.0.1"\nport = {port}')
    )

    def people_config(zone):
        configs = (
            json.loads(text) for topic, text in [*heard.items()] if topic.endswith("people/config")
        )
        return next((config for config in configs if config["device"]["name"] == zone), None)

    config = until(lambda: people_config(NAME))
    until(lambda: heard.get(config["state_topic"]) == "3" and "headcount/alerts" in heard)
    assert heard[people_config("nowhere")["state_topic"]] == "None"
    heard.clear()
    home.publish("homeassistant/status", "online")
    until(lambda: people_config(NAME))

    broker.kill()
    until(lambda: site.get("/api/v1/status").json()["faults"])
    time.sleep(request.config.getoption("outage_s"))
    heard.clear()
    start("mosquitto", "-p", port)
    until(lambda: people_config(NAME) and heard.get(config["availability_topic"]) == "online")
    site.process.kill()
    until(lambda: heard[config["availability_topic"]] == "offline")


def test_an_rtsp_camera_is_counted_lost_and_found(start, serve, site_file, tmp_path, request):
    port = free_port()
    others = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    settings = (
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\n{others}paths: {{all_others: }}"
    )
    (tmp_path / "mediamtx.yml").write_text(settings)
    start("mediamtx")
    wait_for_port(port)
    address = f"rtsp://me:hunter2@127.0.0.1:{port}/eye"
    camera = start(sys.executable, "-c", PUBLISHER, address)
    site = serve(site_file(PHOTO_SITE.replace("trio.png", address)))
    assert until(lambda: count(site)) == 3
    with closing(headcount.count(address, method="faces")) as readings:
        live = next(reading for reading in readings if reading.count)
    assert (live.count, live.source) == (3, address.replace("me:hunter2@", ""))

    camera.kill()
    until(lambda: count(site) is None)
    until(lambda: "sensor_silent" in site.get("/api/v1/alerts").text)
    assert "hunter2" not in site.get("/api/v1/status").text + (tmp_path / "log").read_text()
    time.sleep(request.config.getoption("outage_s"))
    start(sys.executable, "-c", PUBLISHER, address)
    assert until(lambda: count(site)) == 3


@pytest.fixture
def hook():
    """It fails the first time."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(503 if len(server.posts) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_a_webhook_gets_its_alert_despite_a_failure(hook, serve, site_file):
    line = f'[alerts]\nwebhook = "http://127.0.0.1:{hook.server_port}/secret"'
    serve(site_file(PHOTO_SITE.replace("[alerts]", line)))
    until(lambda: len(hook.posts) == 2)
    assert [(post["id"], post["kind"], post["zone"]) for post in hook.posts] == [
        (1, "over_capacity", NAME)
    ] * 2
