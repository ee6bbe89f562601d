"""Stores samples of what users keep, from simulated data, as `stored/1` has them.

python -m tests.release.make_samples FOLDER
"""

import gzip
import json
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import headcount
from headcount.camera import faces, heads
from headcount.camera.crowd.training import fit_model
from headcount.camera.faces import training, verifier
from headcount.camera.faces.detector import FaceDetector
from headcount.camera.faces.hog import SQUARE
from headcount.camera.heads.maps import Blend
from headcount.camera.heads.rescoring import PEAK_FEATURES, Rescorer
from headcount.camera.marked import MarkedPhoto
from headcount.combine import pseudo_labels
from headcount.core.labels import Label
from headcount.core.records import Count, Crossing
from headcount.core.sources import Address
from headcount.jobs.recording import record
from headcount.service.hub import Hub
from headcount.service.reports import Report
from headcount.service.setup import setups_of
from headcount.service.site import read_site
from headcount.service.store import Store
from headcount.wifi import read
from headcount.wifi.learning.counter import features_of
from headcount.wifi.room import METHOD
from headcount.wifi.simulation.recording import Scene, simulate
from headcount.wifi.sources import windows_of
from tests.camera.scenes import GROUND, RED, pacing, pictures
from tests.network import free_udp_ports, sending_udp
from tests.release.results import results
from tests.videos import write_video
from tests.wifi.captures import esp_line, nexmon_payload, values

RATE_HZ = 20
SITE = """database = "site.db"
keep_readings_days = 100000
hosts = ["headcount.example"]

[mqtt]
host = "127.0.0.1"
port = 1883
username = "headcount"
password = "example"
tls = false
topic = "headcount"
discovery_prefix = "homeassistant"

[alerts]
open_after_s = 0
close_after_s = 20

[zones.hall]
capacity = 2
area_m2 = 60
kind = "walkway"
most_people_per_m2 = 2
surge_people = 10
teach = true

[sensors.radio]
zone = "hall"
source = "recording.txt.gz"
model = "wifi.model"
transmitter = "02:00:00:00:00:01"
loop = true

[sensors.door]
zone = "hall"
source = "film.mp4"
method = "novelty"
part = ""
every_s = 2
learn_s = 10
view = true
lines = [[160, 0, 160, 240]]
polygon = [[0, 0], [320, 0], [320, 240]]
ground.pixels = [[0, 0], [320, 0], [320, 240], [0, 240]]
ground.metres = [[0, 0], [8, 0], [8, 6], [0, 6]]
"""


def esp_lines(work, scene, room, seed):
    simulate(work / "a.dat", [scene], rate_hz=RATE_HZ, room=room, seed=seed)
    csi = read(work / "a.dat").csi[:, 0, 0, np.arange(64) * 30 // 64]
    return [esp_line(number * 10**6 // RATE_HZ, row) for number, row in enumerate(csi)]


def labelled(work, name, scenes, room=0):
    for scene in scenes:
        lines = esp_lines(work, scene, room, scene.people)
        (work / f"{name}{scene.people}").write_bytes(b"".join(lines))
    rows = "".join(f"{name}{scene.people},{scene.people}\n" for scene in scenes)
    (work / f"{name}.csv").write_text(f"file,count\n{rows}")
    return work / f"{name}.csv"


def recorded(path, payloads):
    [port] = free_udp_ports(1)
    unused = {"delay_s": 0, "people": None, "activity": None, "labels": None}
    with sending_udp(port, payloads, rate_hz=RATE_HZ):
        source, seconds = Address(f"udp://127.0.0.1:{port}"), len(payloads) / RATE_HZ + 1
        record(source, path, seconds=seconds, report=lambda *_: None, stop=Event(), **unused)
    return path


def store_radio(work, out):
    walking = labelled(work, "walking", [Scene(people, 60) for people in range(3)])
    for method in ("wifi", "wifi-texture"):
        headcount.train(method, walking).save(out / f"{method}.model")
    empty = labelled(work, "empty", [Scene(0, 60)], room=1)
    headcount.train("wifi", empty, adapt=out / "wifi.model").save(out / "wifi-adapted.model")
    seated = labelled(work, "seated", [Scene(1, 120, ["fidgeting"])])
    headcount.train("wifi-seated", seated).save(out / "wifi-seated.model")

    lines = recorded(work / "recording", esp_lines(work, Scene(1, 17), 0, 9))
    (out / "recording.txt.gz").write_bytes(gzip.compress(lines.read_bytes(), mtime=0))
    recorded(out / "recording.pcap", [nexmon_payload(*p) for p in enumerate(values(9, 64))])
    features = (features_of(METHOD.learner, window, RATE_HZ) for window in windows_of(lines))
    taught = [
        pseudo_labels.PseudoLabel(4 * n, Count(1, 1, 2), each) for n, each in enumerate(features)
    ]
    (out / "lessons.npz").write_bytes(pseudo_labels.to_bytes(taught))


def drawn_faces(path, people):
    rgb, marks = GROUND.copy(), [(44 + 80 * n, 60 + 40 * n, 32, 40) for n in range(people)]
    for x, y, *_ in marks:
        cv2.circle(rgb, (x, y), 20, (230, 40, 30), -1)
        for across, down in ((-8, -6), (8, -6), (0, 10)):
            cv2.circle(rgb, (x + across, y + down), 4, (0, 0, 0), -1)
    Image.fromarray(rgb).save(path)
    return MarkedPhoto(path, np.reshape(marks, (-1, 4)).astype(float), "drawn")


def red_finder():
    """A network of one layer, with the inputs and outputs of `heads`."""
    weights = np.zeros((5, 3, 8, 8), "f4")
    weights[1] = np.reshape([1, -1, 0], (3, 1, 1)) / 64 / 20
    stored = {"weights": weights, "biases": np.array([-20, -6, 4.5, 0, 0], "f4")}
    node = helper.make_node("Conv", ["rgb", *stored], ["maps"], strides=[8, 8])
    ends = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, None)] for n in ("rgb", "maps"))
    arrays = [numpy_helper.from_array(array, name) for name, array in stored.items()]
    graph = helper.make_graph([node], "red", *ends, arrays)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


def heads_alone():
    return {"network": np.frombuffer(red_finder(), np.uint8), "blend": np.array(Blend())}


def store_judged_heads(photos, out):
    """Its weights are random, so that every clue counts. Its bias keeps the chances mid-way."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(0, 0.2, (PEAK_FEATURES + 1, 8))
    rescorer = Rescorer(hidden, np.append(rng.normal(0, 0.5, 8), 7.5))
    arrays = heads_alone() | {f"judge/{name}": layer for name, layer in rescorer._asdict().items()}
    heads.METHOD.calibrated(arrays, photos).save(out / "heads-judged.model")


def store_photo(work, out):
    photos = [drawn_faces(work / f"{people}.png", people) for people in range(5)]
    drawn_faces(out / "picture.png", 3)
    arrays = heads_alone()
    heads.METHOD.calibrated(arrays, photos).save(out / "heads.model")
    store_judged_heads(photos, out)

    verifier.DIRECTIONS, verifier.BASIS_SIZE, training.RANDOM_NEGATIVES = 6, 60, 400
    templates = training.train_templates(photos, SQUARE)
    detector = FaceDetector(templates, training.train_verifier(photos, templates))
    arrays = faces.as_arrays(training.with_best_threshold(detector, photos))
    faces.METHOD.calibrated(arrays, photos).save(out / "faces.model")

    labels = [
        Label(path=p.path, count=n, marks=p.label().marks, keywords=("drawn" if n else "bare",))
        for n, p in enumerate(photos)
    ]
    fit_model(labels, None).save(out / "crowd.model")


def store_video(work, out):
    write_video(work / "a.mp4", pictures(22, (pacing(35, runs_from_s=14), 200, RED)))
    (work / "a.csv").write_text("file,label,start,end\na.mp4,normal,0,14\na.mp4,abnormal,14,22")
    for method in ("novelty", "behaviour"):
        headcount.train(method, work / "a.csv").save(out / f"{method}.model")
    write_video(out / "film.mp4", pictures(4, (pacing(35, runs_from_s=2), 200, RED)))


def store_site(out):
    (path := out / "site.toml").write_text(SITE)
    site = read_site(path)
    with closing(Store(site.database)) as store:
        hub = Hub(site, setups_of(site, path), store)
        for people in range(1, 5):
            hub.tell(Report(sensor="radio", people=Count(people, people, people + 1)))
            hub.tell(
                Report(sensor="door", people=Count(1, 0, 2), crossings=(Crossing(0, 1, "in", 1),))
            )
            hub.tick(people, 1_800_000_000 + people)


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True)
    with TemporaryDirectory() as temporary:
        for store in (store_radio, store_photo, store_video):
            store(Path(temporary), folder)
    store_site(folder)
    (folder / "results.json").write_text(json.dumps(results(folder), indent=1) + "\n")
