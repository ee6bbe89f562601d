"""The entities in a real Home Assistant, which needs a Python of its own. It stays on loopback."""

import json
import signal
import time

from tests.network import free_port, until
from tests.service.sites import PHOTO_SITE
from tests.service.test_outlets import wait_for_port

# It starts only MQTT, as its set-up form does, and keeps every entity's state in states.json.
HOME_ASSISTANT = """
import asyncio, json, pathlib, sys
from homeassistant import auth, bootstrap, config_entries, core, loader, setup

async def main(broker_port, http_port):
    pathlib.Path("configuration.yaml").touch()
    hass = core.HomeAssistant(str(pathlib.Path.cwd()))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    http = {"server_host": "127.0.0.1", "server_port": http_port}
    assert await setup.async_setup_component(hass, "http", {"http": http})
    await hass.async_start()
    form = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    answers = {"broker": "127.0.0.1", "port": broker_port}
    await hass.config_entries.flow.async_configure(form["flow_id"], answers)
    while await asyncio.sleep(0.2, True):
        states = {s.name: [s.state, s.last_updated_timestamp] for s in hass.states.async_all()}
        pathlib.Path("new.json").write_text(json.dumps(states))
        pathlib.Path("new.json").replace("states.json")

asyncio.run(main(*map(int, sys.argv[1:])))
"""
RADIO = '[zones.den]\n[sensors.a]\nzone = "den"\nsource = "two.dat"\nmethod = "wifi-presence"\n'


def test_the_entities_load_and_come_back_after_a_drop(start, serve, site_file, tmp_path, request):
    def states():
        file = tmp_path / "states.json"
        return json.loads(file.read_text()) if file.exists() else {}

    def state_of(ending):
        return next((value for name, value in states().items() if name.endswith(ending)), [None])

    port, relayed = free_port(), free_port()
    start("mosquitto", "-p", port)
    wait_for_port(port)
    listen = f"TCP4-LISTEN:{relayed},bind=127.0.0.1,reuseaddr"
    link = start("socat", listen, f"TCP4:127.0.0.1:{port}")
    start(request.config.getoption("home_assistant"), "-c", HOME_ASSISTANT, port, free_port())
    broker = f'[mqtt]\nhost = "127.0.0.1"\nport = {relayed}'
    serve(site_file(f"{PHOTO_SITE}{RADIO}loop = true\n{broker}"))
    wanted = {"é People": "3", "é Overcrowded": "on", "é Fruin grade": "A"}
    wanted |= {"den Motion": "on", "den Occupied": "on", "den Breathing rate": "unknown"}

    def is_as_wanted():
        return {ending: state_of(ending)[0] for ending in wanted} == wanted

    until(is_as_wanted, 180)
    recorded = state_of("é People")
    time.sleep(5)
    assert state_of("é People") == recorded

    # The link hangs, so the broker learns of its end only after the site has connected again.
    link.send_signal(signal.SIGSTOP)
    start("socat", listen, f"TCP4:127.0.0.1:{port}")
    until(lambda: "closing old connection" in (tmp_path / "log").read_text(), 60)
    link.kill()
    time.sleep(3)
    assert state_of("é People")[0] == "3"
    until(is_as_wanted, 10)  # The radio's file may just be starting again.
    assert "Traceback" not in (tmp_path / "log").read_text()
