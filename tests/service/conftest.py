import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from tests.network import free_port, until, wait_for_port
from tests.service.browser import watch_for_trouble
from tests.service.clocked import START_S, Clocked
from tests.service.sites import TOKEN


@pytest.fixture
def site_file(tmp_path, room, room_model, trio):
    Image.fromarray(trio).save(tmp_path / "trio.png")
    shutil.copy(room_model, tmp_path)
    shutil.copy(room / "later-2.dat", tmp_path / "two.dat")

    def written(text):
        (tmp_path / "site.toml").write_text(text)
        return tmp_path / "site.toml"

    return written


@pytest.fixture
def start(missing, tmp_path):
    """Starts a program, with its output in `log`, and kills it after the test."""
    with ExitStack() as started:

        def begin(program, *arguments, **environment):
            if not (path := shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")):
                missing(f"needs {program}")
            log = started.enter_context((tmp_path / "log").open("a"))
            command, env = [path, *map(str, arguments)], os.environ | environment
            process = subprocess.Popen(command, stdout=log, stderr=log, env=env, cwd=tmp_path)
            started.enter_context(process)
            started.callback(process.kill)
            return process

        yield begin


@pytest.fixture
def serve(start):
    """A real server, and a client that has its token."""
    with ExitStack() as clients:

        def served(site, port=None, **environment):
            port = port or free_port()
            call = "-m", "headcount", "serve", *filter(None, [site]), "--port", port
            process = start(sys.executable, *call, **{"HEADCOUNT_TOKEN": TOKEN} | environment)
            options = {
                "headers": {"Authorization": f"Bearer {TOKEN}"},
                "timeout": 60,
                "trust_env": False,
            }
            client = clients.enter_context(
                httpx.Client(base_url=f"http://127.0.0.1:{port}", **options)
            )

            def is_up():
                assert process.poll() is None
                with suppress(httpx.TransportError):
                    return client.get("/healthz").is_success

            until(is_up, 90)
            client.process = process
            return client

        yield served


@pytest.fixture
def rtsp_server(start, tmp_path):
    """Starts MediaMTX with some settings, and returns its port."""

    def started(**settings):
        port = free_port()
        usual = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
        usual |= {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"]}
        text = json.dumps(usual | {"paths": {"all_others": None}} | settings)
        (tmp_path / "mediamtx.yml").write_text(text)
        start("mediamtx")
        wait_for_port(port)
        return port

    return started


@pytest.fixture
def site(site_file):
    """Starts a site's hub, with no sensors or server, on a clock of the test's own."""
    with ExitStack() as stores:

        def started(text, start_s=START_S):
            made = Clocked(site_file(text), start_s)
            stores.callback(made.store.close)
            return made

        yield started


@pytest.fixture
def page(missing):
    """A phone's screen in Chromium, on which no script may fail or ask another host."""
    if not (chromium := shutil.which("chromium")):
        missing("needs chromium")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        trouble = watch_for_trouble(
            page := browser.new_page(viewport={"width": 375, "height": 700})
        )
        yield page
        page.unroute_all(behavior="ignoreErrors")
        browser.close()
    assert not trouble
