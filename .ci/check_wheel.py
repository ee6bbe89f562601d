"""Builds the wheel, and uses it as a newcomer would: in a new environment, outside the checkout."""

import json
import os
import subprocess
import time
import venv
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

LIMIT_MB, SERVE_WITHIN_S = 20, 120
DRAW = "from PIL import Image; Image.effect_mandelbrot((320, 240), (-2, -1, 1, 1), 9).save('a.png')"


def check_serving(headcount: Path) -> None:
    fetch = build_opener(ProxyHandler({})).open
    command = [headcount, "serve", "--demo", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stderr if line.startswith("Open ")).split()[1]
            assert b"overviewPage" in fetch(f"{address}/static/pages/overview.js").read()
            assert b"plotly" in fetch(f"{address}/plotly.js").read(1000)
            end_s = time.monotonic() + SERVE_WITHIN_S
            while any(z["count"] is None for z in json.load(fetch(f"{address}/api/v1/zones"))[:3]):
                assert time.monotonic() < end_s, "the demo site gave no counts"
                time.sleep(1)
        finally:
            server.terminate()


def check(checkout: Path, folder: Path) -> None:
    venv.create(folder / "venv", with_pip=True)
    python, headcount = folder / "venv/bin/python", folder / "venv/bin/headcount"
    subprocess.check_call([python, "-m", "pip", "wheel", "--quiet", "--no-deps", checkout])
    [wheel] = folder.glob("*.whl")
    size_mb = wheel.stat().st_size / 1e6
    assert size_mb <= LIMIT_MB, f"the wheel has {size_mb:.1f} MB"
    subprocess.check_call([python, "-m", "pip", "install", "--quiet", wheel])
    assert not list(folder.glob("venv/lib/*/site-packages/torch"))
    files = (path for path in (folder / "venv/lib").rglob("*") if path.is_file())
    installed_gb = sum(path.stat().st_size for path in files) / 1e9

    assert b"Simulated" in subprocess.check_output([headcount, "demo"])
    subprocess.check_call([python, "-c", DRAW])
    for method in ("heads", "faces"):
        line = subprocess.check_output([headcount, "count", "a.png", "--method", method, "--json"])
        # `heads` shares the fault of `people` on this fractal, which tests/camera keeps on record.
        assert json.loads(line)["low" if method == "heads" else "count"] == 0
    subprocess.check_output([headcount, "count", "a.png", "--method", "people"])
    subprocess.check_output([headcount, "describe", "a.png"])
    check_serving(headcount)
    print(f"The wheel works. It has {size_mb:.1f} MB, and installs {installed_gb:.2f} GB.")


if __name__ == "__main__":
    root = Path(__file__).resolve().parents[1]
    with TemporaryDirectory() as temporary:
        os.chdir(temporary)
        check(root, Path(temporary))
