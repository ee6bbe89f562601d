import json

import numpy as np

from tests.wifi.captures import esp_line

TOKEN = "a-long-enough-test-token"
NAME = '<b>Hall</b> "A"/+#\'; é'
PHOTO_SITE = f"""
[alerts]
open_after_s = 0.5
close_after_s = 0.5

[zones.{json.dumps(NAME)}]
capacity = 2
area_m2 = 6

[sensors.eye]
zone = {json.dumps(NAME)}
source = "trio.png"
method = "faces"
every_s = 0.5
view = true
"""
ADMIN_TOKEN = "another-long-enough-token"
ADMIN = {"Authorization": f"Bearer {ADMIN_TOKEN}"}

# Without a flicker, its picture would rightly be taken for a frozen one.
PUBLISHER = """
import av, itertools, numpy, sys, time
from PIL import Image
picture = Image.open("trio.png")
with av.open(sys.argv[1], "w", format="rtsp", options={"rtsp_transport": "tcp"}) as out:
    stream = out.add_stream("libx264", 10, {"preset": "ultrafast", "tune": "zerolatency", "g": "5"})
    stream.codec_context.width, stream.codec_context.height = picture.size
    for number in itertools.count():
        time.sleep(0.1)
        rgb = numpy.asarray(picture).clip(max=249) + number % 7
        out.mux(stream.encode(av.VideoFrame.from_ndarray(rgb)))
"""


def count(client):
    return client.get("/api/v1/zones").json()[0]["count"]


def radio_line(number, people=0):
    """Returns an ESP32's line at 50 packets/s, of a still room in which each person is one echo."""
    subcarriers, time_s = np.arange(64), number / 50
    csi = 40 + 10 * np.exp(0.2j * subcarriers) + np.random.default_rng(number).normal(0, 0.7, 64)
    for person in range(1, people + 1):
        csi += 8 * np.exp(1j * (0.3 * person * subcarriers + 9 * np.sin(person * time_s)))
    return esp_line(20_000 * number, csi.round())
