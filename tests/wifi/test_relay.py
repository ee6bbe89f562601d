"""The guide's relay for Nexmon, between three network namespaces of the test's own."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.wifi.captures import nexmon_payload, values

GUIDE = Path(__file__).parents[2] / "docs/radios.md"

# The chip's firmware broadcasts each packet to its own host, from a made-up address.
FIRMWARE = """
import socket, sys, time
out, payload = socket.socket(type=socket.SOCK_DGRAM), bytearray.fromhex(sys.argv[1])
out.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
out.bind(("10.10.10.10", 5500))
for number in range(2**16):
    payload[10:12] = number.to_bytes(2, "little")
    out.sendto(payload, ("255.255.255.255", 5500))
    time.sleep(0.01)
"""
WIRING = """
chip ip link add air type veth peer name wlan0 netns {pi}
pi ip link add eth0 type veth peer name eth0 netns {host}
chip ip address add 10.10.10.10/24 dev air
pi ip address add 192.168.1.10/24 dev eth0
host ip address add 192.168.1.20/24 dev eth0
chip ip link set air up
pi ip link set wlan0 up
pi ip link set eth0 up
host ip link set eth0 up
pi sysctl -q net.ipv4.conf.wlan0.rp_filter=2
"""


@pytest.fixture
def start_on(missing, monkeypatch):
    """Starts a command on the chip, the Pi or the host."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    if not all(map(shutil.which, ("ip", "socat", "sysctl"))):
        missing("needs ip, socat and sysctl")
    spaces = {name: f"headcount-{os.getpid()}-{name}" for name in ("chip", "pi", "host")}
    with ExitStack() as made:
        for space in spaces.values():
            if subprocess.call(["ip", "netns", "add", space]):
                missing("needs the right to make network namespaces")
            made.callback(subprocess.call, ["ip", "netns", "delete", space])

        def started(name, *command):
            inside = ["ip", "netns", "exec", spaces[name], *map(str, command)]
            process = made.enter_context(subprocess.Popen(inside, stdout=subprocess.PIPE))
            made.callback(process.kill)
            return process

        for line in WIRING.format(**spaces).strip().splitlines():
            assert started(*line.split()).wait() == 0, line
        yield started


def test_packets_reach_another_host_once_the_filter_is_off(start_on, tmp_path):
    def recorded():
        call = "record", "udp://0.0.0.0:5500", "--out", tmp_path / "a", "--seconds", 2, "--json"
        summary = start_on("host", sys.executable, "-m", "headcount", *call).communicate()[0]
        return json.loads(summary)["packets"] if summary else 0

    setting, relay = re.findall(r"^sudo (sysctl .*)\n(socat .*)", GUIDE.read_text(), re.M)[0]
    start_on("chip", sys.executable, "-c", FIRMWARE, nexmon_payload(0, values(1, 64)[0]).hex())
    start_on("pi", *relay.split())
    assert recorded() == 0
    assert start_on("pi", *setting.split()).wait() == 0
    assert recorded() > 20
