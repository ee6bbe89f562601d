"""`serve` under load, a year of history, and one fast radio. The sender shares the machine."""

import argparse
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import httpx
import numpy as np
import psutil

import headcount
from benchmarks import radios
from benchmarks.common import DATA, percent, print_table
from benchmarks.days import write_film
from headcount.camera.videos import read_video
from headcount.core.sources import Address
from headcount.service.store import STEPS_S, Store
from headcount.wifi.room import METHOD
from headcount.wifi.sources import windows_of
from headcount.wifi.windowing import WINDOW_S
from tests.network import free_port, free_udp_ports, until

RATE_HZ, WARM_UP_S, DAY_S = 100, 30, 86_400
DOOR_LINE = [1800, 540, 120, 540]
VIDEOS = [DATA / "video/pets09/PETS09-S2L1.mp4", *(DATA / "video/room").glob("*.mp4")]

# Each large camera plays one of these, from this second on. People move in all of them.
SCENES = {
    "pets09/PETS09-S2L1.mp4": 0,
    "doors/reception.mp4": 0,
    "doors/hall.mp4": 6,
    "doors/shop.mp4": 0,
    "room/one-by-one.mp4": 60,
    "doors/bus.mp4": 2,
    "doors/train.mp4": 6,
    "tud/TUD-Stadtmitte/video.mp4": 0,
}


@contextmanager
def served(folder: Path, site: str) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    (folder / "site.toml").write_text(site)
    port = free_port()
    command = sys.executable, "-m", "headcount", "serve", folder / "site.toml", "--port", str(port)
    with (
        subprocess.Popen(command) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):

        def is_up():
            with suppress(httpx.TransportError):
                return client.get("/healthz")

        try:
            until(is_up, 120)
            yield client, psutil.Process(server.pid)
        finally:
            server.kill()


def site_text(ports: list[int], cameras: int) -> str:
    sensors = {
        f"radio-{index}": f'source = "udp://127.0.0.1:{port}"\nmodel = "room.model"'
        for index, port in enumerate(ports)
    }
    sensors |= {f"camera-{n}": f"source = '{VIDEOS[n]}'\nloop = true" for n in range(cameras)}
    parts = (f'[zones.{n}]\n[sensors.{n}]\nzone = "{n}"\n{keys}\n' for n, keys in sensors.items())
    return f'database = "{len(ports)}.db"\n' + "".join(parts)


def growth(sizes: Sequence[float]) -> str:
    """Returns the medians of the first and of the last tenth of a run."""
    tenth = max(len(sizes) // 10, 1)
    return f"{np.median(sizes[:tenth]):.0f} → {np.median(sizes[-tenth:]):.0f}"


def load_row(folder: Path, number: int, cameras: int, minutes: float) -> list[object]:
    """It polls as the dashboard does. Each radio's window should hold 400 packets."""
    ports, last_s, delays_s, whole, sizes = free_udp_ports(number), {}, [], [], []
    with (
        served(folder, site_text(ports, cameras)) as (client, server),
        radios.sending(ports, RATE_HZ) as starts_s,
    ):
        time.sleep(WARM_UP_S)
        server.cpu_percent()
        version, end_s = -1, time.monotonic() + 60 * minutes
        while (now_s := time.monotonic()) < end_s:
            status = client.get(f"/api/v1/status?after={version}").json()
            version, now_s = status["version"], time.monotonic()
            for zone, sensor, start_s in zip(status["zones"], status["sensors"], starts_s):  # noqa: B905
                if last_s.setdefault(zone["name"], zone["time_s"]) != zone["time_s"]:
                    last_s[zone["name"]] = zone["time_s"]
                    delays_s.append((now_s - start_s) % WINDOW_S)
                    whole.append(sensor.get("packets_per_s") == RATE_HZ)
            sizes.append([server.memory_info().rss / 2**20, server.num_threads(), server.num_fds()])
        cores = server.cpu_percent() / 100
    return [
        *(
            number,
            cameras,
            f"{minutes:g}",
            percent(sum(whole) / (number * 60 * minutes / WINDOW_S)),
        ),
        len(whole) - sum(whole),
        *np.quantile(delays_s, [0.5, 0.99]),
        cores,
        *map(growth, zip(*sizes, strict=True)),
    ]


def presence_row(folder: Path, number: int = 200, seconds: int = 60) -> list[object]:
    """Each radio has a zone of its own, and each of its seconds should hold 100 packets."""
    ports, rates_hz = free_udp_ports(number), []
    site = site_text(ports, 0).replace('model = "room.model"', 'method = "wifi-presence"')
    with served(folder, site) as (client, server), radios.sending(ports, RATE_HZ):
        time.sleep(WARM_UP_S)
        server.cpu_percent()
        for _ in range(seconds):
            time.sleep(1)
            sensors = client.get("/api/v1/status").json()["sensors"]
            rates_hz += [sensor.get("packets_per_s") for sensor in sensors]
        cores, size_mb = server.cpu_percent() / 100, server.memory_info().rss / 2**20
    return [number, len(rates_hz), sum(rate != RATE_HZ for rate in rates_hz), cores, round(size_mb)]


def camera_row(folder: Path, number: int, height: int, key_frame_s: int) -> list[object]:
    """Files played as cameras at 25 frames/s. A count's age is from when its frame was due."""
    site = f'database = "{height}-{key_frame_s}.db"\n'
    for n, scene in enumerate(islice(SCENES, number)):
        enlarged(film := folder / f"{height}-{key_frame_s}-{n}.mp4", scene, height, key_frame_s)
        site += (
            f'[zones.z{n}]\n[sensors.s{n}]\nzone = "z{n}"\nsource = "{film.name}"\nloop = true\n'
        )
    ages_s, sizes_mb = [], []
    with served(folder, site) as (client, server):
        time.sleep(WARM_UP_S / 2)
        server.cpu_percent()
        for _ in range(60):
            time.sleep(0.5)
            zones = client.get("/api/v1/zones").json()
            ages_s += [time.time() - zone["time_s"] for zone in zones if zone["count"] is not None]
            sizes_mb.append(server.memory_info().rss / 2**20)
        cores = server.cpu_percent() / 100
    known = percent(len(ages_s) / (60 * number))
    return [number, f"{height}p", key_frame_s, cores, round(max(sizes_mb)), known, max(ages_s)]


def doors_row(folder: Path, minutes: float, cameras: int = 4, number: int = 32) -> list[object]:
    """Each door plays the hall's clip at 1080p and 25 frames/s, over and over, with alarms off."""
    frames = [cv2.resize(f.rgb, (1920, 1080)) for f in read_video(DATA / "video/doors/hall.mp4")]
    write_film(film := folder / "door.mp4", frames, 25)
    loop_s, ports = len(frames) / 25, free_udp_ports(number)
    *_, last = headcount.watch(film, lines=[DOOR_LINE], alarms=False)
    site, loops, sizes_mb = site_text(ports, 0), round(60 * minutes / loop_s), []
    for n in range(cameras):
        site += f'[zones.d{n}]\n[sensors.d{n}]\nzone = "d{n}"\nloop = true\nalarms = false\n'
        site += f'source = "{Path(shutil.copy(film, folder / f"d{n}.mp4")).name}"\n'
        site += f"lines = [{DOOR_LINE}]\n"
    with served(folder, site) as (client, server), radios.sending(ports, RATE_HZ):

        def crossings() -> int:
            doors = client.get("/api/v1/zones").json()[number:]
            return sum(zone["entered_today"] + zone["exited_today"] for zone in doors)

        time.sleep(loop_s)
        before, _ = crossings(), server.cpu_percent()
        for _ in range(loops):
            time.sleep(loop_s)
            sizes_mb.append(server.memory_info().rss / 2**20)
        counted, cores = crossings() - before, server.cpu_percent() / 100
    from_the_file = cameras * loops * sum(last.entered + last.exited)
    memory = growth(sizes_mb), round(max(sizes_mb))
    return [cameras, number, minutes, cores, *memory, counted, from_the_file]


def dashboards_row(folder: Path, zones: int = 30, screens: int = 50) -> list[object]:
    """Each screen asks what the overview and a zone's page ask, at their own pace."""
    site = 'database = "screens.db"\n' + "".join(f"[zones.z{n}]\n" for n in range(zones))
    capture = radios.write_capture(folder / "screens.csv", 60, 20)
    site += "".join(
        f'[sensors.s{n}]\nzone = "z{n}"\nsource = "{capture.name}"\nloop = true\n'
        'method = "wifi-presence"\n'
        for n in range(zones)
    )
    with served(folder, site) as (client, server), ExitStack() as opened:
        options = {"base_url": client.base_url, "trust_env": False}
        clients, cores = [opened.enter_context(httpx.Client(**options)) for _ in range(screens)], []
        time.sleep(WARM_UP_S / 2)
        for watching in ([], clients):
            server.cpu_percent()
            for second in range(20):
                due_s = time.monotonic() + 1
                for number, each in enumerate(watching):
                    each.get("/api/v1/status").raise_for_status()
                    if number % 20 == second:
                        day = {"since": time.time() - DAY_S, "step_s": 300}
                        each.get("/api/v1/zones/z0/history", params=day).raise_for_status()
                time.sleep(max(due_s - time.monotonic(), 0))
            cores.append(server.cpu_percent() / 100)
    return [zones, screens, f"{cores[1] - cores[0]:.3f}"]


def enlarged(path: Path, scene: str, height: int, key_frame_s: int) -> None:
    """Writes 8 s of a scene as a camera of that height would send it."""
    frames = read_video(DATA / "video" / scene, start_s=SCENES[scene])
    with av.open(path, "w") as out:
        options = {"preset": "ultrafast", "g": str(25 * key_frame_s), "coder": "cabac"}
        stream = out.add_stream("libx264", 25, options | {"deblock": "0:0"})
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate = height * 16 // 9, height, 4000 * height
        for frame in islice(cycle(frames), 200):
            out.mux(stream.encode(av.VideoFrame.from_ndarray(frame.rgb, format="rgb24")))
        out.mux(stream.encode())


def history_row(folder: Path) -> list[object]:
    """A reading every 4 s for a year, and the two requests that the dashboard makes."""
    Store(folder / "site.db").close()
    with closing(sqlite3.connect(folder / "site.db")) as database, database:
        database.executemany(
            "INSERT INTO readings VALUES ('hall', ?, ?, 0, 9, '', NULL, NULL, NULL)",
            ((1000 * time_s, time_s // 3600 % 9) for time_s in range(0, 365 * DAY_S, 4)),
        )
        database.executemany(
            "INSERT INTO summaries SELECT zone, :s, time_ms / 1000 / :s * :s AS start, count(*), "
            "sum(count), min(low), max(high), max(count) FROM readings GROUP BY start",
            [{"s": step_s} for step_s in STEPS_S],
        )
    with closing(Store(folder / "site.db")) as store:
        list(store.tidy(time.time()))
    with served(folder, "[zones.hall]") as (client, _):
        queries = f"since={364 * DAY_S}&step_s=300", f"step_s={DAY_S}"
        runs = [[client.get(f"/api/v1/zones/hall/history?{q}") for q in queries] for _ in range(30)]
    day_ms, year_ms = np.min([[1e3 * r.elapsed.total_seconds() for r in run] for run in runs], 0)
    return [*(len(r.json()) for r in runs[0]), day_ms, year_ms, f"{year_ms / day_ms:.2f}×"]


def fast_radio_row(folder: Path) -> list[object]:
    model, [port] = headcount.load_model(radios.trained_model(folder, 1000)), free_udp_ports(1)
    file = radios.write_capture(folder / "a", 60, 1000)
    stored = list(headcount.count(file, model=model))
    # Stray packets are set aside in the file too, so they are no loss.
    in_file = sum(len(window.time_s) for window in windows_of(file))
    counter, live, packets = METHOD.start(model, METHOD.chosen_options()), [], 0
    with radios.sending([port], 1000), closing(windows_of(Address(f"udp://127.0.0.1:{port}"))) as w:
        for window in islice((each for each in w if each.usable), len(stored)):
            live += counter.update(window)
            packets += len(window.time_s)
    same = sum(
        (a.count, a.low, a.high) == (b.count, b.low, b.high)
        for a, b in zip(live, stored, strict=True)
    )
    return [in_file, packets, f"{same} of {len(stored)}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=2, help="of each load with cameras")
    minutes = parser.parse_known_args()[0].minutes
    loads = [(32, 2, minutes), (200, 0, 2)]
    with TemporaryDirectory() as temporary:
        work = Path(temporary)
        radios.trained_model(work, RATE_HZ)
        header = ["radios", "cameras", "minutes", "windows shown whole", "short of packets"]
        header += ["delay (s), median", "99%", "cores", "MB", "threads", "open files"]
        print_table("Load", header, (load_row(work, *load) for load in loads))
        header = ["doors", "radios", "minutes", "cores", "MB", "most MB", "crossings", "from file"]
        print_table("Busy doors", header, [doors_row(work, minutes)])
        header = ["radios", "readings", "short of packets", "cores", "MB"]
        print_table("Presence", header, [presence_row(work)])
        header = ["cameras", "size", "key frame every (s)", "cores", "MB", "known", "oldest (s)"]
        cameras = [(8, 1080, 2), (8, 1080, 4), (5, 2160, 4)]
        print_table("Large cameras", header, (camera_row(work, *each) for each in cameras))
        print_table("Dashboards", ["zones", "screens", "cores more"], [dashboards_row(work)])
        header = ["points, day", "year", "ms, day", "year", "ratio"]
        print_table("A chart's history", header, [history_row(work)])
        header = ["packets counted in the file", "over UDP", "readings equal to the file's"]
        print_table("UDP at 1000 packets/s", header, [fast_radio_row(work)])
