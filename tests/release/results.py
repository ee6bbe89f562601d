"""What a folder of stored samples gives."""

import csv
import json
import sys
from contextlib import closing

import headcount
from headcount.camera import heads
from headcount.camera.photos import read_rgb
from headcount.combine import pseudo_labels
from headcount.core.records import json_fields
from headcount.jobs.inspecting import inspect
from headcount.service.exports import write_report
from headcount.service.hub import Hub
from headcount.service.setup import setups_of
from headcount.service.site import read_site
from headcount.service.store import Store

INPUTS = {
    "wifi": "recording.txt.gz",
    "wifi-adapted": "recording.txt.gz",
    "wifi-texture": "recording.txt.gz",
    "wifi-seated": "recording.txt.gz",
    "heads": "picture.png",
    "heads-judged": "picture.png",
    "faces": "picture.png",
}


def results(folder):
    found = {
        name: headcount.count(folder / source, model=folder / f"{name}.model")
        for name, source in INPUTS.items()
    }
    found["crowd"] = headcount.describe(
        folder / "picture.png", model=folder / "crowd.model", texture=True
    )
    for name in ("novelty", "behaviour"):
        # Its walker is drawn, so the detector of the release that stored it is named.
        film, model = folder / "film.mp4", folder / f"{name}.model"
        moments = list(headcount.watch(film, model=model, detector="motion"))
        found[name] = moments[15], moments[-1]
    found = {name: [*map(_portable, records)] for name, records in found.items()}
    for name in ("recording.txt.gz", "recording.pcap"):
        found[name] = {k: v for k, v in inspect(folder / name).items() if k != "advice"}
    detector = heads.METHOD.detect_function(headcount.load_model(folder / "heads-judged.model"))
    maps = detector.rescored(*detector.passes(read_rgb(folder / "picture.png")))
    found["judged chances"] = maps.probability[maps.peaks].tolist()
    stored = pseudo_labels.from_bytes((folder / "lessons.npz").read_bytes())
    found["lessons"] = [(each.time_s, each.people, each.features.values[0]) for each in stored]
    return json.loads(json.dumps(found | _site(folder / "site.toml")))


def results_of_2(folder):
    """The second folder holds only the kinds of file that the first lacks."""
    found = {
        name: [*map(_portable, headcount.count(folder / "picture.png", model=folder / name))]
        for name in ("people.model", "heads-bodies.model")
    }
    for name in ("arrays.npz", "arrays.mat", "arrays.csv"):
        capture = headcount.wifi.read(folder / name)
        found[name] = capture.csi.shape, capture.time_s[-1], float(abs(capture.csi).mean())
    write_report(folder / "site.toml", table := folder / "report.csv", "2026-01-05", "2026-01-07")
    found["report"] = [*csv.DictReader(table.read_text("utf-8-sig").splitlines())]
    return json.loads(json.dumps(found))


def _portable(record):
    """Without the path, or what comes from tracking and not from the model."""
    left_out = ("source", "tracks", "where")
    return {name: value for name, value in json_fields(record).items() if name not in left_out}


def _site(path):
    site = read_site(path)
    with closing(Store(site.database)) as store:
        status = Hub(site, setups_of(site, path), store).status
        return {
            "zones": status.zones,
            "sensors": status.sensors,
            "alerts": [alert.fields() for alert in store.alerts(before_id=sys.maxsize, limit=9)],
            "history": store.readings("hall", 0, 2e9, 9),
            "summaries": store.summaries("hall", 0, 2e9, 9, step_s=60),
        }
