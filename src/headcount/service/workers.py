"""Threads that outlive their own faults."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import TypeAlias

from headcount.core.errors import HeadcountError
from headcount.service.reports import Report

Tell: TypeAlias = Callable[[Report], None]
FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 15.0

log = logging.getLogger(__name__)


def keep_running(
    work: Callable[[], None], sensors: Sequence[str], tell: Tell, stop: threading.Event
) -> threading.Thread:
    """Until `work` returns. Each failure is told as the sensors' fault, and tried again."""

    def run() -> None:
        retry_s, said = FIRST_RETRY_S, None
        while not stop.is_set():
            try:
                work()
                return
            except Exception as error:  # one sensor must never take the site down
                known = isinstance(error, HeadcountError)
                fault = str(error) if known else f"an internal fault ({type(error).__name__})"
                if fault != said:
                    log.error("%s: %s", ", ".join(sensors), said := fault, exc_info=not known)
                for name in sensors:
                    tell(Report(sensor=name, fault=fault))
            stop.wait(retry_s := min(2 * retry_s, LONGEST_RETRY_S))

    (thread := threading.Thread(target=run, daemon=True)).start()
    return thread
