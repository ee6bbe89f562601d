"""Cameras on loopback that speak HTTP, and a stream that is read too slowly."""

import base64
import io
import ssl
import threading
import time
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
import trustme
from av.video.frame import PictureType
from PIL import Image

import headcount
from headcount.camera.live import Camera
from headcount.camera.pacing import LATE_S, PacedDecoder
from headcount.core.sources import Address
from tests.network import until


class Handler(BaseHTTPRequestHandler):
    """Redirects at /to/URL, serves a snapshot at /still, and else MJPEG, as an ESP32-CAM does."""

    def do_GET(self):
        jpeg, login = self.server.jpeg, self.server.login
        if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login).decode()}":
            self.answer(401, {"WWW-Authenticate": 'Basic realm="eye"', "Content-Length": 0})
        elif self.path.startswith("/to/"):
            self.answer(302, {"Location": self.path.removeprefix("/to/"), "Content-Length": 0})
        elif self.path.startswith("/still"):
            self.answer(200, {"Content-Type": "image/jpeg", "Content-Length": len(jpeg)})
            self.wfile.write(jpeg)
        else:
            self.stream(jpeg)

    def stream(self, jpeg):
        self.answer(200, {"Content-Type": "multipart/x-mixed-replace;boundary=frame"})
        head = b"\r\n--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
        with suppress(OSError):
            while self.wfile.write(head + jpeg):
                time.sleep(0.1)

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def camera(trio, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Image.fromarray(trio).save(jpeg := io.BytesIO(), "JPEG", quality=90)
    with ExitStack() as servers:

        def started(login=b"", authority=None):
            server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.jpeg, server.login = jpeg.getvalue(), login
            if authority:
                context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
                server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever).start()
            servers.callback(server.shutdown)
            return f"127.0.0.1:{server.server_port}"

        yield started


@pytest.mark.parametrize("path", ["stream", "still"])
def test_an_http_camera_is_counted_and_only_its_host_is_shown(camera, path):
    host = camera()
    address = f"http://{host}/{path}/TOKEN?psw=hunter2"
    with closing(headcount.count(address, method="faces", every_s=0.3)) as readings:
        first, second = next(readings), next(readings)
    assert (first.count, first.source) == (3, f"http://{host}")
    assert second.time_s > first.time_s


@pytest.mark.parametrize(
    ("typed", "meant"),
    [*((each, each) for each in ("a#b", "a/b?c", "100%", "p@ss:1", "a%41")), ("a%23b", "a#b")],
)
def test_a_password_may_hold_any_character(camera, typed, meant):
    host = camera(f"me:{meant}".encode())
    address = Address(f"http://me:{typed}@{host}/stream")
    with closing(Camera(address)) as eye:
        assert eye.newest(wait_s=20).size == (900, 300)
    assert str(address) == f"http://{host}"


@pytest.mark.parametrize("is_redirected", [False, True])
def test_a_certificate_is_checked_only_against_a_given_ca_file(
    camera, tmp_path, monkeypatch, is_redirected
):
    authority = trustme.CA()
    url = f"https://{camera(authority=authority)}/stream"
    address = Address(f"http://{camera()}/to/{url}" if is_redirected else url)
    for trusted, is_let_in in ((None, True), (authority, True), (trustme.CA(), False)):
        if trusted:
            trusted.cert_pem.write_to_path(tmp_path / "ca.pem")
            monkeypatch.setenv("HEADCOUNT_CA_FILE", str(tmp_path / "ca.pem"))
        with closing(Camera(address)) as eye:
            until(lambda: eye.fault or eye.newest())
            assert (eye.fault is None) == is_let_in


def paced(tmp_path, *, every_s, decoding_s=0, key_frames_s=range(20)):
    """Plays 20 s at 10 frames a second, on a clock of its own."""
    with av.open(str(tmp_path / "a.mkv"), "w") as out:
        stream = out.add_stream("libx264", 10, {"g": "999", "sc_threshold": "0", "bf": "0"})
        stream.codec_context.width = stream.codec_context.height = 32
        for number in range(200):
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), number, "u1"))
            frame.pict_type = PictureType.I if number / 10 in key_frames_s else PictureType.NONE
            out.mux(stream.encode(frame))
        out.mux(stream.encode())
    now_s = 0.0

    def packets(container):
        nonlocal now_s
        for number, packet in zip(range(200), container.demux(), strict=False):
            now_s = max(now_s, number / 10)
            yield packet, number / 10

    with av.open(str(tmp_path / "a.mkv")) as container:
        decoder = PacedDecoder(container.streams.video[0], every_s, lambda: now_s)
        for frame, _ in decoder.frames(packets(container)):
            yield frame.time, now_s
            now_s += decoding_s


def test_a_reader_that_is_too_slow_skips_ahead(tmp_path):
    shown = list(paced(tmp_path, every_s=0, decoding_s=0.5))
    assert max(now_s - taken_s for taken_s, now_s in shown) < LATE_S + 0.5
    assert shown[-1][0] > 17


def test_only_key_frames_are_decoded_when_they_come_often_enough(tmp_path):
    taken_s = [at_s for at_s, _ in paced(tmp_path, every_s=2) if at_s > 1]
    assert taken_s == pytest.approx(range(2, 20))


def test_frames_just_before_a_key_frame_are_not_decoded(tmp_path):
    taken_s = [at_s for at_s, _ in paced(tmp_path, every_s=2, key_frames_s=range(0, 20, 4))]
    assert max(at_s % 4 for at_s in taken_s if at_s > 4) == pytest.approx(2, abs=0.11)
    assert {8, 12, 16} <= set(taken_s)


def test_they_are_decoded_after_all_if_that_key_frame_is_late(tmp_path):
    taken_s = [at_s for at_s, _ in paced(tmp_path, every_s=2, key_frames_s=(0, 4))]
    assert (np.diff(taken_s).max() < 2.4, taken_s[-1]) == (True, pytest.approx(19.9))


@pytest.mark.parametrize(("rate_hz", "every_s", "frames"), [(25, 2, 11), (25, 0.1, 41), (5, 2, 41)])
def test_b_frames_are_skipped_for_a_slow_reader_of_a_fast_stream(
    tmp_path, rate_hz, every_s, frames
):
    with av.open(str(tmp_path / "a.mkv"), "w") as out:
        options = {"x264-params": "bframes=3:b-adapt=0:b-pyramid=none:scenecut=0"}
        stream = out.add_stream("libx264", rate_hz, options, width=32, height=32)
        for number in range(41):
            out.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), number, "u1"))))
        out.mux(stream.encode())
    with av.open(str(tmp_path / "a.mkv")) as container:
        decoder = PacedDecoder(container.streams.video[0], every_s, time.monotonic)
        packets = ((packet, None) for packet in container.demux() if packet.size)
        assert len([*decoder.frames(packets)]) == frames
