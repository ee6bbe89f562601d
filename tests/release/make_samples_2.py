"""Stores the kinds of file that `stored/1` lacks, from simulated data, as `stored/2` has them.

python -m tests.release.make_samples_2 FOLDER
"""

import json
import sys
from contextlib import closing
from datetime import date
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.nn import functional

from headcount.camera import heads, people
from headcount.camera.heads.evidence import APPEARANCE
from headcount.camera.heads.maps import Blend
from headcount.camera.heads.rescoring import Rescorer
from headcount.jobs.converting import convert
from headcount.service.clock import midnight_s
from headcount.service.demo_history import simulated_visits_s, store_visits
from headcount.service.site import read_site
from headcount.service.store import Store
from headcount.wifi.simulation.recording import Scene, simulate
from tests.release.make_samples import drawn_faces
from tests.release.results import results_of_2

SITE = """timezone = "Europe/Berlin"

[zones.shop]
capacity = 4
open_hours = "Mon-Fri 08:00-18:00"
reset_at = "03:00"
longest_wait_s = 300
formerly = "store"

[sensors.door]
zone = "shop"
source = "rtsp://camera.example/stream"
detector = "people.model"
lines = [[160, 0, 160, 240]]
one_way = [1]
polygon = [[0, 0], [320, 0], [320, 240]]
loiter_s = 120
aspect = "4:3"

[notify.guard]
url = "json://alerts.example"
zones = ["shop"]
kinds = ["fall"]
repeat_after_s = 60
"""


def redness(rgb, cell_px):
    return functional.avg_pool2d(rgb[:, :1] - rgb[:, 1:2], cell_px)


class RedHeads(torch.nn.Module):
    def forward(self, rgb):
        red = redness(rgb, 8)
        maps = torch.cat([red / 50 - 9, red / 20 - 6, 0 * red + 4.5, 0 * red, 0 * red], dim=1)
        return maps, rgb.mean(dim=(1, 2, 3))[:, None] * torch.linspace(0.001, 0.01, 256)


class RedBodies(torch.nn.Module):
    def forward(self, rgb):
        red = redness(rgb, 16)[0, 0]
        x, y = (16 * torch.ones_like(red).cumsum(axis) - 8 for axis in (1, 0))
        rows = [x - 40, y - 30, x + 40, y + 130, (red / 20 - 6).sigmoid()]
        return torch.stack(rows, dim=-1).reshape(-1, 5)


def graph_of(network):
    options = {"input_names": ["rgb"], "dynamic_axes": {"rgb": {2: "height", 3: "width"}}}
    picture = (torch.zeros(1, 3, 64, 64),)
    torch.onnx.export(
        network, picture, file := BytesIO(), opset_version=17, dynamo=False, **options
    )
    return file.getvalue()


def store_models(work, out):
    """The weights after the networks are random, so that every feature counts."""
    rng, bodies = np.random.default_rng(0), graph_of(RedBodies())
    photos = [drawn_faces(work / f"{number}.png", number) for number in range(5)]
    drawn_faces(out / "picture.png", 3)
    people.METHOD.calibrated(people.as_arrays(bodies, 0.5), photos).save(out / "people.model")
    features = heads.FEATURES - heads.RIVAL_FEATURES
    rescorer = Rescorer(rng.normal(0, 0.1, (features + 1, 8)), rng.normal(0, 0.5, 9))
    arrays = heads.as_arrays(graph_of(RedHeads()), bodies, Blend(), rescorer) | {
        "doubt/usual": np.ones(APPEARANCE),
        "doubt/whitening": np.eye(APPEARANCE, dtype=np.float32) / 20,
        "doubt/poor_camera": rng.normal(0, 0.05, APPEARANCE + 1),
        "doubt/weights": rng.normal(0, 0.1, (2, 12, 2)),
    }
    # The sample stands for models that have no settings of scale, rivals or classifier of scenes.
    del arrays["most_head_cells"], arrays["wanted_head_px"]
    heads.METHOD.calibrated(arrays, photos).save(out / "heads-bodies.model")


def store_arrays(work, out):
    simulate(work / "a.dat", [Scene(1, 1)], rate_hz=20, room=0, seed=0)
    for ending in ("npz", "mat", "csv"):
        options = dict.fromkeys(("transmitter", "rate_hz", "array", "axes"))
        convert(work / "a.dat", out / f"arrays.{ending}", **options)


def store_site(out):
    """Its first two days are packed, and the last hours are still in their tables."""
    (out / "site.toml").write_text(SITE)
    site = read_site(out / "site.toml")
    start_s = midnight_s(date(2026, 1, 5), site.timezone)
    end_s = start_s + 2.6 * 86_400
    with closing(Store(site.database, site.capacities)) as store:
        visits_s = simulated_visits_s(60, 600, start_s, end_s, site.timezone, 0)
        store_visits(store, site, "shop", visits_s, start_s, end_s)
        list(store.tidy(end_s))


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True)
    with TemporaryDirectory() as temporary:
        for store in (store_models, store_arrays):
            store(Path(temporary), folder)
    store_site(folder)
    (folder / "results.json").write_text(json.dumps(results_of_2(folder), indent=1) + "\n")
    (folder / "report.csv").unlink()
