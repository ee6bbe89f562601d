"""A real broker and a real RTSP server, both on loopback."""

import getpass
import json
import sys
import time
from contextlib import closing

import av
import pytest
import trustme
from paho.mqtt.client import CallbackAPIVersion, Client

import headcount
from headcount.camera import connections
from headcount.camera.connections import CHECKS_RTSPS_FROM
from headcount.camera.live import Camera
from headcount.core.sources import Address
from tests.network import free_port, free_udp_ports, until, wait_for_port
from tests.service.sites import NAME, PHOTO_SITE, PUBLISHER, count

FALLS_BLIND = """
import av, itertools, numpy, sys, time
options = {"rtsp_transport": "tcp", "max_interleave_delta": "1"}
with av.open(sys.argv[1], "w", format="rtsp", container_options=options) as out:
    video = out.add_stream("libx264", 10, {"tune": "zerolatency", "g": "5"})
    sound = out.add_stream("pcm_mulaw", 8000, layout="mono")
    for number in itertools.count():
        time.sleep(0.1)
        samples = av.AudioFrame.from_ndarray(numpy.zeros((1, 800), "i2"), layout="mono")
        samples.sample_rate, samples.pts = 8000, 800 * number
        out.mux(sound.encode(samples))
        if number < 50:
            out.mux(video.encode(av.VideoFrame(640, 480)))
"""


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
    attributes = json.loads(heard[config["json_attributes_topic"]])
    assert ("low" in attributes, attributes.keys() & {"time_s", "taken_at"}) == (True, set())
    heard.clear()
    home.publish("homeassistant/status", "online")
    until(lambda: people_config(NAME) and config["availability_topic"] in heard)

    # This is what the late will of an old connection, or another site's, looks like.
    heard.clear()
    home.publish(config["availability_topic"], "offline", retain=True)
    until(lambda: heard.get(config["availability_topic"]) == "online")

    broker.kill()
    until(lambda: site.get("/api/v1/status").json()["faults"])
    time.sleep(request.config.getoption("outage_s"))
    heard.clear()
    start("mosquitto", "-p", port)
    until(lambda: people_config(NAME) and heard.get(config["availability_topic"]) == "online")
    site.process.kill()
    until(lambda: heard[config["availability_topic"]] == "offline")


@pytest.fixture
def certificate(tmp_path):
    """Writes server.pem, and the ca.pem that signed it."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    signed = authority.issue_cert("127.0.0.1", "localhost")
    signed.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    return tmp_path / "server.pem"


def test_a_brokers_untrusted_certificate_is_named(start, serve, site_file, certificate):
    port, settings = free_port(), certificate.with_name("broker.conf")
    files = f"certfile {certificate}\nkeyfile {certificate}"
    settings.write_text(f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\n{files}")
    start("mosquitto", "-c", settings)
    wait_for_port(port)
    site = serve(site_file(f'[zones.a]\n[mqtt]\nhost = "127.0.0.1"\nport = {port}\ntls = true'))
    until(lambda: "certificate that is not trusted" in site.get("/api/v1/status").text)


def test_a_radio_with_no_model_gives_home_assistant_its_motion(start, serve, site_file, request):
    port, heard = free_port(), {}
    start("mosquitto", "-p", port)
    wait_for_port(port)
    home = Client(CallbackAPIVersion.VERSION2)
    home.on_message = lambda _, __, message: heard.update({message.topic: message.payload.decode()})
    home.connect("127.0.0.1", port)
    home.subscribe("#")
    home.loop_start()
    request.addfinalizer(lambda: (home.disconnect(), home.loop_stop()))
    sensor = '[sensors.a]\nzone = "den"\nsource = "two.dat"\nmethod = "wifi-presence"'
    serve(site_file(f'[zones.den]\n{sensor}\n[mqtt]\nhost = "127.0.0.1"\nport = {port}'))
    states = [f"headcount/zones/den/{key}" for key in ("motion", "occupied", "breathing")]
    until(lambda: [*map(heard.get, states)] == ["ON", "ON", "None"], 90)
    configs = [json.loads(text) for topic, text in [*heard.items()] if topic.endswith("/config")]
    assert {"Motion", "Occupied", "Breathing rate"} <= {config["name"] for config in configs}


def test_a_server_that_has_no_tcp_is_read_by_udp(start, rtsp_server, site_file):
    rtp = free_udp_ports(1)[0] // 2 * 2
    ports = {"rtpAddress": f"127.0.0.1:{rtp}", "rtcpAddress": f"127.0.0.1:{rtp + 1}"}
    address = f"rtsp://127.0.0.1:{rtsp_server(rtspTransports=['udp'], **ports)}/eye"
    start(sys.executable, "-c", PUBLISHER.replace('"tcp"', '"udp"'), address)
    with closing(Camera(Address(address))) as camera:
        assert camera.newest(wait_s=40).size == (900, 300)


def test_a_self_signed_camera_is_read(start, rtsp_server, site_file, certificate):
    secure = free_port()
    files = dict.fromkeys(("rtspServerKey", "rtspServerCert"), str(certificate))
    port = rtsp_server(rtspEncryption="optional", rtspsAddress=f"127.0.0.1:{secure}", **files)
    start(sys.executable, "-c", PUBLISHER, f"rtsp://127.0.0.1:{port}/eye")
    with closing(Camera(Address(f"rtsps://127.0.0.1:{secure}/eye"))) as camera:
        assert camera.newest(wait_s=40).size == (900, 300)


def test_a_secure_camera_is_refused_unless_the_ca_file_vouches_for_it(
    start, rtsp_server, site_file, tmp_path, missing
):
    if av.library_versions["libavformat"][0] < CHECKS_RTSPS_FROM:
        missing("needs a PyAV that checks the certificates of RTSP cameras")
    authority, secure, pem = trustme.CA(), free_port(), tmp_path / "camera.pem"
    authority.issue_cert("127.0.0.1", "localhost").private_key_and_cert_chain_pem.write_to_path(pem)
    files = dict.fromkeys(("rtspServerKey", "rtspServerCert"), str(pem))
    port = rtsp_server(rtspEncryption="optional", rtspsAddress=f"127.0.0.1:{secure}", **files)
    start(sys.executable, "-c", PUBLISHER, f"rtsp://127.0.0.1:{port}/eye")
    address = Address(f"rtsps://localhost:{secure}/eye", ca_file=tmp_path / "ca.pem")
    authority.cert_pem.write_to_path(address.ca_file)
    with closing(Camera(address)) as camera:
        assert camera.newest(wait_s=40).size == (900, 300)
    trustme.CA().cert_pem.write_to_path(address.ca_file)
    with closing(Camera(address)) as camera:
        until(lambda: camera.fault or camera.newest())
        assert camera.newest() is None


def test_video_that_stops_while_sound_goes_on_is_a_fault(start, rtsp_server, monkeypatch):
    monkeypatch.setattr(connections, "TIMEOUT_S", 3)
    address = f"rtsp://127.0.0.1:{rtsp_server()}/eye"
    start(sys.executable, "-c", FALLS_BLIND, address)
    with closing(Camera(Address(address))) as camera:
        until(lambda: camera.fault == "its video has stopped", 60)


def test_an_rtsp_camera_is_counted_lost_and_found(
    start, rtsp_server, serve, site_file, tmp_path, request
):
    port = rtsp_server()
    address = f"rtsp://me:hunter2@127.0.0.1:{port}/eye"
    camera = start(sys.executable, "-c", PUBLISHER, address)
    site = serve(site_file(PHOTO_SITE.replace("trio.png", address)))
    assert until(lambda: count(site)) == 3
    with closing(headcount.count(address, method="faces")) as readings:
        live = next(reading for reading in readings if reading.count)
    assert (live.count, live.source) == (3, f"rtsp://127.0.0.1:{port}")

    camera.kill()
    until(lambda: count(site) is None)
    until(lambda: "sensor_silent" in site.get("/api/v1/alerts").text)
    assert "hunter2" not in site.get("/api/v1/status").text + (tmp_path / "log").read_text()
    time.sleep(request.config.getoption("outage_s"))
    start(sys.executable, "-c", PUBLISHER, address)
    assert until(lambda: count(site)) == 3
