"""Loopback ports, senders, and waiting."""

import socket
import threading
import time
from contextlib import ExitStack, contextmanager, suppress


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def free_udp_ports(number):
    with ExitStack() as held:
        probes = [held.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(number)]
        for probe in probes:
            probe.bind(("127.0.0.1", 0))
        return [probe.getsockname()[1] for probe in probes]


def until(condition, seconds=30):
    """The first true value of `condition`."""
    end_s = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end_s, "waited in vain"
        time.sleep(0.05)
    return value


@contextmanager
def sending(send, items, *, rate_hz, delay_s=0.3):
    stop = threading.Event()

    def work():
        start_s = time.monotonic() + delay_s
        for number, item in enumerate(items):
            if stop.wait(start_s + number / rate_hz - time.monotonic()):
                return
            send(item)

    (thread := threading.Thread(target=work)).start()
    try:
        yield thread
    finally:
        stop.set()
        thread.join()


@contextmanager
def sending_udp(port, payloads, **options):
    with (
        socket.socket(type=socket.SOCK_DGRAM) as out,
        sending(lambda data: out.sendto(data, ("127.0.0.1", port)), payloads, **options) as thread,
    ):
        yield thread


def wait_for_port(port):
    def answers():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    until(answers)
